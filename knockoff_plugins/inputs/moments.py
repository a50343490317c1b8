"""From a user's z-scores and correlations to checked arrays, in blocks."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import block_diag
from scipy.sparse.csgraph import connected_components

from ..errors import InputError, LimitError, listing
from ..parallel.limits import require_memory
from .groups import cluster_links, components, labels_of, links_of, members_of
from .table import read_table

# How far rounding, or pairs with different missing rows, may take a matrix from being a correlation matrix.
ROUNDING, NEGATIVE_EIGENVALUE = 1e-3, 0.05
COPY_R = 1 - 1e-9
# Uncorrelated sets of fewer columns than this are a feature of the data, and not blocks that were cut.
LEAST_BLOCK, GATHERED_BLOCK = 20, 1000
LARGEST_BLOCK, MATRICES = 10_000, 8


@dataclass(frozen=True, eq=False)
class Moments:
    """`blocks` holds each block's columns and their correlations. `cut` says if the user made several."""

    z: np.ndarray
    names: list[Hashable]
    labels: list[Hashable | None]
    units: np.ndarray
    blocks: list[tuple[np.ndarray, np.ndarray]]
    cut: bool


def read_moments(z: Any, R: Any, groups: Any) -> Moments:
    """Check z and R, line them up, split R at its zeros, and settle which columns are tested together."""
    values = _numbers(z, "z")
    if values.ndim != 1 or len(values) < 2:
        raise InputError(f"z must be a vector with a z-score for each column, not of shape {values.shape}.")
    given = list(R) if isinstance(R, list | tuple) and len(R) and np.ndim(R[0]) == 2 else [R]
    matrices = [_square(each) for each in given]
    if (size := sum(map(len, matrices))) != len(values):
        raise InputError(f"z has {len(values):,} entries, but R has {size:,} columns.")
    names, order = _lined_up(z, given)
    if (wrong := np.flatnonzero(~np.isfinite(values))).size:
        where = listing(repr(names[j]) for j in wrong)
        raise InputError(f"z is missing or infinite for {where}. Leave those out of both z and R.")
    parts = np.split(order, np.cumsum([len(each) for each in matrices])[:-1])
    blocks = [block for each in zip(parts, matrices, strict=True) for block in _split(*each)]
    cut = sum(len(columns) >= LEAST_BLOCK for columns, _ in blocks) > 1
    blocks = [
        (columns, _correlations(each, [names[j] for j in columns])) for columns, each in _gathered(blocks)
    ]

    labels = labels_of(groups, read_table(pd.DataFrame(np.zeros((3, len(names))), columns=names)))
    links = links_of(labels)
    for columns, matrix in blocks:
        tied = cluster_links(matrix) if isinstance(groups, str) else np.argwhere(np.abs(matrix) >= COPY_R)
        links += [(columns[a], columns[b]) for a, b in tied]
    return Moments(values, names, labels, components(len(names), links), blocks, cut)


def _numbers(values: Any, what: str) -> np.ndarray:
    try:
        return np.asarray(values.toarray() if sparse.issparse(values) else values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold only numbers: {error}") from error


def _square(R: Any) -> np.ndarray:
    if sparse.issparse(R):
        require_memory(2.0 * R.shape[0] ** 2, "A dense copy of R", "Give R as a list of its blocks.")
    matrix = _numbers(R, "R")
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"R must be a square matrix, or a list of them, not of shape {matrix.shape}.")
    if isinstance(R, pd.DataFrame) and _labelled(R.index) and _labelled(R.columns):
        rows, columns = R.index.astype(str), R.columns.astype(str)
        if not rows.equals(columns):
            raise InputError("The rows and the columns of R must have the same names, in the same order.")
    return matrix


def _labelled(index: pd.Index) -> bool:
    return not index.equals(pd.RangeIndex(len(index)))


def _lined_up(z: Any, matrices: list[Any]) -> tuple[list[Hashable], np.ndarray]:
    """The names, and the position in z of each column of R. Where both have names, those decide."""
    of_z = z.index if isinstance(z, pd.Series) and _labelled(z.index) else None
    named = all(isinstance(each, pd.DataFrame) and _labelled(each.columns) for each in matrices)
    of_R = pd.Index([name for each in matrices for name in each.columns]) if named else None
    for index, what in ((of_z, "z"), (of_R, "R")):
        if index is not None and index.has_duplicates:
            raise InputError(f"Names are repeated in {what}: {listing(index[index.duplicated()].unique())}.")
    if of_z is None or of_R is None:
        known = of_R if of_z is None else of_z
        return [f"x{j}" for j in range(len(z))] if known is None else list(known), np.arange(len(z))
    order = of_z.astype(str).get_indexer(of_R.astype(str))
    if (order < 0).any():
        raise InputError(f"z and R name different columns: z lacks {listing(of_R[order < 0])}.")
    return list(of_z), order


def _split(columns: np.ndarray, R: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    if (R[0] != 0).all():
        return [(columns, R)]
    labels = connected_components(sparse.csr_array(R != 0), directed=False)[1]
    return [(columns[each], R[np.ix_(each, each)]) for each in members_of(labels)]


def _gathered(blocks: list[tuple[np.ndarray, np.ndarray]]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Small blocks are put together, so that each has enough columns to judge its noise by."""
    small = [block for block in blocks if len(block[0]) < LEAST_BLOCK]
    batches = np.cumsum([len(columns) for columns, _ in small], dtype=int) // GATHERED_BLOCK
    joined = [
        (np.concatenate([small[k][0] for k in each]), block_diag(*(small[k][1] for k in each)))
        for each in (members_of(batches) if small else [])
    ]
    return [block for block in blocks if len(block[0]) >= LEAST_BLOCK] + joined


def _correlations(R: np.ndarray, names: list[Hashable]) -> np.ndarray:
    if len(R) > LARGEST_BLOCK:
        raise LimitError(
            f"R has a block of {len(R):,} columns, and the limit is {LARGEST_BLOCK:,}. Give R as a list of "
            "independent blocks."
        )
    require_memory(MATRICES * float(len(R)) ** 2, f"A block of {len(R):,} columns", "Give smaller blocks.")
    if (wrong := ~np.isfinite(R)).any():
        worst = names[int(wrong.sum(axis=0).argmax())]
        raise InputError(f"R has missing or infinite entries, most for {worst!r}. Is that column constant?")
    if (off := np.abs(np.diag(R) - 1)).max() > ROUNDING:
        j = int(off.argmax())
        raise InputError(
            f"R is not a correlation matrix: its diagonal has {R[j, j]:g} for {names[j]!r}, not 1."
        )
    if np.abs(R - R.T).max() > ROUNDING:
        raise InputError("R is not a correlation matrix: it is not symmetric.")
    if np.abs(R).max() > 1 + ROUNDING:
        raise InputError(f"R is not a correlation matrix: it has an entry of size {np.abs(R).max():g}.")
    R = (R + R.T) / 2
    try:
        np.linalg.cholesky(R + NEGATIVE_EIGENVALUE * np.eye(len(R)))
    except np.linalg.LinAlgError:
        raise InputError(
            f"R is not a correlation matrix: it has the negative eigenvalue {np.linalg.eigvalsh(R)[0]:.2g}. "
            "Squared, thresholded or banded correlations do that. Give the signed ones, whole or in blocks."
        ) from None
    return R
