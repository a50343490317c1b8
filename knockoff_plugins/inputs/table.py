"""Any supported container as a matrix of floats with names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..errors import InputError, listing, unknown_name
from ..parallel.limits import require_memory
from .columns import encode, too_many_levels, unusable
from .marks import Marks

MOST_FAULTS_SHOWN = 12


@dataclass(frozen=True, eq=False)
class Table:
    """`values` holds numbers, or codes where `levels` has the column; NaN is a missing cell.

    `faults` says why a column cannot be used as it is. `named` is whether the names are the user's.
    """

    values: np.ndarray
    names: list[Hashable]
    levels: dict[int, pd.Index]
    index: pd.Index | None = None
    faults: dict[int, InputError] = field(default_factory=dict)
    named: bool = False

    @cached_property
    def positions(self) -> dict[Hashable, int]:
        return {name: j for j, name in enumerate(self.names)}

    @cached_property
    def incomplete(self) -> np.ndarray:
        """Whether each column has missing cells."""
        return np.isnan(self._least)

    @cached_property
    def bounds(self) -> np.ndarray:
        """Each column's least and greatest value; NaN if it is empty."""
        least = np.fmin.reduce(self.values) if self.incomplete.any() else self._least
        return np.array([least, np.fmax.reduce(self.values)])

    @cached_property
    def _least(self) -> np.ndarray:
        return self.values.min(axis=0)

    def position(self, key: Any) -> int:
        """The position of a column given by name or, failing that, by position."""
        if isinstance(key, Hashable) and key in self.positions:
            return self.positions[key]
        if isinstance(key, Integral) and 0 <= int(key) < len(self.names):
            return int(key)
        raise unknown_name("column", key, self.names)

    def on_rows(self, rows: np.ndarray) -> Table:
        """Some of the rows, in this order. Levels that none of them has are dropped."""
        if len(rows) == len(self.values) and (np.diff(rows) > 0).all():
            return self
        values, levels = self.values[rows], {}
        for j, labels in self.levels.items():
            seen = ~np.isnan(values[:, j])
            used, values[seen, j] = np.unique(values[seen, j], return_inverse=True)
            levels[j] = labels[used.astype(int)]
        index = None if self.index is None else self.index[rows]
        return Table(read_only(values), self.names, levels, index, self.faults, self.named)

    def on_columns(self, columns: Sequence[int] | np.ndarray) -> Table:
        """Some of the columns."""
        levels = {k: self.levels[j] for k, j in enumerate(columns) if j in self.levels}
        faults = {k: self.faults[j] for k, j in enumerate(columns) if j in self.faults}
        names = [self.names[j] for j in columns]
        return Table(self.values[:, columns], names, levels, self.index, faults, self.named)

    def feature_fault(self, j: int) -> InputError | None:
        """Why column j cannot be a feature, if it cannot."""
        if j in self.faults or j not in self.levels:
            return self.faults.get(j)
        return too_many_levels(self.names[j], self.values[:, j], self.levels[j])

    def quote(self, columns: Sequence[int] | np.ndarray) -> str:
        """The names of some columns, for a message."""
        return listing(repr(self.names[j]) for j in columns)

    def level_counts(self) -> np.ndarray:
        """For each column its number of levels, or 0 where codes can be treated as numbers."""
        counts = np.zeros(len(self.names), np.int64)
        for j, levels in self.levels.items():
            counts[j] = len(levels) if len(levels) > 2 else 0
        return counts

    def read_like(self, rows: Any, what: str) -> np.ndarray:
        """Further rows with this table's columns, in this table's codes."""
        frame = as_container(rows, what)
        if frame.shape[1] != len(self.names):
            raise InputError(f"{what} has {frame.shape[1]} columns, but X has {len(self.names)}.")
        if isinstance(frame, pd.DataFrame) and set(frame.columns) == set(self.names):
            frame = frame[self.names]
        other = read_table(frame, what)
        values = other.values.copy() if other.levels else other.values
        for j, levels in other.levels.items():
            codes = self.levels.get(j, pd.Index([])).get_indexer(levels)
            if (codes < 0).any():
                level = levels[codes.argmin()]
                raise InputError(f"Column {self.names[j]!r} of {what} has a level that X lacks: {level!r}.")
            present = ~np.isnan(values[:, j])
            values[present, j] = codes[values[present, j].astype(int)]
        return values


