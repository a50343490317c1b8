"""Refits the working model with one unit blanked: each of its terms replaced by its mean given the others.

A term's *innovation* u is the term less that mean. Under the null it is independent of the refit, so the
refit's residual gives it a z-score. The blanked term keeps a coefficient, which says how large a z-score the
other columns lead one to expect. Each unit has a refit of its own; they are only prepared together.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from ..linalg import cross, matmul
from .chain import average, blanked_moments
from .fit import Fit, Moments

# A term is *active* above this chance of entering the full fit. Less certain ones would depend on the very
# innovation that is tested. With this many rows for each trend, all trends are: that costs 2% of a z-score.
ACTIVE, ROWS_PER_TREND = 0.9, 20
# An innovation is also freed of terms that predict it with this z-score: a few at a time, in a few rounds.
PREDICTIVE, PREDICTORS_PER_ROUND, ROUNDS = 4.0, 4, 3
# The refit has two terms for each expected signal, some to spare, and each blanked term's closest rivals.
TERMS_PER_SIGNAL, SPARE_TERMS, RIVALS = 2, 20, 8
# The refit makes about UPDATES updates of single terms. Collinear terms mix slowly, and get up to
# MOST_STRETCH times as many. A brief refit makes the share BRIEF of them.
BURN_IN, UPDATES, FEWEST_SWEEPS, MOST_SWEEPS, MOST_STRETCH, BRIEF = 8, 1600, 16, 80, 3.0, 0.5
# Of the variance that those terms take from an innovation, this share is assumed to be left as misfit. So a
# column that is all but a function of others is not tested on what a rough fit of that function leaves.
MISFIT = 0.1
RIDGE = 1e-7


@dataclass(frozen=True, eq=False)
class Units:
    """Some units' terms, unit by unit: their positions in the fit, and the unit 0, 1, ... that owns each.

    `own` has a row for each unit, which marks those terms and any others that involve the unit. A
    `brief` unit gets a shorter chain.
    """

    tested: np.ndarray
    owner: np.ndarray
    own: np.ndarray
    brief: np.ndarray

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each unit begins among `tested`."""
        return np.searchsorted(self.owner, np.arange(len(self.own)))

    @cached_property
    def spans(self) -> list[slice]:
        """Each unit's part of `tested`."""
        starts = self.starts.tolist()
        return list(map(slice, starts, [*starts[1:], len(self.owner)]))

    def largest(self, A: np.ndarray) -> np.ndarray:
        """From a row for each tested term, the greatest of each unit's."""
        found, ends = A[self.starts], np.append(self.starts[1:], len(A))
        for step in range(1, np.max(ends - self.starts)):  # several times faster than reduceat
            some = np.flatnonzero(self.starts + step < ends)
            found[some] = np.maximum(found[some], A[self.starts[some] + step])
        return found


@dataclass(frozen=True, eq=False)
class Innovations:
    """Moments of the tested terms' innovations U: U'A with the fit's terms A, U'U and U'y."""

    cross: np.ndarray
    gram: np.ndarray
    target: np.ndarray


@dataclass(frozen=True, eq=False)
class Blanked:
    """The units' refits.

    Attributes
    ----------
    slopes, helpers
        The innovations are refined to U − A @ slopes.T, and this many terms do that for each.
    gram
        U'U of the refined ones. Only its entries within a unit count.
    inflation
        How far misfit raises the variance of each one's score.
    coefficients
        A row for each unit; a blanked term's applies to the term less its refined innovation.
    sides
        The moments of each z-score's mean if its term matters, as `Forecast.of` takes them.
    """

    slopes: np.ndarray
    helpers: np.ndarray
    gram: np.ndarray
    inflation: np.ndarray
    coefficients: np.ndarray
    sides: np.ndarray


def blank(
    moments: Moments, fit: Fit, units: Units, innovations: Innovations, rng: np.random.Generator
) -> Blanked:
    """Blank each unit in turn."""
    helpers, slopes, refined = _refined(moments, fit, units, innovations)
    coefficients, sides = _refits(moments, fit, units, refined, rng)
    spent = helpers / moments.n  # what any helpers would take by chance
    taken = (1 - spent) * innovations.gram.diagonal() / refined.gram.diagonal() - 1
    return Blanked(slopes, helpers, refined.gram, 1 + MISFIT * np.maximum(taken, 0), coefficients, sides)


