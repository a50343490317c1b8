"""Exact totals in a table with more columns than rows.

There every column is a combination of n others, so only a short relation means anything, and no search can
try them all. This one finds totals that stand next to their parts, sets of neighbours with a fixed sum, and
the parts of the few columns that look like totals.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator

import numpy as np
from scipy import linalg

from ..numerics.linalg import cross, matmul, standardise

TOTAL_NAME = re.compile(r"(?i)tot|sum|score|mean|av(?:era)?g|overall|composite")
MOST_SUSPECTS, MOST_PARTS, EXAMINED_ROWS = 6, 60, 300
# The variance of a sum of two like columns, or of their mean, differs from theirs by a factor near 2.
UNUSUAL = 1.7
# Each round of the pursuit swaps the worse half of its columns for those that best explain what is left.
ROUNDS = 4


def candidate_sets(X: np.ndarray, names: list[Hashable]) -> Iterator[tuple[int, np.ndarray]]:
    """A column, and others of which it may be the sum. The caller must check that."""
    rows = X[:: -(-len(X) // EXAMINED_ROWS)]
    with np.errstate(all="ignore"):
        rows = rows - rows.mean(axis=0)
        spreads = np.einsum("ij,ij->j", rows, rows)
    if not 0 < spreads.max() < np.inf:
        return
    suspects = _suspects(spreads, names)
    yield from _runs(rows, suspects)
    S = standardise(rows) if suspects else rows
    for j in suspects:
        if (parts := _pursued(S, j)) is not None:
            yield j, parts


def _suspects(spreads: np.ndarray, names: list[Hashable]) -> list[int]:
    """Columns named like a total, and those whose spread is unusual: the extremes, and the table's ends."""
    order, usual = np.argsort(-spreads), np.median(spreads)
    standardised = spreads[order[0]] < 1.01 * spreads[order[-1]]  # then no spread stands out
    places = [len(names) - 1, *order[:3], order[-1], 0]
    odd = [j for j in places if standardised or not usual / UNUSUAL < spreads[j] < usual * UNUSUAL]
    named = [j for j, name in enumerate(names) if TOTAL_NAME.search(str(name))]
    return list(dict.fromkeys(map(int, [*named[-3:], *odd])))[:MOST_SUSPECTS]


def _runs(centred: np.ndarray, suspects: list[int]) -> Iterator[tuple[int, np.ndarray]]:
    """Each column is projected to a few numbers, so that the sum of a run is a difference of running sums."""
    keys = cross(centred, np.random.default_rng(0).normal(size=(len(centred), 4)))
    sums, reach = np.cumsum(np.pad(keys, ((1, 0), (0, 0))), axis=0), 1e-6 * np.median(np.abs(keys))
    yield from ((stop - 1, np.arange(start, stop - 1)) for start, stop in _equal(sums, reach))
    yield from ((j, np.arange(start, j)) for j, start in _matches(sums[:-1] - keys, sums, reach))
    yield from ((j, np.arange(j + 1, stop)) for j, stop in _matches(sums[1:] + keys, sums, reach))
    for j in suspects:  # any multiple of a sum will do, such as a mean
        others, across = np.delete(np.arange(len(keys)), j), linalg.null_space(keys[[j]])
        sums = np.cumsum(np.pad(keys[others] @ across, ((1, 0), (0, 0))), axis=0)
        yield from ((j, others[start:stop]) for start, stop in _equal(sums, reach))


def _equal(points: np.ndarray, reach: float) -> np.ndarray:
    """Pairs of rows that are equal, the earlier first."""
    order = np.argsort(points[:, 0])
    same = np.flatnonzero(np.abs(np.diff(points[order], axis=0)).max(axis=1) < reach)
    return np.sort([order[same], order[same + 1]], axis=0).T


def _matches(wanted: np.ndarray, points: np.ndarray, reach: float) -> Iterator[tuple[int, int]]:
    """Each row of `wanted` that equals a row of `points`, with that row."""
    order = np.argsort(points[:, 0])
    places = order[np.searchsorted(points[order, 0], wanted[:, 0] + reach) - 1]
    return (
        (int(k), int(places[k])) for k in np.flatnonzero(np.abs(points[places] - wanted).max(axis=1) < reach)
    )


def _pursued(S: np.ndarray, j: int) -> np.ndarray | None:
    """Subspace pursuit (Dai and Milenkovic 2009), for a few columns that rebuild column j."""
    size = min(len(S) // 3, MOST_PARTS)
    kept, left = np.empty(0, np.int64), S[:, j]
    for _ in range(ROUNDS if size > 2 else 0):
        strength = np.abs(cross(S, left))
        strength[[j, *kept]] = -1
        chosen = np.append(kept, np.argpartition(-strength, size - len(kept))[: size - len(kept)])
        A = S[:, chosen]
        weights = linalg.cho_solve(linalg.cho_factor(cross(A, A) + 1e-9 * np.eye(size)), cross(A, S[:, j]))
        left = S[:, j] - matmul(A, weights)
        if np.mean(left**2) < 1e-8:
            return np.sort(chosen[np.abs(weights) > 1e-4])
        kept = chosen[np.argsort(-np.abs(weights))[: size // 2]]
    return None
