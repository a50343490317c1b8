"""The designs of the FDR and power suite. Each is a way to draw X, plant signals in it, and draw y."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd
from designs_gaps import GAPS, GAPS_CLEAN, GAPS_HELD_OUT
from designs_ordinary import ORDINARY, ORDINARY_CLEAN, ORDINARY_HELD_OUT
from real_tables import TABLES
from scipy.special import ndtri
from sklearn import datasets as bundled

from knockoff_plugins import datasets
from knockoff_plugins.datasets.simulated import autoregressive, respond
from knockoff_plugins.numerics.linalg import standardise

Rng = np.random.Generator
Maker = Callable[[Rng], np.ndarray]


def ar(n: int, p: int, rho: float) -> Maker:
    return lambda rng: autoregressive(n, p, rho, rng)


def blocks(n: int, p: int, size: int, rho: float) -> Maker:
    def make(rng: Rng) -> np.ndarray:
        shared = rng.standard_normal((n, p // size)).repeat(size, axis=1)
        return np.sqrt(rho) * shared + np.sqrt(1 - rho) * rng.standard_normal((n, p))

    return make


def factor(n: int, p: int, count: int, loading: float) -> Maker:
    return lambda rng: (
        rng.normal(size=(n, count)) @ rng.normal(0, loading, (count, p)) + rng.normal(size=(n, p))
    )


def then(make: Maker, change: Callable[[np.ndarray, Rng], np.ndarray]) -> Maker:
    return lambda rng: change(make(rng), rng)


def in_units(X: np.ndarray, rng: Rng) -> np.ndarray:
    return X * 10 ** rng.uniform(-2, 2, X.shape[1])


def shuffled(X: np.ndarray, rng: Rng) -> np.ndarray:
    return rng.permutation(X, axis=1)


def zero_heavy(X: np.ndarray, rng: Rng) -> np.ndarray:
    """Log-normal columns, of which 30 to 90% is zero, in mixed units."""
    return in_units(np.exp(X) * (ndtri(rng.uniform(0.3, 0.9, X.shape[1])) < X), rng)


def dropouts(X: np.ndarray, rng: Rng) -> np.ndarray:
    """Overdispersed counts with a library size per row: not a Gaussian copula."""
    depth, level = rng.normal(0, 0.5, (len(X), 1)), rng.normal(0, 1, X.shape[1])
    return rng.poisson(np.exp(1.2 * X + depth + level)) * (rng.random(X.shape) < 0.8)


def log_normal(spread: float) -> Callable[[np.ndarray, Rng], np.ndarray]:
    return lambda X, rng: np.exp(spread * X)


def abundances(X: np.ndarray, rng: Rng) -> np.ndarray:
    """Counts of 2,000 reads shared among taxa, without the last few taxa."""
    weights = np.exp(1.5 * X + rng.normal(0, 1, X.shape[1]))
    return rng.multinomial(2000, weights / weights.sum(axis=1, keepdims=True))[:, :-10]


def student(X: np.ndarray, rng: Rng) -> np.ndarray:
    """Multivariate t with 3 degrees of freedom."""
    return X / np.sqrt(rng.chisquare(3, (len(X), 1)) / 3)


def populations(X: np.ndarray, rng: Rng) -> np.ndarray:
    """Three populations that differ in every mean, and in the sign of the correlations."""
    origin = rng.choice(3, len(X), p=[0.5, 0.3, 0.2])
    signs = np.where(origin[:, None] == 2, (-1.0) ** np.arange(X.shape[1]), 1.0)
    return X * signs + rng.normal(0, 1, (3, X.shape[1]))[origin]


def rare(X: np.ndarray, rng: Rng) -> np.ndarray:
    return 1.0 * (-ndtri(10 ** rng.uniform(-2, -0.7, X.shape[1])) < X)


def thresholded_genotypes(n: int, p: int, rho: float) -> Maker:
    def make(rng: Rng) -> np.ndarray:
        haplotypes = autoregressive(2 * n, p, rho, rng) < ndtri(rng.uniform(0.05, 0.5, p))
        return haplotypes.reshape(n, 2, p).sum(axis=1)

    return make


def mosaic_genotypes(n: int, p: int, founders: int, switch: float) -> Maker:
    """Each haplotype copies a few founders in long stretches, with 2% mutations."""

    def make(rng: Rng) -> np.ndarray:
        alleles = rng.random((founders, p)) < rng.uniform(0.15, 0.5, p)
        stretches = np.cumsum(rng.random((2 * n, p)) < switch, axis=1)
        source = np.take_along_axis(rng.integers(founders, size=(2 * n, p + 1)), stretches, axis=1)
        haplotypes = alleles[source, np.arange(p)] ^ (rng.random((2 * n, p)) < 0.02)
        return haplotypes.reshape(n, 2, p).sum(axis=1)

    return make


def with_derived(X: np.ndarray, rng: Rng) -> np.ndarray:
    """The columns, then noisy measurements of their squares and of their neighbours' products."""
    clean = standardise(np.hstack([X, X**2, X * np.roll(X, 1, axis=1)]))
    return clean + 0.5 * rng.standard_normal(clean.shape)


