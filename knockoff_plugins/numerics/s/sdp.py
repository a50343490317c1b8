"""The SDP s vector, by a primal-dual interior-point method with Mehrotra's correction.

It maximises Σ s over 0 ≤ s ≤ 1 and M = bound − diag(s) ⪰ 0. The duals are the matrix Y and the multipliers
of the two boxes, with diag(Y) + upper − lower = 1.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from ...parallel.progress import progress
from ..linalg import inverse_from, largest_eigenvalue, matmul, minus_diagonal, try_cholesky
from .newton import start

GAP = 1e-7
MOST_STEPS = 100


def sdp(bound: np.ndarray) -> np.ndarray:
    """The solution, to a duality gap of `GAP` per column."""
    p = len(bound)
    s = np.minimum(0.5 * start(bound, 1), 0.5)
    while (M_factor := try_cholesky(minus_diagonal(bound, s))) is None:
        s = s / 2
    Y, Y_factor, duals = np.eye(p), np.eye(p, order="F"), np.ones((2, p))
    for _ in progress(iter(range(MOST_STEPS)), "SDP steps"):
        boxes = np.array([s, 1 - s])
        gap = np.einsum("ij,ij->", bound, Y) - s @ Y.diagonal() + np.sum(boxes * duals)
        if gap < GAP * p:
            break
        direction = _direction(bound, s, Y, duals, M_factor, Y_factor, gap)
        if direction is None:
            break
        ds, dY, d_duals, primal, dual = direction
        moved = _advance(lambda t: minus_diagonal(bound, s + t * ds), primal)  # noqa: B023
        moved_dual = _advance(lambda t: Y + t * dY, dual)  # noqa: B023
        if moved is None or moved_dual is None:
            break
        s, M_factor = s + moved[0] * ds, moved[2]
        duals, Y, Y_factor = duals + moved_dual[0] * d_duals, moved_dual[1], moved_dual[2]
    return s


def _direction(
    bound: np.ndarray,
    s: np.ndarray,
    Y: np.ndarray,
    duals: np.ndarray,
    M_factor: np.ndarray,
    Y_factor: np.ndarray,
    gap: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, float] | None:
    """The corrected step for s, Y and the multipliers, and how far the primal and the dual may go."""
    N, boxes, signs = inverse_from(M_factor), np.array([s, 1 - s]), np.array([[1.0], [-1.0]])
    schur = try_cholesky(minus_diagonal(N * Y, -np.sum(duals / boxes, axis=0)))
    if schur is None:
        return None

    def solve(mu: float, bend: np.ndarray | None, box_bend: np.ndarray | float) -> tuple[np.ndarray, ...]:
        targets = (mu - box_bend) / boxes
        right = 1 - mu * N.diagonal() + targets[0] - targets[1]
        if bend is not None:
            right -= np.einsum("ij,ij->j", N, bend)
        ds = lapack.dpotrs(schur, right, lower=True)[0]
        inner = Y * (ds / 2)[:, None]
        if bend is not None:
            inner += bend / 2
        half = matmul(N, inner)
        dY = half + half.T
        dY -= Y
        return ds, dY + mu * N if mu else dY, targets - duals - duals / boxes * signs * ds

    def lengths(ds: np.ndarray, dY: np.ndarray, d_duals: np.ndarray, share: float) -> tuple[float, float]:
        primal = max(_pressure(M_factor, lambda v: ds * v), np.max(-signs * ds / boxes))
        dual = max(_pressure(Y_factor, lambda v: -matmul(dY, v)), np.max(-d_duals / duals))
        return share / max(primal, share), share / max(dual, share)

    ds, dY, d_duals = solve(0.0, None, 0.0)
    primal, dual = lengths(ds, dY, d_duals, 1.0)
    centring = max(1 - min(primal, dual), 0.05) ** 2
    ds, dY, d_duals = solve(centring * gap / (3 * len(bound)), dY * ds[:, None], signs * ds * d_duals)
    return ds, dY, d_duals, *lengths(ds, dY, d_duals, 0.9 + 0.08 * min(primal, dual))


def _pressure(factor: np.ndarray, decrease: Callable[[np.ndarray], np.ndarray]) -> float:
    """1/t for the longest step t that keeps LL' − t · decrease positive definite."""

    def whitened(v: np.ndarray) -> np.ndarray:
        return blas.dtrsv(factor, decrease(blas.dtrsv(factor, v, lower=True, trans=1)), lower=True)

    return largest_eigenvalue(whitened, len(factor), 10)


def _advance(
    matrix: Callable[[float], np.ndarray], length: float
) -> tuple[float, np.ndarray, np.ndarray] | None:
    """Shorten an estimated step until it is truly feasible. Gives the step, the matrix and its factor."""
    for shorter in length * 0.8 ** np.arange(25):
        moved = matrix(shorter)
        if (factor := try_cholesky(moved)) is not None:
            return shorter, moved, factor
    return None
