"""Conversions that several statistics share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.numerics.counts import without_wild_counts
from knockoff_plugins.toolkit import note

Statistic = Callable[[kp.Problem], np.ndarray]


def with_wild_counts_lowered(problem: kp.Problem) -> kp.Problem:
    """The problem for a Poisson model, which a few wild counts would otherwise decide."""
    if problem.response != "count":
        return problem
    y = without_wild_counts(problem.y, problem.covariates)
    if wild := np.count_nonzero(y != problem.y):
        note(f"{wild} count(s) of y lie far above the rest, and were lowered to the rest's top for scoring.")
    return replace(problem, y=y)


def has_classes(problem: kp.Problem) -> bool:
    """Whether the response calls for a classifier."""
    return problem.response in ("binary", "multiclass")


def sklearn_seed(problem: kp.Problem) -> int:
    """A ``random_state`` drawn from the problem's generator."""
    return int(problem.rng.integers(2**31))


def with_covariates(problem: kp.Problem) -> np.ndarray:
    """Z, then any covariates for which y has not been adjusted."""
    if problem.covariates is None or problem.response == "continuous":
        return problem.Z
    return np.hstack([problem.Z, problem.covariates])
