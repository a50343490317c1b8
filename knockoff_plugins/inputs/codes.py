"""Finds numbers that stand for missing cells, such as -999, or 9 beside answers from 1 to 5."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from ..errors import InputError, Remedy, listing
from .marks import Marks, shown
from .table import Table

# The codes of surveys and statistics packages: 9, 99, 999, ..., their neighbours for "refused" and "does
# not know", and the same below zero.
_NINES = 10.0 ** np.arange(1, 10) - 1
_HIGH = np.concatenate([_NINES, _NINES - 1, _NINES - 2, _NINES / 9 * 8, _NINES / 9 * 7, _NINES[1:] + 0.9])
CODES = np.unique(np.concatenate([_HIGH, -_HIGH, [99.99, 999.99, -99.99, -999.99, -1]]))
# A code lies outside the column's other values by at least this share of their range.
FAR = 1 / 3
# The chance, in a table without codes, of stopping at one.
FALSE_ALARM = 1e-4


def code_faults(table: Table, columns: np.ndarray, marks: Marks) -> list[InputError]:
    """An error for each code that is found, naming the columns that hold it."""
    chances: dict[float, dict[int, float]] = defaultdict(dict)
    for j in columns[np.isin(table.bounds[:, columns], CODES).any(axis=0)].tolist():
        if j not in table.levels:
            for code, chance in _outlying_codes(table.values[:, j], marks.real(table.names[j])).items():
                chances[code][j] = chance
    # Once a code is certain in one column, it needs no more proof in the others.
    return [
        _fault(table, code, list(found))
        for code, found in chances.items()
        if min(found.values()) * len(columns) < FALSE_ALARM
    ]


def _outlying_codes(column: np.ndarray, real: set[Hashable]) -> dict[float, float]:
    """The codes far from the column's other values, each with the chance of such a pile of real values."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    suspect = np.isin(values, CODES) & np.array([value not in real for value in values.tolist()])
    found: dict[float, float] = {}
    for side in (slice(None), slice(None, None, -1)):
        ordered, repeats = values[side], counts[side]
        # Try the longest run of codes at this end first: 97, 98 and 99 may all be in use.
        for run in range(min(int(np.cumprod(suspect[side]).sum()), len(values) - 2), 0, -1):
            # A like code at the other end, as 999 is to -999, must not stretch the range.
            like = suspect[side][run:] & (np.abs(ordered[run:]) >= max(abs(ordered[run - 1]), 10))
            others = np.sort(ordered[run:][~like])
            if len(others) > 1 and (chance := _chance(ordered[run - 1], repeats[:run], others)) is not None:
                found |= dict.fromkeys(ordered[:run].tolist(), chance)
                break
    return found


def _chance(code: float, repeats: np.ndarray, others: np.ndarray) -> float | None:
    """None if the code is no outlier. Real values out there would scatter over the gap, and not pile up."""
    spread, step = others[-1] - others[0], np.diff(others).min()
    gap = max(others[0] - code, code - others[-1])
    wrong_sign = code < 0 <= others[0]
    if code == -1 and (not wrong_sign or (others[-1] == 1 and len(others) < 5)):  # as in -1/0/1, imputed
        return None
    if gap <= 2 * step and not (wrong_sign and gap > spread):
        return None
    if wrong_sign:
        return 0.0 if gap > spread else float((step / gap) ** (repeats - 1).sum())
    is_scale = step == 1 and spread == len(others) - 1
    if gap < FAR * spread or (0 < code < 10 and not is_scale):
        return None
    return float((step / gap) ** (repeats - 1).sum())


def _fault(table: Table, code: float, columns: list[int]) -> InputError:
    cells = np.count_nonzero(table.values[:, columns] == code)
    spanning = np.flatnonzero((table.bounds[0] <= code) & (code <= table.bounds[1]))
    elsewhere = any((table.values[:, j] == code).any() for j in np.setdiff1d(spanning, columns))
    values = (
        [{table.names[j]: shown(code)} for j in columns] if elsewhere or abs(code) < 10 else [shown(code)]
    )
    return InputError(
        f"{shown(code)} looks like a code for missing cells: it stands in {cells} cell(s) of "
        f"{listing(repr(table.names[j]) for j in columns)}, far from the other values. Declare it as missing "
        "or, if it is a real value, as not missing.",
        *(Remedy("missing", value) for value in values),
    )