def with_ratios(X: np.ndarray, rng: Rng) -> np.ndarray:
    """Positive measurements, then noisy ratios and distances between them, as in a clinical table."""
    A = np.exp(0.3 * X)
    derived = standardise(np.hstack([A / np.roll(A, 1, axis=1) ** 2, np.abs(A - np.roll(A, 3, axis=1))]))
    return np.hstack([A, derived + 0.4 * rng.standard_normal(derived.shape)])


def pathways(n: int, p: int) -> Maker:
    """Each column is a noisy, mostly non-monotone function of two earlier ones."""

    def make(rng: Rng) -> np.ndarray:
        X = rng.standard_normal((n, p))
        for j in range(2, p):
            a, b = X[:, rng.choice(j, 2, replace=False)].T
            cause = (np.tanh(2 * a), np.abs(a), a * np.sign(b), np.maximum(a, b))[j % 4]
            X[:, j] = 0.85 * standardise(cause) + 0.5 * X[:, j]
        return X

    return make


def coded_chain(n: int, p: int) -> Maker:
    """A Markov chain of four unordered states, given as numbers."""

    def make(rng: Rng) -> np.ndarray:
        X = rng.integers(4, size=(n, p))
        for j in range(1, p):
            X[:, j] = np.where(rng.random(n) < 0.7, rng.permutation(4)[X[:, j - 1]], X[:, j])
        return X

    return make


def cycles(n: int, p: int, size: int) -> Maker:
    """Blocks that each follow a hidden phase, at one or two waves a cycle, as circadian genes do."""

    def make(rng: Rng) -> np.ndarray:
        phase = rng.uniform(0, 2 * np.pi, (n, p // size)).repeat(size, axis=1)
        return np.cos(rng.integers(1, 3, p) * phase + rng.uniform(0, 7, p)) + rng.normal(0, 0.4, (n, p))

    return make


def table(load: Callable[[], object]) -> Maker:
    cached = cache(lambda: np.asarray(load(), dtype=float))
    return lambda rng: cached()


def known_table(name: str, rows: int | None = None) -> Maker:
    """The complete rows of a table that analysts know, or some of them, with categories as their codes."""

    @cache
    def load() -> np.ndarray:
        X = TABLES[name].load()[0].dropna()
        return np.column_stack([x if x.dtype.kind in "fi" else pd.factorize(x)[0] for _, x in X.items()])

    return lambda rng: load() if rows is None else rng.choice(load(), rows, replace=False)


HIV = table(lambda: datasets.load_hiv_mutations("PI"))
NONLINEAR: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "lognormal": lambda m, e: np.exp(0.8 * (m + e)),
    "hetero": lambda m, e: m + e * np.abs(m),
    "rare": lambda m, e: 1.0 * (m / 2 + e > 1.645 * np.sqrt(1 + m.var() / 4)),
    "cubic": lambda m, e: m + m**3 / 2 + e,
    "softplus": lambda m, e: np.logaddexp(0, 3 * m) + e,
    "outliers": lambda m, e: m + e * np.where(np.arange(len(m)) % 40 == 0, 20, 1),
}
# The scale on which the signals act.
SCALES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "raw": lambda A: A,
    "log": np.log,
    "log1p": np.log1p,
    "root": np.sqrt,
    "presence": lambda A: A > 0,
    "saturating": lambda A: A / (A + np.median(A, axis=0)),
    "either": lambda A: np.where(np.arange(A.shape[1]) % 2, A, np.log(A)),
}
MONOTONE_THEN_EVEN = (
    *(lambda x: np.tanh(2 * x), lambda x: np.maximum(x, 0), lambda x: x**3, lambda x: 1.0 * (x > 0.5)),
    *(np.square, np.abs, lambda x: np.cos(2 * x), lambda x: np.exp(-(x**2))),
)
# The terms that get a coefficient, from the standardised signals.
SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda A: A,
    "curved": lambda A: A + 0.7 * A**2,
    "bent": lambda A: A + 0.3 * A**2,
    "even": lambda A: A**2,
    "half_even": lambda A: np.column_stack([f(a) for f, a in zip(MONOTONE_THEN_EVEN, A.T, strict=True)]),
    "hinged": lambda A: np.maximum(A, 0),
    "interacting": lambda A: np.hstack([A, A * np.roll(A, 1, axis=1)]),
}


