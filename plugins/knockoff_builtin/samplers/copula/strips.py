"""A very tall table as interleaved strips of rows, each with a copula of its own.

Rows are independent, so knockoffs of each strip are knockoffs of the table. Each strip is fitted once and
stored compactly, so that only the strips in hand hold their ranks and latent values in full.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.toolkit import limited, progress

from .latent import StoredLatent
from .sampler import Copula, CopulaSampler

# A table with more cells than this is cut into strips, if each can keep this many rows in all and per column.
MOST_CELLS, LEAST_ROWS, ROWS_PER_COLUMN = 2e7, 25_000, 100


def strip_count(n: int, p: int) -> int:
    return max(1, n // max(LEAST_ROWS, ROWS_PER_COLUMN * p)) if n * p > MOST_CELLS else 1


@dataclass(frozen=True, eq=False)
class Strip:
    """Some rows, the columns that vary there, and their model. Any other column is its own knockoff."""

    rows: slice
    varies: np.ndarray
    copula: Copula
    latent: StoredLatent


@dataclass(frozen=True, eq=False)
class StripSampler:
    """Draws each strip's knockoffs. Strips in which no column varies are not listed."""

    design: kp.Design
    strips: list[Strip]
    guarantee: str | None = None

    def sample(self, rng: np.random.Generator) -> kp.Knockoffs:
        design, (n, p) = self.design, self.design.X.shape
        X = design.X
        if np.isnan(X.min()):
            X = np.where(np.isnan(X), np.fmin.reduce(X), X)
        knockoffs = np.empty((n, design.copies, p))
        knockoffs[:] = X[:, None]

        def fill(strip: Strip, rng: np.random.Generator) -> None:
            columns = slice(None) if strip.varies.all() else strip.varies
            variables = strip.copula.questions.ask(design.X[strip.rows, columns])
            drawn = strip.copula.draw(variables, strip.latent.restored(variables), rng)
            knockoffs[strip.rows, :, columns] = drawn.X_tilde.reshape(len(drawn.X), design.copies, -1)
            if X is not design.X:
                X[strip.rows, columns] = drawn.X

        _on_threads(fill, self.strips, rng, design.threads, "Drawing knockoffs")
        return kp.Knockoffs(X, knockoffs.reshape(n, -1))


def fit_strips(whole: kp.Design, fit: Callable[[kp.Design], CopulaSampler], count: int) -> StripSampler:
    """`fit` gives the sampler of one strip's design."""

    def fit_one(rows: slice, rng: np.random.Generator) -> Strip | None:
        X = np.array(whole.X[rows], order="F")
        varies = np.fmin.reduce(X) < np.fmax.reduce(X)
        if not varies.any():
            return None
        design = replace(
            whole,
            X=X if varies.all() else X[:, varies],
            levels=whole.levels[varies],
            origin=replace(whole.origin, labels=whole.origin.labels[varies]),
            groups=None if whole.groups is None else np.unique(whole.groups[varies], return_inverse=True)[1],
            covariates=None if whole.covariates is None else whole.covariates[rows],
            rng=rng,
        )
        sampler = fit(design)
        return Strip(rows, varies, sampler.copula, StoredLatent.of(sampler.latent))

    parts = [slice(start, None, count) for start in range(count)]
    strips = _on_threads(fit_one, parts, whole.rng, whole.threads, "Fitting the copula")
    return StripSampler(whole, [strip for strip in strips if strip is not None])


def _on_threads(
    job: Callable[..., Any], parts: list[Any], rng: np.random.Generator, threads: int, label: str
) -> list[Any]:
    """``job(part, rng)`` for each part, with a stream of its own."""
    tasks = map(joblib.delayed(job), parts, rng.spawn(len(parts)))
    with limited(1):
        run = joblib.Parallel(n_jobs=threads, require="sharedmem", return_as="generator")
        return list(progress(run(tasks), label, len(parts)))
