"""Rows that a join or oversampling repeated, as opposed to rows that agree by chance."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

# Agreeing rows are copies when a table of independent columns would hold at most this share of such pairs.
IMPROBABLE = 1e-3
# Copies share their y. This share of the repeated features may come with another y, as retests do.
MOST_RETESTED = 0.1
EXAMINED_ROWS = 20_000


def identical_rows(columns: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray | None:
    """For each of `rows`, a code 0, 1, ... that it shares with those that agree in all the columns.

    None if no two rows agree.
    """
    n = len(rows)
    open_rows, keys = np.arange(n), np.zeros(n, np.uint64)
    for count, column in enumerate(columns, 1):
        cells = column[rows[open_rows]] + 0.0
        keys = keys * np.uint64(1_000_003) + pd.util.hash_array(np.where(np.isnan(cells), np.inf, cells))
        if count.bit_count() == 1 or count == len(columns):  # most rows soon differ from all others
            tied = pd.Index(keys).duplicated(keep=False)
            open_rows, keys = open_rows[tied], keys[tied]
            if not len(keys):
                return None
    codes = np.arange(n)
    codes[open_rows] = n + pd.factorize(keys)[0]
    return pd.factorize(codes)[0]


def first_of_each(codes: np.ndarray) -> np.ndarray:
    """The first row with each code."""
    return np.unique(codes, return_index=True)[1]


def beyond_chance(columns: Sequence[np.ndarray], rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each set of `identical_rows`, whether it has several rows and chance does not explain that.

    A row must be improbable under independent columns. Correlated columns agree more often than that, but
    then distinct rows often agree in half of the columns too.
    """
    distinct, improbable = rows[first_of_each(codes)], np.bincount(codes) > 1
    repeated, sample = distinct[improbable], distinct[:: -(-len(distinct) // EXAMINED_ROWS)]
    log_chance = np.zeros(len(repeated))
    for column in columns:
        seen, cells = np.sort(column[sample]), column[repeated]
        others = np.searchsorted(seen, cells, "right") - np.searchsorted(seen, cells) - 1
        log_chance += np.log(np.maximum(others, 1 / len(seen)) / len(seen))
    improbable[improbable] = log_chance < np.log(IMPROBABLE * len(repeated) / len(distinct) ** 2)
    if not improbable.any():
        return improbable
    halves = [identical_rows(half, distinct) for half in _halves(columns)]
    near = min(0 if half is None else np.count_nonzero(np.bincount(half)[half] > 1) for half in halves)
    return improbable & (improbable.sum() > near or near < 0.01 * len(distinct))


def _halves(columns: Sequence[np.ndarray]) -> list[Sequence[np.ndarray]]:
    middle = len(columns) // 2
    return [columns[: max(1, middle)], columns[middle:]]


def distinct_rows(features: Sequence[np.ndarray], y: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """Those of `rows` that are left once copies are taken out."""
    everything = [*y, *features]
    codes = identical_rows(everything, rows) if features else None
    if codes is None:
        return rows
    copied, first = beyond_chance(everything, rows, codes), rows[first_of_each(codes)]
    # Where the same rare features come with different y, as in an assay run several times, the rows that
    # agree in y too do so by chance.
    same_features = identical_rows(features, first) if copied.any() else None
    if same_features is not None:
        retested = beyond_chance(features, first, same_features)[same_features]
        if retested.sum() > MOST_RETESTED * copied.sum():
            return rows
    return np.union1d(first, rows[~copied[codes]])
