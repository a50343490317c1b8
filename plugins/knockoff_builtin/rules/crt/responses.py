"""A working model for each kind of response: its score, and the score's variance, at a linear predictor.

A predictor `eta` has a column for each fit. A wrong model costs power, and leaves the test to rest on the law
of X alone.
"""

from __future__ import annotations

import numpy as np
from scipy.special import expit, logit, ndtri

from knockoff_plugins.numerics.families import FAMILIES
from knockoff_plugins.numerics.linalg import cross, gram, matmul, standardise

# Residuals are pulled in to this many standard deviations; counts, whose tails are longer, to the second.
CLIP, COUNT_CLIP = 3.0, 5.0
# Noise is taken to differ between rows at this chi-square, and is never below this share of its mean.
UNEQUAL_NOISE, LEAST_SCALE = 10.0, 0.35
# A row's weight in the fit is at least this share of the mean, and its predictor moves at most this far a
# step.
LEAST_WEIGHT, LONGEST_STEP = 0.1, 2.0
# Residuals are ranked in this many bins, which reach this many mean absolute residuals either way.
BINS, REACH = 256, 8.0
# No count weighs more than three times as much as one at this quantile.
CAPPED_QUANTILE = 0.8
# A continuous y with this share of its values at a floor or a ceiling is modelled as ordinal.
# An ordinal y is merged into at most MOST_LEVELS.
PILED_UP, MOST_LEVELS = 0.15, 20
LARGEST_PREDICTOR = 30.0


