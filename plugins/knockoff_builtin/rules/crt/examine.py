"""The full test of some units: blank each, refit, and score its innovations against the refit's residual."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from knockoff_plugins.numerics.crt.blanking import Blanked, Innovations, blank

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
    equations, ends = work.equations, np.cumsum([len(unit) for unit in units])
    spans = [slice(end - len(unit), end) for unit, end in zip(units, ends, strict=True)]
    moments, on_known = equations.moments_of(U)
    refits = [_blank(work, unit, moments[span]) for unit, span in zip(units, spans, strict=True)]
    on_terms = np.zeros(moments.cross.shape)
    for span, refit in zip(spans, refits, strict=True):
        on_terms[refit.helpers, span] = refit.slopes
    U = equations.residuals(U, on_known, on_terms)
    eta, correlations = equations.predictor(np.column_stack([refit.coefficients for refit in refits])), []
    for column, (unit, span, refit) in enumerate(zip(units, spans, refits, strict=True)):
        eta[:, column] -= U[:, span] @ refit.coefficients[np.searchsorted(work.chosen, unit)].astype(U.dtype)
        correlations.append(_separate_levels(work, unit, U[:, span], refit.innovations.gram))
    owner = np.repeat(np.arange(len(units)), np.diff(ends, prepend=0))
    z = _z_scores(
        work,
        U,
        eta,
        owner,
        np.concatenate([_inflation(work, *each) for each in zip(units, refits, strict=True)]),
    )
    return [Examined(z[spans[k]], correlations[k], refit.sides) for k, refit in enumerate(refits)]


def _blank(work: Working, unit: np.ndarray, innovations: Innovations) -> Blanked:
    terms, chosen, involved = work.terms, work.chosen, np.zeros(len(work.terms.owners) + 1, bool)
    involved[terms.source[unit]] = True  # the spare last entry serves -1, which is no column
    own = np.flatnonzero(involved[terms.source[chosen]] | involved[terms.partner[chosen]])
    return blank(work.moments, work.fit, np.searchsorted(chosen, unit), own, innovations, work.rng)


def _separate_levels(work: Working, unit: np.ndarray, U: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """Decorrelate each category's innovations in place, so that no level is special.

    Gives the correlation of U's columns.
    """
    scales = 1 / np.sqrt(inner.diagonal())
    correlation, sources = inner * scales * scales[:, None], work.terms.source[unit]
    if not work.terms.categorical[sources].any():
        return correlation
    owners = work.terms.owners[sources]
    same = (owners == owners[:, None]) & work.terms.categorical[sources] | np.eye(len(unit), dtype=bool)
    values, vectors = np.linalg.eigh(correlation * same)
    turn = vectors / np.sqrt(values.clip(0) + LEVEL_RIDGE) @ vectors.T
    U[:] = U * scales @ turn
    correlation = turn @ correlation @ turn
    scales = 1 / np.sqrt(correlation.diagonal() + 1e-12)
    return correlation * scales * scales[:, None]


def _inflation(work: Working, unit: np.ndarray, refit: Blanked) -> np.ndarray:
    """Of each sum's variance: the fit shrinks the residuals, and there is misfit and a borrowed slope."""
    spent = len(refit.helpers) * work.design_effect + work.equations.k + work.link_bins
    borrowed = work.borrowed[work.terms.source[unit]] * refit.innovations.gram.diagonal() / work.fit.noise
    return refit.inflation / max(1 - spent / work.rows.weighted_count, 0.1) + borrowed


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
