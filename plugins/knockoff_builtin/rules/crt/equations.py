"""The weighted normal equations of some terms, given the intercept and the covariates."""

from __future__ import annotations

import numpy as np
from scipy import linalg

from knockoff_plugins.numerics.crt.blanking import Innovations
from knockoff_plugins.numerics.linalg import cross, matmul

from .matrix import TermMatrix
from .rows import Rows
from .terms import Terms

# Added to the diagonal of the Gram matrix, above its rounding errors.
RIDGE = {"float64": 1e-9, "float32": 2e-6}
# The clusters' design effect is judged on this many terms.
DESIGN_EFFECT_TERMS = 100


class Equations:
    """`known` holds the intercept and the covariates. `matrix` holds them, and then the terms.

    `gram` is of the terms, with the known columns taken out. After `aim`, `inner` and `total` are the terms'
    and the target's own products with the target, likewise.
    """

    def __init__(self, terms: Terms, known: np.ndarray, rows: Rows) -> None:
        self.known, self.rows, self.matrix, self.k = known, rows, TermMatrix(terms, known), known.shape[1]
        self._whole: np.ndarray | None = None

    def reweight(self, rows: Rows) -> None:
        """Change the rows' weights, from the next `use` on."""
        if not (self.rows.plain and rows.plain):
            self._whole = None
        self.rows = rows

    def use(self, chosen: np.ndarray) -> None:
        """Make these the terms."""
        former, k = self.matrix.use(chosen), self.k
        if self._whole is None or 3 * np.count_nonzero(former < 0) > len(chosen):
            whole = self.matrix.gram(self.rows)
            self._known_inverse = linalg.pinvh(whole[:k, :k], rtol=1e-9)
        else:
            whole = self._renewed_gram(self._whole, former)
        self._whole = whole
        self._known_slopes = matmul(self._known_inverse, whole[:k, k:])
        self.gram = whole[k:, k:] - matmul(whole[k:, :k], self._known_slopes).T
        self.gram.flat[:: len(chosen) + 1] += RIDGE[self.matrix.dtype.name] * whole.diagonal()[k:] + 1e-12

    def _renewed_gram(self, old: np.ndarray, former: np.ndarray) -> np.ndarray:
        """Under the same weights, only the entries of new terms are computed."""
        whole, new = old.take(former, axis=0).take(former, axis=1), np.flatnonzero(former < 0)
        whole[:, new] = self.matrix.cross(self.rows.weigh(self.matrix.columns(new)))
        whole[new] = whole[:, new].T
        return whole

    def aim(self, target: np.ndarray) -> None:
        """Set the right-hand side."""
        known = self.known.astype(np.float64, copy=False)
        self._known_fit = self._known_inverse @ cross(known, self.rows.weigh(target[:, None])[:, 0])
        y = target - matmul(known, self._known_fit)
        weighted = self.rows.weigh(y[:, None])[:, 0]
        self._weighted, self.total = weighted.astype(self.matrix.dtype), float(np.sum(y * weighted)) + 1e-300
        self.inner = self.matrix.cross(self._weighted)[self.k :]

    def predictor(self, coefficients: np.ndarray) -> np.ndarray:
        """The linear predictor for each column of coefficients, with the known columns at their best."""
        return self._combine(self._known_fit[:, None], coefficients)

    def known_effect(self, coefficients: np.ndarray) -> np.ndarray:
        """The known columns' part of one predictor."""
        return matmul(self.known, self._known_fit - self._known_slopes @ coefficients)

    def moments_of(self, U: np.ndarray) -> tuple[Innovations, np.ndarray]:
        """The moments of further columns given the known ones, and their slopes on those."""
        weighted = self.rows.weigh(U)
        with_known, with_terms = np.split(self.matrix.cross(weighted), [self.k])
        slopes = matmul(self._known_inverse, with_known)
        among = cross(U, weighted) - cross(with_known, slopes)
        with_terms = with_terms - matmul(self._known_slopes.T, with_known)
        return Innovations(np.ascontiguousarray(with_terms.T), among, cross(U, self._weighted)), slopes

    def residuals_and_predictors(
        self, U: np.ndarray, on_known: np.ndarray, on_terms: np.ndarray, coefficients: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """In one pass: U less its slopes on the known columns and then on the terms, and `predictor`."""
        known_fits = self._known_fit[:, None].repeat(coefficients.shape[1], axis=1)
        both = self._combine(np.hstack([on_known, known_fits]), np.hstack([on_terms, coefficients]))
        fitted, eta = np.hsplit(both, [U.shape[1]])
        return np.subtract(U, fitted, out=fitted), eta

    def _combine(self, on_known: np.ndarray, on_terms: np.ndarray) -> np.ndarray:
        whole = np.vstack([on_known - matmul(self._known_slopes, on_terms), on_terms])
        return self.matrix.times(whole)

    def design_effect(self, residuals: np.ndarray) -> float:
        """`Rows.design_effect` of the first terms."""
        if self.rows.clusters is None:
            return 1.0
        terms = self.matrix.columns(slice(self.k, self.k + DESIGN_EFFECT_TERMS))
        slopes = self._known_slopes[:, :DESIGN_EFFECT_TERMS].astype(terms.dtype)
        return self.rows.design_effect(terms - matmul(self.known, slopes), residuals)
