"""Recognises columns that name or describe a row, and measure nothing: ids, dates and free text."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import Literal

import numpy as np
import pandas as pd

from .columns import encode, too_many_levels
from .marks import Marks

Role = Literal["id", "repeated id", "date", "text"]

_NUMBER = r"(?:no|nr|num|number|code)\.?"
_SUBJECT = "subject|subj|patient|participant|respondent|person|individual|donor|animal|mouse|family|household"
SUBJECT_NAME = re.compile(
    rf"(?i:(?:^|[\W_])(?:[upsfi]|usubj|pat|pt|sample|case|{_SUBJECT})?id(?:[\W_]?{_NUMBER})?$"
    rf"|^(?:{_SUBJECT})(?:[\W_]?{_NUMBER})?$)|[a-z]I[dD]$"
)
ROW_NAME = re.compile(
    rf"(?i)^(?:unnamed.*|seqn|{_NUMBER}|(?:index|row|sample|case|record|serial|s[lr]?\W)\W?(?:{_NUMBER})?)$"
)
# In fewer rows, numbers can look like an id by chance.
LEAST_ROWS = 20
# A column with fewer values, such as `arm_id`, is an ordinary feature.
LEAST_REPEATED_IDS = 6


def role_of(name: Hashable, column: pd.Series) -> Role | None:
    """What a column is, if it is no feature.

    An "id", a "date" and free "text" can be set aside. A "repeated id" says which rows belong together.
    """
    found = encode(name, column, Marks().of(name))
    if found.dates:
        return "date"
    return None if found.fault else id_role(name, found.values, found.levels)


def id_role(name: Hashable, values: np.ndarray, levels: pd.Index | None) -> Role | None:
    """The same for an encoded column."""
    values = values[~np.isnan(values)]
    named = bool(SUBJECT_NAME.search(str(name)))
    if levels is None and (len(values) < LEAST_ROWS or (values % 1).any()):
        return None
    if levels is None and not (named or ROW_NAME.search(str(name)) or _counts_rows(values)):
        return None
    counts = np.unique(values, return_counts=True)[1]
    if named and LEAST_REPEATED_IDS <= len(counts) < len(values):
        return "repeated id"
    if levels is None:
        return "id" if len(counts) == len(values) else None
    if too_many_levels(name, values, levels) is None:
        return None
    if len(counts) == len(values):
        return "id"
    phrases = levels.astype(str).str.contains(" ").mean() > 0.5
    common = counts.max() > len(values) / 10
    return "text" if common or (phrases and len(counts) > 0.75 * len(values)) else "repeated id"


def _counts_rows(values: np.ndarray) -> bool:
    """Whether the numbers mostly rise by one a row, or fall by one, as serial numbers with gaps do."""
    steps = np.diff(values)
    return bool(max(np.sum(steps == 1), np.sum(steps == -1)) > 0.7 * len(steps))


def may_be_ids(names: list[Hashable], first_rows: np.ndarray) -> np.ndarray:
    """A quick screen of many columns: the positions of those worth giving to `id_role`."""
    whole = np.flatnonzero(~(first_rows % 1 > 0).any(axis=0))
    steps = np.diff(first_rows[:, whole], axis=0)
    serial = np.abs(np.where(np.abs(steps) == 1, steps, 0).sum(axis=0)) > len(steps) / 2
    named = [bool(SUBJECT_NAME.search(str(names[j])) or ROW_NAME.search(str(names[j]))) for j in whole]
    return whole[serial | np.array(named, bool)]
