"""One column of a user's table as numbers: its values, or the codes of its levels."""

from __future__ import annotations

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd
from pandas.api import types

from ..errors import InputError

MOST_LEVELS = 200
DATE_KINDS = {"date", "datetime", "datetime64", "time", "period"}
DATE_TEXT = (
    r"(?:\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/. ](?:\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{2,4})(?:[ T].*)?"
)
ID_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uid)$|^(?:index|row|subject|sample|patient|unnamed.*)$)|[a-z]I[dD]$"
)


def encode(name: Hashable, column: pd.Series) -> tuple[np.ndarray, pd.Index | None]:
    """The column as floats with NaN for missing cells, and its levels if it is categorical."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _codes(name, column.cat.remove_unused_categories())
    kind = types.infer_dtype(column) if column.dtype == object else None
    if (
        types.is_datetime64_any_dtype(column)
        or isinstance(column.dtype, pd.PeriodDtype)
        or kind in DATE_KINDS
    ):
        raise _dates(name)
    if types.is_complex_dtype(column) or kind == "complex":
        raise InputError(f"Complex data not supported: column {name!r} holds complex numbers.")
    if types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds()
    if types.is_numeric_dtype(column) or kind in ("boolean", "empty"):
        return column.to_numpy(dtype=np.float64, na_value=np.nan), None
    return _from_text(name, column)


def _dates(name: Hashable) -> InputError:
    return InputError(f"Column {name!r} holds dates. Leave it out, or turn it into a number such as days.")


def _from_text(name: Hashable, column: pd.Series) -> tuple[np.ndarray, pd.Index | None]:
    text = column.astype("string").str.strip().replace("", pd.NA)
    present = text.dropna()
    numbers = pd.to_numeric(text, errors="coerce")
    if numbers.count() == len(present):
        return numbers.to_numpy(dtype=np.float64, na_value=np.nan), None
    words = text[numbers.isna()].dropna()
    if numbers.nunique() > max(10, words.nunique()):
        raise InputError(
            f"Column {name!r} holds numbers, but also text such as {words.iloc[0]!r}. Correct those cells, "
            "or mark them as missing."
        )
    if present.str.fullmatch(DATE_TEXT).mean() > 0.5:
        raise _dates(name)
    return _codes(name, text.astype("category"))


def _codes(name: Hashable, column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    levels, present = column.cat.categories, int(column.count())
    if len(levels) > max(10, present / 2):
        raise InputError(
            f"Column {name!r} looks like an id or free text: it has {len(levels)} different values in "
            f"{present} rows. Leave it out."
        )
    if len(levels) > MOST_LEVELS:
        raise InputError(
            f"Column {name!r} has {len(levels)} levels, and the limit is {MOST_LEVELS}. If it is an id or "
            "free text, leave it out; otherwise merge its rare levels."
        )
    codes = column.cat.codes.to_numpy()
    return np.where(codes < 0, np.nan, codes), levels


def refuse_id(name: Hashable, values: np.ndarray) -> None:
    """Raise for distinct whole numbers that count the rows or are named like an id."""
    if len(values) < 20 or (values[:20] % 1).any() or (values % 1).any():
        return
    counts_rows = (np.diff(values) == 1).all()
    if counts_rows or (ID_NAME.search(str(name)) and len(np.unique(values)) == len(values)):
        raise InputError(
            f"Column {name!r} looks like an id: each row has its own whole number. Leave it out."
        )


def indicators(codes: np.ndarray, levels: int) -> np.ndarray:
    """A 0/1 column for each level but the first."""
    return (codes[:, None] == np.arange(1, levels)).astype(np.float64)
