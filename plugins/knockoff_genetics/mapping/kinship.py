"""Ancestry and relatedness, as the leading eigenvectors of the kinship matrix."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh

import knockoff_plugins as kp

from ..genotypes import Genotypes
from ..passes import standardised

# Kinship comes from this many SNPs at most, evenly spread.
KINSHIP_SNPS = 20_000
# Fewer SNPs than this say nothing of ancestry or of inflation.
LEAST_SNPS = 50
# Up to here the whole spectrum is computed, which takes the cube of the time. Beyond, only its head.
MOST_PEOPLE_IN_FULL = 4000
# Powers of the eigenvalues.
SHAPES = (1.0, 0.5, 0.25)
LEADING_AXES, POWER_ROUNDS = 40, 4


@dataclass(frozen=True, eq=False)
class Kinship:
    """The matrix ``axes.T @ diag(variances) @ axes``, largest variance first. Its rows are orthonormal."""

    axes: np.ndarray
    variances: np.ndarray
    complete: bool = True

    @classmethod
    def none(cls, n: int) -> Kinship:
        return cls(np.zeros((0, n), dtype=np.float32), np.zeros(0))

    def shapes(self) -> list[Kinship]:
        """This kinship, and flatter ones on the same axes.

        Kinship gives little weight to a SNP that is in LD with few others, but families differ in it as much
        as in any. The fewer the chromosomes, the more that matters.
        """
        powers = SHAPES if self.complete and len(self.axes) else SHAPES[:1]
        return [replace(self, variances=self.variances**power) for power in powers]

    def whiten(self, rows: np.ndarray, ratio: float) -> np.ndarray:
        """``rows @ V^(-1/2)``, where V = I + ratio · kinship."""
        if not ratio:
            return rows
        shrinkage = (1 - (1 + ratio * self.variances) ** -0.5).astype(np.float32)
        return rows - (rows.astype(np.float32, copy=False) @ self.axes.T * shrinkage) @ self.axes


def kinship_of(genotypes: Genotypes, rng: np.random.Generator, tied: int = 1) -> Kinship:
    """The kinship of these people. Each run of `tied` SNPs is used whole or not at all."""
    n, p = genotypes.shape
    if p < LEAST_SNPS * tied:
        return Kinship.none(n)
    runs = np.arange(p) // tied
    thinned = genotypes.take(snps=runs % -(-p // KINSHIP_SNPS) == 0)
    windows, p = thinned.windows(), thinned.shape[1]
    if n <= min(p, MOST_PEOPLE_IN_FULL):
        matrix = np.zeros((n, n), dtype=np.float32)
        for window in kp.toolkit.progress(windows, "Kinship"):
            rows = standardised(thinned, window)
            matrix += rows.T @ rows
        variances, vectors = eigh(matrix, driver="evd", overwrite_a=True)
        return _ordered(vectors.T, variances * n / p, complete=True)
    if n <= MOST_PEOPLE_IN_FULL:
        rows = standardised(thinned, slice(None))
        variances, vectors = eigh(rows @ rows.T, driver="evd")
        axes = vectors.T @ rows / np.sqrt(np.maximum(variances, 1e-12))[:, None]
        return _ordered(axes, variances * n / p, complete=True)
    image = rng.standard_normal((LEADING_AXES, n), dtype=np.float32)
    for _ in kp.toolkit.progress(range(POWER_ROUNDS), "Principal components"):
        basis, image = np.linalg.qr(image.T)[0].T, np.zeros_like(image)
        for window in windows:
            rows = standardised(thinned, window)
            image += (basis @ rows.T) @ rows
    vectors, variances, _ = np.linalg.svd(image.T, full_matrices=False)
    return _ordered(vectors.T, variances * n / p, complete=False)


def _ordered(axes: np.ndarray, variances: np.ndarray, complete: bool) -> Kinship:
    order = np.argsort(-variances)
    order = order[variances[order] > 1e-4 * variances.max()]  # The rest is float32's rounding.
    return Kinship(
        np.ascontiguousarray(axes[order], dtype=np.float32), variances[order].astype(float), complete
    )
