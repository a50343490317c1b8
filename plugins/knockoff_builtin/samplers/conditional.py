"""Knockoffs that keep the sample's own mean and covariance (Huang and Janson 2020)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

import knockoff_plugins as kp
from knockoff_plugins.numerics.centring import Centred
from knockoff_plugins.numerics.linalg import cholesky, cross, gram, inverse, matmul, project_out
from knockoff_plugins.numerics.s import require_dense
from knockoff_plugins.numerics.s.law import knockoff_law

from .gaussian import GaussianSampler


@dataclass(frozen=True, eq=False, kw_only=True)
class GramSampler(GaussianSampler):
    """Gaussian knockoffs whose noise is a uniformly random orthogonal frame, so the Gram identities hold."""

    precision: np.ndarray

    def noise(self, rng: np.random.Generator) -> np.ndarray:
        frame = super().noise(rng)
        # With few rows to spare the noise is nearly singular, and a second pass restores full accuracy.
        for _ in range(1 if len(frame) > 1.25 * (frame.shape[1] + len(self.precision)) else 2):
            self._orthogonalise(frame)
        return frame

    def _orthogonalise(self, frame: np.ndarray) -> None:
        centred, n = self.centred, len(frame)
        frame -= frame.mean(axis=0)
        if centred.basis.size:
            project_out(frame, centred.basis)
        overlap = centred.total(lambda rows: cross(centred.rows(rows), frame[rows])) / n
        slopes = matmul(self.precision, overlap)
        for rows in centred.parts():
            frame[rows] -= matmul(slopes.T, centred.rows(rows).T).T
        whiten = lapack.dtrtri(cholesky(gram(frame, 1 / n)), lower=True)[0]
        for rows in centred.parts():
            frame[rows] = matmul(whiten, frame[rows].T).T


def rows_needed(centred: Centred, copies: int) -> int:
    """Room for the intercept, the covariates, X and each copy's noise."""
    return 1 + centred.basis.shape[1] + (copies + 1) * centred.X.shape[1]


def gram_sampler(centred: Centred, design: kp.Design, method: str) -> GramSampler:
    """The sampler for a table with enough rows."""
    require_dense(centred.X.shape[1], method)
    C = centred.correlation()
    precision = inverse(C, "X'X (are columns collinear with the covariates?)")
    return GramSampler(centred, knockoff_law(C, method, design.copies, design.groups), precision=precision)


def conditional(design: kp.Design, *, method: str = "maxent") -> GramSampler:
    """Fit the sampler. `method` is how to solve for s: "maxent", "mvr", "sdp", "asdp" or "equi"."""
    centred = Centred(design.X, design.covariates)
    n, p = design.X.shape
    if n < (needed := rows_needed(centred, design.copies)):
        raise kp.InputError(
            f"Conditional knockoffs of {p} columns need at least {needed} rows, but X has {n}. "
            'Use sampler="gaussian".'
        )
    return gram_sampler(centred, design, method)
