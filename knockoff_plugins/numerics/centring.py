"""Standardised columns, adjusted for covariates, without a second copy of a tall table."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce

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
            self.slopes = self.total(lambda rows: cross(self.basis[rows], X[rows] - self.means)) / len(X)
        squares = self.total(lambda rows: np.square(self.rows(rows)).sum(axis=0))
        self.scales = self.scales * np.sqrt(squares / len(X))

    def total(self, term: Callable[[slice], np.ndarray]) -> np.ndarray:
        """The sum of a term over the `parts`."""
        return reduce(np.add, map(term, self.parts()))

    def parts(self) -> Iterator[slice]:
        """Slices of rows that cover X."""
        n, p = self.X.shape
        return chunks(n, p, max(2**22, 128 * p))

    def rows(self, rows: slice = slice(None)) -> np.ndarray:
        """Some rows of S."""
        S = self.X[rows] - self.means
        if len(self.slopes):
            S -= matmul(self.basis[rows], self.slopes)
        S /= self.scales
        return S

    def correlation(self) -> np.ndarray:
        """S'S/n."""
        return self.total(lambda rows: gram(self.rows(rows), 1 / len(self.X)))
