"""The block-diagonal maxent D of group knockoffs, by Newton steps with conjugate gradients."""

from __future__ import annotations

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from ..blocks import Blocks
from ..linalg import inverse, inverse_from, largest_eigenvalue, log_det, matmul, try_cholesky
from .newton import minimise


def group_maxent(bound: np.ndarray, blocks: Blocks, copies: int, tolerance: float) -> np.ndarray:
    """The entries of the D that maximises copies · log det D + log det(bound − D)."""

    def evaluate(D: np.ndarray) -> tuple[float, np.ndarray] | None:
        values = np.concatenate([np.linalg.eigvalsh(stack).ravel() for stack in blocks.split(D)])
        M = bound.copy()
        M[blocks.rows, blocks.columns] -= D
        factor = try_cholesky(M) if values.min() > 0 else None
        return None if factor is None else (-copies * np.log(values).sum() - log_det(factor), factor)

    def newton_step(D: np.ndarray, factor: np.ndarray) -> tuple[np.ndarray, float]:
        # In the basis where D is the identity, the Hessian is V -> copies · V + blocks(A V A).
        root = blocks.power(D, 0.5)
        H = blocks.matrix(root)
        A = H @ (H @ inverse_from(factor)).T
        gradient = blocks.of(A) - copies * (blocks.rows == blocks.columns)

        def curvature(V: np.ndarray) -> np.ndarray:
            return copies * V + blocks.of_product(A, np.ascontiguousarray((blocks.matrix(V) @ A).T))

        V = cg(LinearOperator((len(D), len(D)), curvature, dtype=float), -gradient, rtol=0.03, maxiter=100)[0]
        step = blocks.map(lambda h, v: h @ (v + v.mT) @ h / 2, root, V)
        return step, -float(np.sum(gradient * V))

    return minimise(_start(bound, blocks, copies), evaluate, newton_step, tolerance * len(bound))


def _start(bound: np.ndarray, blocks: Blocks, copies: int) -> np.ndarray:
    """A multiple of each group's covariance given the other groups."""
    P = inverse(bound)
    H = blocks.matrix(blocks.power(blocks.of(P), -0.5))
    largest = largest_eigenvalue(lambda v: H @ matmul(P, H @ v), len(P))
    share = copies / (copies + 1)
    return blocks.power(blocks.of(P), -1.0) * min(share, (1 + share) / 2 / largest)
