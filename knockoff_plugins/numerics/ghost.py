"""Ghost knockoffs: the z-scores that knockoffs would have, from z and R alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .jit import kernel
from .s import solve_d

LEAST_EIGENVALUE = 1e-5
# A group's representatives must carry this share of what all other groups could tell about its other members.
# CITLasso's 0.5 lets strong effects leak into neighbouring groups.
REPRESENTED = 0.9
# The pseudo-lasso's ridge, and its penalty as a share of the largest null z, as in CITLasso.
RIDGE, PENALTY_SHARE = 0.01, 0.6
MOST_SWEEPS, TOLERANCE = 500, 1e-4


@dataclass(frozen=True, eq=False)
class Ghosts:
    """Knockoffs with Cov(X, X̃) = R - D. `shared` and `own` are roots of the two parts of their noise."""

    R: np.ndarray
    D: np.ndarray
    copies: int
    pull: np.ndarray
    shared: np.ndarray
    own: np.ndarray

    @classmethod
    def fit(cls, R: np.ndarray, groups: np.ndarray, copies: int) -> Ghosts:
        """Solve for D on each group's representatives, and extend it to the rest, as CITLasso does."""
        values, vectors = np.linalg.eigh(R)
        values = np.maximum(values, LEAST_EIGENVALUE)
        R, precision = (vectors * values) @ vectors.T, (vectors / values) @ vectors.T
        labels = np.unique(groups, return_inverse=True)[1]
        members = (np.flatnonzero(labels == label) for label in range(labels.max() + 1))
        kept = np.concatenate([_representatives(each, R, precision) for each in members])
        inner = R[np.ix_(kept, kept)]
        slopes = np.linalg.solve(inner, R[kept])
        D = R - R[kept].T @ slopes + slopes.T @ (solve_d(inner, "maxent", copies, labels[kept]) @ slopes)
        pull = D @ precision
        return cls(R, D, copies, pull, _root((1 + 1 / copies) * D - pull @ D), _root(D))

    def sample(self, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """z, and under it a row for each copy."""
        own = rng.standard_normal((self.copies, len(z))) @ self.own.T
        mean = z - self.pull @ z + self.shared @ rng.standard_normal(len(z))
        return np.vstack([z, mean + own - own.mean(axis=0)])

    def gram(self) -> np.ndarray:
        """The correlations of the columns and all their copies."""
        versions = self.copies + 1
        return np.kron(np.ones((versions, versions)), self.R - self.D) + np.kron(np.eye(versions), self.D)

    def pseudo_lasso(self, Z: np.ndarray, penalty: float) -> np.ndarray:
        """The b that minimises b'(gram + ridge)b / 2 - b'Z + penalty · |b|, in the shape of Z."""
        return _descend(self.R - self.D, self.D + RIDGE * np.eye(len(self.D)), Z, penalty)


def pseudo_lasso_penalty(scores: int) -> float:
    """A share of the size of the largest among this many null z."""
    return PENALTY_SHARE * float(np.sqrt(2 * np.log(scores) - np.log(np.pi * np.log(scores + 1)) + 1.15))


def rows_with(
    z: np.ndarray, R: np.ndarray, rows: int, rng: np.random.Generator, noise: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian X and y with X'X = rows · R, X'y = √rows · z, and this residual variance.

    Whatever depends only on those moments gives on them what it gives on the study's rows.
    """
    values, vectors = np.linalg.eigh(R)
    kept = values > 1e-10 * values[-1]
    values, vectors = values[kept], vectors[:, kept]
    frame = np.linalg.qr(np.column_stack([np.ones(rows), rng.standard_normal((rows, len(values) + 1))]))[0]
    along = np.append(z @ vectors / np.sqrt(values), np.sqrt(noise * (rows - 1 - len(values))))
    return frame[:, 1:-1] @ (vectors * np.sqrt(rows * values)).T, frame[:, 1:] @ along


def _representatives(members: np.ndarray, R: np.ndarray, precision: np.ndarray) -> np.ndarray:
    left, chosen = R[np.ix_(members, members)].copy(), np.zeros(len(members), dtype=bool)
    while True:
        gains = np.sum(left**2, axis=0) / np.maximum(np.diag(left), 1e-12)
        j = int(np.where(chosen, -1, gains).argmax())
        chosen[j] = True
        if chosen.all():
            return members
        left -= np.outer(left[j], left[j]) / left[j, j]
        rest = members[~chosen]
        by_all = 1 - np.diag(np.linalg.inv(precision[np.ix_(rest, rest)]))
        if np.mean((1 - np.diag(left)[~chosen]) / np.maximum(by_all, 1e-12)) > REPRESENTED:
            return members[chosen]


def _root(matrix: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.sqrt(np.maximum(values, 0))


@kernel
def _descend(common: np.ndarray, own: np.ndarray, Z: np.ndarray, penalty: float) -> np.ndarray:
    """Coordinate descent. The gradient is `common` times the sum of b's rows, plus `own` times its row."""
    versions, p = Z.shape
    b, by_common, by_own = np.zeros((versions, p)), np.zeros(p), np.zeros((versions, p))
    for _ in range(MOST_SWEEPS):
        largest = 0.0
        for j in range(p):
            curvature = common[j, j] + own[j, j]
            for k in range(versions):
                free = Z[k, j] - by_common[j] - by_own[k, j] + curvature * b[k, j]
                step = np.sign(free) * max(abs(free) - penalty, 0.0) / curvature - b[k, j]
                if step != 0:
                    b[k, j] += step
                    largest = max(largest, abs(step))
                    for i in range(p):
                        by_common[i] += step * common[j, i]
                        by_own[k, i] += step * own[j, i]
        if largest < TOLERANCE:
            break
    return b
