"""Sparse regressions of columns on one another, from their correlation matrix alone."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from .jit import kernel

MOST_PREDICTORS = 256
# The working set grows by this many of the strongest violators a round.
GROWTH = 8


def regress_columns(
    C: np.ndarray, n: int, penalty: float, ends: np.ndarray, blocks: np.ndarray | None = None
) -> tuple[sparse.csr_array, np.ndarray]:
    """Regress each column j on those before ``ends[j]`` that are outside its own block.

    The scaled lasso, with penalty σ̂ · `penalty`, picks the predictors, and least squares refits them.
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
        sizes[j], variances[j] = scaled_lasso_refit(C, j, allowed, penalty, predictors[j], weights[j])
    return as_rows(predictors, weights, sizes), variances * (n - 1) / np.maximum(n - 1 - sizes, 1)


def support_limit(n: int, p: int) -> int:
    """The most predictors that one regression may use."""
    return max(1, min(p, n // 3, MOST_PREDICTORS))


def as_rows(predictors: np.ndarray, weights: np.ndarray, sizes: np.ndarray) -> sparse.csr_array:
    """The square sparse matrix whose row j holds the first ``sizes[j]`` weights."""
    used = np.arange(predictors.shape[1]) < sizes[:, None]
    starts = np.concatenate([[0], np.cumsum(sizes)])
    return sparse.csr_array((weights[used], predictors[used], starts), shape=(len(sizes), len(sizes)))


@kernel
def scaled_lasso_refit(
    C: np.ndarray, target: int, allowed: np.ndarray, penalty: float, chosen: np.ndarray, weights: np.ndarray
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
    return least_squares(C, target, chosen, weights, size)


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
def least_squares(
    C: np.ndarray, target: int, chosen: np.ndarray, weights: np.ndarray, size: int
) -> tuple[int, float]:
    """Regress `target` on ``chosen[:size]`` by Cholesky, dropping collinear predictors."""
    L, z = np.empty((size, size)), np.empty(size)
    kept, residual = 0, C[target, target]
    for a in range(size):
        column = chosen[a]
        pivot, pull = C[column, column], C[target, column]
        for b in range(kept):
            entry = C[column, chosen[b]]
            for c in range(b):
                entry -= L[kept, c] * L[b, c]
            L[kept, b] = entry / L[b, b]
            pivot -= L[kept, b] ** 2
            pull -= L[kept, b] * z[b]
        if pivot > 1e-10:
            chosen[kept], L[kept, kept] = column, np.sqrt(pivot)
            z[kept] = pull / L[kept, kept]
            residual -= z[kept] ** 2
            kept += 1
    for a in range(kept - 1, -1, -1):
        total = z[a]
        for b in range(a + 1, kept):
            total -= L[b, a] * weights[b]
        weights[a] = total / L[a, a]
    return kept, max(residual, 1e-8)
