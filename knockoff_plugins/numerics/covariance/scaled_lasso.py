"""Sparse regressions of columns on one another, from their correlation matrix alone."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from ..jit import kernel

MOST_PREDICTORS = 256
# The working set grows by this many of the strongest violators a round.
GROWTH = 8


def regress_columns(
    C: np.ndarray,
    n: int,
    penalty: float,
    ends: np.ndarray,
    blocks: np.ndarray | None = None,
    forward: float = 1.0,
) -> tuple[sparse.csr_array, np.ndarray]:
    """Regress each column j on those before ``ends[j]`` that are outside its own block.

    The scaled lasso, with penalty σ̂ · `penalty`, picks the predictors, and least squares refits them.
    Any column whose partial correlation then exceeds `forward` joins them.
    Returns the coefficients, a row per column, and the residual variances corrected for degrees of freedom.
    """
    p = len(C)
    most = support_limit(n, p)
    blocks = np.arange(p) if blocks is None else blocks
    predictors, weights = np.zeros((p, most), np.int64), np.zeros((p, most))
    variances, sizes = np.empty(p), np.empty(p, np.int64)
    C = np.ascontiguousarray(C, dtype=np.float64)
    for j in range(p):
        allowed = blocks[: ends[j]] != blocks[j]
        sizes[j], variances[j] = scaled_lasso_refit(
            C, j, allowed, penalty, forward, predictors[j], weights[j]
        )
    return collected(predictors, weights, sizes, variances, n)


def support_limit(n: int, p: int) -> int:
    """The most predictors that one regression may use."""
    return max(1, min(p, n // 3, MOST_PREDICTORS))


def collected(
    predictors: np.ndarray, weights: np.ndarray, sizes: np.ndarray, variances: np.ndarray, n: int
) -> tuple[sparse.csr_array, np.ndarray]:
    """The matrix whose row j holds the first ``sizes[j]`` weights, and the variances made unbiased."""
    used = np.arange(predictors.shape[1]) < sizes[:, None]
    starts = np.concatenate([[0], np.cumsum(sizes)])
    B = sparse.csr_array((weights[used], predictors[used], starts), shape=(len(sizes), len(sizes)))
    return B, variances * (n - 1) / np.maximum(n - 1 - sizes, 1)


@kernel
def scaled_lasso_refit(
    C: np.ndarray,
    target: int,
    allowed: np.ndarray,
    penalty: float,
    forward: float,
    chosen: np.ndarray,
    weights: np.ndarray,
) -> tuple[int, float]:
    """Fill `chosen` and `weights` for one regression. Returns their count and the residual variance."""
    end = len(allowed)
    gradient = np.empty(end)
    size, sigma = 0, np.sqrt(C[target, target])
    for _ in range(60):
        for k in range(end):
            gradient[k] = C[target, k]
        for a in range(size):
            row, weight = C[chosen[a]], weights[a]
            for k in range(end):
                gradient[k] -= weight * row[k]
        grown = _add_violators(gradient, allowed, 1.01 * penalty * sigma, chosen, weights, size)
        if grown == size:
            break
        size, sigma = _descend(C, target, penalty, sigma, gradient, chosen, weights, grown)
    return _refit(C, target, allowed, forward, chosen, weights, size)


@kernel
def _add_violators(
    gradient: np.ndarray,
    allowed: np.ndarray,
    bound: float,
    chosen: np.ndarray,
    weights: np.ndarray,
    size: int,
) -> int:
    strength = np.empty(len(gradient))
    for k in range(len(gradient)):
        strength[k] = abs(gradient[k]) if allowed[k] else 0.0
    for a in range(size):
        strength[chosen[a]] = 0.0
    for _ in range(min(GROWTH, len(chosen) - size)):
        best, top = -1, bound
        for k in range(len(strength)):
            if strength[k] > top + 1e-12:  # ties go to the first, whatever the rounding
                best, top = k, strength[k]
        if best < 0:
            break
        chosen[size], weights[size], strength[best] = best, 0.0, 0.0
        size += 1
    return size


@kernel
def _descend(
    C: np.ndarray,
    target: int,
    penalty: float,
    sigma: float,
    gradient: np.ndarray,
    chosen: np.ndarray,
    weights: np.ndarray,
    size: int,
) -> tuple[int, float]:
    """Coordinate descent on the working set, which then keeps only its non-zero members."""
    G, g = np.empty((size, size)), np.empty(size)
    for a in range(size):
        g[a] = gradient[chosen[a]]
        for b in range(size):
            G[a, b] = C[chosen[a], chosen[b]]
    for _ in range(100):
        moved, explained = 0.0, 0.0
        for a in range(size):
            pull = g[a] + G[a, a] * weights[a]
            step = np.sign(pull) * max(abs(pull) - penalty * sigma, 0.0) / G[a, a] - weights[a]
            if step != 0.0:
                weights[a] += step
                moved = max(moved, abs(step))
                for b in range(size):
                    g[b] -= step * G[a, b]
        for a in range(size):
            explained += weights[a] * (C[target, chosen[a]] + g[a])
        sigma = np.sqrt(max(C[target, target] - explained, 1e-12))
        if moved < 0.01 * penalty * sigma:
            break
    kept = 0
    for a in range(size):
        if abs(weights[a]) > 1e-10:
            chosen[kept], weights[kept] = chosen[a], weights[a]
            kept += 1
    return kept, sigma


@kernel
def _refit(
    C: np.ndarray,
    target: int,
    allowed: np.ndarray,
    bound: float,
    chosen: np.ndarray,
    weights: np.ndarray,
    size: int,
) -> tuple[int, float]:
    """Least squares on ``chosen[:size]``, then on any column whose partial correlation exceeds `bound`.

    The lasso overlooks a column that is nearly collinear with chosen ones, however much it adds.
    """
    end = len(allowed)
    V, z = np.empty((len(chosen), end)), np.empty(len(chosen))  # rows of the Cholesky factor
    left, pulls, residual, kept = np.empty(end), np.empty(end), C[target, target], 0
    for k in range(end):
        left[k], pulls[k] = C[k, k] * allowed[k], C[target, k]
    for a in range(len(chosen)):
        column, top = chosen[a] if a < size else -1, bound * bound * max(residual, 1e-8)
        for k in range(end if a >= size else 0):
            if left[k] > 1e-10 and pulls[k] ** 2 > top * left[k]:
                column, top = k, pulls[k] ** 2 / left[k] * (1 + 1e-9)
        if column < 0:
            break
        if left[column] <= 1e-10:
            continue
        row, pivot = V[kept], np.sqrt(left[column])
        for k in range(end):
            row[k] = C[column, k] / pivot
        for b in range(kept):
            earlier, overlap = V[b], V[b, column] / pivot
            for k in range(end):
                row[k] -= overlap * earlier[k]
        chosen[kept], z[kept] = column, pulls[column] / pivot
        for k in range(end):
            left[k], pulls[k] = left[k] - row[k] ** 2, pulls[k] - z[kept] * row[k]
        residual, kept = residual - z[kept] ** 2, kept + 1
    for a in range(kept - 1, -1, -1):
        total = z[a]
        for b in range(a + 1, kept):
            total -= V[a, chosen[b]] * weights[b]
        weights[a] = total / V[a, chosen[a]]
    return kept, max(residual, 1e-8)
