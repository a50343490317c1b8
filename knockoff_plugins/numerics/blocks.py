"""Block-diagonal matrices, whose blocks are the groups of columns."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import sparse


class Blocks:
    """The layout of a block-diagonal matrix. Its entries are a flat vector, and equal sizes are batched."""

    def __init__(self, labels: np.ndarray) -> None:
        sizes = np.bincount(labels)[labels]
        order = np.argsort(labels, kind="stable")
        self.size = len(labels)
        self.batches = [order[sizes[order] == size].reshape(-1, size) for size in np.unique(sizes)]
        self.rows = np.concatenate([np.repeat(batch, batch.shape[1]) for batch in self.batches])
        self.columns = np.concatenate([np.tile(batch, batch.shape[1]).ravel() for batch in self.batches])

    def of(self, S: np.ndarray | sparse.csr_array) -> np.ndarray:
        """The entries of S that lie in the blocks."""
        return np.asarray(S[self.rows, self.columns])

    def matrix(self, entries: np.ndarray) -> sparse.csr_array:
        """The sparse matrix with these entries."""
        return sparse.csr_array((entries, (self.rows, self.columns)), shape=(self.size, self.size))

    def split(self, entries: np.ndarray) -> list[np.ndarray]:
        """For each batch, its blocks as a stack of square matrices."""
        ends = np.cumsum([batch.size * batch.shape[1] for batch in self.batches])
        parts = zip(np.split(entries, ends[:-1]), self.batches, strict=True)
        return [part.reshape(*batch.shape, -1) for part, batch in parts]

    def map(self, function: Callable[..., np.ndarray], *entries: np.ndarray) -> np.ndarray:
        """Apply a function of stacks to each batch."""
        stacks = zip(*map(self.split, entries), strict=True)
        return np.concatenate([function(*each).ravel() for each in stacks])

    def power(self, entries: np.ndarray, exponent: float) -> np.ndarray:
        """Each symmetric block to a power."""

        def raised(stack: np.ndarray) -> np.ndarray:
            values, vectors = np.linalg.eigh(stack)
            return (vectors * values.clip(1e-300)[:, None] ** exponent) @ vectors.mT

        return self.map(raised, entries)

    def of_product(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        """The entries of AB' that lie in the blocks."""
        return np.concatenate([(A[batch] @ B[batch].mT).ravel() for batch in self.batches])


def pack(clusters: np.ndarray, largest: int) -> list[np.ndarray]:
    """Lists of positions that keep each cluster whole, and hold about `largest` positions each."""
    order = np.argsort(clusters, kind="stable")
    before = np.searchsorted(clusters[order], clusters[order]) // largest
    return np.split(order, np.flatnonzero(np.diff(before)) + 1)


def strongest_clusters(rows: np.ndarray, columns: np.ndarray, start: np.ndarray, largest: int) -> np.ndarray:
    """Merge the clusters `start` along the edges, in the order given, while they stay within `largest`."""
    from scipy.cluster.hierarchy import DisjointSet

    sets = DisjointSet(range(len(start)))
    _, first, labels = np.unique(start, return_index=True, return_inverse=True)
    for j, leader in enumerate(first[labels].tolist()):
        sets.merge(j, leader)
    for j, k in zip(rows.tolist(), columns.tolist(), strict=True):
        if sets.subset_size(j) + sets.subset_size(k) <= largest:
            sets.merge(j, k)
    return np.array([sets[j] for j in range(len(start))])
