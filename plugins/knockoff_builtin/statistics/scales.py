"""Finds the scales on which y is most nearly linear in the columns.

A skewed column may act as it is, or by its logarithm, its presence or its rank. A linear statistic on the
wrong scale finds next to nothing. Every choice here sees only Z and y, so it cannot favour features over
knockoffs.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.numerics.families import FAMILIES
from knockoff_plugins.numerics.linalg import chunks, project_out, standardise, standardise_in_place
from knockoff_plugins.numerics.ranks import normal_scores

from .mlr_model import Chain, Model, ProbitChain

# The shapes that a column may take: these shares of its normal scores, and the rest its own values.
SHARES = np.array([0.0, 0.5, 1.0])
# A column that correlates more than this with its normal scores has only one shape.
STRAIGHT = 0.975
# The log-likelihood that reshaping must gain over leaving every column as it is.
LEAST_GAIN = 2.0
BURN_IN, SWEEPS = 16, 32
# Reshaping copies Z, so a larger one is left as it is. The shapes are chosen on fewer cells still.
MOST_CELLS, PILOT_CELLS = 1e8, 4e7


def straightened(problem: kp.Problem, transform: str = "none") -> kp.Problem:
    """The problem with each skewed feature, and its knockoffs, in the shape that a short run favours."""
    skewed = _skewed(problem) if problem.Z.size <= MOST_CELLS else np.empty(0, int)
    if not len(skewed):
        return problem
    shares = _shares(_likelihoods(_in_every_shape(problem, skewed), transform)[skewed])
    if not shares.any():
        return problem
    Z = np.array(problem.Z, order="F")
    for features, columns, scores in _scores(problem.Z, problem.p, skewed):
        Z[:, columns] = _blend(Z[:, columns], scores, shares[features], problem.covariates)
    return replace(problem, Z=Z)


def _skewed(problem: kp.Problem) -> np.ndarray:
    """The features with a member far from its normal scores. Moments rule most out without a sort."""
    Z, n = problem.Z, problem.n
    skewness, kurtosis = np.empty((2, Z.shape[1]))
    for part in chunks(Z.shape[1], n, 2**16):
        squares = np.square(Z[:, part])
        skewness[part] = np.einsum("ij,ij->j", squares, Z[:, part]) / n
        kurtosis[part] = np.einsum("ij,ij->j", squares, squares) / n
    departs = (np.abs(skewness) > 0.6 + 3 * np.sqrt(6 / n)) | (kurtosis > 5 + 3 * np.sqrt(24 / n))
    two_valued = kurtosis < skewness**2 + 1 + 1e-6
    suspects = np.unique(np.flatnonzero(departs & ~two_valued) % problem.p)
    bent = np.zeros(len(suspects), bool)
    for features, columns, scores in _scores(Z, problem.p, suspects):
        bent[features] |= np.einsum("ij,ij->j", scores, Z[:, columns]) < STRAIGHT * n
    return suspects[bent]


def _scores(Z: np.ndarray, p: int, features: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """A few at a time: a slice of `features`, the columns of one member of each, and their scores."""
    for part in chunks(len(features), len(Z), 2**18):
        for start in range(0, Z.shape[1], p):
            yield part, start + features[part], normal_scores(Z[:, start + features[part]])


def _blend(
    Z: np.ndarray, scores: np.ndarray, shares: np.ndarray | float, covariates: np.ndarray | None
) -> np.ndarray:
    blend = Z + shares * (scores - Z)
    if covariates is not None:
        project_out(blend, covariates)
    standardise_in_place(blend)
    return blend


def _in_every_shape(problem: kp.Problem, skewed: np.ndarray) -> kp.Problem:
    """A problem with a member for each shape of each member, on as many rows as the pilot can afford."""
    step, width = int(np.ceil(problem.Z.size / PILOT_CELLS)), problem.Z.shape[1]
    Z, known = problem.Z[::step], None if problem.covariates is None else problem.covariates[::step]
    stack = np.tile(Z.T.astype(np.float32), (len(SHARES), 1)).T
    for _, columns, scores in _scores(Z, problem.p, skewed):
        for shape, share in enumerate(SHARES):
            stack[:, shape * width + columns] = _blend(Z[:, columns], scores, share, known)
    copies = len(SHARES) * (problem.copies + 1) - 1
    return replace(problem, Z=stack, y=problem.y[::step], copies=copies, groups=None, covariates=known)


def _likelihoods(pilot: kp.Problem, transform: str) -> np.ndarray:
    """For each feature and shape, a number proportional to the likelihood of y."""
    model = Model(pilot, brief=True)
    if pilot.response == "binary":
        chains: list[Chain] = [ProbitChain(model, pilot.y)] if np.ptp(pilot.y) else []
    elif pilot.response == "continuous":
        chains = [Chain(model, transformed(model, pilot, transform))]
    else:
        chains = [Chain(model, y) for y in working_response(pilot).T]
    logs = np.zeros((pilot.p, len(SHARES)))
    for chain in chains:
        logs += np.log(chain.odds_after(BURN_IN, SWEEPS).reshape(*logs.shape, -1).sum(axis=2) + 1e-6)
    return np.exp(logs - logs.max(axis=1, keepdims=True))


def _shares(likelihoods: np.ndarray) -> np.ndarray:
    """Each feature's posterior mean share, under the mixture of shapes that suits the whole table best."""
    mixtures = np.array([(10 - a - b, a, b) for a in range(11) for b in range(11 - a)]) / 10
    fits = np.log(np.einsum("fs,ms->fm", likelihoods, mixtures) + 1e-300).sum(axis=0)
    fits[0] += LEAST_GAIN
    posterior = (likelihoods + 1e-300) * mixtures[fits.argmax()]
    return np.sum(posterior * SHARES, axis=1) / posterior.sum(axis=1)


def transformed(model: Model, problem: kp.Problem, transform: str) -> np.ndarray:
    """A continuous y or its normal scores: for "auto", whichever has the higher likelihood in a short run."""
    y = standardise(problem.y)
    if transform == "none" or not y.any():
        return y
    scores = normal_scores(y.round(10))
    if transform == "auto" and np.mean(scores * y) > 0.995:
        return y
    stretch = _mean_log_slope(y.round(10), scores)
    if problem.covariates is not None:
        project_out(scores, problem.covariates)
    scores = standardise(scores)
    if transform == "rank":
        return scores
    gain = np.log(Chain(model, y).unexplained() / Chain(model, scores).unexplained()) / 2 + stretch
    return scores if gain > 0 else y


def _mean_log_slope(y: np.ndarray, scores: np.ndarray) -> float:
    """Of the map from y to its scores. It makes their likelihoods comparable."""
    values, first, counts = np.unique(y, return_index=True, return_counts=True)
    index, reach = np.arange(len(values)), max(1, int(np.sqrt(len(values)) / 2))
    below, above = (index - reach).clip(0), (index + reach).clip(max=index[-1])
    slopes = (scores[first[above]] - scores[first[below]]) / (values[above] - values[below])
    return float(np.average(np.log(slopes), weights=counts))


def working_response(problem: kp.Problem) -> np.ndarray:
    """Centred columns on which least squares can stand in for the response's own model."""
    if problem.response in ("multiclass", "survival"):
        family = FAMILIES[problem.response](problem.y)
        y = standardise(family.residuals(np.zeros((1, problem.n, family.classes)))[0])
    else:
        y = standardise(np.log1p(problem.y) if problem.response == "count" else problem.y)[:, None]
    return y[:, y.any(axis=0)]
