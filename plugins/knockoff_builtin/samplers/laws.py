"""Each column's law given the others, as the built-in samplers model it. No knockoffs are needed for this."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.numerics.covariance import estimate
from knockoff_plugins.numerics.linalg import basis, chunks, inverse, project_out, standardise_in_place
from knockoff_plugins.numerics.precision import SparsePrecision
from knockoff_plugins.numerics.ranks import normal_scores
from knockoff_plugins.toolkit import require_count

from .expected_cells import Precision, impute
from .gaussian import under_given_law

# A larger table is held in single precision.
DOUBLE_CELLS = 2e6
# A column is skewed if it correlates less than STRAIGHT with its normal scores on SAMPLE rows, or if it has
# more than FEW_VALUES values and one lies OUTLYING standard deviations out.
STRAIGHT, SAMPLE, FEW_VALUES, OUTLYING = 0.975, 2000, 3, 8.0


def gaussian_laws(
    design: kp.Design, *, covariance: Any = "autoregression", mean: Any = None, factors: int | None = None
) -> list[kp.ColumnLaws]:
    """The laws under a given or an estimated covariance. The options are those of the sampler."""
    if not isinstance(covariance, str) and not hasattr(covariance, "fit"):
        centred, C = under_given_law(design, covariance, mean, "maxent")
        values = np.asfortranarray(centred.rows())
        return [kp.ColumnLaws(values - values.mean(axis=0), np.arange(len(C)), inverse(C), source="given")]
    if factors is not None:
        require_count("factors", factors, 0)
    values, owners = _standardised(design)
    return [kp.ColumnLaws(values, owners, _precision(values, design.covariates, covariance, factors))]


def sample_laws(design: kp.Design) -> list[kp.ColumnLaws]:
    """The laws under the sample's own covariance: each column's least-squares fit on the others."""
    return gaussian_laws(design, covariance="sample")


def copula_laws(design: kp.Design, *, factors: int | None = None) -> list[kp.ColumnLaws]:
    """The laws of the columns' values and, if some are skewed, of the table with those as normal scores."""
    fit = partial(_precision, covariates=design.covariates, estimator="autoregression", factors=factors)
    values, owners = _standardised(design)
    missing = np.isnan(design.X)[:, owners] if design.incomplete else None
    scales = {"values": values}
    if len(skewed := _skewed(values, missing)):
        scales["normal scores"] = _with_scores(values, skewed, missing)
    if missing is not None:
        for table in scales.values():
            impute(table, missing, design.covariates, fit)
    return [kp.ColumnLaws(table, owners, fit(table), scale) for scale, table in scales.items()]


def _standardised(design: kp.Design) -> tuple[np.ndarray, np.ndarray]:
    """Columns of variance 1, with 0 for a missing cell. A category's commonest level has no indicator."""
    X, owners = design.X, np.repeat(np.arange(len(design.levels)), np.maximum(design.levels - 1, 1))
    values = np.empty((len(X), len(owners)), np.float64 if X.size < DOUBLE_CELLS else np.float32, order="F")
    for part in chunks(len(owners), len(X), max(2**18, 16 * len(X))):
        block = _columns(X, owners[part])
        for j in np.unique(owners[part][design.levels[owners[part]] > 0]):
            places = np.flatnonzero(owners[part] == j)
            levels = _by_frequency(X[:, j], design.levels[j])[
                1 + part.start + places - np.searchsorted(owners, j)
            ]
            block[:, places] = np.where(np.isnan(X[:, [j]]), np.nan, X[:, [j]] == levels)
        if design.incomplete and np.isnan(block.min()):
            block = np.where(np.isnan(block), np.nanmean(block, axis=0), block)
        standardise_in_place(block)
        values[:, part] = block
    return values, owners


def _columns(X: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A copy in Fortran order. It takes a few rows at a time, so that they stay in the cache."""
    found = np.empty((len(X), len(columns)), order="F")
    adjacent = (np.diff(columns) == 1).all()
    for rows in chunks(len(X), len(columns), 2**14):
        found[rows] = X[rows, columns[0] : columns[-1] + 1] if adjacent else X[rows, columns]
    return found


def _by_frequency(codes: np.ndarray, count: int) -> np.ndarray:
    """The levels, commonest first. Ties go by first appearance, so that renaming them changes nothing."""
    seen, first, sizes = np.unique(codes[~np.isnan(codes)], return_index=True, return_counts=True)
    return np.append(seen[np.lexsort((first, -sizes))], np.setdiff1d(np.arange(count), seen))


def _skewed(values: np.ndarray, missing: np.ndarray | None) -> np.ndarray:
    rows = slice(None, None, -(-len(values) // SAMPLE))
    found = np.zeros(values.shape[1], bool)
    for part in chunks(values.shape[1], SAMPLE):
        sample = values[rows, part].astype(np.float64)
        many = np.count_nonzero(np.diff(np.sort(sample, axis=0), axis=0), axis=0) >= FEW_VALUES
        columns = part.start + np.flatnonzero(many)
        if len(columns):
            sample = np.asfortranarray(sample[:, many])
            scores = _with_scores(
                sample, np.arange(len(columns)), None if missing is None else missing[rows][:, columns]
            )
            standardise_in_place(sample)
            found[columns] = np.einsum("ij,ij->j", sample, scores) < STRAIGHT * len(sample)
            found[columns] |= (
                np.maximum(values[:, part].max(axis=0), -values[:, part].min(axis=0))[many] > OUTLYING
            )
    return np.flatnonzero(found)


def _with_scores(values: np.ndarray, columns: np.ndarray, missing: np.ndarray | None) -> np.ndarray:
    table = values.copy(order="F")
    gaps = np.zeros(len(columns), bool) if missing is None else missing[:, columns].any(axis=0)
    for part in chunks(int(np.count_nonzero(~gaps)), len(values), 2**18):
        table[:, columns[~gaps][part]] = normal_scores(values[:, columns[~gaps][part]])
    for j in columns[gaps]:
        assert missing is not None
        if (seen := ~missing[:, j]).any():
            table[seen, j] = normal_scores(values[seen, j]) / np.sqrt(seen.mean())
    return table


def _precision(
    values: np.ndarray, covariates: np.ndarray | None, estimator: Any, factors: int | None
) -> Precision:
    """Of the values given the covariates."""
    if covariates is None:
        model = estimate(values, estimator, factors, len(values))
        return model if isinstance(model, SparsePrecision) else inverse(model)
    known, adjusted = basis(covariates).astype(values.dtype), values.copy(order="F")
    project_out(adjusted, known)
    scales = 1 / np.maximum(standardise_in_place(adjusted)[1].astype(np.float64), 1e-6)
    model = estimate(adjusted, estimator, factors, max(2, len(values) - known.shape[1]))
    if isinstance(model, SparsePrecision):
        return SparsePrecision(
            (model.sparse * scales * scales[:, None]).tocsr(), model.low_rank * scales[:, None]
        )
    return inverse(model) * scales * scales[:, None]
