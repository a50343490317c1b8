"""How much each row counts: its working weight, its sampling weight, and its ties to its cluster.

Together they are the inverse V⁻¹ of a working covariance of the rows, in which each cluster shares an effect.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.numerics.linalg import chunks, gram, sums_by

# A cluster's shared variance is at most this many times a row's own. A tighter bound would let the fit take
# the clusters' own effects for signals, where y hardly varies within them.
MOST_SHARED = 1000.0


@dataclass(frozen=True, eq=False)
class Rows:
    """`weights` are the working weights times any `sampling` ones. `shared` is a cluster's variance."""

    sampling: np.ndarray | None
    clusters: np.ndarray | None
    weights: np.ndarray
    shared: float = 0.0

    @classmethod
    def of(cls, study: kp.Study) -> Rows:
        """Rows of equal working weight. The sampling weights sum to their effective number."""
        if study.weights is None:
            return cls(None, study.clusters, np.ones(len(study.y)))
        sampling = study.weights * study.weights.sum() / np.sum(study.weights**2)
        return cls(sampling, study.clusters, sampling)

    @property
    def independent(self) -> bool:
        """Whether the rows are a simple random sample."""
        return self.clusters is None and self.sampling is None

    @property
    def count(self) -> float:
        """Kish's effective number of rows."""
        return len(self.weights) if self.sampling is None else float(self.sampling.sum())

    @cached_property
    def weighted_count(self) -> float:
        """The same, allowing for the working weights too."""
        return float(self.weights.sum() ** 2 / np.sum(self.weights**2))

    @cached_property
    def plain(self) -> bool:
        """Whether V is the identity."""
        return not self.shared and bool((self.weights == 1).all())

    def reweighted(self, weights: np.ndarray, residuals: np.ndarray) -> Rows:
        """With new working weights, and the clusters' variance as the working residuals show it.

        A survey's clusters get none, since generalised least squares would undo its weights.
        """
        if self.sampling is not None:
            return replace(self, weights=self.sampling * weights)
        if self.clusters is None or self.clusters.max() + 1 == len(weights):
            return replace(self, weights=weights)
        sizes, sums = np.bincount(self.clusters, weights), np.bincount(self.clusters, weights * residuals)
        between = np.sum(sums**2 / sizes)
        own = (np.sum(weights * residuals**2) - between) / (len(weights) - len(sizes))
        shared = (between / max(own, 1e-9 * between / len(weights)) - len(sizes)) / sizes.sum()
        return replace(self, weights=weights, shared=float(np.clip(shared, 0, MOST_SHARED / weights.mean())))

    def by_cluster(self, A: np.ndarray) -> np.ndarray:
        """The sums over each independent part of the sample."""
        return A if self.clusters is None else sums_by(self.clusters, A)

    def decorrelate(self, A: np.ndarray, power: float = 0.5) -> np.ndarray:
        """Take that part of their cluster's mean from the rows which leaves them uncorrelated."""
        if not self.shared:
            return A
        weights = self.weights[:, None]
        sizes = self.by_cluster(weights)
        means = self.by_cluster(A * weights) / sizes * (1 - (1 + self.shared * sizes) ** -power)
        return A - means.astype(A.dtype)[self.clusters]

    def design_effect(self, A: np.ndarray, residuals: np.ndarray) -> float:
        """How many rows are worth one, for dependence that a shift of each cluster leaves, such as a drift.

        It is the typical ratio of a score's variance across clusters to that across rows.
        """
        if self.clusters is None:
            return 1.0
        scores = self.decorrelate(A) * self.decorrelate(residuals[:, None]) * self.weights[:, None]
        ratios = np.square(self.by_cluster(scores)).sum(axis=0) / (np.square(scores).sum(axis=0) + 1e-300)
        return max(1.0, float(np.median(ratios)))

    def weigh(self, A: np.ndarray) -> np.ndarray:
        """V⁻¹A."""
        return A if self.plain else self.decorrelate(A, 1.0) * self.weights.astype(A.dtype)[:, None]

    def gram(self, A: np.ndarray) -> np.ndarray:
        """A'V⁻¹A, in double precision."""
        if self.plain and A.dtype == np.float64:
            return gram(A)
        A, roots = self.decorrelate(A), np.sqrt(self.weights).astype(A.dtype)[:, None]
        total = np.zeros((A.shape[1], A.shape[1]))
        for part in chunks(len(A), A.shape[1], max(2**19, 1024 * A.shape[1])):
            total += gram(A[part] * roots[part])
        return total
