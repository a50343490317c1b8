"""Phenotype and covariate files, with PLINK's conventions."""

from __future__ import annotations

import os
from pathlib import Path

import pandas as pd

import knockoff_plugins as kp
from knockoff_plugins.cli.data import read_frame

from ..trait import MISSING_CODE
from .names import column_called, spellings

FAMILY_NAMES, ID_NAMES = ("fid",), ("iid", "id", "id_2", "sample", "sample_id", "eid")
MISSING_WORDS = ("", ".", "na", "nan", "none")


def plink_values(column: pd.Series) -> pd.Series:
    """A column as numbers if it holds only numbers, and with NaN for PLINK's words for a missing value."""
    column = column.mask(column.astype(str).str.strip().str.lower().isin(MISSING_WORDS))
    numbers = pd.to_numeric(column, errors="coerce")
    return numbers if numbers.count() == column.count() else column.mask(column == "-9")


def read_phenotypes(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a table of traits or covariates, indexed by each person's id, and by family if it has one.

    The ids are the columns FID and IID, or one with a name such as ``id`` or ``sample``, or else the first.
    """
    table = read_frame(Path(path), text=spellings([*FAMILY_NAMES, *ID_NAMES]), notes=[])
    if not isinstance(table.index, pd.RangeIndex):
        return table.apply(plink_values)
    family, person = column_called(FAMILY_NAMES, table), column_called(ID_NAMES, table)
    if person is None:
        person = table.columns[0]
        table = read_frame(Path(path), text=[person], notes=[])
    if (absent := table[person].isna()).any():
        raise kp.InputError(f"Row {absent.argmax() + 1:,} of {path} has no {person}.")
    return table.set_index(list(dict.fromkeys(filter(None, [family, person])))).apply(plink_values)


def case_control(trait: pd.Series, notes: list[str]) -> pd.Series:
    """In PLINK's files, 0 is a missing value in a trait whose others are 1 for a control and 2 for a case."""
    if set(trait.dropna()) - {MISSING_CODE} != {0, 1, 2}:
        return trait
    notes.append(f"As in PLINK, 1 is a control, 2 a case, and 0 is missing ({(trait == 0).sum():,} people).")
    return trait.mask(trait == 0)