def as_container(X: Any, what: str) -> pd.DataFrame | np.ndarray:
    """A pandas frame or a two-dimensional array."""
    if sparse.issparse(X):
        require_memory(6.0 * X.shape[0] * X.shape[-1], "Making dense knockoffs of it", "Use fewer columns.")
        X = X.toarray()
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if isinstance(X, np.ma.MaskedArray | dict):
        X = pd.DataFrame(X)
    if not isinstance(X, pd.DataFrame):
        try:
            X = np.asarray(X)
        except ValueError as error:
            raise InputError(f"The rows of {what} differ in length.") from error
    if X.ndim != 2 or 0 in X.shape:
        raise InputError(f"{what} must be a table with rows and columns, but its shape is {X.shape}.")
    return X


def pandas_index(data: Any) -> pd.Index | None:
    """The row labels, if the container has any."""
    return data.index if isinstance(data, pd.DataFrame | pd.Series) else None


def read_table(X: Any, what: str = "X") -> Table:
    """Encode a table, all of whose columns must be fit to be features. A float64 array is not copied."""
    table = read_with_faults(X, what, Marks())
    raise_together(table.feature_fault(j) for j in sorted({*table.faults, *table.levels}))
    return table


def read_with_faults(X: Any, what: str, marks: Marks) -> Table:
    """Encode a table, and leave it to the caller to raise the `faults` of the columns that it needs."""
    data = as_container(X, what)
    named = isinstance(data, pd.DataFrame)
    names = list(pd.DataFrame(data).columns) if named else [f"x{j}" for j in range(data.shape[1])]
    if len(set(names)) < len(names):
        repeated = [repr(name) for name, count in Counter(names).items() if count > 1]
        raise InputError(f"{what} has repeated column names: {listing(repeated)}. Rename or drop them.")
    values, levels, faults = _encoded(data, names, marks)
    table = Table(read_only(values), names, levels, pandas_index(X), faults, named)
    for j in np.flatnonzero(np.isinf(table.bounds).any(axis=0)).tolist():
        faults[j] = unusable(names[j], f"{what} has infinite values in column {names[j]!r}.")
    return table


def _encoded(
    data: Any, names: list[Hashable], marks: Marks
) -> tuple[np.ndarray, dict[int, pd.Index], dict[int, InputError]]:
    dtypes = set(data.dtypes) if isinstance(data, pd.DataFrame) else {data.dtype}
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes) and not marks.any:
        return np.asarray(data, dtype=np.float64), {}, {}
    values, levels, faults = np.empty(data.shape, order="F"), {}, {}
    for j, (_, column) in enumerate(pd.DataFrame(data).items()):
        found = encode(names[j], column, marks.of(names[j]))
        values[:, j] = found.values
        if found.levels is not None:
            levels[j] = found.levels
        if found.fault is not None:
            faults[j] = found.fault
    return values, levels, faults


def raise_together(faults: Iterable[InputError | None]) -> None:
    """Raise one error that lists all the faults, with all their remedies."""
    found = list({str(fault): fault for fault in faults if fault is not None}.values())
    if len(found) == 1:
        raise found[0]
    if found:
        lines = [str(fault) for fault in found[:MOST_FAULTS_SHOWN]]
        lines += [f"There are {len(found) - len(lines)} more faults."] * (len(found) > len(lines))
        remedies = {repr(remedy): remedy for fault in found for remedy in fault.remedies}
        raise InputError("\n".join(lines), *remedies.values())


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view


def require_rows(table: Table, rows: int, what: str) -> None:
    """Raise unless other data has as many rows as the table."""
    if rows != len(table.values):
        raise InputError(f"X has {len(table.values)} rows, but {what} has {rows}.")


def aligned(table: Table, other: Table, what: str, notes: list[str]) -> Table:
    """Other data with its rows in the table's order: by their labels, if both have any."""
    require_rows(table, len(other.values), what)
    if table.index is None or other.index is None or table.index.equals(other.index):
        return other
    if table.index.is_unique and other.index.is_unique and table.index.isin(other.index).all():
        notes.append(f"The rows of {what} were in another order than those of X, and were matched by label.")
        return other.on_rows(other.index.get_indexer(table.index))
    raise InputError(
        f"The indexes of X and {what} disagree, so their rows may not match. Align them, for example "
        f"with {what}.loc[X.index], or pass {what}.to_numpy() to match rows by position."
    )