def _refits(
    moments: Moments, fit: Fit, units: Units, u: Innovations, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each refit's coefficients, and the blanked terms' sides in units of their z-scores."""
    trend, norms = fit.kinds.signed[fit.kind[units.tested]], u.gram.diagonal()
    collinearity = -units.largest(-moments.gram.diagonal()[units.tested] / norms)
    stretches = (np.clip(collinearity / 2, 1.0, MOST_STRETCH) * np.where(units.brief, BRIEF, 1)).tolist()
    prior = fit.prior(moments, units.own)
    coefficients, sides, noises = (
        np.zeros(units.own.shape),
        np.empty((2, 3, len(trend))),
        np.empty(len(trend)),
    )
    for k, (span, companions) in enumerate(
        zip(units.spans, _companions(moments, fit, units, u), strict=True)
    ):
        subset, d = np.concatenate([units.tested[span], companions]), span.stop - span.start
        own = u.cross[span], u.gram[span, span].copy(), u.target[span], trend[span]
        data = *blanked_moments(moments.gram, moments.target, subset, *own), *moments.scalars
        given = prior.shares[k].take(fit.kind[subset], axis=0), prior.size[k], prior.slab[k]
        watched = np.zeros(len(subset), bool)
        watched[:d] = trend[span]
        sweeps = min(max(UPDATES / len(subset), FEWEST_SWEEPS), MOST_SWEEPS)
        lengths = int(BURN_IN * stretches[k]), int(sweeps * stretches[k])
        found, noises[span] = average(*data, fit.draw[subset], *given, watched, *lengths, rng)
        coefficients[k, subset], sides[:, :, span] = found[0, 1] + found[1, 1], found[:, :, :d]
    coefficients[units.owner, units.tested] *= trend
    return coefficients, sides * np.sqrt(norms / noises) ** np.arange(3)[:, None]


def _refined(
    moments: Moments, fit: Fit, units: Units, u: Innovations
) -> tuple[np.ndarray, np.ndarray, Innovations]:
    """Regress the innovations on the active terms, and on any that clearly predict them.

    Then an error in the law of X biases a z-score only together with an error in the fit of y.
    """
    G, active = moments.gram, fit.chance > ACTIVE
    if ROWS_PER_TREND * (fit.kinds.counts @ fit.kinds.signed) <= moments.n:
        active |= fit.kinds.signed[fit.kind]
    helpers, changed = active & ~units.own, np.ones(len(units.own), bool)
    slopes, left = np.zeros(u.cross.shape), np.empty(u.cross.shape)
    for turn in range(1, ROUNDS + 1):
        rows, used = changed[units.owner], np.flatnonzero(helpers[changed].any(axis=0))
        _fill_slopes(slopes, G, u.cross, helpers[units.owner[rows]], np.flatnonzero(rows))
        left[rows] = u.cross[rows] - matmul(G[used].T, slopes[rows][:, used].T).T
        norms = u.gram.diagonal() - np.einsum("ij,ij->i", u.cross, slopes)
        norms = np.maximum(norms, RIDGE * np.abs(u.gram.diagonal())) + 1e-30
        strength = units.largest(left**2 / norms[:, None]) * (moments.n / G.diagonal())
        strength *= (strength > PREDICTIVE**2) & ~helpers & ~units.own
        changed = strength.any(axis=1) & (3 * helpers.sum(axis=1) <= moments.n)
        if turn == ROUNDS or not changed.any():
            break
        helpers[changed] |= _greatest(strength[changed], PREDICTORS_PER_ROUND)
    used = helpers.any(axis=0)
    gram = np.ascontiguousarray(u.gram - cross(u.cross[:, used].T, slopes[:, used].T))
    np.fill_diagonal(gram, norms)
    refined = Innovations(left, gram, u.target - matmul(slopes, moments.target))
    return helpers.sum(axis=1)[units.owner], slopes, refined


def _greatest(A: np.ndarray, count: int) -> np.ndarray:
    """Marks each row's `count` greatest entries, if they are positive."""
    return (A > 0) & (np.sort(A)[:, -count:][:, :1] <= A)


def _fill_slopes(
    slopes: np.ndarray, G: np.ndarray, inner: np.ndarray, helpers: np.ndarray, rows: np.ndarray
) -> None:
    """Regress the innovations `rows`, each on its row of `helpers`. Equal rows share one factorisation."""
    sharing = defaultdict(list)
    for row, marks in zip(rows.tolist(), helpers, strict=True):
        sharing[marks.tobytes()].append(row)
    for key, some in sharing.items():
        if len(terms := np.frombuffer(key, bool).nonzero()[0]):
            places = np.array(some)[:, None], terms
            slopes[places] = _solve(G.take(terms, axis=0).take(terms, axis=1), inner[places].T).T


def _solve(gram: np.ndarray, inner: np.ndarray) -> np.ndarray:
    gram.flat[:: len(gram) + 1] *= 1 + RIDGE
    _, solution, failed = lapack.dposv(gram.T, inner, lower=True)
    return np.linalg.lstsq(gram, inner, 1e-5)[0] if failed else solution


def _companions(moments: Moments, fit: Fit, units: Units, u: Innovations) -> list[np.ndarray]:
    """Each refit's other terms: the likeliest, and those most like a blanked term, which come first."""
    likeness = units.largest(np.abs(moments.gram[units.tested] - u.cross)) / moments.norms * ~units.own
    order, kept = np.argsort(-likeness), np.zeros(units.own.shape, bool)
    rows = np.arange(len(order))[:, None]
    kept[rows, order[:, :RIVALS]] = True
    likeliest = np.argsort(-fit.chance, kind="stable")
    kept[:, likeliest[: int(TERMS_PER_SIGNAL * fit.chance.sum()) + SPARE_TERMS]] = True
    return [terms[marks] for terms, marks in zip(order, (kept & ~units.own)[rows, order], strict=True)]
