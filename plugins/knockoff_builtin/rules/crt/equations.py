"""The weighted normal equations of some terms, given the intercept and the covariates."""

from __future__ import annotations

import numpy as np

from knockoff_plugins.numerics.crt.blanking import Innovations
from knockoff_plugins.numerics.linalg import cross, matmul

from .rows import Rows
from .terms import Terms

# Added to the diagonal of the Gram matrix, above its rounding errors.
RIDGE = {"float64": 1e-9, "float32": 2e-6}
# The clusters' design effect is judged on this many terms.
DESIGN_EFFECT_TERMS = 100


class Equations:
    """`known` holds the intercept and the covariates. `design` holds them, and then the terms `chosen`.

    `gram` is of the terms, with the known columns taken out. After `aim`, `inner` and `total` are the terms'
    and the target's own products with the target, likewise.
    """

    def __init__(self, terms: Terms, known: np.ndarray, rows: Rows) -> None:
        self.terms, self.known, self.rows = terms, known, rows
        self.chosen, self.design, self.k = np.empty(0, np.int64), known, known.shape[1]
        self._whole: np.ndarray | None = None

    def reweight(self, rows: Rows) -> None:
        """Change the rows' weights, from the next `use` on."""
        if not (self.rows.plain and rows.plain):
            self._whole = None
        self.rows = rows

    def use(self, chosen: np.ndarray) -> None:
        """Make these the terms."""
        if not np.array_equal(chosen, self.chosen):
            del self.design  # before its successor is made, since it may be as large as the table
            self.design = self.terms.columns(chosen, before=self.known)
        k, whole = self.k, self._renewed_gram(chosen)
        self.chosen, self._whole = chosen, whole
        self._known_inverse = np.linalg.pinv(whole[:k, :k], 1e-9, hermitian=True)
        self._known_slopes = self._known_inverse @ whole[:k, k:]
        self.gram = whole[k:, k:] - matmul(whole[k:, :k], self._known_slopes).T
        self.gram.flat[:: len(chosen) + 1] += RIDGE[self.design.dtype.name] * whole.diagonal()[k:] + 1e-12

    def _renewed_gram(self, chosen: np.ndarray) -> np.ndarray:
        """Of the design. Under the same weights, only the entries of new terms are computed."""
        k, stays = self.k, np.isin(chosen, self.chosen, assume_unique=True)
        if self._whole is None or 3 * np.count_nonzero(~stays) > len(stays):
            return self.rows.gram(self.design)
        old = np.append(np.arange(k), k + np.searchsorted(self.chosen, chosen) * stays)
        whole, new = self._whole.take(old, axis=0).take(old, axis=1), k + np.flatnonzero(~stays)
        whole[:, new] = cross(self.design, self.rows.weigh(self.design[:, new]))
        whole[new] = whole[:, new].T
        return whole

    def aim(self, target: np.ndarray) -> None:
        """Set the right-hand side."""
        known = self.known.astype(np.float64, copy=False)
        self._known_fit = self._known_inverse @ cross(known, self.rows.weigh(target[:, None])[:, 0])
        y = target - matmul(known, self._known_fit)
        weighted = self.rows.weigh(y[:, None])[:, 0]
        self._weighted, self.total = weighted.astype(self.design.dtype), float(np.sum(y * weighted)) + 1e-300
        self.inner = cross(self.design[:, self.k :], self._weighted).astype(np.float64)

    def predictor(self, coefficients: np.ndarray) -> np.ndarray:
        """The linear predictor for each column of coefficients, with the known columns at their best."""
        return self._combine(self._known_fit[:, None], coefficients)

    def known_effect(self, coefficients: np.ndarray) -> np.ndarray:
        """The known columns' part of one predictor."""
        return matmul(self.known, self._known_fit - self._known_slopes @ coefficients)

    def moments_of(self, U: np.ndarray) -> tuple[Innovations, np.ndarray]:
        """The moments of further columns given the known ones, and their slopes on those."""
        weighted = self.rows.weigh(U)
        with_known, with_terms = np.split(cross(self.design, weighted).astype(np.float64), [self.k])
        slopes = self._known_inverse @ with_known
        among = cross(U, weighted) - cross(with_known, slopes)
        with_terms = with_terms - matmul(self._known_slopes.T, with_known)
        return Innovations(np.ascontiguousarray(with_terms.T), among, cross(U, self._weighted)), slopes

    def residuals(self, U: np.ndarray, on_known: np.ndarray, on_terms: np.ndarray) -> np.ndarray:
        """U less its slopes on the known columns, and on the terms given those."""
        return U - self._combine(on_known, on_terms)

    def _combine(self, on_known: np.ndarray, on_terms: np.ndarray) -> np.ndarray:
        whole = np.vstack([on_known - self._known_slopes @ on_terms, on_terms])
        return matmul(self.design, whole.astype(self.design.dtype))

    def design_effect(self, residuals: np.ndarray) -> float:
        """`Rows.design_effect` of the first terms."""
        if self.rows.clusters is None:
            return 1.0
        terms = self.design[:, self.k :][:, :DESIGN_EFFECT_TERMS]
        slopes = self._known_slopes[:, :DESIGN_EFFECT_TERMS].astype(terms.dtype)
        return self.rows.design_effect(terms - matmul(self.known, slopes), residuals)
