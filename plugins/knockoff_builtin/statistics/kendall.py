"""Kendall's rank correlation of each column with the response."""

from __future__ import annotations

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.numerics.jit import kernel
from knockoff_plugins.numerics.linalg import chunks
from knockoff_plugins.toolkit import progress


def kendall(problem: kp.Problem) -> np.ndarray:
    """|τ-b|, in O(n log n) a column. A constant column scores 0."""
    _, ranks, ties = np.unique(problem.y, return_inverse=True, return_counts=True)
    untied_y = (float(problem.n) ** 2 - np.square(ties, dtype=float).sum()) / 2
    counts = []
    for columns in progress(list(chunks(problem.Z.shape[1], problem.n)), "Ranking columns"):
        block = np.array(problem.Z[:, columns].T, order="C")
        counts.append(_count_pairs(block, block.argsort(axis=1), ranks, len(ties)))
    surplus, untied = np.concatenate(counts).T
    return np.abs(surplus) / np.sqrt(np.maximum(untied * untied_y, 1))


@kernel
def _count_pairs(columns: np.ndarray, orders: np.ndarray, ranks: np.ndarray, levels: int) -> np.ndarray:
    """For each column, concordant minus discordant pairs, and the pairs that it does not tie.

    Rows are taken in the column's order. A Fenwick tree counts those with a smaller value by their rank in y.
    """
    counts = np.zeros((len(columns), 2))
    for j in range(len(columns)):
        x, order = columns[j], orders[j]
        tree, equal = np.zeros(levels + 1, np.int64), np.zeros(levels, np.int64)
        smaller = surplus = untied = 0
        for i in range(len(x)):
            while x[order[smaller]] < x[order[i]]:
                node = ranks[order[smaller]] + 1
                equal[node - 1] += 1
                while node <= levels:
                    tree[node] += 1
                    node += node & -node
                smaller += 1
            node, below = ranks[order[i]], 0
            while node > 0:
                below += tree[node]
                node &= node - 1
            surplus += 2 * below + equal[ranks[order[i]]] - smaller
            untied += smaller
        counts[j, 0], counts[j, 1] = surplus, untied
    return counts
