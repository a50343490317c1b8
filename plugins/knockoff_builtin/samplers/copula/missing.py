"""Keeps missing cells from making their neighbours look important.

Where an important cell is missing, a correlated feature stands in for it and so predicts y, which its
knockoff cannot do. Two things stop that leak. A missing cell takes its expected value, so a fit that includes
it leaves little for a stand-in to explain. And where the leak could still matter, the neighbour is *tied*:
in those rows its knockoff equals it, so they say nothing about which of the two is real.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from knockoff_plugins.numerics.linalg import chunks, inverse, matmul
from knockoff_plugins.numerics.precision import SparsePrecision
from knockoff_plugins.numerics.scarcity import SCARCE

from .latent import Latent
from .levels import Questions
from .panels import Panel

AVERAGED_SWEEPS, SETTLING_SWEEPS = 8, 12
# A neighbour is tied if effects as large as the noise would lend it this many standard errors, divided by the
# share of its rows that stay untied. So the last rows are given up only for a large leak.
LEAST_LEAK = 0.2
# A column that is missing in most rows ties only neighbours with this z-score on the rows where it is seen.
CLEAR_LINK = 3.0
# A category that is missing in more rows than this, like the quality of a pool, is taken not to apply there.
NOT_APPLICABLE = 0.75
# With fewer incomplete columns, a count of gaps would hide a feature that explains them ("has a garage").
MANY_INCOMPLETE = 5

# The rows in which something is missing, the variables that stand in for it, and how strongly each does.
Leak = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Gaps:
    """The cells that take `values` in X, and the cells whose knockoff equals X."""

    expected: np.ndarray
    values: np.ndarray
    tied: np.ndarray


def not_applicable(X: np.ndarray, questions: Questions) -> np.ndarray:
    """Which columns' gaps hide no value, so that nothing can stand in for them."""
    return questions.categorical & (np.isnan(X).mean(axis=0) > NOT_APPLICABLE)


def with_gap_count(
    covariates: np.ndarray | None, missing: np.ndarray, panels: list[Panel], owners: np.ndarray
) -> np.ndarray | None:
    """The covariates and, if many columns have gaps, each row's number of them. A panel counts as one column.

    Values below a detection limit are missing together, and are filled too high. That error follows the
    count, so knockoffs must follow it as their features do.
    """
    weights = np.where(missing.any(axis=0), 1.0, 0.0)
    for columns in (np.unique(owners[panel.variables]) for panel in panels):
        weights[columns] /= len(columns)
    if round(weights.sum()) < MANY_INCOMPLETE:
        return covariates
    return np.column_stack([*([] if covariates is None else [covariates]), missing @ weights])


def plan_gaps(
    X: np.ndarray,
    latent: Latent,
    questions: Questions,
    panels: list[Panel],
    units: np.ndarray,
    rng: np.random.Generator,
) -> Gaps:
    """How the missing cells of X, the first rows of the latent model, are treated in every draw."""
    missing = np.isnan(X)
    # A category has no expected value, and within a group only a draw is symmetric.
    expected = missing & ~questions.categorical & (np.bincount(units)[units] == 1)
    values = np.empty(0)
    if expected.any():
        means, draws = (Z[latent.roots :, : len(X)] for Z in (_expected_latents(latent, rng), latent.Z))
        values = questions.decode(latent.margins.expect(questions.ask(X), means, draws))[expected]
    hidden = missing & ~not_applicable(X, questions)
    leaks = list(_column_leaks(hidden, latent.precision(), questions.owners, units))
    if panels:
        precision = latent.marginal_precision()
        leaks += [_panel_leak(replace(panel, absent=panel.absent[: len(X)]), precision) for panel in panels]
    return Gaps(expected, values, expected | _ties(leaks, units[questions.owners], len(X))[units].T)


def _expected_latents(latent: Latent, rng: np.random.Generator) -> np.ndarray:
    """Average a few sweeps for the observed cells, then solve for the missing ones given those."""
    chain, mean = replace(latent, Z=latent.Z.copy()), replace(latent, Z=np.zeros_like(latent.Z))
    for _ in range(AVERAGED_SWEEPS):
        chain.advance(1, rng)
        mean.Z[:] += chain.Z / AVERAGED_SWEEPS
    mean.advance(SETTLING_SWEEPS, rng, settle=True)
    return mean.Z


def _column_leaks(
    missing: np.ndarray, precision: SparsePrecision, owners: np.ndarray, units: np.ndarray
) -> Iterator[Leak]:
    """Each incomplete column's neighbours in other units, by partial correlation."""
    P, scales = precision.sparse, precision.diagonal() ** -0.5
    for variable in np.flatnonzero(missing.sum(axis=0)[owners]):
        entries = slice(P.indptr[variable], P.indptr[variable + 1])
        others = units[owners[P.indices[entries]]] != units[owners[variable]]
        partial = np.abs(P.data[entries]) * scales[variable] * scales[P.indices[entries]]
        rows = missing[:, owners[variable]]
        if rows.mean() > SCARCE:
            others &= partial * np.sqrt(np.count_nonzero(~rows)) > CLEAR_LINK
        yield rows, P.indices[entries][others], partial[others]


def _panel_leak(panel: Panel, precision: SparsePrecision) -> Leak:
    """What each other variable adds to predicting a whole panel. Through a factor, weak links add up."""
    P, loadings, inside = precision.sparse, precision.low_rank, panel.variables
    own = SparsePrecision(P[inside][:, inside], loadings[inside])
    others = np.setdiff1d(np.arange(precision.size), inside)
    covariance, strengths = inverse(own.dense()), np.empty(len(others))
    for part in chunks(len(others), own.size):
        links = P[others[part]][:, inside].toarray() - matmul(loadings[others[part]], own.low_rank.T)
        strengths[part] = np.abs(matmul(links, covariance)).sum(axis=1)
    return panel.absent, others, strengths / np.sqrt(precision.diagonal()[others])


def _ties(leaks: list[Leak], units: np.ndarray, n: int) -> np.ndarray:
    """For each unit, the rows in which it is tied. `units` has an entry a variable. Strong leaks go first."""
    candidates = []
    for rows, variables, strengths in leaks:
        matters = rows.sum() / np.sqrt(n) * strengths > LEAST_LEAK
        pairs = zip(strengths[matters], units[variables[matters]], strict=True)
        candidates += [(strength, unit, rows) for strength, unit in pairs]
    tied = np.zeros((units.max() + 1, n), bool)
    for strength, unit, rows in sorted(candidates, key=lambda each: -each[0]):
        if rows.sum() / np.sqrt(n) * strength * np.mean(~(tied[unit] | rows)) > LEAST_LEAK:
            tied[unit] |= rows
    return tied