class Response:
    """The base: iteratively reweighted least squares on a score whose variance follows from the predictor."""

    # The variance of the weighted working response, or 0 if the fit must estimate it.
    noise = 1.0
    # Whether rows may be noisier than the model says, and whether y gives reason to expect that.
    free_variance = uneven = False

    def __init__(self, y: np.ndarray) -> None:
        self.y, self.eta = y, np.zeros(len(y))

    def score(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score and its variance."""
        raise NotImplementedError

    def jumps(self, eta: np.ndarray, score: np.ndarray) -> np.ndarray:
        """The score's third cumulant over its second."""
        return np.einsum("ij,ij,ij->j", score, score, score) / (np.einsum("ij,ij->j", score, score) + 1e-30)

    def start(self) -> tuple[np.ndarray, np.ndarray]:
        """The first working response and weights."""
        return self._linearised()

    def update(self, eta: np.ndarray, sure: np.ndarray, loads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The working response and weights near a fitted predictor.

        `sure` is the predictor from the active terms alone, and `loads` may explain a row's noise.
        """
        self.eta = self.eta + np.clip(eta - self.eta, -LONGEST_STEP, LONGEST_STEP)
        self._adapt()
        return self._linearised()

    def _adapt(self) -> None:
        """Refit what the model has besides the predictor."""

    def _linearised(self) -> tuple[np.ndarray, np.ndarray]:
        score, variance = (each[:, 0] for each in self.score(self.eta[:, None]))
        weights = np.maximum(variance, LEAST_WEIGHT * variance.mean())
        return self.eta + score / weights, weights


class Continuous(Response):
    """Noise of any shape, whose size may differ between rows. The score is a residual's normal score."""

    noise, free_variance = 0.0, True

    def __init__(self, y: np.ndarray) -> None:
        super().__init__(standardise(y))
        self.scale, self.ranked = np.ones(len(y)), False

    def score(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        y, scale = (each.astype(eta.dtype)[:, None] for each in (self.y, self.scale))
        return _binned_scores((y - eta) / scale) / scale, 1 / scale**2

    def jumps(self, eta: np.ndarray, score: np.ndarray) -> np.ndarray:
        scale = self.scale.astype(eta.dtype)[:, None]
        return super().jumps(eta, score * scale) / scale

    def start(self) -> tuple[np.ndarray, np.ndarray]:
        return self.y, np.ones(len(self.y))

    def update(self, eta: np.ndarray, sure: np.ndarray, loads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        residuals = self.y - eta
        # With the whole fit, a null term that suits its extreme rows by chance would raise their weight.
        self.scale = _scales(
            np.abs(self.y - sure), np.vstack([sure, np.abs(sure - np.median(sure)), loads.T]).T
        )
        self.uneven = self.ranked or bool(np.ptp(self.scale))
        bound = CLIP * self.scale * np.sqrt(np.pi / 2) * np.mean(np.abs(residuals) / self.scale)
        return eta + np.clip(residuals, -bound, bound), self.scale**-2


def _binned_scores(residuals: np.ndarray) -> np.ndarray:
    """The normal scores of each column. Counting them into fine bins is much faster than sorting them."""
    (n, fits), rows = residuals.shape, residuals.T
    widths = np.abs(rows).mean(axis=1, keepdims=True) * (2 * REACH / BINS) + 1e-30
    places = rows / widths
    places += BINS / 2
    bins = places.clip(0, BINS - 1, out=places).astype(np.intp)
    bins += BINS * np.arange(fits)[:, None]
    counts = np.bincount(bins.ravel(), minlength=fits * BINS).reshape(fits, BINS)
    scores = np.zeros(counts.shape, residuals.dtype)
    scores[counts > 0] = ndtri((counts.cumsum(axis=1) - counts / 2)[counts > 0] / n)
    scores -= np.sum(scores * counts, axis=1, keepdims=True) / n
    return scores.ravel()[bins].T


def _scales(sizes: np.ndarray, predictors: np.ndarray) -> np.ndarray:
    """Each row's expected size of residual, relative to the mean; all 1 unless they clearly differ."""
    sizes = np.minimum(sizes / (sizes.mean() + 1e-300), 2 * CLIP)
    X = standardise(predictors)
    fitted = matmul(X, np.linalg.solve(gram(X) + np.eye(X.shape[1]), cross(X, sizes)))
    chi_square = np.sum(fitted**2) / (sizes.var() + 1e-300)
    if chi_square < UNEQUAL_NOISE:
        return np.ones(len(sizes))
    return np.maximum(1 + fitted / sizes.mean() * (1 - X.shape[1] / chi_square), LEAST_SCALE)


class Binary(Response):
    """Logistic regression."""

    def __init__(self, y: np.ndarray) -> None:
        super().__init__(y)
        self.eta += logit(y.mean())

    def score(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chance = expit(eta)
        return self.y[:, None] - chance, chance * (1 - chance) + 1e-9

    def jumps(self, eta: np.ndarray, score: np.ndarray) -> np.ndarray:
        return 1 - 2 * expit(eta)


class Ordinal(Response):
    """Proportional odds."""

    def __init__(self, y: np.ndarray) -> None:
        _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        if len(counts) > MOST_LEVELS:
            middles = (np.cumsum(counts) - counts / 2) / len(y)
            codes = np.unique((middles * MOST_LEVELS).astype(int), return_inverse=True)[1][codes]
        super().__init__(codes)
        self.shares = np.cumsum(np.bincount(self.y))[:-1] / len(y)
        self.cuts = logit(self.shares)

    def score(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cuts = np.concatenate([[-np.inf], self.cuts, [np.inf]])
        cubes, below = np.zeros(eta.shape), np.zeros(eta.shape)
        for cut in cuts[1:]:
            up_to = expit(cut - eta)
            cubes, below = cubes + np.square(up_to - below) * (up_to - below), up_to
        score = expit(cuts[self.y, None] - eta) + expit(cuts[self.y + 1, None] - eta) - 1
        return score, (1 - cubes) / 3 + 1e-9

    def _adapt(self) -> None:
        for _ in range(3):  # Newton steps, until each cut has its share of the rows below it
            below = expit(self.cuts - self.eta[:, None])
            step = (self.shares - below.mean(axis=0)) / (np.mean(below * (1 - below), axis=0) + 1e-9)
            self.cuts = np.sort(self.cuts + np.clip(step, -LONGEST_STEP, LONGEST_STEP))


class PiledUp(Ordinal):
    """A measurement with a floor or a ceiling. Its rows there look free of noise, but say little."""

    free_variance = uneven = True


class Count(Response):
    """A log-linear mean μ with the variance μ + dispersion · μ²."""

    free_variance = uneven = True

    def __init__(self, y: np.ndarray) -> None:
        super().__init__(y)
        self.dispersion, self.of_logarithms = 1.0, True

    def start(self) -> tuple[np.ndarray, np.ndarray]:
        self.eta = np.log(self.y + min(self.y.mean(), 0.5))
        return self.eta, np.full(len(self.y), 1 / (self.eta.var() + 1e-9))

    def score(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = np.exp(np.clip(eta, -LARGEST_PREDICTOR, LARGEST_PREDICTOR))
        inflation = 1 + self.dispersion * mean
        excess = np.minimum(self.y[:, None] - mean, COUNT_CLIP * np.sqrt(mean * inflation) + 1)
        return excess / inflation, mean / inflation

    def update(self, eta: np.ndarray, sure: np.ndarray, loads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.of_logarithms:  # so there is no step to limit
            self.eta, self.of_logarithms = eta, False
        return super().update(eta, sure, loads)

    def _adapt(self) -> None:
        # Without a floor, a few huge counts would hold all the weight.
        least = np.exp(-np.clip(np.quantile(self.eta, CAPPED_QUANTILE), 0, LARGEST_PREDICTOR)) / 2
        for _ in range(4):  # scoring steps on the moment equation
            score, variance = self.score(self.eta[:, None])
            step = np.sum(score**2 - variance) / np.sum(variance**2)
            self.dispersion = float(
                np.clip(self.dispersion + step, max(self.dispersion / 4, least), 4 * self.dispersion)
            )


class Survival(Response):
    """Proportional hazards. The score is the martingale residual."""

    def __init__(self, y: np.ndarray) -> None:
        super().__init__(y)
        self.family = FAMILIES["survival"](y)

    def score(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        residuals = self.family.residuals(eta.T[:, :, None].astype(np.float64))[:, :, 0].T
        return residuals, self.y[:, 1:] - residuals + 1e-9

    def jumps(self, eta: np.ndarray, score: np.ndarray) -> np.ndarray:
        return np.ones(eta.shape[1])  # events are Poisson counts, given the cumulative hazards


def responses_for(y: np.ndarray, kind: str) -> list[Response]:
    """The working model of y; for several classes, one of each against the rest."""
    if kind == "multiclass":
        return [Binary(1.0 * (y == code)) for code in np.unique(y)]
    if kind == "continuous" and max(np.mean(y == y.min()), np.mean(y == y.max())) > PILED_UP:
        return [PiledUp(y)]
    models = {
        "continuous": Continuous,
        "binary": Binary,
        "ordinal": Ordinal,
        "count": Count,
        "survival": Survival,
    }
    return [models[kind](np.asarray(y, np.float64))]
