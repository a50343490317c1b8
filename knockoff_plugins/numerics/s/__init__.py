"""How far knockoffs may differ from their features: the vector s, or for groups a block-diagonal D."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, sparse

from ...errors import InputError, require_choice, require_count
from ...parallel.limits import require_memory
from ..blocks import Blocks, pack, strongest_clusters
from ..linalg import cholesky, inverse_from, least_eigenvalue, to_correlation
from . import newton as s_newton
from .groups import group_maxent
from .sdp import sdp

# The Newton solvers stop after a step that gains less than this per column. The error left is about its
# square. Samplers settle for ROUGH, since any feasible s is valid and the optimum is flat.
PRECISE, ROUGH = 1e-8, 1e-2
ASDP_BLOCK = 200
# How many p × p matrices each method holds at once.
MATRICES = {"maxent": 7, "mvr": 8, "sdp": 16, "asdp": 6, "equi": 5}
METHODS = tuple(MATRICES)


def solve_s(Sigma: Any, method: str = "maxent", *, copies: int = 1) -> np.ndarray:
    """The vector s with 0 ≤ diag(s) ≤ (1 + 1/copies) Σ, on Σ's scale.

    Parameters
    ----------
    Sigma
        A positive definite covariance matrix.
    method
        "maxent" (maximum entropy), "mvr" (minimum variance-based reconstructability), "sdp" (largest sum),
        "asdp" (the SDP in blocks) or "equi" (equal on the correlation scale).
    copies
        The number of simultaneous knockoffs.

    Examples
    --------
    >>> solve_s([[1, 0.8], [0.8, 1]], method="equi").round(3)
    array([0.4, 0.4])
    """
    require_count("copies", copies)
    require_dense(len(Sigma) if hasattr(Sigma, "__len__") else 1, method)
    C, deviations = to_correlation(checked_covariance(Sigma))
    return _diagonal(C, method, copies, PRECISE) * deviations**2


def require_dense(p: int, method: str) -> None:
    """Raise unless `method` exists and its p × p matrices fit in memory."""
    require_choice("s method", method, METHODS)
    require_memory(
        MATRICES[method] * float(p) ** 2,
        f"Solving for s by {method} on a full {p:,} × {p:,} covariance",
        'The default, sampler="gaussian" with its estimated sparse covariance and maxent, works in blocks.',
    )


def checked_covariance(Sigma: Any, size: int | None = None) -> np.ndarray:
    """A user's covariance as an array, if it is square, finite and symmetric with a positive diagonal."""
    try:
        S = np.asarray(Sigma, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The covariance must be a matrix of numbers: {error}") from error
    if S.ndim != 2 or not S.size or S.shape != (size or len(S),) * 2:
        raise InputError(
            f"The covariance must be {f'{size} × {size}' if size else 'square'}, not of shape {S.shape}."
        )
    if not np.isfinite(S.sum()):
        raise InputError("The covariance has missing or infinite entries.")
    if S.diagonal().min() <= 0:
        raise InputError(
            f"The covariance is not positive definite: variance {S.diagonal().argmin()} is not above 0."
        )
    scales = np.sqrt(S.diagonal())
    skew = np.abs(S - S.T)
    if skew.any() and (skew / scales / scales[:, None]).max() > 1e-6:
        raise InputError("The covariance is not symmetric.")
    return S


def solve_d(Sigma: np.ndarray, method: str, copies: int, groups: np.ndarray | None) -> sparse.csr_array:
    """The matrix D for a sampler: diagonal, or with a block for each label of `groups`."""
    require_choice("s method", method, METHODS)
    if groups is None:
        C, deviations = to_correlation(Sigma)
        return sparse.diags_array(_diagonal(C, method, copies, ROUGH) * deviations**2, format="csr")
    # Whitening each group turns the problem into one on a correlation matrix.
    blocks = Blocks(groups)
    whiten, colour = (blocks.matrix(blocks.power(blocks.of(Sigma), power)) for power in (-0.5, 0.5))
    C = whiten @ (whiten @ Sigma).T
    if method == "maxent":
        D = blocks.matrix(group_maxent((1 + 1 / copies) * C, blocks, copies, ROUGH))
    else:
        D = sparse.diags_array(_diagonal(C, method, copies, ROUGH))
    return sparse.csr_array(colour @ D @ colour)


def _diagonal(C: np.ndarray, method: str, copies: int, tolerance: float) -> np.ndarray:
    bound = (1 + 1 / copies) * C
    factor = cholesky(bound)
    if factor.diagonal().min() ** 2 < 1e-13:
        raise InputError("The covariance is not positive definite: some columns are combinations of others.")
    solvers: dict[str, Callable[[], np.ndarray]] = {
        "maxent": lambda: s_newton.maxent(bound, copies, tolerance, inverse_from(factor)),
        "mvr": lambda: s_newton.mvr(bound, copies, tolerance, inverse_from(factor)),
        "sdp": lambda: sdp(bound),
        "asdp": lambda: _asdp(bound),
        "equi": lambda: np.full(len(C), np.clip(least_eigenvalue(bound), 0.0, 1.0)),
    }
    return solvers[method]()


def _asdp(bound: np.ndarray) -> np.ndarray:
    """The SDP within blocks of correlated columns, then the largest common factor that is feasible."""
    p = len(bound)
    if p <= ASDP_BLOCK:
        return sdp(bound)
    strength = np.abs(bound)
    rows, columns = np.repeat(np.arange(p), 6), np.argpartition(-strength, 5, axis=1)[:, :6].ravel()
    order = np.argsort(-strength[rows, columns], kind="stable")
    s = np.empty(p)
    for block in pack(
        strongest_clusters(rows[order], columns[order], np.arange(p), ASDP_BLOCK), ASDP_BLOCK // 2
    ):
        s[block] = sdp(bound[np.ix_(block, block)])
    largest = linalg.eigh(np.diag(s), bound, eigvals_only=True, subset_by_index=(p - 1, p - 1))[0]
    return s / max(1.0, largest)
