"""Finds columns that add nothing to the others: duplicates and exact linear combinations."""

from __future__ import annotations

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from ..numerics.linalg import chunks, cross, gram, standardise, try_cholesky

# A column is redundant when others explain all but this share of its variance. That covers the rounding of
# float32 storage, and of numbers saved with six digits.
TOLERANCE = 1e-10

Relation = tuple[np.ndarray, np.ndarray]


def find_redundant(X: np.ndarray, levels: np.ndarray, incomplete: np.ndarray) -> dict[int, Relation]:
    """For each redundant column, the kept columns and the weights that rebuild it on the standardised scale.

    Combinations are sought among complete numeric columns, and only with more rows than columns, since
    otherwise every column is one.
    """
    # Columns that are unrelated on some of the rows are unrelated on all.
    if len(X) > 10 * (sample := X.shape[1] + 100) and not incomplete.any():
        varies = np.ptp(X[:sample], axis=0) > 0
        if varies.all() and not find_redundant(X[:sample], levels, incomplete):
            return {}
    found = _duplicates(X, levels)
    plain = np.setdiff1d(np.flatnonzero(~incomplete & (levels == 0)), list(found))
    if 2 < len(plain) < len(X) - 1:
        combinations = _combinations(X if len(plain) == X.shape[1] else X[:, plain], plain)
        for j, (sources, weights) in found.items():
            if sources[0] in combinations:
                deeper, factors = combinations[sources[0]]
                found[j] = deeper, factors * weights[0]
        found |= combinations
    return found


def comparable(X: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Standardised columns that are equal, up to sign, exactly when they say the same."""
    X = np.array(X)
    for j in np.flatnonzero(levels):  # name each level by the first row that has it
        _, first, codes = np.unique(X[:, j], return_index=True, return_inverse=True)
        X[:, j] = first[codes]
    if np.isnan(X.min()):
        X = np.where(np.isnan(X), np.fmax.reduce(X) / 2 + np.fmin.reduce(X) / 2, X)
    return standardise(X)


def _duplicates(X: np.ndarray, levels: np.ndarray) -> dict[int, Relation]:
    """Sort the columns by a fixed projection, so that only neighbours need comparing."""
    n, p = X.shape
    probe = np.random.default_rng(0).uniform(-1, 1, (n, 3)) / np.sqrt(n)
    keys = np.abs(np.vstack([cross(comparable(X[:, part], levels[part]), probe) for part in chunks(p, n)]))
    reach = 5 * np.sqrt(TOLERANCE)
    order = np.argsort(keys[:, 0], kind="stable")
    found: dict[int, Relation] = {}
    lows, highs = np.searchsorted(keys[order, 0], [keys[:, 0] - reach, keys[:, 0] + reach])
    for j in np.flatnonzero(highs - lows > 1):
        near = np.sort(order[lows[j] : highs[j]])
        for k in near[(near < j) & (np.abs(keys[near] - keys[j]).max(axis=1) < reach)]:
            pair = comparable(X[:, [j, k]], levels[[j, k]])
            correlation = float(np.mean(pair[:, 0] * pair[:, 1]))
            if k not in found and levels[j] == levels[k] and 1 - correlation**2 < TOLERANCE:
                found[int(j)] = np.array([k]), np.sign([correlation])
                break
    return found


def _combinations(X: np.ndarray, columns: np.ndarray) -> dict[int, Relation]:
    for rows in (X[: X.shape[1] + 50], X):  # the first rows usually settle it
        C = gram(standardise(rows), 1 / len(rows))
        factor = try_cholesky(C)
        if factor is not None and factor.diagonal().min() ** 2 > TOLERANCE:
            return {}
    C[np.diag_indices_from(C)] -= 1e-13 * np.linspace(0, 1, len(C))  # ties must not turn on rounding
    factor, pivots, rank, _ = lapack.dpstrf(C, tol=TOLERANCE, lower=True)
    kept, dropped = columns[pivots[:rank] - 1], columns[pivots[rank:] - 1]
    weights = linalg.solve_triangular(factor[:rank, :rank], factor[rank:, :rank].T, lower=True, trans="T")
    used = np.abs(weights) > 10 * np.sqrt(TOLERANCE)
    return {int(j): (kept[used[:, k]], weights[used[:, k], k]) for k, j in enumerate(dropped)}
