"""The latent Gaussian model: each variable regressed on a few earlier ones and on the roots.

The roots are a constant, the covariates and the leading factors. Plain stochastic EM fails on rare values:
independent latent draws hide their dependence, and EM then barely moves. So the edges are chosen on the
observed scores, and the coefficients start where they reproduce the scores' correlations.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from knockoff_plugins.numerics.covariance.autoregression import Autoregression
from knockoff_plugins.numerics.linalg import chunks, gram
from knockoff_plugins.numerics.s.law import WIDEST_DENSE

from .margins import latent_correlations

RIDGES = np.concatenate([[1e-12], np.geomspace(1e-5, 100, 60)])
# A latent residual variance starts at no less than this share of the observed one's square.
LEAST_RESIDUAL = 0.3


@dataclass(frozen=True, eq=False)
class Network:
    """Z = BZ + innovations, over the roots and then the variables."""

    B: sparse.csr_array
    variances: np.ndarray

    @property
    def L(self) -> sparse.csc_array:
        return sparse.csc_array(sparse.eye_array(len(self.variances)) - self.B)


def edges_of(model: Autoregression, roots: int) -> Network:
    """The observed scores' edges, with every root as a further parent of every variable."""
    p = len(model.order)
    # The roots' entries only hold their places.
    parents = sparse.hstack([sparse.csr_array(np.full((p, roots), 1e-12)), model.coefficients])
    B = sparse.csr_array(sparse.vstack([sparse.csr_array((roots, roots + p)), parents]))
    B.sort_indices()
    return Network(B, np.concatenate([np.ones(roots), model.variances]))


def _families(
    B: sparse.csr_array, tables: list[np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray, list[np.ndarray]]]:
    """Batches of nodes with equally many parents.

    Gives the places of their coefficients in B, the members (parents, then the node), and for each table
    the members' second moments.
    """
    sizes = np.diff(B.indptr)
    for part in chunks(len(sizes), 1, len(sizes) if len(sizes) <= WIDEST_DENSE else 128):
        nodes = np.arange(part.start, part.stop)
        used = np.union1d(nodes, B.indices[B.indptr[part.start] : B.indptr[part.stop]])
        moments = [gram((T if len(used) == len(T) else T[used]).T, 1 / T.shape[1]) for T in tables]
        for size in np.unique(sizes[nodes][sizes[nodes] > 0]):
            batch = nodes[sizes[nodes] == size]
            places = B.indptr[batch][:, None] + np.arange(size)
            members = np.column_stack([B.indices[places], batch])
            local = np.searchsorted(used, members)
            yield places, members, [M[local[:, :, None], local[:, None, :]] for M in moments]


def match_moments(
    edges: Network, scores: np.ndarray, present: np.ndarray | None, hermite: np.ndarray
) -> Network:
    """Coefficients under which each family's scores correlate as observed. `scores` has variance 1."""
    B, variances, n = edges.B.copy(), edges.variances.copy(), scores.shape[1]
    for places, members, (F, *overlap) in _families(B, [scores] if present is None else [scores, present]):
        if overlap:  # correlate over the rows that have both cells
            seen = np.sqrt(np.einsum("bii->bi", overlap[0]))
            F = F * seen[:, :, None] * seen[:, None, :] / (overlap[0] + 2 / n)
        evidence = np.maximum(np.abs(F[:, :-1, -1]), np.abs(B.data[places]).clip(max=1)) + 1 / np.sqrt(n)
        a, b = np.triu_indices(members.shape[1], 1)
        pairs = latent_correlations(
            F[:, a, b].ravel(), members[:, a].ravel(), members[:, b].ravel(), hermite, 0.5 / np.sqrt(n)
        )
        F[:, a, b] = F[:, b, a] = pairs.reshape(len(F), -1)
        np.einsum("bii->bi", F)[:] = 1.0
        nodes = members[:, -1]
        B.data[places], variances[nodes] = _ridge(
            F, evidence**2, LEAST_RESIDUAL * np.minimum(variances[nodes], 1) ** 2
        )
    return Network(B, variances)


def _ridge(F: np.ndarray, trust: np.ndarray, least: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Regress each last member on the others, with the least ridge that leaves `least` unexplained.

    Correlations estimated pair by pair need not fit together, so plain least squares could explain too much.
    The ridge bears hardest on the parents with the least `trust`, such as a chance meeting of rare values.
    """
    trust = trust / trust.max(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(F[:, :-1, :-1] * trust[:, :, None] * trust[:, None, :])
    vectors *= trust[:, :, None]
    values, pulls = values.clip(0), np.einsum("bij,bi->bj", vectors, F[:, :-1, -1])
    left = 1 - np.sum(pulls[:, None] ** 2 / (values[:, None] + RIDGES[:, None]), axis=2)
    ridge = RIDGES[np.argmax(left >= least[:, None], axis=1)]
    weights = pulls / (values + ridge[:, None])
    return np.einsum("bij,bj->bi", vectors, weights), np.maximum(
        1 - np.sum(values * weights**2, axis=1), least
    )


def refit(network: Network, Z: np.ndarray) -> Network:
    """An EM step: least squares on the current latent values."""
    B, variances, n = network.B.copy(), network.variances.copy(), Z.shape[1]
    for places, members, (F,) in _families(B, [Z]):
        size = places.shape[1]
        weights = np.linalg.solve(F[:, :-1, :-1] + 1e-9 * np.eye(size), F[:, :-1, -1:])[..., 0]
        residual = F[:, -1, -1] - np.sum(weights * F[:, :-1, -1], axis=1)
        B.data[places], variances[members[:, -1]] = weights, residual.clip(1e-8) * n / max(n - size, 1)
    return Network(B, variances)
