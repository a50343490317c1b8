"""Reads delimited text and workbooks as numbered rows of text cells."""

from __future__ import annotations

import bz2
import csv
import gzip
import lzma
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice, tee
from pathlib import Path
from typing import Any

from ...errors import InputError, listing, require_choice

Record = tuple[int, list[str]]
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# A comma comes late, since it also occurs inside the numbers of files that use the others.
SEPARATORS = "\t;,|"
HEAD = 50


@dataclass
class Dialect:
    """How a file is written. The readers fill in what the user left as None."""

    encoding: str = "utf-8-sig"
    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    sheet: str | None = None
    header: bool = True
    skip_lines: tuple[range, ...] = ()
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()

    def skips(self, line: int) -> bool:
        return any(line in span for span in self.skip_lines)


def text_records(path: Path, dialect: Dialect) -> Iterator[Record]:
    """The rows of a delimited file, each with the line that it starts on."""
    try:
        opener = OPENERS.get(path.suffix.lower(), open)
        with opener(path, "rt", encoding=dialect.encoding, newline="") as file:
            yield from _split(
                ("\n" if dialect.skips(at) else line for at, line in enumerate(file, 1)), dialect
            )
    except UnicodeError as error:
        raise InputError(
            f"It is not {dialect.encoding.removesuffix('-sig')} text. Name its encoding with --encoding: "
            "Excel writes cp1252 or utf-16. Other formats need the ending .xlsx, .parquet or .gz."
        ) from error
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"It is damaged or cut short: {error}.") from error


def _split(lines: Iterator[str], dialect: Dialect) -> Iterator[Record]:
    lines, ahead = tee(lines)
    dialect.separator = dialect.separator or _usual_separator(islice(filter(str.strip, ahead), HEAD))
    del ahead  # or tee would keep every line for it
    reader, start = csv.reader(lines, delimiter=dialect.separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            if reader.line_num > start and _swallows_rows(cells, dialect.separator):
                raise csv.Error("a quotation mark is not closed")
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Line {start} cannot be read: {error}. Check its quotation marks.") from error


def _usual_separator(lines: Iterable[str]) -> str:
    """The separator that splits the most lines into the same number of cells."""
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines]

    def agreement(separator: str) -> int:
        return max(
            Counter(line.count(separator) for line in unquoted if separator in line).values(), default=0
        )

    return max(SEPARATORS, key=agreement)


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """Whether a cell that spans lines holds what look like whole rows."""
    later_lines = (line for cell in cells for line in cell.splitlines()[1:])
    return any(line.count(separator) >= max(len(cells) - 1, 1) for line in later_lines)


def sheet_records(path: Path, dialect: Dialect) -> Iterator[Record]:
    """The rows of a workbook's table, as they would be exported to text."""
    import openpyxl

    try:
        with (
            path.open("rb") as file,
            closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            sheet = _choose_sheet(book.worksheets, dialect.sheet)
            dialect.sheet = sheet.title
            for line, values in enumerate(_rows(sheet), 1):
                if not dialect.skips(line):
                    yield line, [_cell_text(value, dialect.decimal or ".") for value in values]
    except (InputError, MemoryError):
        raise
    except Exception as error:  # The zip and XML layers each have errors of their own.
        raise InputError(f"It cannot be read as an xlsx workbook: {error}.") from error


def _rows(sheet: Any) -> Iterator[tuple[Any, ...]]:
    # Some programs state a sheet's size wrongly, which would cut rows off.
    sheet.reset_dimensions()
    return sheet.iter_rows(values_only=True)


def _choose_sheet(sheets: list[Any], name: str | None) -> Any:
    by_name = {sheet.title: sheet for sheet in sheets}
    if name is not None:
        require_choice("--sheet", name, by_name)
        return by_name[name]
    tables = [sheet for sheet in sheets if _holds_table(sheet)] if len(sheets) > 1 else sheets
    if len(tables) != 1:
        raise InputError(f"It has several sheets: {listing(map(repr, by_name))}. Choose one with --sheet.")
    return tables[0]


def _holds_table(sheet: Any) -> bool:
    """Whether at least three rows have two values or more, unlike an empty sheet or a page of notes."""
    wide = (row for row in _rows(sheet) if sum(value is not None for value in row) > 1)
    return len(list(islice(wide, 3))) == 3


def _cell_text(value: object, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    return "" if value is None else str(value)