@dataclass(frozen=True)
class Design:
    """k signals with coefficients ±a/√n on the standardised columns, or on a `scale` or `shape` of them."""

    make: Maker
    k: int
    a: float
    y: str = "continuous"
    positive: bool = False
    adjacent: bool = False
    missing: float = 0.0
    categorical: int = 0
    scale: str = "raw"
    shape: str = "linear"
    typos: float = 0.0
    settings: dict = field(default_factory=dict)

    @property
    def response(self) -> str:
        return {**dict.fromkeys([*NONLINEAR, "uneven"], "continuous"), "rare": "binary"}.get(self.y, self.y)

    def draw(self, rng: Rng) -> tuple[np.ndarray | pd.DataFrame, np.ndarray, np.ndarray]:
        """X, y and the true columns."""
        X = np.asarray(self.make(rng), dtype=float)
        X = X[:, X.std(axis=0) > 0]
        n, p = X.shape
        effects, shown = X.copy(), pd.DataFrame(X) if self.categorical else X
        for j in range(0, p, self.categorical) if self.categorical else ():
            codes = np.digitize(X[:, j], ndtri([0.005, 0.03, 0.3, 0.6]))
            shown[j], effects[:, j] = rng.permutation(list("abcde"))[codes], rng.permutation(5)[codes]
        support = rng.choice(p, self.k, replace=False)
        if self.adjacent:
            support = (rng.choice(p // 5, self.k // 5, replace=False)[:, None] * 5 + np.arange(5)).ravel()
        terms = standardise(SHAPES[self.shape](standardise(SCALES[self.scale](effects[:, support]))))
        signs = np.ones(terms.shape[1]) if self.positive else rng.choice([-1.0, 1.0], terms.shape[1])
        m = terms @ signs * self.a / np.sqrt(n)
        if self.y == "uneven":  # noise that grows with the row's cells, though no mean does
            y = m + rng.standard_normal(n) * np.abs(X).mean(axis=1)
        elif self.y in NONLINEAR:
            y = NONLINEAR[self.y](m, rng.standard_normal(n))
        else:
            y = respond(m, self.y, rng)
        if self.typos:
            shown = (shown + 5) * np.where(rng.random((n, p)) < self.typos, 10, 1)
        if self.missing:
            shown = pd.DataFrame(shown).mask(rng.random((n, p)) < self.missing)
        return shown, y, support


LISTED = {
    "ar1_tall": Design(ar(600, 200, 0.5), 30, 4.5),
    "ar1_2p": Design(ar(420, 200, 0.5), 30, 5),
    "ar1_sq": Design(ar(330, 300, 0.5), 30, 6),
    "ar8_wide": Design(ar(250, 400, 0.8), 25, 9),
    "ar9_pos": Design(ar(300, 300, 0.9), 30, 10, positive=True),
    "equi_tall": Design(blocks(600, 200, 200, 0.6), 30, 6),
    "equi_pos": Design(blocks(300, 300, 300, 0.6), 30, 8, positive=True),
    "block_pos": Design(blocks(300, 300, 10, 0.7), 30, 8, positive=True),
    "factor_wide": Design(factor(250, 400, 5, 0.6), 25, 9),
    "units": Design(then(ar(600, 200, 0.7), in_units), 30, 6),
    "hiv": Design(HIV, 30, 5),
    "hiv_lognormal": Design(HIV, 30, 6, "lognormal"),
    "hiv_hetero": Design(HIV, 30, 6, "hetero"),
}
# Looked at while the defaults were chosen.
TUNING = {
    "ar9_shuffled": Design(then(ar(300, 300, 0.9), shuffled), 30, 10, positive=True),
    "genotypes": Design(thresholded_genotypes(300, 400, 0.95), 25, 8),
    "mosaic": Design(mosaic_genotypes(300, 400, 8, 0.03), 25, 8),
    "zero_heavy": Design(then(ar(500, 200, 0.7), zero_heavy), 30, 6),
    "student": Design(then(ar(500, 200, 0.6), student), 30, 6),
    "populations": Design(then(ar(500, 200, 0.6), populations), 30, 7),
    "combo": Design(table(lambda: datasets.load_combo().X), 12, 15),
    "breast_cancer": Design(table(lambda: bundled.load_breast_cancer().data), 12, 15),
    "binary": Design(ar(800, 200, 0.5), 30, 10, "binary"),
    "missing": Design(ar(600, 150, 0.7), 25, 12, missing=0.1),
    "outliers": Design(ar(600, 200, 0.5), 30, 6, "outliers"),
}
# Not run until the defaults were fixed.
HELD_OUT = {
    "null": Design(ar(300, 200, 0.5), 0, 0),
    "hiv_null": Design(HIV, 0, 0, "lognormal"),
    "adjacent": Design(ar(400, 300, 0.7), 30, 8, adjacent=True),
    "weak_dense": Design(ar(800, 200, 0.4), 100, 2.5),
    "very_tall": Design(ar(1500, 100, 0.6), 20, 4.5),
    "many_factors": Design(factor(300, 300, 15, 0.4), 25, 9, positive=True),
    "blocks_shuffled": Design(then(blocks(300, 400, 20, 0.8), shuffled), 25, 10, positive=True),
    "rare_binary": Design(then(ar(600, 200, 0.8), rare), 30, 6),
    "dropouts": Design(then(blocks(500, 200, 10, 0.6), dropouts), 30, 6),
    "mosaic_binary": Design(mosaic_genotypes(500, 600, 12, 0.05), 20, 14, "binary"),
    "zero_heavy_hetero": Design(then(blocks(600, 200, 5, 0.6), zero_heavy), 30, 6, "hetero"),
    "hiv_nrti": Design(table(lambda: datasets.load_hiv("AZT").X), 30, 6),
    "hiv_binary": Design(HIV, 30, 14, "binary"),
    "digits": Design(table(lambda: bundled.load_digits().data), 15, 6),
    "wine": Design(table(lambda: bundled.load_wine().data), 10, 8),
    "count": Design(ar(500, 150, 0.5), 25, 6, "count"),
    "survival": Design(ar(500, 150, 0.5), 25, 6, "survival"),
    "multiclass": Design(ar(600, 100, 0.5), 20, 8, "multiclass"),
    "hiv_count": Design(HIV, 30, 6, "count"),
    "categorical": Design(ar(800, 80, 0.6), 20, 6, categorical=3),
    "categorical_missing": Design(blocks(1000, 80, 4, 0.6), 20, 12, categorical=4, missing=0.1),
}
# Both y and the columns depend on other columns nonlinearly. The adjustment for that was chosen on these.
DERIVED = then(ar(800, 50, 0.5), with_derived)
CURVED = {
    "derived": Design(DERIVED, 25, 7, shape="curved"),
    "derived_binary": Design(DERIVED, 25, 15, "binary", shape="curved"),
    "pathways": Design(pathways(800, 150), 25, 7, shape="curved"),
    "coded_chain": Design(coded_chain(800, 150), 25, 8, shape="bent"),
    "populations_products": Design(then(ar(800, 150, 0.6), populations), 25, 7, shape="interacting"),
    "digits_products": Design(HELD_OUT["digits"].make, 15, 10, shape="interacting"),
    "pathways_linear": Design(pathways(600, 150), 25, 6),
    "pathways_wide": Design(pathways(400, 600), 20, 12, shape="hinged"),
    "cubic_long": Design(then(ar(15_000, 30, 0.7), populations), 6, 60, "cubic"),
    "cubic_very_long": Design(then(ar(80_000, 30, 0.7), populations), 6, 140, "cubic"),
}
# And these played no part in choosing it.
CURVED_HELD_OUT = {
    "ratios": Design(then(ar(1000, 40, 0.4), with_ratios), 20, 10, shape="hinged"),
    "ratios_survival": Design(then(ar(700, 30, 0.4), with_ratios), 20, 9, "survival", shape="hinged"),
    "cycles": Design(cycles(600, 120, 6), 20, 9, shape="curved"),
    "softplus_long": Design(pathways(40_000, 25), 8, 70, "softplus"),
    "cycles_tall": Design(cycles(6000, 90, 6), 20, 20, shape="bent"),
    "cycles_wide": Design(cycles(350, 480, 8), 20, 13, shape="hinged"),
    "ratios_products": Design(then(ar(600, 70, 0.6), with_ratios), 20, 9, shape="interacting"),
    "student_curved": Design(then(blocks(700, 150, 5, 0.5), student), 20, 10, shape="bent"),
    "wine_curved": Design(HELD_OUT["wine"].make, 8, 8, shape="curved"),
    "nrti_products": Design(HELD_OUT["hiv_nrti"].make, 25, 7, shape="interacting"),
}
# Skewed columns that act on another scale. The search for that scale was chosen on these.
LOG_NORMAL = then(ar(600, 200, 0.5), log_normal(1.5))
SKEWED = {
    "raw_effects": Design(LOG_NORMAL, 30, 5),
    "log_effects": Design(LOG_NORMAL, 30, 5, scale="log"),
    "either_effects": Design(LOG_NORMAL, 30, 5, scale="either"),
    "presence": Design(then(ar(500, 200, 0.6), zero_heavy), 30, 6, scale="presence"),
    "typos": Design(ar(600, 200, 0.5), 30, 5, typos=0.005),
    "log_survival": Design(then(ar(500, 150, 0.5), log_normal(1.5)), 25, 6, "survival", scale="log"),
    "digits_presence": Design(HELD_OUT["digits"].make, 15, 8, scale="presence"),
}
# And these were not run until it was fixed.
SKEWED_HELD_OUT = {
    "abundances": Design(then(factor(400, 160, 4, 0.4), abundances), 20, 7, scale="log1p"),
    "abundances_binary": Design(then(blocks(700, 110, 5, 0.5), abundances), 20, 14, "binary", scale="log1p"),
    "saturating": Design(then(blocks(300, 400, 8, 0.7), log_normal(1.2)), 25, 9, scale="saturating"),
    "root_counts": Design(then(ar(500, 150, 0.7), dropouts), 25, 6, "lognormal", scale="root"),
    "log_missing": Design(then(ar(600, 120, 0.7), log_normal(1)), 20, 9, missing=0.1, scale="log"),
    "log_populations": Design(then(TUNING["populations"].make, log_normal(1)), 30, 7, scale="log"),
    "taxa_presence": Design(known_table("crohn"), 10, 6, scale="presence"),
}
# Few signals, where one copy cannot reach the least possible selection.
SPARSE = {
    "five_clear": Design(ar(500, 80, 0.3), 5, 8),
    "ten_moderate": Design(ar(500, 200, 0.5), 10, 5),
    "hiv_sparse": Design(HIV, 8, 6),
}
# The five designs on which other selectors are compared.
YARDSTICKS = {
    "i": Design(ar(300, 20, 0.5), 4, 4.5),
    "ii": Design(ar(500, 80, 0.3), 5, 4.5),
    "iii": Design(ar(150, 500, 0.5), 6, 8),
    "iv": Design(ar(600, 200, 0.5), 30, 4.5),
    "v": Design(ar(500, 60, 0.5), 8, 0.35 * np.sqrt(500), shape="half_even"),
}
HETERO_COUNTS = then(factor(300, 110, 4, 0.4), abundances)
# From no signal to eight, on narrow tables and on tables with long tails. The tails of `crt` were set on
# these.
FEW = {
    "narrow_null": Design(ar(200, 8, 0.5), 0, 0),
    "narrow_one": Design(ar(150, 5, 0.3), 1, 4),
    "narrow_three": Design(ar(250, 12, 0.6), 3, 5),
    "narrow_five": Design(ar(400, 30, 0.5), 5, 9, "binary"),
    "narrow_survival": Design(ar(200, 10, 0.4), 3, 5, "survival"),
    "one_of_many": Design(ar(300, 150, 0.6), 1, 6),
    "lognormal_null": Design(then(ar(300, 50, 0.5), log_normal(1)), 0, 0, "lognormal"),
    "lognormal_five": Design(then(ar(300, 50, 0.5), log_normal(1)), 5, 6, "lognormal"),
    "rare_null": Design(then(ar(300, 50, 0.5), rare), 0, 0, "rare"),
    "rare_five": Design(then(ar(800, 50, 0.5), rare), 5, 14, "rare"),
    "uneven_null": Design(then(ar(300, 40, 0.5), log_normal(1)), 0, 0, "uneven"),
    "counts_hetero": Design(HETERO_COUNTS, 5, 6, "hetero"),
    "combo_hetero": Design(table(lambda: datasets.load_combo().X.iloc[:, -87:]), 5, 8, "hetero"),
    "hiv_hetero_five": Design(HIV, 5, 6, "hetero"),
    "even_five": Design(ar(400, 40, 0.6), 5, 7, shape="even"),
    "pbc_planted": Design(known_table("pbc"), 3, 6),
    "crohn_planted": Design(known_table("crohn"), 5, 6, "hetero"),
    "nmes_planted": Design(known_table("nmes", 1000), 3, 7, "count"),
    "student_null": Design(then(blocks(250, 30, 5, 0.5), student), 0, 0, "uneven"),
    "rare_survival": Design(then(blocks(500, 60, 4, 0.6), rare), 5, 7, "survival"),
    "hiv_survival": Design(HIV, 3, 7, "survival"),
}
# And these played no part in that.
FEW_HELD_OUT = {
    "narrow_eight": Design(ar(350, 20, 0.7), 8, 7),
    "narrow_count_null": Design(then(ar(120, 6, 0.3), log_normal(1)), 0, 0, "count"),
    "populations_null": Design(then(then(ar(200, 25, 0.6), populations), log_normal(0.7)), 0, 0, "uneven"),
    "sparse_survival": Design(then(ar(350, 90, 0.7), zero_heavy), 3, 7, "survival", scale="presence"),
    "dropouts_hetero": Design(then(ar(400, 60, 0.6), dropouts), 5, 6, "hetero"),
    "zero_heavy_rare": Design(then(ar(600, 40, 0.6), zero_heavy), 0, 0, "rare"),
    "actg_planted": Design(known_table("actg175", 1000), 5, 10, "binary"),
    "nhanes_planted": Design(known_table("nhanes", 1000), 8, 6, "lognormal"),
    "diabetes_planted": Design(known_table("diabetes"), 1, 5),
}
SETS = {
    "yardsticks": YARDSTICKS,
    "listed": LISTED,
    "tuning": TUNING,
    "held_out": HELD_OUT,
    "curved": CURVED,
    "curved_held_out": CURVED_HELD_OUT,
    "skewed": SKEWED,
    "skewed_held_out": SKEWED_HELD_OUT,
    "sparse": SPARSE,
    "few": FEW,
    "few_held_out": FEW_HELD_OUT,
    "ordinary": ORDINARY | GAPS,
    "ordinary_held_out": ORDINARY_HELD_OUT | GAPS_HELD_OUT,
    "clean": ORDINARY_CLEAN | GAPS_CLEAN,
}
DESIGNS = {name: design for designs in SETS.values() for name, design in designs.items()}
