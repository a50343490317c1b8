"""A very tall table as interleaved strips of rows, each with a copula of its own.

Rows are independent, so knockoffs of each strip are knockoffs of the table. Only one strip's latent values
are held at a time, at the price of fitting again at each draw.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.toolkit import limited, progress

# A table with more cells than this is cut into strips, if each can keep this many rows in all and per column.
MOST_CELLS, LEAST_ROWS, ROWS_PER_COLUMN = 2e7, 25_000, 100


def strip_count(n: int, p: int) -> int:
    return max(1, n // max(LEAST_ROWS, ROWS_PER_COLUMN * p)) if n * p > MOST_CELLS else 1


@dataclass(frozen=True, eq=False)
class StripSampler:
    """`fit` gives the sampler of one strip's design."""

    design: kp.Design
    fit: Callable[[kp.Design], Any]
    count: int
    guarantee: str | None

    def sample(self, rng: np.random.Generator) -> kp.Knockoffs:
        design, (n, p) = self.design, self.design.X.shape
        X = design.X.copy() if np.isnan(design.X.min()) else design.X
        knockoffs, least = np.empty((n, design.copies, p)), np.fmin.reduce(design.X)

        def fill(rows: slice, rng: np.random.Generator) -> None:
            strip = np.array(design.X[rows], order="F")
            low = np.fmin.reduce(strip)
            varies = low < np.fmax.reduce(strip)
            # A column that does not vary within the strip is its own knockoff there.
            strip[:, ~varies] = np.where(np.isnan(low), least, low)[~varies]
            knockoffs[rows, :, ~varies] = strip[:, None, ~varies]
            if varies.any():
                columns = slice(None) if varies.all() else varies
                drawn = self.fit(self._design_of(strip, rows, columns, rng)).sample(rng)
                strip[:, columns] = drawn.X
                knockoffs[rows, :, columns] = drawn.X_tilde.reshape(len(strip), design.copies, -1)
            if X is not design.X:
                X[rows] = strip

        strips = enumerate(rng.spawn(self.count))
        tasks = [joblib.delayed(fill)(slice(start, None, self.count), stream) for start, stream in strips]
        with limited(1):
            run = joblib.Parallel(n_jobs=design.threads, require="sharedmem", return_as="generator")
            list(progress(run(tasks), "Drawing knockoffs", self.count))
        return kp.Knockoffs(X, knockoffs.reshape(n, -1))

    def _design_of(
        self, strip: np.ndarray, rows: slice, columns: np.ndarray | slice, rng: np.random.Generator
    ) -> kp.Design:
        whole = self.design
        return replace(
            whole,
            X=strip[:, columns],
            levels=whole.levels[columns],
            groups=None if whole.groups is None else np.unique(whole.groups[columns], return_inverse=True)[1],
            covariates=None if whole.covariates is None else whole.covariates[rows],
            rng=rng,
        )
