"""Covariance estimators by name. Each sees standardised columns, so none depends on units."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from ...errors import require_choice
from ..linalg import gram, inverse, minus_diagonal, try_cholesky
from ..precision import SparsePrecision
from ..s import checked_covariance, require_dense
from .autoregression import fit_autoregression


def ledoit_wolf(S: np.ndarray) -> np.ndarray:
    """The sample correlation, shrunk towards the identity by the weight of least expected squared error."""
    from sklearn import covariance

    weight = covariance.ledoit_wolf_shrinkage(S, assume_centered=True)
    # With two rows the weight is 0, which would leave the matrix singular.
    return covariance.shrunk_covariance(gram(S, 1 / len(S)), max(weight, 1e-6))


def sample_correlation(S: np.ndarray) -> np.ndarray:
    """The sample correlation, shrunk only when it is singular."""
    if len(S) > S.shape[1]:
        C = gram(S, 1 / len(S))
        factor = try_cholesky(C)
        if factor is not None and factor.diagonal().min() ** 2 > 1e-11:
            return C
    return ledoit_wolf(S)


def graphical_lasso(S: np.ndarray) -> np.ndarray:
    """scikit-learn's graphical lasso at the penalty √(log p / n)."""
    from sklearn import covariance
    from sklearn.exceptions import ConvergenceWarning

    n, p = S.shape
    if p == 1:
        return np.ones((1, 1))
    penalty = np.sqrt(np.log(p) / n)
    # Penalising the diagonal too keeps the solver stable on nearly singular tables.
    C = minus_diagonal(gram(S, 1 / n), -penalty)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return covariance.graphical_lasso(C, penalty, tol=1e-3, enet_tol=1e-6, max_iter=30)[0] / (1 + penalty)


def _isee(S: np.ndarray) -> np.ndarray:
    from .isee import isee

    return inverse(isee(S))


DENSE: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "ledoit_wolf": ledoit_wolf,
    "graphical_lasso": graphical_lasso,
    "isee": _isee,
    "sample": sample_correlation,
}


def estimate(S: np.ndarray, estimator: Any, factors: int | None, n: int) -> np.ndarray | SparsePrecision:
    """The covariance of standardised columns with n degrees of freedom, by a name or an estimator object."""
    if isinstance(estimator, str):
        require_choice("covariance estimator", estimator, ["autoregression", *DENSE])
        if estimator == "autoregression":
            return fit_autoregression(S, factors, n).precision()
    require_dense(S.shape[1], "maxent")
    if isinstance(estimator, str):
        return DENSE[estimator](S)
    from sklearn.base import clone

    return checked_covariance(clone(estimator, safe=False).fit(S).covariance_, S.shape[1])
