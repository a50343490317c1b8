"""Frees the scores of a wrong link: of any trend that they have along the fitted predictor.

If y is a curved function of the predictor, any null column that is too would stand in for that curve.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

# The predictor is cut into equal bins, one for this many rows, over this many standard deviations either way.
ROWS_PER_BIN, FEWEST_BINS, MOST_BINS, REACH = 100, 8, 64, 4.0
# The link is taken to be wrong at this level. A misfit that is less clear moves no z-score by much.
LEVEL = 1e-4
# A wrong link also turns the fitted predictor a little, which no bin mends. In long simulated tables, a null
# z-score gained less variance from that than this share of the misfit's chi-square.
LEFT_OVER = 5e-4


@dataclass(frozen=True)
class Misfit:
    """How many bins `beyond_link` should use, and the variance that a z-score gains all the same."""

    bins: int = 0
    variance: float = 0.0


def misfit(score: np.ndarray, variance: np.ndarray, eta: np.ndarray) -> Misfit:
    """Of the link, from one fit's scores. It is none unless they clearly show a curve."""
    count = int(np.clip(len(score) // ROWS_PER_BIN, FEWEST_BINS, MOST_BINS))
    bins, variance = _bins(eta[:, None], count)[0], variance * np.sum(score**2) / np.sum(variance)
    for straight in (np.ones(len(eta)), eta - np.average(eta, weights=variance + 1e-300)):
        score = score - variance * straight * np.sum(score * straight) / (
            np.sum(variance * straight**2) + 1e-300
        )
    sums, spreads = np.bincount(bins, score), np.bincount(bins, variance)
    used = spreads > 0.001 * spreads.sum()
    chi_square = float(np.sum(sums[used] ** 2 / spreads[used]))
    return (
        Misfit(count, LEFT_OVER * chi_square)
        if chdtrc(max(used.sum() - 2, 1), chi_square) < LEVEL
        else Misfit()
    )


def beyond_link(score: np.ndarray, eta: np.ndarray, count: int) -> np.ndarray:
    """Each column of scores, less its straight-line fit on its own predictor within each bin."""
    bins = (_bins(eta, count) + count * np.arange(eta.shape[1])[:, None]).ravel()
    x, y, sizes = eta.T.ravel(), score.T.ravel(), np.maximum(np.bincount(bins), 1)
    x, y = (each - (np.bincount(bins, each) / sizes)[bins] for each in (x, y))
    slopes = np.bincount(bins, x * y) / (np.bincount(bins, x * x) + 1e-12)
    return (y - slopes[bins] * x).reshape(eta.shape[::-1]).T


def _bins(eta: np.ndarray, count: int) -> np.ndarray:
    """A row of bins for each column."""
    standard = (eta - eta.mean(axis=0)) / (eta.std(axis=0) + 1e-30)
    return np.clip((standard.T / REACH + 1) * count / 2, 0, count - 1).astype(np.intp)
