"""Weighted likelihoods for statsmodels, whose own multinomial, ordinal and Cox models take no weights."""

from __future__ import annotations

import numpy as np
from scipy.special import expit, log_softmax, logit
from statsmodels.base.model import LikelihoodModel

from ...numerics.linalg import cross, matmul, sums_by


def _weighted_square(A: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return cross(A * weights[:, None], A)


class Weighted(LikelihoodModel):
    """`exog` has no intercept. The parameters start with its coefficients, class by class for each column."""

    def __init__(self, y: np.ndarray, X: np.ndarray, weights: np.ndarray) -> None:
        super().__init__(y, X, hasconst=False)
        self.weights = weights

    def start(self) -> np.ndarray:
        raise NotImplementedError

    def score_obs(self, params: np.ndarray) -> np.ndarray:
        """Each row's weighted share of the score."""
        raise NotImplementedError

    def score(self, params: np.ndarray) -> np.ndarray:
        return self.score_obs(params).sum(axis=0)


class Multinomial(Weighted):
    """The log-odds of each class against the first."""

    def __init__(self, y: np.ndarray, X: np.ndarray, weights: np.ndarray) -> None:
        super().__init__(y, np.column_stack([X, np.ones(len(X))]), weights)
        self.chosen = y[:, None] == np.arange(y.max() + 1)

    def start(self) -> np.ndarray:
        return np.zeros(self.exog.shape[1] * (self.chosen.shape[1] - 1))

    def _log_chances(self, params: np.ndarray) -> np.ndarray:
        return log_softmax(
            np.pad(matmul(self.exog, params.reshape(self.exog.shape[1], -1)), ((0, 0), (1, 0))), axis=1
        )

    def loglike(self, params: np.ndarray) -> float:
        return float(np.sum(self.weights * self._log_chances(params)[self.chosen]))

    def score_obs(self, params: np.ndarray) -> np.ndarray:
        residuals = self.weights[:, None] * (self.chosen - np.exp(self._log_chances(params)))[:, 1:]
        return (self.exog[:, :, None] * residuals[:, None, :]).reshape(len(residuals), -1)

    def hessian(self, params: np.ndarray) -> np.ndarray:
        X, chances = self.exog, np.exp(self._log_chances(params))[:, 1:]
        spread = (X[:, :, None] * chances[:, None, :]).reshape(len(X), -1)
        hessian, classes = _weighted_square(spread, self.weights), chances.shape[1]
        for k in range(classes):
            hessian[k::classes, k::classes] -= _weighted_square(X, self.weights * chances[:, k])
        return hessian


class ProportionalOdds(Weighted):
    """Pr(y ≤ k) = expit(cut_k − xβ). The cuts follow the coefficients."""

    def __init__(self, y: np.ndarray, X: np.ndarray, weights: np.ndarray) -> None:
        super().__init__(y, X, weights)
        cuts = np.arange(y.max())
        # A row's class lies between two cuts. These matrices give each, less xβ, from the parameters.
        self.upper, self.lower = (np.hstack([-X, y[:, None] == cuts + shift]) for shift in (0, 1))
        self.top, self.bottom = y == y.max(), y == 0

    def start(self) -> np.ndarray:
        shares = np.cumsum(np.bincount(self.endog, self.weights))[:-1] / self.weights.sum()
        return np.append(np.zeros(self.exog.shape[1]), logit(shares))

    def _chances(self, params: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of a class up to the row's, of one below it, and of the row's own."""
        above = np.where(self.top, 1.0, expit(matmul(self.upper, params)))
        below = np.where(self.bottom, 0.0, expit(matmul(self.lower, params)))
        return above, below, np.maximum(above - below, 1e-100)

    def loglike(self, params: np.ndarray) -> float:
        return float(np.sum(self.weights * np.log(self._chances(params)[2])))

    def score_obs(self, params: np.ndarray) -> np.ndarray:
        above, below, own = self._chances(params)
        slopes = self.upper.T * (above * (1 - above)) - self.lower.T * (below * (1 - below))
        return (slopes * (self.weights / own)).T

    def hessian(self, params: np.ndarray) -> np.ndarray:
        above, below, own = self._chances(params)
        scores = self.score_obs(params)
        upper, lower = (
            _weighted_square(A, self.weights * F * (1 - F) * (1 - 2 * F) / own)
            for A, F in ((self.upper, above), (self.lower, below))
        )
        return upper - lower - _weighted_square(scores, 1 / self.weights)


class Cox(Weighted):
    """The partial likelihood with Breslow's rule for ties, and Binder's (1992) weights."""

    def __init__(self, y: np.ndarray, X: np.ndarray, weights: np.ndarray) -> None:
        super().__init__(y[:, 0], X, weights)
        self.times, self.events = np.unique(y[:, 0], return_inverse=True)[1], weights * y[:, 1]

    def start(self) -> np.ndarray:
        return np.zeros(self.exog.shape[1])

    def _at_risk(self, values: np.ndarray) -> np.ndarray:
        """For each distinct time, the sum over the rows that last at least that long."""
        return np.cumsum(sums_by(self.times, values)[::-1], axis=0)[::-1]

    def _risks(self, params: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's weighted risk, up to a factor, and the sum of those at risk at each time."""
        eta = matmul(self.exog, params)
        risks = self.weights * np.exp(np.maximum(eta - eta.max(), -600))
        return risks, self._at_risk(risks)

    def _moments(self, params: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The risks, and for each time the baseline hazard's jump and the mean of x among those at risk."""
        risks, totals = self._risks(params)
        means = self._at_risk(risks[:, None] * self.exog) / totals[:, None]
        return risks, np.bincount(self.times, self.events) / totals, means

    def loglike(self, params: np.ndarray) -> float:
        risks, totals = self._risks(params)
        return float(np.sum(self.events * np.log(risks / self.weights / totals[self.times])))

    def score_obs(self, params: np.ndarray) -> np.ndarray:
        risks, jumps, means = self._moments(params)
        hazard, weighted_means = np.cumsum(jumps), np.cumsum(jumps[:, None] * means, axis=0)
        expected = risks[:, None] * (self.exog * hazard[self.times, None] - weighted_means[self.times])
        return self.events[:, None] * (self.exog - means[self.times]) - expected

    def hessian(self, params: np.ndarray) -> np.ndarray:
        risks, jumps, means = self._moments(params)
        second = _weighted_square(self.exog, risks * np.cumsum(jumps)[self.times])
        return _weighted_square(means, np.bincount(self.times, self.events)) - second
