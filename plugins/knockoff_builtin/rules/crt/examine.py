"""The full test of some units: blank each, refit, and score its innovations against the refit's residual."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from knockoff_plugins.numerics.crt.blanking import Blanked, Units, blank
from knockoff_plugins.numerics.linalg import matmul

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


def examine(work: Working, units: Sequence[np.ndarray], U: np.ndarray) -> list[Examined]:
    """Test each unit, given as its terms. They must be in the fit, and `U` holds their innovations."""
    equations, terms = work.equations, np.concatenate(units)
    batch, sources = _in_fit(work, terms, [len(unit) for unit in units]), work.terms.source[terms]
    moments, on_known = equations.moments_of(U)
    refits = blank(work.moments, work.fit, batch, moments, work.rng)
    U, eta = equations.residuals(U, on_known, refits.slopes.T), equations.predictor(refits.coefficients.T)
    own = refits.coefficients[batch.owner, batch.tested].astype(U.dtype)
    for term in np.flatnonzero(own).tolist():
        eta[:, batch.owner[term]] -= own[term] * U[:, term]
    scales = 1 / np.sqrt(refits.gram.diagonal())
    correlation = refits.gram * scales * scales[:, None]
    for unit in np.flatnonzero(batch.largest(work.terms.categorical[sources])):
        span = batch.spans[unit]
        U[:, span] *= scales[span]
        _separate_levels(work, sources[span], U[:, span], correlation[span, span])
    z = _z_scores(work, U, eta, batch.owner, _inflation(work, sources, refits))
    return [Examined(z[span], correlation[span, span], refits.sides[:, :, span]) for span in batch.spans]


def _in_fit(work: Working, tested: np.ndarray, sizes: list[int]) -> Units:
    terms, chosen, owner = work.terms, work.chosen, np.repeat(np.arange(len(sizes)), sizes)
    involved = np.zeros((len(sizes), len(terms.owners) + 1), bool)  # the spare last column serves -1: none
    involved[owner, terms.source[tested]] = True
    own = involved[:, terms.source[chosen]] | involved[:, terms.partner[chosen]]
    return Units(np.searchsorted(chosen, tested), owner, np.ascontiguousarray(own))


def _separate_levels(work: Working, sources: np.ndarray, U: np.ndarray, correlation: np.ndarray) -> None:
    """Decorrelate each category's scaled innovations, so that no level is special. All in place."""
    owners = work.terms.owners[sources]
    same = (owners == owners[:, None]) & work.terms.categorical[sources] | np.eye(len(sources), dtype=bool)
    values, vectors = np.linalg.eigh(correlation * same)
    turn = vectors / np.sqrt(values.clip(0) + LEVEL_RIDGE) @ vectors.T
    U[:], turned = matmul(U, turn.astype(U.dtype)), turn @ correlation @ turn
    scales = 1 / np.sqrt(turned.diagonal() + 1e-12)
    correlation[:] = turned * scales * scales[:, None]


def _inflation(work: Working, sources: np.ndarray, refits: Blanked) -> np.ndarray:
    """Of each sum's variance: the fit shrinks the residuals, and there is misfit and a borrowed slope."""
    spent = refits.helpers * work.design_effect + work.equations.k + work.link_bins
    borrowed = work.borrowed[sources] * refits.gram.diagonal() / work.fit.noise
    return refits.inflation / np.maximum(1 - spent / work.rows.weighted_count, 0.1) + borrowed


def _z_scores(
    work: Working, U: np.ndarray, eta: np.ndarray, owner: np.ndarray, inflation: np.ndarray
) -> np.ndarray:
    """`eta` has a column for each unit, and `owner` gives the unit of each column of U."""
    rows, response = work.rows, work.response
    score, variance = response.score(eta)
    if work.link_bins:
        score = beyond_link(score, eta, work.link_bins)
    jumps = response.jumps(eta, score)
    if rows.sampling is not None:
        sampling = rows.sampling[:, None]
        score, variance, jumps = score * sampling, variance * sampling**2, jumps * sampling
    if rows.shared:
        weights = rows.weights[:, None]
        U, score = rows.decorrelate(U), rows.decorrelate(score / weights) * weights
    if work.trust.min() < 1:  # a row of weight t is taken to vary 1/t times as much as it seems to
        trust, squares = work.trust.astype(U.dtype), U**2 * np.broadcast_to(variance, score.shape)[:, owner]
        inflation = inflation * (trust @ squares + 1e-30) / (trust**2 @ squares + 1e-30)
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
