"""Designs with cells missing together, with hard counts, and with real genotypes in strong linkage.

Each kind has a relative of other sizes and rates, which played no part in choosing the methods, and where
there is one a clean version, against which its power is measured. The real tables need KNOCKOFF_DATA.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri

from knockoff_plugins.datasets.simulated import autoregressive, respond
from knockoff_plugins.numerics.linalg import standardise

Rng = np.random.Generator


@dataclass(frozen=True)
class MissingAssay:
    """Equally correlated columns. The first `block` hold the signals, and are missing together in some rows.

    With `drop`, those rows are left out instead. With `low`, each column's lowest values are missing instead.
    """

    n: int = 400
    p: int = 60
    rho: float = 0.5
    block: int = 20
    k: int = 12
    effect: float = 0.5
    rate: float = 0.3
    drop: bool = False
    low: bool = False
    response: str = "continuous"
    settings: dict = field(default_factory=dict)

    def draw(self, rng: Rng):
        X = np.sqrt(self.rho) * rng.normal(size=(self.n, 1))
        X = X + np.sqrt(1 - self.rho) * rng.normal(size=(self.n, self.p))
        support = rng.choice(self.block, self.k, replace=False)
        y = self.effect * X[:, support].sum(axis=1) + rng.normal(size=self.n)
        if self.low:
            X[:, : self.block][X[:, : self.block] < ndtri(self.rate)] = np.nan
            return X, y, support
        absent = rng.random(self.n) < self.rate
        X[absent, : self.block] = np.nan
        return (X[~absent], y[~absent], support) if self.drop else (X, y, support)


@dataclass(frozen=True)
class Scarce:
    """AR(1) columns, of which `count` are each missing in most rows. `acting` of those have an effect.

    So have k complete ones. If `absent`, a missing cell has no value, and adds nothing to y.
    """

    n: int = 2000
    p: int = 60
    rho: float = 0.5
    count: int = 8
    acting: int = 5
    effect: float = 0.5
    k: int = 8
    rate: float = 0.95
    absent: bool = False
    response: str = "continuous"
    settings: dict = field(default_factory=dict)

    def draw(self, rng: Rng):
        X, order = autoregressive(self.n, self.p, self.rho, rng), rng.permutation(self.p)
        missing = (rng.random(X.shape) < self.rate) & np.isin(np.arange(self.p), order[: self.count])
        support = np.append(order[: self.acting], order[self.count :][: self.k])
        sizes = np.repeat([self.effect, 5.5 / np.sqrt(self.n)], [self.acting, self.k])
        eta = (X * ~(missing & self.absent))[:, support] @ (sizes * rng.choice([-1, 1], len(support)))
        return np.where(missing, np.nan, X), respond(eta, self.response, rng), support


@dataclass(frozen=True)
class Counts:
    """A Poisson y. Its log exposure, of deviation `exposure`, is the last column and a covariate.

    `wild` counts are replaced by `code`.
    """

    n: int = 400
    p: int = 40
    k: int = 15
    effect: float = 0.2
    exposure: float = 0.0
    wild: int = 0
    code: int = 9999
    response = "count"

    @property
    def settings(self) -> dict:
        return {"covariates": [self.p]} if self.exposure else {}

    def draw(self, rng: Rng):
        X, log_exposure = rng.normal(size=(self.n, self.p)), self.exposure * rng.normal(size=self.n)
        support = rng.choice(self.p, self.k, replace=False)
        y = rng.poisson(np.exp(1 + log_exposure + X[:, support] @ rng.choice([-1, 1], self.k) * self.effect))
        y[rng.choice(self.n, self.wild, replace=False)] = self.code
        return np.column_stack([X, log_exposure]) if self.exposure else X, y, support


@cache
def mouse_snps(chromosomes: tuple[int, ...], prune: float) -> np.ndarray:
    """The heterogeneous-stock mice, without SNPs that correlate above `prune` with one kept before."""
    prefix = Path(os.environ["KNOCKOFF_DATA"]) / "genetics" / "mouse_hs1940" / "mouse_hs1940"
    snps = pd.read_csv(f"{prefix}.bim", sep=r"\s+", header=None)
    packed = np.fromfile(f"{prefix}.bed", np.uint8, offset=3).reshape(len(snps), -1)
    packed = packed[snps[0].isin(chromosomes) & (snps[3] > 0)]
    codes = (packed[:, :, None] >> np.array([0, 2, 4, 6])) & 3
    X = np.array([2, np.nan, 1, 0])[codes.reshape(len(packed), -1).T]
    X = X[:, X.std(axis=0) > 0]
    linked, kept = np.abs(np.corrcoef(X.T)) > prune, []
    for j in range(X.shape[1]):
        if not linked[j, kept].any():
            kept.append(j)
    return X[:, kept]


@dataclass(frozen=True)
class Mice:
    """k SNPs of equal effect, which explain `heritability` of y, in some of the 1,940 related mice."""

    chromosomes: tuple[int, ...] = (17, 18, 19)
    rows: int = 1940
    prune: float = 0.9
    k: int = 20
    heritability: float = 0.5
    response: str = "continuous"
    settings: dict = field(default_factory=dict)

    def draw(self, rng: Rng):
        X = mouse_snps(self.chromosomes, self.prune)
        X = X[np.sort(rng.choice(len(X), self.rows, replace=False))]
        support = rng.choice(np.flatnonzero(X.std(axis=0) > 0), self.k, replace=False)
        genetic = standardise(standardise(X[:, support]) @ rng.choice([-1.0, 1.0], self.k))
        noise = np.sqrt(1 / self.heritability - 1) * rng.normal(size=self.rows)
        return X, genetic + noise, support


@cache
def ames_features() -> pd.DataFrame:
    path = Path(os.environ["KNOCKOFF_DATA"]) / "tables" / "ames.csv"
    return pd.read_csv(path, keep_default_na=False, na_values=[""]).drop(
        columns=["Order", "PID", "SalePrice"]
    )


@dataclass(frozen=True)
class Ames:
    """Signals planted in the numeric columns of some houses. A missing cell adds nothing to y."""

    rows: int = 1000
    k: int = 14
    a: float = 8.0
    response: str = "continuous"
    settings: dict = field(default_factory=dict)

    def draw(self, rng: Rng):
        X = ames_features().sample(self.rows, random_state=rng).reset_index(drop=True)
        numbers = X.select_dtypes("number")
        chosen = numbers[rng.choice(numbers.columns[numbers.std() > 0], self.k, replace=False)]
        effects = standardise(chosen.fillna(chosen.mean()).to_numpy()) @ rng.choice([-1.0, 1.0], self.k)
        y = effects * self.a / np.sqrt(self.rows) + rng.normal(size=self.rows)
        return X, y, X.columns.get_indexer(chosen.columns)


GROUPED = {"groups": "auto"}
GAPS = {
    "assay": MissingAssay(),
    "assay_tall": MissingAssay(n=2000),
    "assay_mostly": MissingAssay(n=2000, rate=0.87),
    "assay_scarce": MissingAssay(n=2000, p=40, block=14, k=10, effect=0.42, rate=0.95),
    "scarce": Scarce(),
    "scarce_null": Scarce(acting=0),
    "scarce_absent": Scarce(acting=2, rate=0.87, absent=True),
    "scarce_40_rows": Scarce(acting=2, effect=0.6, rate=0.98),
    "assay_limit": MissingAssay(n=800, rate=0.25, low=True),
    "ames_planted": Ames(),
    "exposure": Counts(exposure=2.5),
    "wild_count": Counts(wild=1),
    "mice_grouped": Mice(prune=2.0, settings=GROUPED),
    "mice_pruned": Mice(rows=1814),
    "mice_few": Mice(rows=250, heritability=0.85),
}
GAPS_HELD_OUT = {
    "assay_other": MissingAssay(n=900, p=100, rho=0.3, block=35, k=20, effect=0.25, rate=0.45),
    "assay_mostly_other": MissingAssay(n=4000, p=50, rho=0.35, block=16, k=10, effect=0.3, rate=0.9),
    "scarce_other": Scarce(n=5000, p=40, rho=0.7, count=5, acting=3, effect=0.4, k=10, rate=0.97),
    "scarce_binary_other": Scarce(
        n=3000, p=30, rho=0.6, count=4, acting=3, effect=0.8, rate=0.9, response="binary"
    ),
    "assay_limit_other": MissingAssay(n=500, p=90, rho=0.35, block=50, k=18, rate=0.15, low=True),
    "exposure_other": Counts(n=700, p=80, k=20, effect=0.1, exposure=3.5),
    "wild_count_other": Counts(n=700, p=80, k=20, effect=0.15, wild=3, code=500),
    "mice_grouped_other": Mice((14, 15), 1200, 2.0, 15, 0.6, settings=GROUPED),
    "mice_pruned_other": Mice((10, 11, 12), 900, 0.95, 25, 0.7),
}
# The same tables with only their complete rows, or without the exposure or the wild counts.
GAPS_CLEAN = {
    f"{name}_clean": replace(design, drop=True, rate=design.rate * (not design.low))
    if isinstance(design, MissingAssay)
    else replace(design, exposure=0.0, wild=0)
    for name, design in (GAPS | GAPS_HELD_OUT).items()
    if isinstance(design, MissingAssay | Counts)
}
