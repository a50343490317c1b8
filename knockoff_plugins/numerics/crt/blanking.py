"""Refits the working model with one unit blanked: each of its terms replaced by its mean given the others.

A term's *innovation* u is the term less that mean. Under the null it is independent of the refit, so the
refit's residual gives it a z-score. The blanked term keeps a coefficient, which says how large a z-score the
other columns lead one to expect.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from .fit import Fit, Moments, sample

# A term is *active* above this chance of entering the full fit. Less certain ones would depend on the very
# innovation that is tested. With this many rows for each trend, all trends are: that costs 2% of a z-score.
ACTIVE, ROWS_PER_TREND = 0.9, 20
# An innovation is also freed of terms that predict it with this z-score: a few at a time, in a few rounds.
PREDICTIVE, PREDICTORS_PER_ROUND, ROUNDS = 4.0, 4, 3
# The refit has two terms for each expected signal, some to spare, and each blanked term's closest rivals.
TERMS_PER_SIGNAL, SPARE_TERMS, RIVALS = 2, 20, 8
# The refit makes about UPDATES updates of single terms. Collinear terms mix slowly, and get up to
# MOST_STRETCH times as many.
BURN_IN, UPDATES, FEWEST_SWEEPS, MOST_SWEEPS, MOST_STRETCH = 8, 1600, 16, 80, 3.0
# Of the variance that those terms take from an innovation, this share is assumed to be left as misfit. So a
# column that is all but a function of others is not tested on what a rough fit of that function leaves.
MISFIT = 0.1
RIDGE = 1e-7


@dataclass(frozen=True, eq=False)
class Innovations:
    """Moments of some terms' innovations U: A'U with the fit's terms A, U'U and U'y."""

    cross: np.ndarray
    gram: np.ndarray
    target: np.ndarray

    def __getitem__(self, some: slice) -> Innovations:
        return Innovations(self.cross[:, some], self.gram[some, some], self.target[some])


@dataclass(frozen=True, eq=False)
class Blanked:
    """One unit's refit.

    Attributes
    ----------
    helpers, slopes
        The innovations are refined to U − A[:, helpers] @ slopes.
    innovations
        The moments of the refined ones.
    inflation
        How far misfit raises the variance of each one's score.
    coefficients
        Of the fit's terms; a blanked term's applies to the term less its refined innovation.
    z
        Each innovation against the residual, for noise that is Gaussian and of one variance.
    sides
        The moments of each z-score's mean if its term matters, as `Forecast.of` takes them.
    """

    helpers: np.ndarray
    slopes: np.ndarray
    innovations: Innovations
    inflation: np.ndarray
    coefficients: np.ndarray
    z: np.ndarray
    sides: np.ndarray


def blank(
    moments: Moments,
    fit: Fit,
    tested: np.ndarray,
    own: np.ndarray,
    innovations: Innovations,
    rng: np.random.Generator,
) -> Blanked:
    """Blank the terms at the positions `tested`. `own` lists those, and any others that involve the unit."""
    others = np.ones(len(fit.kind), bool)
    others[own] = False
    helpers, slopes, refined = _refined(moments, fit, others, innovations)
    trend = fit.kinds.signed[fit.kind[tested]]
    subset = np.concatenate([tested, _companions(moments, fit, tested, others, refined)])
    blanked, d = _blanked_moments(moments, subset, refined, trend), len(tested)
    collinearity = np.min(moments.gram[tested, tested] / refined.gram.diagonal())
    stretch = min(max(collinearity / 2, 1.0), MOST_STRETCH)
    sweeps = (
        int(BURN_IN * stretch),
        int(stretch * min(max(UPDATES / len(subset), FEWEST_SWEEPS), MOST_SWEEPS)),
    )
    prior, start = fit.prior(moments, own), fit.draw[subset]
    sides, noise = sample(blanked, prior, fit.kind[subset], start, *sweeps, rng, np.flatnonzero(trend))
    mean, coefficients = sides[:, 1].sum(axis=0), np.zeros(len(others))
    mean[:d] *= trend
    coefficients[subset] = mean
    norms = refined.gram.diagonal()
    score = refined.target - coefficients @ refined.cross + refined.gram @ mean[:d]
    residual = max(blanked.total - mean @ (2 * blanked.target - blanked.gram @ mean), 1e-12 * blanked.total)
    spent = len(helpers) / moments.n  # what any helpers would take by chance
    inflation = 1 + MISFIT * np.maximum((1 - spent) * innovations.gram.diagonal() / norms - 1, 0)
    z = score / np.sqrt(inflation * norms * residual / max(moments.n - len(helpers) - 1, 1))
    forecast = sides[:, :, :d] * np.sqrt(norms / noise) ** np.arange(3)[:, None]
    return Blanked(helpers, slopes, refined, inflation, coefficients, z, forecast)


