"""Any supported container as a matrix of floats with names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..errors import InputError, listing, unknown_name
from ..parallel.limits import require_memory
from .columns import encode


@dataclass(frozen=True, eq=False)
class Table:
    """`values` holds numbers, or codes where `levels` has the column; NaN is a missing cell."""

    values: np.ndarray
    names: list[Hashable]
    levels: dict[int, pd.Index]
    index: pd.Index | None = None

    @cached_property
    def positions(self) -> dict[Hashable, int]:
        return {name: j for j, name in enumerate(self.names)}

    @cached_property
    def incomplete(self) -> np.ndarray:
        """Whether each column has missing cells."""
        return np.isnan(self.values.min(axis=0))

    @cached_property
    def bounds(self) -> np.ndarray:
        """Each column's least and greatest value; NaN if it is empty."""
        return np.array([np.fmin.reduce(self.values), np.fmax.reduce(self.values)])

    def position(self, key: Any) -> int:
        """The position of a column given by name or, failing that, by position."""
        if isinstance(key, Hashable) and key in self.positions:
            return self.positions[key]
        if isinstance(key, Integral) and 0 <= int(key) < len(self.names):
            return int(key)
        raise unknown_name("column", key, self.names)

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
    """Check a table and encode it. A float64 array is not copied."""
    data = as_container(X, what)
    is_frame = isinstance(data, pd.DataFrame)
    names = list(pd.DataFrame(data).columns) if is_frame else [f"x{j}" for j in range(data.shape[1])]
    if repeated := [repr(name) for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{what} has repeated column names: {listing(repeated)}. Rename or drop them.")
    values, levels = _encoded(data, names)
    table = Table(read_only(values), names, levels, pandas_index(X))
    infinite = np.isinf(table.bounds).any(axis=0)
    if infinite.any():
        raise InputError(f"{what} has infinite values in column {table.quote(np.flatnonzero(infinite))}.")
    return table


def _encoded(data: Any, names: list[Hashable]) -> tuple[np.ndarray, dict[int, pd.Index]]:
    dtypes = set(data.dtypes) if isinstance(data, pd.DataFrame) else {data.dtype}
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes):
        return np.asarray(data, dtype=np.float64), {}
    values, levels, faults = np.empty(data.shape, order="F"), {}, []
    for j, (_, column) in enumerate(pd.DataFrame(data).items()):
        try:
            values[:, j], found = encode(names[j], column)
        except InputError as fault:
            faults.append(str(fault))
            continue
        if found is not None:
            levels[j] = found
    if faults:
        more = [f"{len(faults) - 5} more columns have faults."] * (len(faults) > 5)
        raise InputError("\n".join(faults[:5] + more))
    return values, levels


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view


def check_aligned(table: Table, rows: int, index: pd.Index | None, what: str) -> None:
    """Raise unless other data has the same rows as the table, in the same order."""
    if rows != len(table.values):
        raise InputError(f"X has {len(table.values)} rows, but {what} has {rows}.")
    if table.index is not None and index is not None and not table.index.equals(index):
        raise InputError(
            f"The indexes of X and {what} disagree, so their rows may not match. Align them, for example "
            f"with {what}.loc[X.index], or pass {what}.to_numpy() to match rows by position."
        )
