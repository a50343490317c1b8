"""One column of a user's table as numbers: its values, or the codes of its levels."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api import types

from ..errors import InputError, Remedy
from .marks import plain

MOST_LEVELS = 200
DATE_KINDS = {"date", "datetime", "datetime64", "time", "period"}
DATE_TEXT = re.compile(
    r"(?:\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/. ](?:\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{2,4})(?:[ T].*)?"
)


@dataclass(frozen=True, eq=False)
class Encoded:
    """Floats with NaN for missing cells: numbers, or codes if there are `levels`.

    A column with a `fault` cannot be a feature, but its codes can still tell which rows belong together.
    """

    values: np.ndarray
    levels: pd.Index | None = None
    fault: InputError | None = None
    dates: bool = False


def encode(name: Hashable, column: pd.Series, marks: set[Hashable]) -> Encoded:
    """Encode a column, in which the values `marks` stand for missing cells."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Encoded(*_category_codes(column.array, marks))
    kind = types.infer_dtype(column) if column.dtype == object else None
    if (
        types.is_datetime64_any_dtype(column)
        or isinstance(column.dtype, pd.PeriodDtype)
        or kind in DATE_KINDS
    ):
        return _dates(name, column)
    if types.is_complex_dtype(column) or kind == "complex":
        fault = unusable(name, f"Complex data not supported: column {name!r} holds complex numbers.")
        return Encoded(np.full(len(column), np.nan), fault=fault)
    if types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds()
    if types.is_numeric_dtype(column) or kind in ("boolean", "empty"):
        return _numbers(column, marks)
    return _from_text(name, column, marks)


def unusable(name: Hashable, message: str) -> InputError:
    """The error for a column that is best left out."""
    return InputError(message, Remedy("ignore", name))


def _numbers(column: pd.Series, marks: set[Hashable]) -> Encoded:
    values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    codes = [mark for mark in marks if isinstance(mark, float)]
    return Encoded(np.where(np.isin(values, codes), np.nan, values) if codes else values)


def _dates(name: Hashable, column: pd.Series) -> Encoded:
    message = f"Column {name!r} holds dates. Leave it out, or turn it into a number such as days."
    return Encoded(*_text_codes(column.astype("string"), set()), unusable(name, message), dates=True)


def _from_text(name: Hashable, column: pd.Series, marks: set[Hashable]) -> Encoded:
    try:
        text = column if isinstance(column.dtype, pd.StringDtype) else column.astype("string")
    except UnicodeDecodeError:
        fault = unusable(name, f"Column {name!r} holds bytes that are not UTF-8 text. Decode them first.")
        return Encoded(np.full(len(column), np.nan), fault=fault)
    codes, levels = _text_codes(text, marks)
    labels = np.array(levels.tolist(), object)
    numbers = pd.to_numeric(labels, errors="coerce").astype(np.float64)
    words = labels[np.isnan(numbers)]
    if not len(words):
        return Encoded(np.append(numbers, np.nan)[np.nan_to_num(codes, nan=-1).astype(int)])
    if len(levels) - len(words) > max(10, len(words)):
        return Encoded(codes, levels, _stray_text(name, words))
    dates = [code for code, label in enumerate(labels) if DATE_TEXT.fullmatch(label)]
    if dates and np.isin(codes, dates).sum() > np.count_nonzero(~np.isnan(codes)) / 2:
        return _dates(name, text)
    return Encoded(codes, levels)


def _stray_text(name: Hashable, words: np.ndarray) -> InputError:
    """Text with a digit in it, such as "<5", is a measurement, so it is not offered as a missing cell."""
    harmless = len(words) <= 3 and not re.search(r"\d", "".join(words))
    return InputError(
        f"Column {name!r} holds numbers, but also text such as {words[0]!r}. Correct those cells, or mark "
        "them as missing.",
        *([Remedy("missing", word) for word in words] if harmless else [Remedy("ignore", name)]),
    )


def _text_codes(text: pd.Series, marks: set[Hashable]) -> tuple[np.ndarray, pd.Index]:
    """The levels are the stripped texts, sorted. Only the distinct ones are looked at."""
    codes, distinct = text.array.factorize()
    labels = [each.strip() for each in distinct.tolist()]
    levels = sorted(label for label in set(labels) if label and plain(label) not in marks)
    places = {label: code for code, label in enumerate(levels)}
    recoded = np.array([*(places.get(each, np.nan) for each in labels), np.nan])  # the last serves -1
    return recoded[codes], pd.Index(levels, "string")


def _category_codes(column: pd.Categorical, marks: set[Hashable]) -> tuple[np.ndarray, pd.Index]:
    """The levels are the categories that occur, in their own order."""
    kept = np.bincount(column.codes.astype(np.intp) + 1, minlength=len(column.categories) + 1)[1:] > 0
    kept &= np.array([plain(each) not in marks for each in column.categories.tolist()], bool)
    recoded = np.append(np.where(kept, np.cumsum(kept) - 1, np.nan), np.nan)
    return recoded[column.codes], column.categories[kept]


def too_many_levels(name: Hashable, codes: np.ndarray, levels: pd.Index) -> InputError | None:
    """The error for labels that are too many to make a feature, if they are."""
    present = np.count_nonzero(~np.isnan(codes))
    if len(levels) > max(10, present / 2):
        return unusable(
            name,
            f"Column {name!r} looks like an id or free text: it has {len(levels)} different values in "
            f"{present} rows. Leave it out.",
        )
    if len(levels) > MOST_LEVELS:
        return unusable(
            name,
            f"Column {name!r} has {len(levels)} levels, and the limit is {MOST_LEVELS}. If it is an id or "
            "free text, leave it out; otherwise merge its rare levels.",
        )
    return None


def indicators(codes: np.ndarray, levels: int) -> np.ndarray:
    """A 0/1 column for each level but the first."""
    return (codes[:, None] == np.arange(1, levels)).astype(np.float64)