def _refined(
    moments: Moments, fit: Fit, others: np.ndarray, u: Innovations
) -> tuple[np.ndarray, np.ndarray, Innovations]:
    """Regress the innovations on the active terms, and on any that clearly predict them.

    Then an error in the law of X biases a z-score only together with an error in the fit of y.
    """
    G, chosen = moments.gram, fit.chance > ACTIVE
    if ROWS_PER_TREND * (fit.kinds.counts @ fit.kinds.signed) <= moments.n:
        chosen |= fit.kinds.signed[fit.kind]
    chosen &= others
    for _ in range(ROUNDS):
        helpers = np.flatnonzero(chosen)
        rows = G[helpers]
        slopes = _solve(rows[:, helpers], u.cross[helpers])
        cross, gram = u.cross - rows.T @ slopes, u.gram - u.cross[helpers].T @ slopes
        gram.flat[:: len(gram) + 1] = np.maximum(gram.diagonal(), RIDGE * np.abs(u.gram.diagonal())) + 1e-30
        strength = (cross**2 / gram.diagonal()).max(axis=1) * (others & ~chosen) * moments.n / G.diagonal()
        best = np.flatnonzero(strength > PREDICTIVE**2)
        if not len(best) or 3 * len(helpers) > moments.n:
            break
        chosen[best[np.argsort(-strength[best])[:PREDICTORS_PER_ROUND]]] = True
    return helpers, slopes, Innovations(cross, gram, u.target - moments.target[helpers] @ slopes)


def _solve(gram: np.ndarray, cross: np.ndarray) -> np.ndarray:
    if not len(gram):
        return cross
    gram.flat[:: len(gram) + 1] *= 1 + RIDGE
    _, solution, failed = lapack.dposv(gram, cross)
    return np.linalg.lstsq(gram, cross, 1e-5)[0] if failed else solution


def _companions(
    moments: Moments, fit: Fit, tested: np.ndarray, others: np.ndarray, u: Innovations
) -> np.ndarray:
    """The other terms of the refit: the likeliest, and those most like a blanked term, which come first."""
    likeness = np.abs(moments.gram[tested] - u.cross.T).max(axis=0) / moments.norms
    kept = np.zeros(len(others), bool)
    order = np.argsort(-likeness * others)
    kept[order[:RIVALS]] = True
    kept[fit.ranking[: int(TERMS_PER_SIGNAL * fit.chance.sum()) + SPARE_TERMS]] = True
    return order[(kept & others)[order]]


def _blanked_moments(moments: Moments, subset: np.ndarray, u: Innovations, trend: np.ndarray) -> Moments:
    """Of the terms `subset`, whose first ones lose their innovations, or if they are no `trend`, everything.

    A curve's conditional mean is a curve in the trend's, and with it the refit could rebuild the trend.
    """
    d, cross = len(u.target), u.cross[subset]
    G, target = moments.gram.take(subset, axis=0).take(subset, axis=1), moments.target[subset]
    least = RIDGE * G.diagonal()[:d]
    G[:, :d] -= cross
    G[:d] -= cross.T
    G[:d, :d] += u.gram
    target[:d] -= u.target
    gone = np.flatnonzero(~trend)
    G[gone], G[:, gone], target[gone] = 0.0, 0.0, 0.0
    G[:d, :d] += np.diag(100 * least)
    return Moments(G, target, moments.total, moments.n, moments.noise)
