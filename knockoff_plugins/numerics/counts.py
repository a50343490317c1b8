"""What a Poisson fit needs on hard counts: no wild values, and a good start."""

from __future__ import annotations

import numpy as np
from scipy import linalg
from scipy.special import softmax

from .linalg import cholesky, cross, matmul, project_out

# A log count is wild when it lies this many times further above the median than the top decile does. For
# normal logarithms that is 3.8 standard deviations.
WILD = 3.0
# The top decile is taken to be at least twice the median, since small counts tie.
LEAST_SPREAD = np.log(2)
# Keeps the fit finite where a covariate marks rows with only zeros.
RIDGE = 1e-8


def without_wild_counts(y: np.ndarray, covariates: np.ndarray | None = None) -> np.ndarray:
    """y, with each wild count lowered to the top of the others. `covariates` is a `linalg.basis`.

    Counts are compared given the covariates. Zeros are left out of it, so that rare events are not wild.
    """
    positive = np.flatnonzero(y > 0)
    if not len(positive):
        return y
    logs = np.log1p(y)
    residuals = logs - logs.mean()
    if covariates is not None:
        project_out(residuals, covariates)
    median, decile = np.quantile(residuals[positive], [0.5, 0.9])
    wild = positive[residuals[positive] > median + WILD * max(decile - median, LEAST_SPREAD)]
    lowered = np.array(y, dtype=np.float64)
    lowered[wild] = np.expm1(logs[wild] - residuals[wild] + np.delete(residuals, wild).max()).round().clip(1)
    return lowered


class PoissonStart:
    """Restates a Poisson lasso with unpenalised covariates, on some training `rows`, so that it is easy.

    From a flat start, glmnet's undamped steps diverge when the means span several decades, as with an
    exposure. So `offset` is the covariates' own fit, and under its weights they are orthogonal to the rest.
    """

    def __init__(self, y: np.ndarray, covariates: np.ndarray, rows: np.ndarray, intercept: bool) -> None:
        from sklearn.linear_model import PoissonRegressor

        fit = PoissonRegressor(alpha=RIDGE * y.mean(), fit_intercept=intercept, solver="newton-cholesky")
        self.offset = matmul(covariates, fit.fit(covariates[rows], y[rows]).coef_) + fit.intercept_
        self.weights = np.zeros(len(y))
        self.weights[rows] = softmax(self.offset[rows])
        centred = covariates - intercept * cross(covariates, self.weights)
        spread = cross(centred * self.weights[:, None], centred) + RIDGE * np.eye(centred.shape[1])
        self.covariates = linalg.solve_triangular(cholesky(spread), centred.T, lower=True).T

    def columns(self, X: np.ndarray) -> np.ndarray:
        """X without the covariates, then the covariates."""
        slopes = cross(self.covariates * self.weights[:, None], X)
        return np.hstack([X - matmul(self.covariates, slopes), self.covariates])
