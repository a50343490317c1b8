"""ISEE, the innovated scalable efficient estimator of a precision matrix (Fan and Lv 2016).

The innovated data XΩ have covariance Ω. Regressions give them two columns at a time, which leaves a sparse
covariance to estimate.
"""

from __future__ import annotations

import numpy as np
from scipy import linalg, optimize, sparse, special

from ...errors import InputError
from ..linalg import gram, to_correlation
from .scaled_lasso import regress_columns

FOLDS = 5
# Candidate thresholds, in multiples of √(log p / n).
MULTIPLES = np.linspace(0.5, 3.0, 26)


def isee(X: np.ndarray) -> np.ndarray:
    """Estimate a sparse, positive definite precision matrix.

    Parameters
    ----------
    X
        Columns of mean 0 and variance 1.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> isee((X - X.mean(axis=0)) / X.std(axis=0)).shape
    (3, 3)
    """
    n, p = X.shape
    if n < 2 * FOLDS:
        raise InputError(f"ISEE needs at least {2 * FOLDS} rows to choose its threshold, but there are {n}.")
    if p == 1:
        return np.ones((1, 1))
    C = gram(X, 1 / n)
    Z = innovated(X, C)
    partial, scales = to_correlation(gram(Z, 1 / n))
    partial[np.abs(partial) < choose_threshold(Z / scales, partial)] = 0.0
    np.fill_diagonal(partial, 1 + diagonal_shift(partial, float(scales**2 @ C.diagonal())))
    return partial * np.outer(scales, scales)


def lasso_penalty(n: int, p: int) -> float:
    """The authors' penalty: the null correlation that is exceeded with chance √n / (2p log p).

    That chance is capped, because for a small p it passes one half and the penalty turns negative.
    """
    quantile = -special.stdtrit(n - 1, min(np.sqrt(n) / (2 * p * np.log(p)), 0.1))
    return float(quantile / np.sqrt(n - 1 + quantile**2))


def innovated(X: np.ndarray, C: np.ndarray) -> np.ndarray:
    """For each pair of columns, their residuals on all others, times the inverse covariance of these."""
    n, p = X.shape
    coefficients, _ = regress_columns(C, n, lasso_penalty(n, p), np.full(p, p), np.arange(p) // 2)
    Z = ((sparse.eye_array(p) - coefficients) @ X.T).T
    for start in range(0, p, 2):
        E = Z[:, start : start + 2]
        # The jitter keeps a column that others determine from dividing by zero.
        E[:] = E @ np.linalg.inv(E.T @ E / n + 1e-8 * np.eye(E.shape[1]))
    return Z


def choose_threshold(Z: np.ndarray, whole: np.ndarray) -> float:
    """The threshold at which four fifths of the rows best predict the rest's correlations.

    `whole` is the correlation matrix of all the rows.
    """
    n, p = Z.shape
    unit = np.sqrt(np.log(p) / n)
    gains = np.zeros(len(MULTIPLES) + 1)
    for fold in range(FOLDS):
        held = Z[fold::FOLDS]
        tested, rest = gram(held, 1 / len(held)), n - len(held)
        trained = (n * whole - len(held) * tested) / rest
        np.fill_diagonal(trained, 0.0)
        cuts = MULTIPLES * unit * np.sqrt(n / rest)
        large = np.abs(trained) >= cuts[0]
        a, b = trained[large], tested[large]
        # Keeping an entry a lowers the squared error from b² to (a - b)².
        gains += np.bincount(np.digitize(np.abs(a), cuts), a * (2 * b - a), len(gains))
    kept_from = np.cumsum(gains[:0:-1])
    return float(unit * MULTIPLES[::-1][kept_from.argmax()])


def diagonal_shift(partial: np.ndarray, total_variance: float) -> float:
    """The δ of greatest Gaussian likelihood for the precision matrix `partial` + δI.

    Thresholding can leave negative eigenvalues. The likelihood falls without bound at the edge of the
    positive definite matrices, so this δ repairs them. It solves tr (partial + δI)⁻¹ = `total_variance`.
    """
    values = linalg.eigvalsh(partial, check_finite=False)
    gaps = values - values[0]

    def excess(log_least: float) -> float:
        return float(np.sum(1 / (gaps + np.exp(log_least)))) - total_variance

    bounds = np.log(np.array([0.5, 2 * len(values)]) / total_variance)
    return max(float(np.exp(optimize.brentq(excess, *bounds))), 1e-8) - float(values[0])
