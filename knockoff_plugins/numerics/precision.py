"""A precision matrix that is sparse, less a few factors."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.sparse import csr_array

from .linalg import cholesky, cross, gram, matmul


@dataclass(frozen=True, eq=False)
class SparsePrecision:
    """The matrix ``sparse - low_rank @ low_rank.T``."""

    sparse: csr_array
    low_rank: np.ndarray

    @classmethod
    def with_factors(cls, noise_precision: csr_array, loadings: np.ndarray) -> SparsePrecision:
        """The inverse of ΛΛ' + Ψ, from Ψ⁻¹ and the loadings Λ, by Woodbury's identity."""
        if not loadings.size:
            return cls(noise_precision, loadings)
        weighted = noise_precision @ loadings
        factor = cholesky(np.eye(loadings.shape[1]) + cross(loadings, weighted))
        return cls(noise_precision, linalg.solve_triangular(factor, weighted.T, lower=True).T)

    @property
    def size(self) -> int:
        """The number of columns."""
        return len(self.low_rank)

    def times(self, V: np.ndarray) -> np.ndarray:
        """The product with a vector or a matrix."""
        product = self.sparse @ V
        if self.low_rank.size:
            product -= (
                matmul(cross(self.low_rank, V).T, self.low_rank.T).T
                if V.ndim == 2
                else self.low_rank @ (V @ self.low_rank)
            )
        return product

    __matmul__ = times

    def diagonal(self) -> np.ndarray:
        """The inverse of each column's variance given the others."""
        return self.sparse.diagonal() - np.sum(self.low_rank**2, axis=1)

    def dense(self) -> np.ndarray:
        """The matrix itself."""
        return self.sparse.toarray() - gram(self.low_rank.T) if self.low_rank.size else self.sparse.toarray()
