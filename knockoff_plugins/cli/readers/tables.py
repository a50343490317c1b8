"""Opens a table file of any supported format, and reads the columns asked for."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ...errors import InputError
from .cells import CellParser, settle_decimal
from .grid import make_grid, named_columns, refuse_summary_label, summary_row
from .records import Dialect, Record, sheet_records, text_records

OTHER_FORMATS = (".xls", ".ods", ".numbers", ".rds", ".rdata", ".sav", ".dta", ".sas7bdat", ".json", ".zip")


class CellTable:
    """Delimited text or a workbook. Only the columns asked for are parsed, so an ignored one cannot fail."""

    def __init__(self, path: Path, dialect: Dialect) -> None:
        if dialect.thousands == "." and not dialect.decimal:
            dialect.decimal = ","
        self.grid = make_grid(records_of(path, dialect), dialect)
        self.positions = named_columns(self.grid)
        self.names = list(self.positions)
        refuse_summary_label(self.grid)
        dialect.decimal = settle_decimal(self.grid.cells, dialect)
        if dialect.decimal == dialect.thousands:
            raise InputError("--decimal and --thousands must differ.")
        self.parser = CellParser(dialect, self.grid.lines)

    def read(self, names: list[str], categorical: Collection[str]) -> pd.DataFrame:
        columns = {
            name: self.parser.column(name, self.grid.column(self.positions[name]), name in categorical)
            for name in names
        }
        if _ends_in_totals([column for column in columns.values() if column.dtype == float]):
            raise summary_row(self.grid.lines[-1], "holds the sums of the lines above")
        return _without_codes(pd.DataFrame(columns), self.parser.dialect)


class ParquetTable:
    """A Parquet file, whose columns have types of their own."""

    def __init__(self, path: Path, dialect: Dialect) -> None:
        if replace(dialect, missing=()) != Dialect():
            raise InputError("Of the flags on how a file is written, only --missing applies to Parquet.")
        try:
            self.frame = pd.read_parquet(path).rename(columns=str)
        except (pa.ArrowException, ValueError) as error:
            raise InputError(f"It cannot be read as Parquet: {str(error).splitlines()[0]}") from error
        self.names = list(self.frame.columns)
        self.dialect = dialect

    def read(self, names: list[str], categorical: Collection[str]) -> pd.DataFrame:
        frame = _without_codes(self.frame[names].reset_index(drop=True), self.dialect)
        return frame.astype({name: "category" for name in names if name in categorical})


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in any error about it."""
    try:
        yield
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def records_of(path: Path, dialect: Dialect) -> Iterator[Record]:
    """The rows of a workbook or of delimited text."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return sheet_records(path, dialect)
    if dialect.sheet is not None:
        raise InputError("--sheet applies to xlsx workbooks only.")
    return text_records(path, dialect)


def open_table(path: Path, dialect: Dialect) -> CellTable | ParquetTable:
    """The table in a file, whose ending gives its format. Any unknown ending means delimited text."""
    suffix = path.suffix.lower()
    if suffix in OTHER_FORMATS:
        raise InputError(f"{suffix} files cannot be read. Save the table as CSV, xlsx or Parquet.")
    return (ParquetTable if suffix in (".parquet", ".pq") else CellTable)(path, dialect)


def _without_codes(frame: pd.DataFrame, dialect: Dialect) -> pd.DataFrame:
    """`frame` with the user's missing-value codes blanked, so that -999 also covers -999.0."""
    codes: list[object] = list(dialect.missing)
    for text in dialect.missing:
        with suppress(ValueError):
            codes.append(float(text.replace(dialect.decimal or ".", ".")))
    return frame.mask(frame.isin(codes)) if codes else frame


def _ends_in_totals(columns: list[np.ndarray]) -> bool:
    """Whether the last value is the sum of those above, in most columns where that cannot be chance."""
    telling = [
        each for each in columns if np.isfinite(each[-1]) and np.count_nonzero(np.abs(each[:-1]) > 0) > 3
    ]
    sums = sum(abs(np.nansum(each[:-1]) - each[-1]) <= 1e-3 * abs(each[-1]) for each in telling)
    return sums >= 2 and 2 * sums > len(telling)
