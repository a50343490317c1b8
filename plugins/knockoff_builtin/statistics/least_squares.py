"""Absolute coefficients of ordinary least squares and of ridge regression."""

from __future__ import annotations

import numpy as np
from scipy import linalg

import knockoff_plugins as kp
from knockoff_plugins.numerics.linalg import cross, gram, matmul, standardise, try_cholesky
from knockoff_plugins.toolkit import require_memory, require_positive

RIDGE_GRID = np.logspace(-4, 2, 61)


def ols(problem: kp.Problem) -> np.ndarray:
    """Absolute least-squares coefficients of the standardised y: those of least norm, if Z is singular."""
    n, k = problem.Z.shape
    if n <= k:
        raise kp.InputError(
            f"ols needs more rows than features and knockoffs together ({k}), and there are {n}. Use 'ridge'."
        )
    factor = try_cholesky(gram(problem.Z, 1 / n))
    if factor is not None and factor.diagonal().min() > 1e-3:
        return np.abs(linalg.cho_solve((factor, True), cross(problem.Z, standardise(problem.y)) / n))
    values, vectors, y = _spectrum(problem)
    return np.abs(matmul(vectors, y / np.sqrt(values)))


def ridge(problem: kp.Problem, penalty: float | None = None) -> np.ndarray:
    """Absolute coefficients that minimise the standardised y's mean squared error plus ``penalty`` · ‖β‖².

    By default generalised cross-validation chooses the penalty, from Z'Z, Z'y and y'y alone.
    """
    if penalty is not None:
        require_positive("penalty", penalty)
    values, vectors, y = _spectrum(problem)
    if penalty is None:
        kept = values / (values + RIDGE_GRID[:, None])
        error = max(1 - np.square(y).sum(), 0) + np.square((1 - kept) * y).sum(axis=1)
        # Counting the intercept as free would reward interpolation when n is below the number of columns.
        penalty = RIDGE_GRID[np.argmin(error / (problem.n - 1 - kept.sum(axis=1)) ** 2)]
    return np.abs(matmul(vectors, y * np.sqrt(values) / (values + penalty)))


def _spectrum(problem: kp.Problem) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The positive eigenvalues of Z'Z/n, their vectors, and y's correlation with each principal component."""
    Z, n, tall = problem.Z, problem.n, problem.n >= problem.Z.shape[1]
    require_memory(4 * min(Z.shape) ** 2 + Z.size, "Least squares", "Use a lasso statistic.")
    values, vectors = linalg.eigh(gram(Z if tall else Z.T, 1 / n), driver="evd")
    positive = values > 1e-10 * values[-1]
    values, vectors = values[positive], vectors[:, positive]
    if not tall:
        vectors = cross(Z, vectors) / np.sqrt(n * values)
    return values, vectors, cross(vectors, cross(Z, standardise(problem.y))) / (n * np.sqrt(values))
