"""How far a column's slope may be borrowed from *scarce* columns: those that are missing in most rows.

Where a scarce column is missing, the columns that predict it take over its effect. Its imputation rests on
too few rows to prevent that. So the rows where it is seen are asked how large the borrowed slope could be,
and a test must exceed that as well as its own noise.
"""

from __future__ import annotations

import numpy as np

from knockoff_plugins.numerics.linalg import chunks, cross, matmul
from knockoff_plugins.numerics.scarcity import FEWEST_ROWS, too_thin

from .gaps import Gaps

# A column is linked to a scarce one if their correlation has this z-score.
LINKED = 2.3
# Few rows miss many links at that level. So there is a second, lenient one, which finds a correlation of
# TYPICAL 95% of the time. It counts only if the borrowed slope is CLEAR standard errors from 0.
TYPICAL, CLEAR = 0.4, 2.0


def borrowed_squares(
    gaps: Gaps, slopes: np.ndarray, residuals: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The expected square of each column's borrowed slope, from a fit's slopes and its working residuals."""
    counts = len(residuals) * (1 - gaps.rates)
    scarce = np.flatnonzero(gaps.scarce & (counts > FEWEST_ROWS))
    scarce = scarce[~too_thin(gaps.seen_only(gaps.values[:, scarce], scarce))]
    sums = np.zeros((2, 2, len(slopes)))  # for the strict and the lenient links: the slope, and its variance
    for part in chunks(len(scarce), max(gaps.values.shape)):
        columns = scarce[part]
        x, seen = gaps.seen_only(gaps.values[:, columns], columns), ~gaps.missing[:, columns]
        links, z = _links(gaps, columns, x)
        lenient = np.clip(np.arctanh(TYPICAL) * np.sqrt(counts[columns] - 3) - 1.645, 0, LINKED)
        for total, least in zip(sums, (LINKED, lenient), strict=True):
            shares, rest = _prediction(gaps, columns, x, links * (z > least))
            step, variance = _seen_effect(rest, seen, residuals, weights)
            shares *= gaps.rates[columns] * ~_absent(rest * slopes[columns], seen, residuals, weights)
            total += shares @ (slopes[columns] + step), shares**2 @ variance
    squares, variances = sums[:, 0] ** 2, sums[:, 1]
    strict, loose = squares + variances
    return np.maximum(strict, loose * (squares[1] > CLEAR**2 * variances[1]))


def _links(gaps: Gaps, columns: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slope of each scarce column on each other column alone, where it is seen; and Fisher's |z|."""
    X, seen = gaps.values, (~gaps.missing[:, columns]).astype(x.dtype)
    counts = seen.sum(axis=0)
    spreads = np.maximum(cross(X**2, seen) - cross(X, seen) ** 2 / counts, 1e-4 * counts)
    products = cross(X, x) * ~gaps.scarce[:, None]
    correlations = np.abs(products) / np.sqrt(spreads * np.sum(x**2, axis=0) + 1e-30)
    return products / spreads, np.arctanh(correlations.clip(max=0.999)) * np.sqrt(counts - 3)


def _prediction(
    gaps: Gaps, columns: np.ndarray, x: np.ndarray, links: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One step of partial least squares: the coefficients that predict each x, and what they leave of it."""
    guess = gaps.seen_only(matmul(gaps.values, links), columns)
    scales = np.sum(guess * x, axis=0) / (np.sum(guess**2, axis=0) + 1e-30)
    return links * scales, x - guess * scales


def _absent(fitted: np.ndarray, seen: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Whether y clearly varies less where a column is missing. It then has no value there, as with "no pool".

    `fitted` is the part of its effect that the fit explains where it is seen, and could not elsewhere.
    """
    counts = seen.sum(axis=0)
    with_it = cross(((residuals[:, None] + fitted) * seen) ** 2, weights) / counts
    without = cross(1.0 * ~seen, weights * residuals**2) / (len(seen) - counts)
    return with_it > without * np.exp(CLEAR * np.sqrt(2 / counts))


def _seen_effect(
    rest: np.ndarray, seen: np.ndarray, residuals: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The slope of the residuals on each column of `rest`, in the rows where it is seen; and its variance."""
    information = cross(rest**2, weights) + 1e-12
    step = cross(rest, weights * residuals) / information
    left = np.maximum(cross(1.0 * seen, weights * residuals**2) - step**2 * information, 0)
    return step, left / (seen.sum(axis=0) - 3) / information
