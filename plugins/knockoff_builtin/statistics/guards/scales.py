"""Finds the scales on which y is most nearly linear in the columns.

A skewed column may act as it is, or by its logarithm, its presence or its rank. A linear statistic on the
wrong scale finds next to nothing. So each has two shapes, its own values and its normal scores, and takes
their mean under the posterior of a short run.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.numerics.linalg import chunks
from knockoff_plugins.numerics.ranks import normal_scores
from knockoff_plugins.toolkit import note

from ..mlr_model import Chain, Model, ProbitChain
from ..options import Statistic
from ..responses import adjusted, transformed, working_response

# A column that correlates more than this with its normal scores has only one shape, and needs no pilot run.
STRAIGHT = 0.975
BURN_IN, SWEEPS = 16, 32
# Reshaping copies Z, so a larger one is left as it is. The shapes are chosen on fewer cells still.
MOST_CELLS, PILOT_CELLS = 1e8, 4e7


def straightening(statistic: Statistic, transform: str = "none") -> Statistic:
    """`statistic`, on columns in their best shape. `transform` is how the pilot run treats a continuous y."""
    return lambda problem: statistic(straightened(problem, transform))


def straightened(problem: kp.Problem, transform: str = "none") -> kp.Problem:
    """The problem with each skewed feature, and its knockoffs, in the shape that a short run favours."""
    if problem.Z.size > MOST_CELLS:
        note("X is too large to try skewed columns by their ranks, so each entered as it is.")
        return problem
    skewed = _skewed(problem)
    if not len(skewed):
        return problem
    shares = _shares(_likelihoods(_in_both_shapes(problem, skewed), transform)[skewed])
    if not shares.any():
        return problem
    Z = np.array(problem.Z, order="F")
    for features, columns, scores in _scores(problem.Z, problem.p, skewed):
        Z[:, columns] = adjusted(
            Z[:, columns] + shares[features] * (scores - Z[:, columns]), problem.covariates
        )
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


def _in_both_shapes(problem: kp.Problem, skewed: np.ndarray) -> kp.Problem:
    """A problem with a member for each shape of each member, on as many rows as the pilot can afford."""
    step, width = int(np.ceil(problem.Z.size / PILOT_CELLS)), problem.Z.shape[1]
    Z, known = problem.Z[::step], None if problem.covariates is None else problem.covariates[::step]
    stack = np.tile(Z.T.astype(np.float32), (2, 1)).T
    for _, columns, scores in _scores(Z, problem.p, skewed):
        stack[:, columns], stack[:, width + columns] = adjusted(Z[:, columns], known), adjusted(scores, known)
    copies = 2 * problem.copies + 1
    return replace(problem, Z=stack, y=problem.y[::step], copies=copies, groups=None, covariates=known)


def _likelihoods(pilot: kp.Problem, transform: str) -> np.ndarray:
    """For each feature and shape, a number proportional to the likelihood of y."""
    model = Model(pilot, brief=True)
    if pilot.response == "binary":
        chains: list[Chain] = [ProbitChain(model, pilot.y)] if np.ptp(pilot.y) else []
    elif pilot.response == "continuous":
        chains = [Chain(model, transformed(pilot, transform, model))]
    else:
        chains = [Chain(model, y) for y in working_response(pilot).T]
    logs = np.zeros((pilot.p, 2))
    for chain in chains:
        logs += np.log(chain.odds_after(BURN_IN, SWEEPS).reshape(*logs.shape, -1).sum(axis=2) + 1e-6)
    return np.exp(logs - logs.max(axis=1, keepdims=True))


def _shares(likelihoods: np.ndarray) -> np.ndarray:
    """Each feature's probability of acting by its scores, under the prior that suits the whole table best."""
    priors = np.linspace(0, 1, 11)
    own, ranked = likelihoods.T[:, :, None] + 1e-300
    evidence = (1 - priors) * own + priors * ranked
    return (priors * ranked / evidence)[:, np.log(evidence).sum(axis=0).argmax()]
