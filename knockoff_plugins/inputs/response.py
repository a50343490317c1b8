"""The response: its kind, its encoding and its checks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..contract.specs import RESPONSE_KINDS
from ..errors import InputError, Remedy, listing, require_choice
from .codes import code_faults
from .marks import Marks, shown
from .survival import read_survival
from .table import Table, aligned, as_container, pandas_index, raise_together, read_only, read_with_faults

# Labels that may be a class, but more often say that the class is not known.
UNKNOWN = {"?", "??", ".", "na", "n/a", "nan", "null", "missing", "unknown"}


@dataclass(frozen=True, eq=False)
class Response:
    """`values` covers only the rows that are `present`. `classes` names the codes of a class response."""

    values: np.ndarray
    kind: str
    present: np.ndarray
    classes: list[Any]


@dataclass(frozen=True, eq=False)
class RawResponse:
    """y on all the rows of X, before its kind is settled: one column, or time and event."""

    table: Table
    kind: str

    @property
    def present(self) -> np.ndarray:
        return ~np.isnan(self.table.values).any(axis=1)

    def on_rows(self, rows: np.ndarray) -> Response:
        """The response on these rows, none of which lacks it. Counts are never guessed."""
        present = np.zeros(len(self.table.values), bool)
        present[rows] = True
        table = self.table.on_rows(rows)
        if self.kind != "survival":
            return _single(table.values[:, 0], table.levels.get(0), self.kind, present)
        if not table.values[:, 1].any():
            raise InputError("y has no observed event: every time is censored.")
        return Response(read_only(table.values), "survival", present, [])


def read_response(y: Any, kind: str, table: Table) -> Response:
    """Check y against the table, and encode it."""
    raw = read_raw_response(y, kind, table, None, Marks(), [])
    return raw.on_rows(np.flatnonzero(raw.present))


def read_raw_response(y: Any, kind: str, X: Table, event: Any, marks: Marks, notes: list[str]) -> RawResponse:
    """y in the order of the rows of X. `event` is the status that means an observed event."""
    require_choice("response", kind, ("auto", *RESPONSE_KINDS))
    table = aligned(X, _as_table(y, marks), "y", notes)
    faults: list[InputError | None] = [
        *table.faults.values(),
        *code_faults(table, np.arange(len(table.names)), marks),
    ]
    faults += [_unknown_class(table, j, marks) for j in table.levels if j not in table.faults]
    # y cannot be left out, so that remedy does not apply.
    raise_together(
        InputError(str(fault), *(each for each in fault.remedies if each.keyword != "ignore"))
        for fault in faults
        if fault
    )
    if np.isnan(table.values).any(axis=1).all():
        raise InputError("y is missing in every row.")
    if kind != "survival" and _is_one_hot(table):
        notes.append(f"The columns of y were read as indicators of its classes: {listing(table.names)}.")
        table = Table(table.values @ np.c_[: len(table.names)], ["y"], {0: pd.Index(table.names)})
    if len(table.names) == 2 and kind in ("auto", "survival"):
        return RawResponse(read_survival(table, event, notes), "survival")
    if len(table.names) > 1 or kind == "survival":
        raise InputError(
            f"y has {len(table.names)} column(s), which does not fit response={kind!r}. A survival response "
            "has two, time and event; any other has one."
        )
    if event is not None:
        raise InputError("An event value belongs to a survival response, but y has no time and status.")
    if table.levels and getattr(_as_frame(y).dtypes.iloc[0], "ordered", False):
        return RawResponse(table, "ordinal" if kind == "auto" and len(table.levels[0]) > 2 else kind)
    return RawResponse(_by_leading_number(table) if kind == "ordinal" and table.levels else table, kind)


def _as_table(y: Any, marks: Marks) -> Table:
    is_vector = isinstance(y, pd.Series) or (type(y) is np.ndarray and y.ndim == 1)
    if is_vector and isinstance(y.dtype, np.dtype) and y.dtype.kind in "fiub" and not marks.any and len(y):
        values = np.asarray(y, np.float64)[:, None]
        if not np.isinf(values).any():  # the usual case, without the cost of a data frame
            return Table(values, [getattr(y, "name", None) or "y"], {}, pandas_index(y))
    return replace(read_with_faults(_as_frame(y), "y", marks), index=pandas_index(y))


def _as_frame(y: Any) -> pd.DataFrame:
    if y is None:
        raise InputError("y is None: the filter requires y to be passed.")
    y = y.to_pandas() if hasattr(y, "to_pandas") else y
    if isinstance(y, np.ndarray) and y.dtype.names:  # a record array, as scikit-survival's (event, time)
        return pd.DataFrame(y)
    if isinstance(y, pd.Series | pd.Categorical):
        return pd.Series(y).to_frame(getattr(y, "name", None) or "y")
    if not isinstance(y, pd.DataFrame | np.ma.MaskedArray):
        y = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    frame = pd.DataFrame(as_container(y[:, None] if y.ndim == 1 else y, "y")).infer_objects()
    if isinstance(y, pd.DataFrame) or frame.shape[1] > 2:
        return frame
    return frame.set_axis(["y"] if frame.shape[1] == 1 else ["y[0]", "y[1]"], axis=1)


def _unknown_class(table: Table, j: int, marks: Marks) -> InputError | None:
    name = table.names[j]
    found = [label for label in table.levels[j] if str(label).lower() in UNKNOWN - _lowered(marks.real(name))]
    if not found or len(table.levels[j]) < 3:
        return None
    return InputError(
        f"The class {found[0]!r} of {name!r} looks like a mark for missing cells. Declare it as missing or, "
        "if it is a real class, as not missing.",
        *(Remedy("missing", label) for label in found),
    )


def _lowered(values: set[Any]) -> set[str]:
    return {str(value).lower() for value in values}


def _is_one_hot(table: Table) -> bool:
    values = table.values
    if len(table.names) < 2 or table.levels or not np.isin(values, (0, 1)).all():
        return False
    if (values.sum(axis=1) != 1).any():
        raise InputError(
            "The columns of y hold only 0 and 1, so none is a survival time, and they do not mark exactly "
            "one class in each row. Give y as one column."
        )
    return True


def _by_leading_number(table: Table) -> Table:
    """Labels such as "1 = poor" carry their own order."""
    levels = table.levels[0]
    ranks = pd.to_numeric(levels.astype(str).str.extract(r"^(-?\d+(?:\.\d+)?)", expand=False))
    if ranks.hasnans or not ranks.is_unique:
        raise InputError(
            f"An ordinal y needs an order, but its labels have none: {listing(map(repr, levels))}. Give it "
            "as numbers, as labels that start with numbers, or as an ordered categorical."
        )
    order = ranks.argsort()
    codes = np.append(np.argsort(order), np.nan)[np.nan_to_num(table.values, nan=-1).astype(int)]
    return Table(codes, table.names, {0: levels[order]})


def _single(values: np.ndarray, levels: pd.Index | None, kind: str, present: np.ndarray) -> Response:
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        raise InputError("y is constant, so no feature can explain it.")
    if len(distinct) == 2 and kind in ("auto", "ordinal"):
        kind = "binary"
    if kind == "auto":
        kind = "continuous" if levels is None else "multiclass"
    if kind in ("continuous", "count"):
        if levels is not None:
            raise InputError(f"response={kind!r} needs numbers, but y holds labels such as {levels[0]!r}.")
        if kind == "count" and ((values < 0) | (values % 1 != 0)).any():
            raise InputError("response='count' needs whole numbers that are not negative.")
        return Response(read_only(values), kind, present, [])
    if kind == "binary" and len(distinct) != 2:
        raise InputError(f"response='binary' needs two distinct values, but y has {len(distinct)}.")
    if len(distinct) > max(10, min(len(values) / 2, 200)):
        raise InputError(f"y has {len(distinct)} classes in {len(values)} rows: too many to be classes.")
    classes = distinct if levels is None else levels[distinct.astype(int)]
    return Response(read_only(codes), kind, present, [shown(label) for label in classes])
