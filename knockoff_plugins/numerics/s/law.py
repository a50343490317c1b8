"""The law of Gaussian knockoffs given X, which fixed-X and copula knockoffs share.

With D = H², precision Ω and m copies, copy k is X − XΩD + (E₀ R + E_k − Ē) H. The E_k are standard normal,
Ē is their mean, E₀ = √m Ē, and R'R = (1 + 1/m) I − HΩH.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from ...errors import LimitError
from ...parallel.limits import require_memory
from ...parallel.progress import progress
from ..blocks import Blocks, pack, strongest_clusters
from ..linalg import inverse, matmul, minus_diagonal, root
from ..precision import SparsePrecision
from . import require_dense, solve_d

Operator = Callable[[np.ndarray], np.ndarray]
# Above this many columns, a sparse precision is never made dense.
WIDEST_DENSE = 2500
BLOCK = 200
# The numbers held for each entry of a group's block of D. The time grows with the cube of a group's size.
PER_GROUP_ENTRY, LARGEST_GROUP = 40, 2500
# The sparse law keeps HΩH below this share of its bound, where a polynomial of this degree gives R'R to 2e-4.
HEADROOM, DEGREE = 0.95, 12


@dataclass(frozen=True, eq=False)
class KnockoffLaw:
    """`pull` maps X to XΩD and `spread` maps E to ERH. `H` is the root of D."""

    pull: Operator
    spread: Operator
    H: sparse.csr_array
    copies: int

    def displace(self, X: np.ndarray, noise: np.ndarray) -> None:
        """Overwrite `noise`, a block per copy, with each copy's X̃ − X. X is centred."""
        blocks = np.hsplit(noise, self.copies)
        if self.copies == 1:
            np.subtract(self.spread(noise), self.pull(X), out=noise)
            return
        mean = np.mean(blocks, axis=0)
        shared = np.sqrt(self.copies) * self.spread(mean) - self.pull(X)
        for block in blocks:
            block[:] = shared + (block - mean) @ self.H


def knockoff_law(
    model: np.ndarray | SparsePrecision, method: str, copies: int, groups: np.ndarray | None
) -> KnockoffLaw:
    """The law for a covariance matrix or a sparse precision."""
    if groups is not None:
        _require_room(np.bincount(groups))
    if isinstance(model, SparsePrecision) and model.size > WIDEST_DENSE and method != "sdp":
        return sparse_law(model, method, copies, groups)
    require_dense(model.size if isinstance(model, SparsePrecision) else len(model), method)
    if isinstance(model, SparsePrecision):
        precision = model.dense()
        covariance = inverse(precision)
    else:
        covariance, precision = model, inverse(model)
    H = _root_of(solve_d(covariance, method, copies, groups), groups)
    half = H @ precision
    R = root(minus_diagonal(-(H @ half.T), -(1 + 1 / copies)))
    return KnockoffLaw(partial(matmul, B=(H @ half).T), partial(matmul, B=(H @ R.T).T), H, copies)


def _require_room(sizes: np.ndarray) -> None:
    task = f"Making knockoffs of groups of up to {sizes.max():,} columns"
    require_memory(PER_GROUP_ENTRY * np.sum(sizes**2.0), task, "Use smaller groups.")
    if sizes.max() > LARGEST_GROUP:
        raise LimitError(
            f"{task} is too slow: the limit is {LARGEST_GROUP:,}, with a categorical column counted once a "
            "level. Use smaller groups, or a few summaries of each."
        )


def _root_of(D: sparse.csr_array, groups: np.ndarray | None) -> sparse.csr_array:
    if groups is None:
        return D.sqrt()
    blocks = Blocks(groups)
    return blocks.matrix(blocks.power(blocks.of(D), 0.5))


def sparse_law(model: SparsePrecision, method: str, copies: int, groups: np.ndarray | None) -> KnockoffLaw:
    """The law without any p × p matrix: D is solved in blocks, then scaled until it is verified feasible."""
    H = _root_of(_blockwise_d(model.sparse, method, copies, groups), groups)
    bound = 1 + 1 / copies
    operator = LinearOperator(H.shape, lambda v: H @ model.times(H @ v), dtype=float)
    largest = eigsh(operator, k=1, which="LA", v0=np.ones(model.size), tol=1e-3, return_eigenvectors=False)[0]
    H = H * np.sqrt(min(1.0, HEADROOM * bound / (1.002 * largest)))
    scaled = SparsePrecision(sparse.csr_array(H @ model.sparse @ H), H @ model.low_rank)
    return KnockoffLaw(partial(_sparse_pull, model, H), partial(_sparse_spread, scaled, H, bound), H, copies)


def _sparse_pull(model: SparsePrecision, H: sparse.csr_array, X: np.ndarray) -> np.ndarray:
    return (H @ (H @ model.times(np.ascontiguousarray(X.T)))).T


def _sparse_spread(A: SparsePrecision, H: sparse.csr_array, bound: float, noise: np.ndarray) -> np.ndarray:
    """E (bound · I − A)^½ H, with the root as a polynomial in A."""
    fit = Chebyshev.interpolate(lambda x: np.sqrt(bound - x), DEGREE, domain=[0, HEADROOM * bound])
    *lower, leading = fit.convert(kind=Polynomial).coef
    E = np.ascontiguousarray(noise.T)
    total = leading * E
    for coefficient in reversed(lower):
        total = A.times(total)
        total += coefficient * E
    return (H @ total).T


def _blockwise_d(
    P: sparse.csr_array, method: str, copies: int, groups: np.ndarray | None
) -> sparse.csr_array:
    """Solve each block given the others, with half the weight of the cut edges added to its diagonal."""
    p, pivots = P.shape[0], P.diagonal()
    edges = sparse.triu(P, 1).tocoo()
    strength = np.abs(edges.data) / np.sqrt(pivots[edges.row] * pivots[edges.col])
    order = np.argsort(-strength.round(10), kind="stable")[: 10 * p]
    labels = np.arange(p) if groups is None else groups
    parts = pack(strongest_clusters(edges.row[order], edges.col[order], labels, BLOCK), BLOCK // 2)
    place = np.empty(p, np.int64)
    for index, part in enumerate(parts):
        place[part] = index
    cut = strength * (place[edges.row] != place[edges.col])
    loading = pivots * (np.bincount(edges.row, cut, p) + np.bincount(edges.col, cut, p)) / 2
    solved = []
    for part in progress(parts, "Solving for s"):
        covariance = inverse(minus_diagonal(P[part][:, part].toarray(), -loading[part]))
        within = None if groups is None else np.unique(groups[part], return_inverse=True)[1]
        solved.append(solve_d(covariance, method, copies, within))
    back = np.argsort(np.concatenate(parts))
    return sparse.csr_array(sparse.block_diag(solved, format="csr")[back][:, back])
