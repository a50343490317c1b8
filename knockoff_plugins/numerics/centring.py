"""Standardised columns, adjusted for covariates, without a second copy of a tall table."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .linalg import basis, chunks, cross, gram, matmul


class Centred:
    """X as ``fitted + scales * S``. S has variance 1, and is orthogonal to the intercept and covariates."""

    def __init__(self, X: np.ndarray, covariates: np.ndarray | None = None) -> None:
        self.X = X
        self.basis = np.empty((len(X), 0)) if covariates is None else basis(covariates)
        self.means = X.mean(axis=0)
        # The range comes first, so that the squares of huge and tiny numbers stay finite.
        self.scales = X.max(axis=0) / 2 - X.min(axis=0) / 2
        self.slopes = np.zeros((0, X.shape[1]))
        if self.basis.size:
            self.slopes = sum(cross(self.basis[rows], X[rows] - self.means) for rows in self.parts()) / len(X)
        squares = sum(np.einsum("ij,ij->j", S, S) for S in map(self.rows, self.parts()))
        self.scales = self.scales * np.sqrt(squares / len(X))

    def parts(self) -> Iterator[slice]:
        """Slices of rows that cover X."""
        return chunks(*self.X.shape, max(2**22, 128 * self.X.shape[1]))

    def rows(self, rows: slice = slice(None)) -> np.ndarray:
        """Some rows of S."""
        S = self.X[rows] - self.means
        if len(self.slopes):
            S -= matmul(self.basis[rows], self.slopes)
        S /= self.scales
        return S

    def correlation(self) -> np.ndarray:
        """S'S/n."""
        return sum(gram(self.rows(rows), 1 / len(self.X)) for rows in self.parts())
