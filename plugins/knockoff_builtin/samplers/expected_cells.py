"""Gives each missing cell its expected value, given the cells of its row that are seen."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from knockoff_plugins.numerics.linalg import (
    chunks,
    cross,
    matmul,
    standardise_in_place,
    with_intercept,
)
from knockoff_plugins.numerics.precision import SparsePrecision
from knockoff_plugins.numerics.scarcity import SCARCE, too_thin
from knockoff_plugins.toolkit import progress

Precision = np.ndarray | SparsePrecision
# The cells and the model are improved in turn, this often; and the steps that solve for the cells.
ROUNDS, SOLVER_STEPS = 3, 20
# A row is solved once its squared residuals, in conditional deviations, sum to less than this.
SOLVED = 1e-5
# With at most this many incomplete columns, a dense block of the precision is quicker than the whole.
WIDEST_BLOCK = 400


def impute(
    values: np.ndarray,
    missing: np.ndarray,
    covariates: np.ndarray | None,
    fit: Callable[[np.ndarray], Precision],
) -> None:
    """Fill in standardised columns that hold 0 where `missing`. `fit` gives a table's precision."""
    known = with_intercept(covariates, len(values)).astype(values.dtype)
    # A thin column keeps its mean. Imputed, it would copy another, and leave that nothing to be tested on.
    scarce, missing = np.flatnonzero(missing.mean(axis=0) > SCARCE), missing.copy()
    missing[:, scarce[too_thin(values[:, scarce])]] = False
    rows, columns = np.flatnonzero(missing.any(axis=1)), np.flatnonzero(missing.any(axis=0))
    if len(columns) > WIDEST_BLOCK:
        columns = np.arange(values.shape[1])
    # At first the gaps hold zeros, which weaken each prediction by the share of cells that are seen.
    weakening = 1 - missing.mean(axis=0)[columns, None]
    for _ in progress(range(ROUNDS if len(rows) else 0), "Imputing missing cells"):
        precision, slopes = fit(values), cross(known, values) / len(values)
        block = precision
        if len(columns) <= WIDEST_BLOCK:
            block = _times(precision, 1.0 * (np.arange(values.shape[1])[:, None] == columns))[columns]
        for part in chunks(len(rows), len(columns), max(2**15, 32 * len(columns))):
            some = rows[part]
            centred = np.ascontiguousarray(values[some].T - matmul(known[some], slopes).T)
            free = np.ascontiguousarray(missing[some].T[columns])
            move = _solve_free(block, -_times(precision, centred)[columns] * free, free)
            values.T[np.ix_(columns, some)] += move / weakening
        standardise_in_place(values)
        weakening = np.ones(1)


def _times(precision: Precision, V: np.ndarray) -> np.ndarray:
    return precision @ V if isinstance(precision, SparsePrecision) else matmul(V.T, precision).T


def _solve_free(precision: Precision, residual: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The move of each column's `free` entries that minimises x'Ωx, by conjugate gradients from −Ωx."""
    scaling = free / precision.diagonal()[:, None]
    move, direction, last = np.zeros_like(residual), np.zeros_like(residual), np.inf
    for _ in range(min(SOLVER_STEPS, free.sum(axis=0).max())):
        scaled = scaling * residual
        size = np.einsum("ij,ij->j", scaled, residual)
        if size.max() < SOLVED:
            break
        direction = scaled + size / (last + 1e-30) * direction
        image, last = _times(precision, direction), size
        step = size / (np.einsum("ij,ij->j", direction, image) + 1e-30)
        move += step * direction
        residual -= step * image  # what this leaves in the entries that are not free is never used
    return move
