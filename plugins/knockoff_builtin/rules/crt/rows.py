"""How much each row counts: its working weight, its sampling weight, and its ties to its cluster."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

import knockoff_plugins as kp

# A cluster's shared variance is at most this many times a row's own.
MOST_SHARED = 50.0


@dataclass(frozen=True, eq=False)
class Rows:
    """`members` has a row of indicators for each cluster. `shared` is the variance of a cluster's effect."""

    sampling: np.ndarray
    members: sparse.csr_array | None
    weighted: bool
    roots: np.ndarray
    shared: float = 0.0

    @classmethod
    def of(cls, study: kp.Study) -> Rows:
        """Rows of equal working weight."""
        n, clusters = len(study.y), study.clusters
        members = None if clusters is None else sparse.csr_array((np.ones(n), (clusters, np.arange(n))))
        sampling = (
            np.ones(n)
            if study.weights is None
            else study.weights * study.weights.sum() / np.sum(study.weights**2)
        )
        return cls(sampling, members, study.weights is not None, np.sqrt(sampling))

    @property
    def count(self) -> float:
        """Kish's effective number of rows."""
        return float(self.sampling.sum())

    @property
    def weighted_count(self) -> float:
        """The same, allowing for the working weights too."""
        return float(np.sum(self.roots**2) ** 2 / np.sum(self.roots**4))

    @property
    def independent(self) -> bool:
        """Whether the rows are a simple random sample."""
        return self.members is None and not self.weighted

    def reweighted(self, weights: np.ndarray, residuals: np.ndarray | None) -> Rows:
        """With new working weights, and the clusters' variance as the working residuals show it.

        A survey's clusters are left as they are, since generalised least squares would undo its weights.
        """
        rows = replace(self, roots=np.sqrt(self.sampling * weights), shared=0.0)
        if (
            self.members is None
            or self.weighted
            or residuals is None
            or self.members.shape[0] == len(weights)
        ):
            return rows
        sizes, sums = self.members @ weights, self.members @ (weights * residuals)
        between = np.sum(sums**2 / sizes)
        own = (weights @ residuals**2 - between) / (len(weights) - len(sizes)) + 1e-300
        shared = (between / own - len(sizes)) / sizes.sum()
        return replace(rows, shared=float(np.clip(shared, 0, MOST_SHARED / weights.mean())))

    def whiten(self, A: np.ndarray) -> np.ndarray:
        """Columns on which ordinary least squares is the working model's generalised least squares."""
        return self.decorrelate(A * self.roots[:, None].astype(A.dtype))

    def decorrelate(self, A: np.ndarray) -> np.ndarray:
        """Take the clusters' share out of weighted columns."""
        if self.members is None or not self.shared:
            return A
        loaded, sizes = self.members * self.roots, self.members @ self.roots**2
        shrink = (1 - 1 / np.sqrt(1 + self.shared * sizes)) / sizes
        return A - (loaded.T @ (shrink[:, None] * (loaded @ A))).astype(A.dtype)

    def by_cluster(self, A: np.ndarray) -> np.ndarray:
        """The sums over each independent part of the sample."""
        return A if self.members is None else self.members @ A
