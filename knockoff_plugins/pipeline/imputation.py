"""Multiple imputation, for describing a selection. The selection itself never uses y to fill a cell."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..inputs.columns import indicators
from ..inputs.response import Response
from ..numerics.families import null_residuals
from ..numerics.linalg import gram, inverse, matmul, standardise
from ..parallel.progress import progress

BURN_IN, SWEEPS_BETWEEN = 20, 4
RIDGE = 1e-3


def response_terms(response: Response) -> np.ndarray:
    """Columns that carry y into a linear model. For survival, + is a higher hazard."""
    y = response.values
    if response.kind == "survival":
        return null_residuals(y, "survival")
    if response.kind == "multiclass":
        return indicators(y, len(response.classes))
    return (np.log1p(y) if response.kind == "count" else 1.0 * y)[:, None]


def imputations(
    S: np.ndarray, known: np.ndarray, count: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Completions of standardised columns, or just the columns if they are complete.

    This is data augmentation under a Gaussian model of them and of the `known` columns, which should hold y.
    Each sweep draws the model by the Bayesian bootstrap, then each missing cell given the rest of its row.
    """
    gaps = {j: np.flatnonzero(np.isnan(S[:, j])) for j in np.flatnonzero(np.isnan(S).any(axis=0))}
    if not gaps:
        yield S
        return
    Z = np.ascontiguousarray(np.hstack([np.nan_to_num(S), standardise(known)]))
    (n, width), scaled = Z.shape, np.empty(Z.shape)
    for sweep in progress(range(BURN_IN + count * SWEEPS_BETWEEN), "Imputing missing cells"):
        weights = rng.dirichlet(np.ones(n))
        centre = matmul(Z.T, weights)
        second = gram(np.multiply(Z, np.sqrt(weights)[:, None], out=scaled))
        precision = inverse(second - np.outer(centre, centre) + RIDGE * np.eye(width))
        shifts = matmul(precision, centre)
        for j, rows in gaps.items():
            innovations = (matmul(Z.take(rows, axis=0), precision[j]) - shifts[j]) / precision[j, j]
            Z[rows, j] += rng.standard_normal(len(rows)) / np.sqrt(precision[j, j]) - innovations
        if sweep >= BURN_IN and (sweep - BURN_IN + 1) % SWEEPS_BETWEEN == 0:
            yield Z[:, : S.shape[1]].copy()


def standardised_with_gaps(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Columns whose seen cells have mean 0 and variance 1, and their deviations."""
    spreads = np.fmax.reduce(X) / 2 - np.fmin.reduce(X) / 2
    S = X / np.where(spreads > 0, spreads, 1.0)
    S -= np.nanmean(S, axis=0)
    deviations = np.nanstd(S, axis=0)
    return S / np.where(deviations > 0, deviations, 1.0), deviations * spreads
