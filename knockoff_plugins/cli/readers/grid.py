"""Finds the header among a file's rows, and checks that the rest form a rectangle under it."""

from __future__ import annotations

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError, KnockoffWarning, listing
from ...parallel.limits import require_memory
from ...parallel.progress import progress
from .records import HEAD, Dialect, Record

BATCH_CELLS = 200_000
PLAIN_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?")
# What R and pandas call the column that holds row names.
ROW_NAMES = ("", "Unnamed: 0", "...1")
SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Grid:
    """A table's cells as trimmed text, row after row, with the line of the file that each row is on."""

    header_line: int
    header: list[str]
    lines: np.ndarray
    cells: pa.Array

    def column(self, position: int) -> pa.Array:
        return self.cells.take(np.arange(position, len(self.cells), len(self.header)))


def make_grid(records: Iterable[Record], dialect: Dialect) -> Grid:
    """The grid of a file's rows, without the blank ones."""
    rows = ((line, cells) for line, cells in records if any(map(str.strip, cells)))
    head = list(islice(rows, HEAD))
    if len(head) <= dialect.header:
        raise InputError("It has a header, but no rows of data." if head else "It is empty.")
    is_text = dialect.sheet is None
    if dialect.header:
        line, header = head[0][0], _header(head, is_text)
    else:
        line, header = 0, [f"V{number + 1}" for number in range(len(head[0][1]))]
    body = progress(chain(head[dialect.header :], rows), "Reading rows")
    return Grid(line, header, *_collect(_fitted(body, header, pad=not is_text)))


def _header(head: list[Record], is_text: bool) -> list[str]:
    (line, cells), below = head[0], head[1:]
    one_short = all(len(row) == len(cells) + 1 and row[-1].strip() for _, row in below)
    if is_text and one_short and _filled(cells) > 1:
        cells = ["", *cells]  # R's write.table gives the row names no header cell.
    usual = Counter(_filled(row) for _, row in below).most_common(1)[0][0]
    if _filled(cells) < usual - 1 or _filled(cells) == 1 < usual:
        _refuse_title(head, usual)
    names = [unicodedata.normalize("NFC", cell.strip("\ufeff").strip()) for cell in cells]
    while not names[-1] and len(names) > 1:
        names.pop()
    _refuse_bad_names(line, names)
    return names


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _refuse_title(head: list[Record], usual: int) -> None:
    """Raise if a row that is too short for a header stands above a full one."""
    line = next(line for line, cells in head if _filled(cells) >= max(usual - 1, 2))
    raise InputError(
        f"Line {head[0][0]} has {_filled(head[0][1])} name(s) where most rows have {usual} cells. If it is "
        f"a title and the column names are on line {line}, add --skip-lines {_span(line - 1)}. Otherwise "
        "name every column."
    )


def _span(last: int) -> str:
    return "1" if last == 1 else f"1-{last}"


def _refuse_bad_names(line: int, names: list[str]) -> None:
    if all(PLAIN_NUMBER.fullmatch(name) for name in names):
        numbers = [float(name.replace(",", ".")) for name in names]
        # Rising numbers are positions or wavelengths.
        if any(left >= right for left, right in pairwise(numbers)):
            raise InputError(
                f"Line {line} holds numbers, not column names. If there are none, add --no-header."
            )
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(
            f"Line {line} repeats the column name {listing(map(repr, repeated))}. Rename them, or, if "
            f"the names are on the next line, add --skip-lines {_span(line)}."
        )


def _fitted(rows: Iterable[Record], header: list[str], pad: bool) -> Iterator[Record]:
    """Each row at the header's width. Only a workbook's rows may stop short."""
    width = len(header)
    for line, cells in rows:
        if (len(cells) < width and not pad) or _filled(cells[width:]):
            raise InputError(
                f"Line {line} has {len(cells)} cell(s), but the header has {width}. Correct it (a cell "
                f"that holds the separator needs quotes), name the --separator, or add --skip-lines {line}."
            )
        if cells[:width] == header:
            raise InputError(f"Line {line} repeats the header. Add --skip-lines {line}.")
        yield line, cells[:width] + [""] * (width - len(cells))


def _collect(rows: Iterator[Record]) -> tuple[np.ndarray, pa.Array]:
    """Line numbers and cells. Batches move to Arrow, where a cell takes a quarter of the memory."""
    lines, batch, batches, size = [], [], [], 0
    for line, cells in rows:
        lines.append(line)
        batch += cells
        if len(batch) >= BATCH_CELLS:
            batches.append(_trimmed(batch))
            batch, size = [], size + batches[-1].nbytes
            require_memory(2 * size / 8, "Reading this file", "Convert it to Parquet, which needs less.")
    return np.array(lines), pa.concat_arrays([*batches, _trimmed(batch)])


def _trimmed(cells: list[str]) -> pa.Array:
    return pc.utf8_trim_whitespace(pa.array(cells, pa.large_string()))


def named_columns(grid: Grid) -> dict[str, int]:
    """The position of each named column. An unnamed one must be empty, or the row names."""
    named: dict[str, int] = {}
    for position, name in enumerate(grid.header):
        cells = grid.column(position).to_pylist() if name in ROW_NAMES else []
        if not named and any(cells) and _are_row_names(cells):
            warnings.warn("The unnamed first column was taken for row names.", KnockoffWarning, stacklevel=1)
        elif name:
            named[name] = position
        elif any(cells):
            raise InputError(
                f"Column {position + 1} has values, but no name on line {grid.header_line}. Name it, or, "
                f"if the names are on the next line, add --skip-lines {_span(grid.header_line)}."
            )
    return named


def _are_row_names(cells: list[str]) -> bool:
    measured = all(PLAIN_NUMBER.fullmatch(cell) for cell in cells) and not all(map(str.isdigit, cells))
    return len(set(cells)) == len(cells) and not measured


def refuse_summary_label(grid: Grid) -> None:
    """Raise if one of the last rows is labelled as a total, by a word that its column has nowhere else."""
    width = len(grid.header)
    for row in range(max(len(grid.lines) - 3, 0), len(grid.lines)):
        for position, cell in enumerate(grid.cells.slice(row * width, width).to_pylist()):
            if SUMMARY.fullmatch(cell) and grid.column(position).to_pylist().count(cell) == 1:
                raise summary_row(grid.lines[row], f"is labelled {cell!r}")


def summary_row(line: int, evidence: str) -> InputError:
    return InputError(f"Line {line} {evidence}, so it is not an observation. Add --skip-lines {line}.")
