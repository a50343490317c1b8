"""Keeps a null column from standing in for a curve or an interaction that a linear statistic lacks.

Say y depends on x², and so does a null column. It then predicts y, while its knockoff, which copies only
monotone dependence, does not. So once y shows curvature, the statistic is fitted again. It is adjusted for
the squares and products that predict y, or that tell a *leader*, a column that beats its partner, from it.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, ndtr

import knockoff_plugins as kp
from knockoff_plugins.numerics.linalg import (
    adjust_in_place,
    basis,
    chunks,
    gram,
    inverse,
    matmul,
    project_out,
)

from ..options import Statistic
from ..responses import working_response
from .terms import KINDS, OWN_SQUARE, RIDGE, Terms

# The cut-offs were chosen on the suite's curved designs. Leaders need this t-statistic in a joint regression.
MOST_LEADERS, LEAST_T = 80, 2.0
# The level at which y shows curvature, and the false discovery rate of the terms then taken to predict it.
SHOWN, TAKEN = 0.05, 0.2
# A leader's stand-in terms: at most this many, each of at least this z-score. Exact knockoffs get any with
# this probability.
PER_LEADER, LEAST_Z, BY_CHANCE = 3, 4.5, 0.01
# A term is also taken on these weaker z-scores, for a leader and for y together.
WEAK_FOR_LEADER, WEAK_FOR_Y = 3.5, 1.5
# Adjusting brings new columns to the top, so the search runs again. Each round takes at most a term for this
# many rows, and this many cells.
ROUNDS, ROWS_PER_TERM, TERM_CELLS = 2, 6, 12_000_000


def adjusting_for_curves(statistic: Statistic) -> Statistic:
    """`statistic`, fitted again with any squares and products that it needs among the covariates."""

    def wrapped(problem: kp.Problem) -> np.ndarray:
        scores = statistic(problem)
        known = np.empty((problem.n, 0)) if problem.covariates is None else problem.covariates
        for turn in range(ROUNDS):
            terms = nonlinear_terms(problem, _leaders(problem, scores), refitted=turn > 0)
            wider = basis(np.hstack([known, terms])) if terms.size else known
            if wider.shape == known.shape:
                break
            known, scores = wider, statistic(_adjusted_for(problem, wider))
        return scores

    return wrapped


def _adjusted_for(problem: kp.Problem, covariates: np.ndarray) -> kp.Problem:
    Z = np.array(problem.Z, order="F")
    adjust_in_place(Z, covariates)
    y = np.array(problem.y)
    if problem.response == "continuous":
        project_out(y, covariates)
    return replace(problem, Z=Z, y=y, covariates=covariates)


def _leaders(problem: kp.Problem, scores: np.ndarray) -> np.ndarray:
    """The columns of Z that beat their partners by most."""
    members = scores.reshape(-1, problem.p)
    lead = np.diff(np.sort(members, axis=0)[-2:], axis=0)[0].round(8)
    order = np.argsort(-lead, kind="stable")[: min(MOST_LEADERS, problem.n // 6, np.count_nonzero(lead))]
    return members.argmax(axis=0)[order] * problem.p + order


def nonlinear_terms(problem: kp.Problem, leaders: np.ndarray, refitted: bool = False) -> np.ndarray:
    """The squares and products to adjust for, as columns. Often there are none."""
    nothing, y = np.empty((problem.n, 0)), working_response(problem)
    covariates = nothing if problem.covariates is None else problem.covariates
    if not len(leaders) or not y.size or covariates.shape[1] > problem.n // 3:
        return nothing
    kept = _significant(problem.Z, leaders, y)
    if not kept.any():
        return nothing
    if refitted:  # a column may lead only now that the terms have lowered the noise
        kept[: np.count_nonzero(kept)] = True
    search = Terms(problem, leaders[kept], covariates)
    z = search.z_scores(y, nothing)
    if not _shows_curvature(z, search.kinds):
        return nothing
    most = min(_informative_rows(problem) // ROWS_PER_TERM, max(20, TERM_CELLS // problem.n))
    taken = _discoveries(z, search.kinds)[: most // 2]
    # The first terms lower the noise, which brings out more.
    more = _discoveries(search.z_scores(y, search.columns(taken)), search.kinds)[: most // 4]
    gaps = search.gap_scores()
    terms = dict.fromkeys([*taken, *more, *_weak_in_both(gaps, z), *_stand_ins(gaps)])
    return search.columns(np.array(list(terms)[:most], int))


def _stand_ins(gaps: np.ndarray) -> np.ndarray:
    """The terms that best tell each leader from its partners, strongest first."""
    if 2 * ndtr(-gaps.max()) * gaps.size > BY_CHANCE:
        return np.empty(0, int)
    best = np.argsort(-gaps, axis=0, kind="stable")[:PER_LEADER]
    strength = np.take_along_axis(gaps, best, axis=0).ravel()
    return best.ravel()[_above(strength, LEAST_Z)]


def _weak_in_both(gaps: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The terms with some sign of predicting both a leader and y. A stand-in hides most of the latter."""
    strength = np.abs(z).max(axis=1) * (gaps.max(axis=1) > WEAK_FOR_LEADER)
    return _above(strength, WEAK_FOR_Y)


def _above(strength: np.ndarray, least: float) -> np.ndarray:
    """The positions where `strength` exceeds `least`, strongest first."""
    return np.argsort(-strength, kind="stable")[: np.count_nonzero(strength > least)]


def _informative_rows(problem: kp.Problem) -> int:
    """The rows that count towards fitting unpenalised terms: fewer where a class or the event is rare."""
    if problem.response in ("binary", "multiclass"):
        return 2 * int(np.unique(problem.y, return_counts=True)[1].min())
    return int(problem.y[:, 1].sum()) if problem.response == "survival" else problem.n


def _significant(Z: np.ndarray, columns: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Whether each column matters in a joint regression."""
    count = len(columns)
    moments = np.zeros((count + y.shape[1],) * 2)
    for rows in chunks(len(Z), len(moments)):
        moments += gram(np.vstack([Z[rows].T[columns], y[rows].T]).T, 1 / len(Z))
    spread = inverse(moments[:count, :count] + RIDGE * np.eye(count))
    beta = matmul(spread, moments[:count, count:])
    noise = 1 - np.sum(beta * moments[:count, count:], axis=0)
    return np.any(len(Z) * beta**2 > LEAST_T**2 * spread.diagonal()[:, None] * noise, axis=1)


def _p_values(z: np.ndarray) -> np.ndarray:
    """Each term's least p-value over the columns of y, times their number."""
    return np.minimum(2 * ndtr(-np.abs(z).max(axis=1)) * z.shape[1], 1)


def _shows_curvature(z: np.ndarray, kinds: np.ndarray) -> bool:
    """Whether one term stands out, or the leaders' squares do together."""
    own = z[kinds == OWN_SQUARE]
    together = chdtrc(np.count_nonzero(own.any(axis=1)) or 1, np.sum(own**2, axis=0)).min() * z.shape[1]
    alone = len(KINDS) * np.min(_p_values(z) * np.bincount(kinds)[kinds])
    return bool(min(alone, together) < SHOWN)


def _discoveries(z: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """The terms that pass Benjamini-Hochberg within their kind, strongest first."""
    from scipy.stats import false_discovery_control

    p_values, passed = _p_values(z), np.zeros(len(z), bool)
    for kind in np.unique(kinds):
        passed[kinds == kind] = false_discovery_control(p_values[kinds == kind]) <= TAKEN
    order = np.argsort(p_values * np.bincount(kinds)[kinds], kind="stable")
    return order[passed[order]]
