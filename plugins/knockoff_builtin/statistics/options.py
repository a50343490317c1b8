"""Checks and conversions that several statistics share."""

from __future__ import annotations

from numbers import Real

import numpy as np

import knockoff_plugins as kp


def require_positive(name: str, value: object) -> None:
    """Raise unless `value` is a positive, finite number."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise kp.InputError(f"{name} must be a positive number, not {value!r}.")


def require_flag(name: str, value: object) -> None:
    """Raise unless `value` is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise kp.InputError(f"{name} must be True or False, not {value!r}.")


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
