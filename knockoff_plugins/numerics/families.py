"""The likelihood of each response kind, as the lasso needs it.

A linear predictor `eta` has the shape (fits, rows, classes), with one class unless y is multiclass.
"""

from __future__ import annotations

import numpy as np
from scipy.special import expit, log_softmax, softmax

# Held-out probabilities are kept this far from 0, so that one surprising row cannot choose the penalty.
LEAST_LOG_PROBABILITY = np.log(1e-5)
LARGEST_EXPONENT = 250.0


class Family:
    """A Gaussian response, and the base of the other families."""

    classes = 1

    def __init__(self, y: np.ndarray) -> None:
        self.y = y

    def strata(self) -> np.ndarray:
        """Kinds of row that every training set must hold."""
        return np.zeros(len(self.y), int)

    def null_intercept(self) -> np.ndarray:
        """The intercept of the model with no columns."""
        return np.atleast_1d(self.y.mean())

    def residuals(self, eta: np.ndarray) -> np.ndarray:
        """The log-likelihood's derivative in `eta`."""
        return self.y[:, None] - eta

    def loss(self, eta: np.ndarray, held: np.ndarray) -> np.ndarray:
        """For each fit, minus the log-likelihood of the rows `held`, up to a constant."""
        return np.square(self.y[held] - eta[:, held, 0]).sum(axis=1) / 2


class Binomial(Family):
    """Codes 0 and 1, by logistic regression."""

    def strata(self) -> np.ndarray:
        return self.y.astype(int)

    def null_intercept(self) -> np.ndarray:
        return np.atleast_1d(np.log(self.y.mean() / (1 - self.y.mean())))

    def residuals(self, eta: np.ndarray) -> np.ndarray:
        return self.y[:, None] - expit(eta)

    def loss(self, eta: np.ndarray, held: np.ndarray) -> np.ndarray:
        margin = (2 * self.y[held] - 1) * eta[:, held, 0]
        return np.minimum(np.logaddexp(0, -margin), -LEAST_LOG_PROBABILITY).sum(axis=1)


class Multinomial(Family):
    """Class codes, with one coefficient per column and class."""

    def __init__(self, y: np.ndarray) -> None:
        super().__init__(np.unique(y, return_inverse=True)[1])
        self.classes = int(self.y.max()) + 1

    def strata(self) -> np.ndarray:
        return self.y

    def null_intercept(self) -> np.ndarray:
        return np.log(np.bincount(self.y))

    def residuals(self, eta: np.ndarray) -> np.ndarray:
        return (self.y[:, None] == np.arange(self.classes)) - softmax(eta, axis=2)

    def loss(self, eta: np.ndarray, held: np.ndarray) -> np.ndarray:
        chosen = log_softmax(eta[:, held], axis=2)[:, np.arange(len(held)), self.y[held]]
        return -np.maximum(chosen, LEAST_LOG_PROBABILITY).sum(axis=1)


class Poisson(Family):
    """Counts, with a log link."""

    def strata(self) -> np.ndarray:
        return (self.y > 0).astype(int)

    def null_intercept(self) -> np.ndarray:
        return np.atleast_1d(np.log(self.y.mean()))

    def residuals(self, eta: np.ndarray) -> np.ndarray:
        return self.y[:, None] - np.exp(np.minimum(eta, LARGEST_EXPONENT))

    def loss(self, eta: np.ndarray, held: np.ndarray) -> np.ndarray:
        log_mean = np.minimum(eta[:, held, 0], LARGEST_EXPONENT)
        return (np.exp(log_mean) - self.y[held] * log_mean).sum(axis=1)


class Cox(Family):
    """Time and event, by the partial likelihood with Breslow's rule for ties."""

    def __init__(self, y: np.ndarray) -> None:
        super().__init__(y)
        self.order = np.argsort(y[:, 0], kind="stable")
        self.time, self.event = y[self.order, 0], y[self.order, 1] > 0
        self.first_tied = np.searchsorted(self.time, self.time, side="left")
        self.last_tied = np.searchsorted(self.time, self.time, side="right") - 1

    def strata(self) -> np.ndarray:
        return self.y[:, 1].astype(int)

    def null_intercept(self) -> np.ndarray:
        return np.zeros(1)

    def residuals(self, eta: np.ndarray) -> np.ndarray:
        score = eta[:, self.order, 0]
        jumps = np.where(self.event, -self._log_risk(score), -np.inf)
        hazard = np.logaddexp.accumulate(jumps, axis=1)[:, self.last_tied]
        residuals = np.empty_like(eta)
        residuals[:, self.order, 0] = self.event - np.exp(score + hazard)
        return residuals

    def loss(self, eta: np.ndarray, held: np.ndarray) -> np.ndarray:
        """What the held-out rows add to the training rows' loss: defined even if they have no event."""
        score, training = eta[:, self.order, 0], ~np.isin(self.order, held)
        return self._loss(score, self.event) - self._loss(
            np.where(training, score, -np.inf), self.event & training
        )

    def _log_risk(self, score: np.ndarray) -> np.ndarray:
        return np.logaddexp.accumulate(score[:, ::-1], axis=1)[:, ::-1][:, self.first_tied]

    def _loss(self, score: np.ndarray, event: np.ndarray) -> np.ndarray:
        return (self._log_risk(score)[:, event] - score[:, event]).sum(axis=1)


FAMILIES: dict[str, type[Family]] = {
    "continuous": Family,
    "binary": Binomial,
    "multiclass": Multinomial,
    "count": Poisson,
    "survival": Cox,
}


def null_residuals(y: np.ndarray, response: str) -> np.ndarray:
    """The centred residuals of the model with no columns, a column a class. For survival, log-rank scores."""
    family = FAMILIES[response](y)
    return family.residuals(np.zeros((1, len(y), family.classes)) + family.null_intercept())[0]
