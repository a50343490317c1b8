"""The default covariance model: leading factors, then each column regressed sparsely on earlier ones.

The coefficients and residual variances are a Cholesky factor of the precision matrix, so the estimate is
positive definite and sparse whatever n and p are.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from ...parallel.progress import progress
from ..jit import kernel
from ..linalg import cholesky, chunks, cross, gram, log_det, matmul, root, to_correlation
from ..precision import SparsePrecision
from ..s.law import WIDEST_DENSE
from .factors import MOST_FACTORS, candidate_counts, fit_factors, leading_eigenpairs
from .scaled_lasso import collected, regress_columns, scaled_lasso_refit, support_limit

# In a wide table, a column's predictors are sought among this many that correlate most with it.
SCREENED = 40


@dataclass(frozen=True, eq=False)
class Autoregression:
    """x = Λf + e, where e = Be + innovations. `order` lists each column after its predictors."""

    coefficients: sparse.csr_array
    variances: np.ndarray
    loadings: np.ndarray
    order: np.ndarray

    def precision(self) -> SparsePrecision:
        """The inverse of the model's covariance."""
        whiten = sparse.diags_array(self.variances**-0.5) @ (
            sparse.eye_array(len(self.order)) - self.coefficients
        )
        return SparsePrecision.with_factors(sparse.csr_array(whiten.T @ whiten), self.loadings)


def fit_autoregression(S: np.ndarray, factors: int | None = None, n: int | None = None) -> Autoregression:
    """Fit standardised columns S. Unless given, the number of factors is chosen by penalised likelihood.

    `n` is the number of independent rows, if fewer than S has.
    """
    n, p = n or len(S), S.shape[1]
    table = (
        _Dense(gram(S, 1 / len(S)).astype(np.float64, copy=False), n) if p <= WIDEST_DENSE else _Wide(S, n)
    )
    most = min(MOST_FACTORS, p // 6, n // 6) if factors is None else min(factors, p - 1, n - 2)
    if most <= 0:
        return table.fit(None)
    values, vectors = leading_eigenpairs(table.correlate, p, most + 1)
    counts = [0, *candidate_counts(values, n, p)] if factors is None else [most]
    fits = [
        table.fit(fit_factors(table.correlate, values[:k], vectors[:, :k]) if k else None) for k in counts
    ]
    return fits[0] if len(fits) == 1 else min(fits, key=partial(_criterion, n=n))


def _criterion(model: Autoregression, n: int) -> float:
    """Minus twice the log-likelihood, plus 2 a loading and log p a selected coefficient."""
    p, k = model.loadings.shape
    spread = np.log(model.variances).sum()
    if k:
        whitened = (model.loadings - model.coefficients @ model.loadings) / np.sqrt(model.variances)[:, None]
        spread += log_det(cholesky(np.eye(k) + gram(whitened)))
    # The variances' correction for degrees of freedom has charged 1 for each coefficient already.
    return n * spread + (np.log(p) - 1) * model.coefficients.nnz + 2 * p * k


def _penalty(n: int, p: int) -> float:
    return float(np.sqrt(2 * np.log(max(p, 2)) / n))


def _rescaled(B: sparse.csr_array, scales: np.ndarray) -> sparse.csr_array:
    """diag(scales) B diag(1 / scales)."""
    ratios = np.repeat(scales, np.diff(B.indptr)) / scales[B.indices]
    return sparse.csr_array((B.data * ratios, B.indices, B.indptr), B.shape)


@dataclass(frozen=True, eq=False)
class _Dense:
    C: np.ndarray
    n: int

    def correlate(self, V: np.ndarray) -> np.ndarray:
        return matmul(self.C, V)

    def fit(self, factors: tuple[np.ndarray, ...] | None) -> Autoregression:
        p = len(self.C)
        loadings = np.empty((p, 0)) if factors is None else factors[0]
        # At an EM step's optimum, the residuals' expected covariance is C − ΛΛ'.
        C, scales = (self.C, np.ones(p)) if factors is None else to_correlation(self.C - gram(loadings.T))
        order = _strongest_link_first(np.ascontiguousarray(C))
        penalty = _penalty(self.n, p)
        B, variances = regress_columns(
            C.take(order, axis=0).take(order, axis=1), self.n, penalty, np.arange(p), forward=penalty
        )
        back = np.argsort(order)
        variances = variances[back] * scales**2 * self.n / (self.n - loadings.shape[1])
        return Autoregression(_rescaled(B[back][:, back], scales), variances, loadings, order)


@kernel
def _strongest_link_first(C: np.ndarray) -> np.ndarray:
    """Prim's order: next comes the column most correlated with an earlier one, so predictors stay few."""
    p = len(C)
    order, link, best = np.empty(p, np.int64), np.zeros(p), 0
    for step in range(p):
        order[step], link[best] = best, -1.0
        row, top = C[best], -1.0
        for k in range(p):
            if link[k] >= 0:
                link[k] = max(link[k], abs(row[k]))
                if link[k] > top + 1e-10:  # ties go to the first, whatever the rounding
                    best, top = k, link[k]
    return order


@dataclass(frozen=True, eq=False)
class _Wide:
    S: np.ndarray
    n: int

    def correlate(self, V: np.ndarray) -> np.ndarray:
        return cross(self.S, matmul(self.S, V)) / len(self.S)

    def fit(self, factors: tuple[np.ndarray, ...] | None) -> Autoregression:
        rows, p = self.S.shape
        loadings, R = np.empty((p, 0)), np.array(self.S, order="F")
        if factors is not None:
            loadings, weights, uncertainty = factors
            R -= matmul(matmul(self.S, weights), loadings.T)
            R = np.asfortranarray(np.vstack([R, np.sqrt(rows) * matmul(root(uncertainty), loadings.T)]))
        norms = np.sqrt(np.einsum("ij,ij->j", R, R))
        R /= norms
        B, variances = _screened_regressions(R, self.n)
        variances *= norms**2 / rows * self.n / (self.n - loadings.shape[1])
        return Autoregression(_rescaled(B, norms), variances, loadings, np.arange(p))


def _screened_regressions(R: np.ndarray, n: int) -> tuple[sparse.csr_array, np.ndarray]:
    """Regress each column of unit norm on the earlier ones that correlate most with it."""
    p, penalty, single = R.shape[1], _penalty(n, R.shape[1]), R.astype(np.float32, copy=False)
    most = support_limit(n, SCREENED)
    predictors, weights = np.zeros((p, most), np.int64), np.zeros((p, most))
    variances, sizes = np.empty(p), np.empty(p, np.int64)
    for part in progress(list(chunks(p, 1, 500)), "Estimating the covariance"):
        strengths = np.abs(cross(single[:, : part.stop], single[:, part]))
        for j, strength in enumerate(strengths.T, part.start):
            near = np.flatnonzero(strength[:j] > 0.7 * penalty)
            near = np.append(near[np.argsort(-strength[near], kind="stable")[:SCREENED]], j)
            allowed, columns = np.ones(len(near) - 1, bool), R[:, near]
            inner = np.ascontiguousarray(cross(columns, columns).T, np.float64)
            size, variances[j] = scaled_lasso_refit(
                inner, len(allowed), allowed, penalty, penalty, predictors[j], weights[j]
            )
            sizes[j], predictors[j, :size] = size, near[predictors[j, :size]]
    return collected(predictors, weights, sizes, variances, n)
