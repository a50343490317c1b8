"""The full test of some units: blank each, refit, and score its innovations against the refit's residual."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from knockoff_plugins.numerics.crt.blanking import Blanked, Units, blank
from knockoff_plugins.numerics.linalg import cross, matmul

from .link import beyond_link
from .responses import Survival
from .tails import Sums, student_z
from .working import Working

# With clusters or weights, a z-score may exceed the one for independent rows by at most this factor. The
# clusters' own variance is too small when, by chance, no rare outcome falls on a rare column.
MOST_GAIN = 1.15
# The levels of a category are made uncorrelated, up to this ridge.
LEVEL_RIDGE = 0.05


@dataclass(frozen=True, eq=False)
class Examined:
    """For one unit's terms: their z-scores, the correlation of those, and the moments of their forecast."""

    z: np.ndarray
    correlation: np.ndarray
    sides: np.ndarray


def examine(work: Working, units: Sequence[np.ndarray], U: np.ndarray, scored: int) -> list[Examined]:
    """Refit without each unit, given as its terms. They must be in the fit, and `U` holds their innovations.

    The first `scored` are tested. The others give only a forecast, which a brief refit settles on average.
    """
    terms = np.concatenate(units)
    batch, sources = _in_fit(work, terms, [len(unit) for unit in units], scored), work.terms.source[terms]
    moments, on_known = work.equations.moments_of(U)
    refits = blank(work.moments, work.fit, batch, moments, work.rng)
    scales = 1 / np.sqrt(refits.gram.diagonal())
    z, correlation = np.zeros(len(terms)), refits.gram * scales * scales[:, None]
    if count := np.count_nonzero(batch.owner < scored):
        U, eta = _refitted(work, batch, refits, U[:, :count], on_known[:, :count])
        for unit in np.flatnonzero(batch.largest(work.terms.categorical[sources])[:scored]):
            span = batch.spans[unit]
            U[:, span] *= scales[span]
            _separate_levels(work, sources[span], U[:, span], correlation[span, span])
        z[:count] = _z_scores(work, U, eta, batch.owner[:count], _inflation(work, sources, refits)[:count])
    return [Examined(z[span], correlation[span, span], refits.sides[:, :, span]) for span in batch.spans]


def _refitted(
    work: Working, batch: Units, refits: Blanked, U: np.ndarray, on_known: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For the first units, whose innovations U holds: the refined innovations, and each refit's predictor."""
    owner, tested = batch.owner[: U.shape[1]], batch.tested[: U.shape[1]]
    slopes, coefficients = refits.slopes[: len(owner)], refits.coefficients[: owner[-1] + 1]
    U, eta = work.equations.residuals_and_predictors(U, on_known, slopes.T, coefficients.T)
    own = coefficients[owner, tested].astype(U.dtype)
    for term in np.flatnonzero(own).tolist():
        eta[:, owner[term]] -= own[term] * U[:, term]
    return U, eta


def _in_fit(work: Working, tested: np.ndarray, sizes: list[int], scored: int) -> Units:
    terms, chosen, owner = work.terms, work.chosen, np.repeat(np.arange(len(sizes)), sizes)
    involved = np.zeros((len(sizes), len(terms.owners) + 1), bool)  # the spare last column serves -1: none
    involved[owner, terms.source[tested]] = True
    own = involved[:, terms.source[chosen]] | involved[:, terms.partner[chosen]]
    return Units(
        np.searchsorted(chosen, tested), owner, np.ascontiguousarray(own), np.arange(len(sizes)) >= scored
    )


def _separate_levels(work: Working, sources: np.ndarray, U: np.ndarray, correlation: np.ndarray) -> None:
    """Decorrelate each category's scaled innovations, so that no level is special. All in place."""
    owners = work.terms.owners[sources]
    same = (owners == owners[:, None]) & work.terms.categorical[sources] | np.eye(len(sources), dtype=bool)
    values, vectors = linalg.eigh(correlation * same, driver="evd")
    turn = vectors / np.sqrt(values.clip(0) + LEVEL_RIDGE) @ vectors.T
    U[:], turned = matmul(U, turn.astype(U.dtype)), turn @ correlation @ turn
    # Of a level that other terms explain, only rounding errors are left.
    scales = 1 / np.sqrt(turned.diagonal().clip(0) + 1e-12)
    correlation[:] = np.clip(turned * scales * scales[:, None], -1, 1)


def _inflation(work: Working, sources: np.ndarray, refits: Blanked) -> np.ndarray:
    """Of each sum's variance: the fit shrinks the residuals, and there is misfit and a borrowed slope."""
    spent = refits.helpers * work.design_effect + work.equations.k + work.link.bins
    borrowed = work.borrowed[sources] * refits.gram.diagonal() / work.fit.noise
    return (
        refits.inflation / np.maximum(1 - spent / work.rows.weighted_count, 0.1)
        + work.link.variance
        + borrowed
    )


def _z_scores(
    work: Working, U: np.ndarray, eta: np.ndarray, owner: np.ndarray, inflation: np.ndarray
) -> np.ndarray:
    """`eta` has a column for each unit, and `owner` gives the unit of each column of U."""
    rows, response = work.rows, work.response
    score, variance = response.score(eta)
    if work.link.bins:
        score = beyond_link(score, eta, work.link.bins)
    jumps = response.jumps(eta, score)
    if rows.sampling is not None:
        sampling = rows.sampling[:, None]
        score, variance, jumps = score * sampling, variance * sampling**2, jumps * sampling
    if rows.shared:
        weights = rows.weights[:, None]
        U, score = rows.decorrelate(U), rows.decorrelate(score / weights) * weights
    if work.trust.min() < 1:  # a row of weight t is taken to vary 1/t times as much as it seems to
        trust, squares = work.trust.astype(U.dtype), U**2 * np.broadcast_to(variance, score.shape)[:, owner]
        inflation = inflation * (cross(squares, trust) + 1e-30) / (cross(squares, trust**2) + 1e-30)
        U = U * trust[:, None]
    sums = Sums.of(U, owner, score, variance, jumps)
    excess = sums.excess_variance() if response.free_variance and rows.independent else 1.0
    if response.uneven and rows.independent:
        excess = np.maximum(excess, sums.observed_variance())
    z = sums.saddlepoint_z(inflation * excess, timed=isinstance(response, Survival))
    if rows.independent:
        return z
    robust = student_z(rows.by_cluster(U * score[:, owner]), inflation)
    return np.sign(z) * np.minimum(np.abs(robust), MOST_GAIN * np.abs(z))
