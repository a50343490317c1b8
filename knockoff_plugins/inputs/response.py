"""The response: its kind, its encoding and its checks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..contract.specs import RESPONSES
from ..errors import InputError, require_choice
from .columns import encode
from .table import Table, as_container, check_aligned, pandas_index, read_only


@dataclass(frozen=True, eq=False)
class Response:
    """`values` covers only the rows that are `present`. `classes` names the codes of a class response."""

    values: np.ndarray
    kind: str
    present: np.ndarray
    classes: list[Any]


def read_response(y: Any, kind: str, table: Table) -> Response:
    """Check y against the table, and encode it. Counts are never guessed."""
    require_choice("response", kind, ("auto", *RESPONSES))
    frame = _as_frame(y)
    check_aligned(table, len(frame), pandas_index(y), "y")
    encoded = [encode("y", column) for _, column in frame.items()]
    values = np.column_stack([column for column, _ in encoded])
    if np.isinf(values).any():
        raise InputError("y has infinite values.")
    present = ~np.isnan(values).any(axis=1)
    if not present.any():
        raise InputError("y is missing in every row.")
    if frame.shape[1] != 1 or kind == "survival":
        has_text = any(levels is not None for _, levels in encoded)
        return Response(read_only(_survival(values[present], kind, has_text)), "survival", present, [])
    return _single(values[present, 0], encoded[0][1], kind, present)


def _as_frame(y: Any) -> pd.DataFrame:
    if y is None:
        raise InputError("y is None: the filter requires y to be passed.")
    y = y.to_pandas() if hasattr(y, "to_pandas") else y
    if isinstance(y, np.ndarray) and y.dtype.names:  # a record array, as scikit-survival's (event, time)
        fields = sorted(y.dtype.names, key=lambda name: y.dtype[name].kind == "b")
        return pd.DataFrame(y)[fields]
    if isinstance(y, pd.Series | pd.Categorical):
        return pd.DataFrame(y)
    if not isinstance(y, pd.DataFrame | np.ma.MaskedArray):
        y = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    return pd.DataFrame(as_container(y[:, None] if y.ndim == 1 else y, "y")).infer_objects()


def _single(values: np.ndarray, levels: pd.Index | None, kind: str, present: np.ndarray) -> Response:
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        raise InputError("y is constant, so no feature can explain it.")
    if kind == "auto":
        kind = "binary" if len(distinct) == 2 else "continuous" if levels is None else "multiclass"
    if kind in ("continuous", "count"):
        if levels is not None:
            raise InputError(f"response={kind!r} needs numbers, but y holds labels such as {levels[0]!r}.")
        if kind == "count" and ((values < 0) | (values % 1 != 0)).any():
            raise InputError("response='count' needs whole numbers that are not negative.")
        return Response(read_only(values), kind, present, [])
    if kind == "binary" and len(distinct) != 2:
        raise InputError(f"response='binary' needs two distinct values, but y has {len(distinct)}.")
    if len(distinct) > max(10, len(values) / 2):
        raise InputError(f"y has {len(distinct)} classes in {len(values)} rows: too many to be classes.")
    classes = distinct if levels is None else levels[distinct.astype(int)]
    return Response(read_only(codes), kind, present, classes.tolist())


def _survival(values: np.ndarray, kind: str, has_text: bool) -> np.ndarray:
    if values.shape[1] != 2 or kind not in ("auto", "survival"):
        raise InputError(
            f"y has {values.shape[1]} column(s), which does not fit response={kind!r}. A survival response "
            "has two, time and event; any other has one."
        )
    time, event = values.T
    if has_text or not np.isin(event, (0, 1)).all():
        raise InputError(
            "A y with two columns is a survival response: numeric time first, then the event as 1 (observed) "
            "or 0 (censored). The second column here holds other values, or one holds text."
        )
    if (time < 0).any():
        raise InputError("The survival times in y must not be negative.")
    if not event.any():
        raise InputError("y has no observed event: every time is censored.")
    return values
