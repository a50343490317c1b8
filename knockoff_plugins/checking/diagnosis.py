"""Are these knockoffs any good?"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..api.stages import read_knockoffs
from ..errors import InputError, listing, require_level
from ..inputs.groups import components, labels_of, links_of
from ..inputs.table import Table, read_table
from ..numerics.linalg import gram, standardise
from ..parallel import limited, thread_budget
from ..parallel.limits import require_memory
from ..pipeline.seeds import stream, to_seed
from . import swap_tests
from .swap_tests import Pairs

LEAST_ROWS, MOST_ROWS = 10, 20_000
MOST_LEVELS = 10
# At this correlation with its knockoff, a feature must be 4.5 times as strong as an uncorrelated one.
TOO_CLOSE = 0.95
LEARNERS = {"Gaussian classifier": swap_tests.learn_gaussian, "tree classifier": swap_tests.learn_trees}
CHECKS = 2 + len(LEARNERS)


@dataclass(frozen=True)
class SwapTest:
    """One test of the knockoffs. `p_value` is adjusted for all the tests of a diagnosis."""

    name: str
    p_value: float
    passed: bool
    finding: str


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """The verdict on a set of knockoffs. Arrays follow the columns of X.

    Attributes
    ----------
    checks
        The tests, each with its name, p-value, verdict and finding.
    marginal_p_values, correlation_p_values
        Whether a knockoff is distributed as its feature, and relates to the other columns as that does.
        Adjusted for all the tests, so any at or below `level` is a finding.
    similarity
        Each feature's correlation with its knockoff.
    level
        True knockoffs fail with at most this probability.
    """

    names: list[Hashable]
    checks: list[SwapTest]
    marginal_p_values: np.ndarray
    correlation_p_values: np.ndarray
    similarity: np.ndarray
    level: float
    seed: int
    notes: list[str]

    @property
    def p_value(self) -> float:
        """For the hypothesis that these are true model-X knockoffs."""
        return min(check.p_value for check in self.checks)

    @property
    def passed(self) -> bool:
        """Whether no test found a fault. That is evidence of validity, not proof."""
        return all(check.passed for check in self.checks)

    @property
    def too_close(self) -> list[Hashable]:
        """The features that can hardly be found, being so like their knockoffs. This costs power, not FDR."""
        return [self.names[j] for j in np.flatnonzero(self.similarity >= TOO_CLOSE)]

    def to_frame(self) -> pd.DataFrame:
        """A row for each column of X."""
        return pd.DataFrame(
            {
                "feature": self.names,
                "marginal_p_value": self.marginal_p_values,
                "correlation_p_value": self.correlation_p_values,
                "similarity": self.similarity,
                "too_close": self.similarity >= TOO_CLOSE,
            }
        )

    def __repr__(self) -> str:
        verdict = "Passed: no test tells" if self.passed else "Failed: a test tells"
        lines = [f"{verdict} these knockoffs from the features, at level {self.level:g}."]
        for check in self.checks:
            mark = "ok" if check.passed else "FAIL"
            lines.append(f"  {mark:<5}{check.name:<21}p = {check.p_value:<9.2g}{check.finding}")
        lines.append(
            f"The median correlation of a feature with its knockoff is {np.median(self.similarity):.2f}."
        )
        if self.too_close:
            names = listing(map(repr, self.too_close))
            lines.append(f"Too close to their knockoffs to be found (test them in groups): {names}.")
        if not self.passed:
            lines.append("The FDR may exceed its target. Try another sampler; calibrate measures the harm.")
        return "\n".join(lines + self.notes)


def diagnose(
    X: Any,
    X_tilde: Any,
    *,
    level: float = 0.05,
    groups: Any = None,
    rng: Any = None,
    n_jobs: int | None = None,
) -> Diagnosis:
    """Test whether features and knockoffs can be told apart, as true model-X knockoffs cannot.

    Parameters
    ----------
    X, X_tilde
        Features with independent rows, and one or more copies of their knockoffs, as `sample_knockoffs`
        returns them. A pair of cells is ignored where either is missing.
    level
        The greatest chance that true knockoffs fail, over all the tests together.
    groups
        The labels of the groups that the knockoffs were made for.
    rng, n_jobs
        As in `knockoff_filter`.

    Examples
    --------
    >>> X = np.random.default_rng(0).exponential(size=(500, 5))
    >>> diagnose(X, np.random.default_rng(1).exponential(size=(500, 5)), rng=0).passed
    True
    >>> diagnose(X, np.random.default_rng(1).normal(1, 1, size=(500, 5)), rng=0).passed
    False
    """
    require_level("level", level)
    if isinstance(groups, str):
        raise InputError("diagnose needs the labels of the groups that the knockoffs were made for.")
    seed, threads, table = to_seed(rng), thread_budget(n_jobs), read_table(X)
    units = components(len(table.names), links_of(labels_of(groups, table)))
    with limited(threads):
        return _diagnosed(table, read_knockoffs(table, X_tilde), units, level, seed)


def _diagnosed(table: Table, copies: np.ndarray, units: np.ndarray, level: float, seed: int) -> Diagnosis:
    rng = stream(seed, "diagnose")
    pairs, owners = _as_numbers(table, *_examined_rows(table.values, copies, rng), units)
    ranks = pairs.ranked()
    marginal = swap_tests.marginal_p_values(ranks)
    related, partners = swap_tests.correlation_p_values(ranks)
    findings = {
        "marginals": _columns_at_fault(table, owners, marginal, level),
        "correlations": _pair_at_fault(table, owners, related, partners, level),
        **{name: _classified(ranks, learn, rng) for name, learn in LEARNERS.items()},
    }
    checks = [
        SwapTest(name, float(_adjusted(p)), bool(_adjusted(p) > level), text)
        for name, (p, text) in findings.items()
    ]
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    marginal, related = (_adjusted(np.minimum.reduceat(p, starts)) for p in (marginal, related))
    similarity = np.add.reduceat(_similarity(pairs), starts) / np.bincount(owners)
    return Diagnosis(table.names, checks, marginal, related, similarity, level, seed, _notes(table, pairs))


def _adjusted(p_values: Any) -> np.ndarray:
    return np.minimum(1.0, CHECKS * p_values)


def _examined_rows(
    X: np.ndarray, copies: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A sample of the rows of X, each with one of its knockoffs."""
    n, p = X.shape
    if n < LEAST_ROWS:
        raise InputError(f"diagnose needs at least {LEAST_ROWS} rows, but there are {n}.")
    require_memory(12.0 * min(n, MOST_ROWS) * p, f"Diagnosing {p:,} columns", "Diagnose a part of them.")
    rows = rng.permutation(n)[:MOST_ROWS]
    return X[rows], copies.reshape(n, -1, p)[rows, rng.integers(copies.shape[1] // p, size=len(rows))]


def _as_numbers(
    table: Table, real: np.ndarray, knockoff: np.ndarray, units: np.ndarray
) -> tuple[Pairs, np.ndarray]:
    """Complete numeric pairs, with indicators for a category's commonest levels, and the column of each."""
    pooled = np.stack([real, knockoff])
    pooled[:, np.isnan(pooled).any(axis=0)] = np.nan
    parts = [_completed(pooled[..., j], levels) for j, levels in enumerate(table.level_counts())]
    owners = np.repeat(np.arange(len(parts)), [part.shape[-1] for part in parts])
    real, knockoff = np.concatenate(parts, axis=-1)
    return Pairs(real, knockoff, units[owners]), owners


def _completed(pair: np.ndarray, levels: int) -> np.ndarray:
    missing = np.isnan(pair)
    if levels:
        counts = (pair.reshape(-1, 1) == np.arange(levels)).sum(axis=0)
        return 1.0 * (pair[..., None] == np.argsort(-counts, kind="stable")[:MOST_LEVELS])
    if missing.any():
        pair = np.where(missing, 0.0 if missing.all() else np.nanmedian(pair), pair)
    return pair[..., None]


def _similarity(pairs: Pairs) -> np.ndarray:
    correlations = np.mean(standardise(pairs.real) * standardise(pairs.knockoff), axis=0)
    return np.where((pairs.real == pairs.knockoff).all(axis=0), 1.0, correlations)


def _columns_at_fault(
    table: Table, owners: np.ndarray, p_values: np.ndarray, level: float
) -> tuple[float, str]:
    order = np.argsort(p_values, kind="stable")
    faulty = pd.unique(owners[order][_adjusted(p_values[order]) <= level])
    text = f"{len(faulty)} of {len(table.names)} columns differ from their knockoffs"
    return p_values.min(), text + (
        f": {listing((repr(table.names[j]) for j in faulty), 3)}" if len(faulty) else ""
    )


def _pair_at_fault(
    table: Table, owners: np.ndarray, p_values: np.ndarray, partners: np.ndarray, level: float
) -> tuple[float, str]:
    worst, faulty = p_values.argmin(), np.unique(owners[_adjusted(p_values) <= level])
    text = f"{len(faulty)} of {len(table.names)} columns relate to another unlike their knockoffs"
    pair = " with ".join(repr(table.names[owners[k]]) for k in (worst, partners[worst]))
    return p_values[worst], text + (f"; most of all {pair}" if len(faulty) else "")


def _classified(ranks: Pairs, learn: swap_tests.Learner, rng: np.random.Generator) -> tuple[float, str]:
    accuracy, p_value = swap_tests.classifier_test(ranks, learn, rng)
    return p_value, f"tells a row from a swapped one {accuracy:.0%} of the time (chance is 50%)"


def _notes(table: Table, pairs: Pairs) -> list[str]:
    (n, p), first = table.values.shape, pairs.part(columns=slice(50))
    same_gram = np.allclose(gram(standardise(first.real)), gram(standardise(first.knockoff)), atol=1e-6 * n)
    notes = {
        f"A random {MOST_ROWS:,} of the {n:,} rows were examined.": n > MOST_ROWS,
        f"Columns were compared within blocks of {swap_tests.BLOCK_COLUMNS:,}.": p > swap_tests.BLOCK_COLUMNS,
        f"Each classifier saw {swap_tests.CLASSIFIER_COLUMNS} neighbouring columns.": (
            p > swap_tests.CLASSIFIER_COLUMNS
        ),
        "The knockoffs keep the sample's correlations exactly. If they are fixed-X knockoffs, they need not "
        "pass these tests.": p > 1 and same_gram,
    }
    return [note for note, applies in notes.items() if applies]
