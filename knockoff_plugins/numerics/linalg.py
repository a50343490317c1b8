"""Dense linear algebra, all on scipy's BLAS.

numpy and scipy each ship a BLAS with its own spinning threads. Alternating between them is several times
slower than keeping to one, and only scipy's has the LAPACK routines that the solvers need.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import blas, lapack

from ..errors import InputError

CHUNK_CELLS = 2**21


def chunks(count: int, cells_each: int, cells: int = CHUNK_CELLS) -> Iterator[slice]:
    """Slices of rows or columns, short enough that temporaries stay small."""
    step = max(1, cells // max(1, cells_each))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def _fortran(A: np.ndarray) -> tuple[np.ndarray, bool]:
    """A or its transpose, whichever BLAS can read without a copy, and whether it is the transpose."""
    return (A, False) if A.strides[0] <= A.strides[1] else (A.T, True)


def matmul(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """AB, in Fortran order. B may be a vector."""
    if A.size == 0 or B.size == 0:
        return A @ B
    a, flip_a = _fortran(A)
    if B.ndim == 1:
        return blas.get_blas_funcs("gemv", (a, B))(1.0, a, B, trans=flip_a)
    b, flip_b = _fortran(B)
    return blas.get_blas_funcs("gemm", (a, b))(1.0, a, b, trans_a=flip_a, trans_b=flip_b)


def cross(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """A'B. B may be a vector."""
    return matmul(A.T, B)


def sums_by(labels: np.ndarray, A: np.ndarray) -> np.ndarray:
    """The sum of the rows that have each label 0, 1, ..."""
    return sparse.csr_array((np.ones(len(A)), (labels, np.arange(len(A))))) @ A


def mirrored(lower: np.ndarray, block: int = 128) -> np.ndarray:
    """Copy the lower triangle onto the upper one, in place. Returns the matrix in C order."""
    for start in range(0, len(lower), block):
        here, below = slice(start, start + block), slice(start + block, None)
        lower[here, below] = lower[below, here].T
        corner = lower[here, here]
        np.copyto(corner, corner.T.copy(), where=~np.tri(len(corner), dtype=bool))
    return lower.T if lower.flags.f_contiguous else lower


def gram(X: np.ndarray, scale: float = 1.0) -> np.ndarray:
    """scale · X'X."""
    x, flipped = _fortran(X)
    return mirrored(blas.get_blas_funcs("syrk", (x,))(scale, x, trans=not flipped, lower=True))


def try_cholesky(S: np.ndarray) -> np.ndarray | None:
    """The lower factor L with LL' = S, or None if S is not positive definite."""
    factor, info = lapack.dpotrf(_fortran(S)[0], lower=True)
    return factor if info == 0 and np.isfinite(factor.diagonal()).all() else None


def cholesky(S: np.ndarray, what: str = "The covariance") -> np.ndarray:
    """The lower factor L with LL' = S."""
    factor = try_cholesky(S)
    if factor is None:
        raise InputError(f"{what} is not positive definite.")
    return factor


def inverse_from(factor: np.ndarray) -> np.ndarray:
    """(LL')⁻¹ from the lower factor L."""
    return mirrored(lapack.dpotri(factor, lower=True)[0])


def inverse(S: np.ndarray, what: str = "The covariance") -> np.ndarray:
    """The inverse of a positive definite matrix."""
    return inverse_from(cholesky(S, what))


def log_det(factor: np.ndarray) -> float:
    """log det LL' from the lower factor L."""
    return 2.0 * float(np.log(factor.diagonal()).sum())


def root(S: np.ndarray) -> np.ndarray:
    """A matrix R with R'R = S, for a positive semidefinite S that may be singular."""
    factor = try_cholesky(minus_diagonal(S, -1e-12 * S.diagonal().max()))
    if factor is not None:
        return factor.T
    values, vectors = linalg.eigh(S, driver="evd")
    return matmul(vectors * np.sqrt(values.clip(0.0)), vectors.T)


def least_eigenvalue(S: np.ndarray) -> float:
    """The least eigenvalue of a symmetric matrix."""
    return float(linalg.eigvalsh(S, subset_by_index=(0, 0))[0])


