"""Counts or shares of a whole, as log-ratios that need no reference part."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError, Remedy
from .beside import named_columns
from .table import Table, read_only

LEAST_PARTS = 3
# Fewer columns with a fixed sum are tested together, as other collinear columns are.
LEAST_RECOGNISED = 5
# Rounded shares miss their total by at most this share of it, in nearly every row.
ROUNDING = 0.03
EXAMINED_ROWS = 200
# A part is not resolved below this share of its usual size. One large limit for all parts gained no power.
DETECTION_LIMIT = 0.05
# Nor is a part with zeros resolved below this share of an equal split: for 50 parts, the fourth decimal.
LEAST_LIMIT = 0.005


def parts_of(composition: Any, table: Table, tested: np.ndarray) -> np.ndarray:
    """The columns that the user declared to be parts, or for None those that plainly are shares."""
    numeric = np.setdiff1d(tested, list(table.levels))
    if composition is None:
        return _shares(table, numeric)
    if isinstance(composition, bool | np.bool_):
        if not composition:
            return numeric[:0]
        parts = numeric
    elif (named := named_columns(composition, table, "composition")) is not None:
        parts = named
    else:
        raise InputError("composition must be True, or the columns that are parts of a whole.")
    faults = {
        "hold labels, or are used for something else": np.setdiff1d(parts, numeric),
        "have negative values": parts[table.bounds[0, parts] < 0],
        "have missing cells": parts[table.incomplete[parts]],
    }
    for fault, columns in faults.items():
        if len(columns):
            raise InputError(
                f"The parts of a composition must be complete counts or shares, but these {fault}: "
                f"{table.quote(columns)}. Name the parts.",
                Remedy("composition", None),
            )
    if len(parts) < LEAST_PARTS:
        raise InputError(f"A composition needs at least {LEAST_PARTS} parts, not {len(parts)}.")
    return parts


def _shares(table: Table, numeric: np.ndarray) -> np.ndarray:
    """The longest run of neighbouring columns that sum to 1, or to 100, in each row."""
    low, high = table.bounds[:, numeric]
    for total in (1, 100):
        columns = numeric[(low >= 0) & (high <= total)]
        columns = columns[~table.incomplete[columns]] if len(columns) >= LEAST_RECOGNISED else columns
        if len(columns) < LEAST_RECOGNISED:
            continue
        rows = table.values[:: -(-len(table.values) // EXAMINED_ROWS), columns] / total
        measured = ~((rows == 0) | (rows == 1)).all(axis=0) | (rows == 0).all(axis=0)  # not indicators
        if measured.sum() >= LEAST_RECOGNISED and (run := _run_summing_to_one(rows[:, measured])):
            return columns[measured][run]
    return numeric[:0]


def _run_summing_to_one(rows: np.ndarray) -> slice | None:
    sums = np.cumsum(np.pad(rows, ((0, 0), (1, 0))), axis=1)
    means, variances = sums.mean(axis=0), np.append(0, np.cumsum(rows.var(axis=0)))
    # A small column that is no part may follow the last one, so the few stops before the furthest are tried.
    starts = np.arange(len(means)).repeat(3)
    stops = np.searchsorted(means, means[starts] + 1 + ROUNDING / 3) - np.resize([1, 2, 3], len(starts))
    near = (means[stops] - means[starts] > 1 - ROUNDING) & (stops - starts >= LEAST_RECOGNISED)
    starts, stops = starts[near], stops[near]
    totals = sums[:, stops] - sums[:, starts]
    # Unrelated small columns can have a steady sum too, but theirs varies as much as they do.
    misfit = totals.var(axis=0)
    fixed = misfit < 0.02 * (variances[stops] - variances[starts])
    fixed &= np.mean(np.abs(totals - 1) < ROUNDING, axis=0) > 0.9
    if not fixed.any():
        return None
    best = np.argmax((stops - starts) * (fixed & (misfit <= 1.5 * misfit[fixed].min() + 1e-20)))
    return slice(starts[best], stops[best])


def with_log_ratios(table: Table, parts: np.ndarray) -> Table:
    """The table with each part replaced by its log₂ ratio to the row's typical part.

    Each column of log shares is centred, and each row's median is taken from it. Unlike the mean, the
    median leaves no exact relation among the columns, and a few parts that change do not move it.
    """
    shares = table.values[:, parts] / table.values[:, parts].sum(axis=1, keepdims=True)
    present = shares.max(axis=0) > 0
    shares = shares[:, present]
    logs = np.log2(shares + _detection_limits(shares))
    logs -= logs.mean(axis=0)
    values = np.array(table.values)
    values[:, parts[present]] = logs - np.median(logs, axis=1, keepdims=True)
    return replace(table, values=read_only(values))


def _detection_limits(shares: np.ndarray) -> np.ndarray:
    """What is added to each part. It depends on neither the read depth nor the least positive share."""
    floors = np.minimum(LEAST_LIMIT / shares.shape[1], shares.mean(axis=0)) * (shares.min(axis=0) == 0)
    return np.maximum(DETECTION_LIMIT * np.sqrt(shares).mean(axis=0) ** 2, floors)
