"""Conversions that several statistics share."""

from __future__ import annotations

import numpy as np

import knockoff_plugins as kp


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
