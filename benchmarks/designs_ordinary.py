"""Designs with the blemishes of everyday tables: awkward covariates, copied rows, codes, totals.

Each has a relative of other sizes and rates, which played no part in choosing the methods, and a clean
version against which its power is measured.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from knockoff_plugins.datasets.simulated import respond

Rng = np.random.Generator


@dataclass(frozen=True, kw_only=True)
class Plain:
    """Standard normal columns, of which the first k have the same effect, beside noise of variance 1."""

    n: int = 400
    p: int = 60
    k: int = 12
    effect: float = 0.4
    response: str = "continuous"
    clean: bool = False

    @property
    def settings(self) -> dict:
        return {}

    def respond(self, X: np.ndarray, rng: Rng, shift: np.ndarray | float = 0.0) -> np.ndarray:
        return respond(self.effect * X[:, : self.k].sum(axis=1) + shift, self.response, rng)


@dataclass(frozen=True, kw_only=True)
class Confounded(Plain):
    """A covariate moves the last `moved` columns and y. It is given in the form `shown`, and has gaps.

    The clean version has it as it acts, and lacks the rows with a gap.
    """

    shown: str = "plain"
    gaps: float = 0.0
    moved: int = 40
    pull: float = 2.0

    @property
    def settings(self) -> dict:
        return {"covariates": [self.p]}

    def draw(self, rng: Rng):
        X, age = rng.normal(size=(self.n, self.p)), rng.normal(size=self.n)
        acting = (age**2 - 1) / np.sqrt(2) if self.shown == "bent" else age
        X[:, -self.moved :] += 0.4 * acting[:, None]
        y, absent = self.respond(X, rng, self.pull * acting), rng.random(self.n) < self.gaps
        if self.clean:
            return np.column_stack([X, acting])[~absent], y[~absent], np.arange(self.k)
        shown = {"plain": age, "bent": age, "exp": np.exp(age), "inverse": 1 / (1 + np.exp(3 * age))}[
            self.shown
        ]
        return np.column_stack([X, np.where(absent, np.nan, shown)]), y, np.arange(self.k)


@dataclass(frozen=True, kw_only=True)
class Batches(Plain):
    """Batches shift half of the columns and y. The covariate is their number, or if clean a category."""

    batches: int = 8

    @property
    def settings(self) -> dict:
        return {"covariates": [self.p]}

    def draw(self, rng: Rng):
        X, batch = rng.normal(size=(self.n, self.p)), rng.integers(self.batches, size=self.n)
        X[:, self.p // 2 :] += rng.normal(size=(self.batches, self.p - self.p // 2))[batch]
        y, frame = self.respond(X, rng, rng.normal(size=self.batches)[batch]), pd.DataFrame(X)
        frame[self.p] = pd.Categorical(batch) if self.clean else batch
        return frame, y, np.arange(self.k)


@dataclass(frozen=True, kw_only=True)
class Copied(Plain):
    """A `share` of the rows stands up to `times` times, in random order."""

    share: float = 1.0
    times: int = 3

    def draw(self, rng: Rng):
        X = rng.normal(size=(self.n, self.p)).round(2)
        y, counts = self.respond(X, rng), np.where(rng.random(self.n) < self.share, self.times, 1)
        rows = np.arange(self.n) if self.clean else rng.permutation(np.repeat(np.arange(self.n), counts))
        return X[rows], y[rows], np.arange(self.k)


@dataclass(frozen=True, kw_only=True)
class Coded(Plain):
    """Cells of the null columns are missing, more often when y is high, and hold a declared `code`."""

    code: float = -999
    rate: float = 0.1

    @property
    def settings(self) -> dict:
        return {"missing": self.code}

    def draw(self, rng: Rng):
        X = rng.normal(size=(self.n, self.p))
        y = self.respond(X, rng)
        absent = rng.random(X.shape) < self.rate * np.where(y > np.median(y), 1.6, 0.4)[:, None]
        absent[:, : self.k] = False
        return X if self.clean else np.where(absent, self.code, X), y, np.arange(self.k)


@dataclass(frozen=True, kw_only=True)
class Ungrouped(Plain):
    """The last columns form pairs, and `groups` is a series with NaN for all the others."""

    pairs: int = 6

    @property
    def settings(self) -> dict:
        labels = [None] * (self.p - 2 * self.pairs) + [f"pair {j // 2}" for j in range(2 * self.pairs)]
        return {"groups": labels if self.clean else pd.Series(labels, dtype="str")}

    def draw(self, rng: Rng):
        X = rng.normal(size=(self.n, self.p))
        return pd.DataFrame(X), self.respond(X, rng), np.arange(self.k)


@dataclass(frozen=True, kw_only=True)
class Total(Plain):
    """A wide table ends in the total of its last `parts` columns."""

    parts: int = 10

    def draw(self, rng: Rng):
        X = rng.normal(size=(self.n, self.p))
        total = X[:, -self.parts :].sum(axis=1)
        return X if self.clean else np.column_stack([X, total]), self.respond(X, rng), np.arange(self.k)


ORDINARY = {
    "covariate_gaps": Confounded(gaps=0.2),
    "covariate_gaps_tall": Confounded(n=2000, gaps=0.05),
    "covariate_exp": Confounded(shown="exp"),
    "covariate_exp_tall": Confounded(n=2000, shown="exp"),
    "batch_number": Batches(),
    "copied_rows": Copied(),
    "declared_code": Coded(),
    "ungrouped": Ungrouped(),
    "wide_total": Total(n=150, p=200, k=15, effect=0.8),
}
ORDINARY_HELD_OUT = {
    "covariate_gaps_other": Confounded(n=900, p=90, k=20, effect=0.6, gaps=0.35, response="binary"),
    "covariate_shape_other": Confounded(n=250, p=80, k=15, effect=0.35, shown="inverse", pull=3),
    "covariate_bent_other": Confounded(
        n=700, p=50, k=15, effect=0.25, shown="bent", moved=30, pull=1, response="survival"
    ),
    "batch_number_other": Batches(n=900, p=80, k=18, effect=0.15, batches=30),
    "copied_rows_other": Copied(n=600, p=40, k=14, effect=0.6, share=0.25, times=6, response="binary"),
    "declared_code_other": Coded(n=700, p=45, k=15, effect=0.18, code=99, rate=0.25),
    "ungrouped_other": Ungrouped(n=300, p=100, k=20, effect=0.3, pairs=20),
    "wide_total_other": Total(n=220, p=300, k=20, effect=0.5, parts=280),
}
ORDINARY_CLEAN = {
    f"{name}_clean": replace(design, clean=True) for name, design in (ORDINARY | ORDINARY_HELD_OUT).items()
}