def to_correlation(S: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A covariance's correlation matrix and standard deviations."""
    deviations = np.sqrt(S.diagonal())
    return S / deviations / deviations[:, None], deviations


def standardise_in_place(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each column mean 0 and variance 1, or zeros if it is constant. Returns means and deviations."""
    limits = np.finfo(X.dtype)
    with np.errstate(all="ignore"):
        means = X.mean(axis=0)
        means[~(np.abs(means) < limits.max**0.5)] = 0
        X -= means
        deviations = np.sqrt(np.einsum("ij,ij->j", X, X) / len(X))
    plain = (deviations > limits.eps**0.25 * np.abs(means) + limits.tiny**0.25) & (
        deviations < limits.max**0.25
    )
    X *= 1 / np.where(plain, deviations, 1)
    if not plain.all():
        extreme = X[:, ~plain]
        shifts, deviations[~plain] = _standardise_extreme(extreme)
        X[:, ~plain], means[~plain] = extreme, means[~plain] + shifts
    return means, deviations


def _standardise_extreme(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For columns that may be constant, or whose squares may not be finite: the range divides them first."""
    top, bottom = X.max(axis=0), X.min(axis=0)
    varies = top > bottom
    spread = np.where(varies, top / 2 - bottom / 2, 1.0)
    X /= spread
    means = X.mean(axis=0)
    X -= means
    deviations = np.sqrt(np.einsum("ij,ij->j", X, X) / len(X))
    X *= np.divide(1.0, deviations, out=np.zeros_like(deviations), where=varies)
    return means * spread, np.where(varies, deviations * spread, 0.0)


def standardise(X: np.ndarray) -> np.ndarray:
    """A copy of a matrix or vector whose columns have mean 0 and variance 1, or are zero if constant."""
    copy = np.array(X, dtype=np.float64)
    standardise_in_place(copy.reshape(len(copy), -1))
    return copy


def basis(columns: np.ndarray) -> np.ndarray:
    """Centred, orthogonal columns of variance 1 that span the centred `columns`."""
    Q, R, _ = linalg.qr(standardise(columns), overwrite_a=True, mode="economic", pivoting=True)
    independent = np.abs(R.diagonal()) > 1e-7 * np.sqrt(len(Q))
    return Q[:, independent] * np.sign(R.diagonal()[independent]) * np.sqrt(len(Q))


def with_intercept(covariates: np.ndarray | None, n: int) -> np.ndarray:
    """A column of n ones, then a `basis` of any covariates."""
    return np.ones((n, 1)) if covariates is None else np.c_[np.ones(n), basis(covariates)]


def project_out(X: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Remove from X, in place, its part in the span of a `basis` B. Returns the coefficients."""
    coefficients = cross(B, X) / len(B)
    for rows in chunks(len(X), X[0].size):
        X[rows] -= matmul(B[rows], coefficients)
    return coefficients


def adjust_in_place(Z: np.ndarray, B: np.ndarray) -> None:
    """Standardise again what a `basis` B leaves of standardised columns. One that B explains becomes zero."""
    project_out(Z, B)
    Z[:, np.einsum("ij,ij->j", Z, Z) < 1e-20 * len(Z)] = 0.0
    standardise_in_place(Z)


def largest_eigenvalue(apply: Callable[[np.ndarray], np.ndarray], size: int, steps: int = 12) -> float:
    """A Lanczos estimate, from below, of the largest eigenvalue of a symmetric operator.

    For so few steps scipy's `eigsh` is slower, and it refuses a size of 1.
    """
    vector, previous = np.sin(np.arange(1.0, size + 1) ** 2), np.zeros(size)
    vector /= np.sqrt(np.sum(vector**2))
    diagonal, beside = [], [0.0]
    for _ in range(min(steps, size)):
        image = apply(vector) - beside[-1] * previous
        diagonal.append(np.sum(image * vector))
        image -= diagonal[-1] * vector
        beside.append(np.sqrt(np.sum(image**2)))
        if beside[-1] <= 1e-10 * abs(diagonal[-1]):
            break
        vector, previous = image / beside[-1], vector
    return float(linalg.eigvalsh_tridiagonal(diagonal, beside[1:-1])[-1])


def minus_diagonal(S: np.ndarray, values: np.ndarray | float) -> np.ndarray:
    """S − diag(values)."""
    result = S.copy(order="K")
    np.einsum("ii->i", result)[:] -= values
    return result
