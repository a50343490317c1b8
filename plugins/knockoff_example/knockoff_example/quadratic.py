"""A statistic that sees curved effects."""

import numpy as np
from sklearn.linear_model import Ridge

import knockoff_plugins as kp


def quadratic(problem: kp.Problem, penalty: float = 0.1) -> np.ndarray:
    """The standard deviation of each column's fitted parabola, in a ridge regression on all of them."""
    if not penalty > 0:
        raise kp.InputError(f"penalty must be positive, not {penalty!r}.")
    Z, squares = problem.Z, problem.Z**2
    model = Ridge(alpha=penalty * problem.n).fit(np.hstack([Z, squares]), problem.y)
    slopes, bends = np.split(model.coef_, 2)
    return (Z * slopes + squares * bends).std(axis=0)
