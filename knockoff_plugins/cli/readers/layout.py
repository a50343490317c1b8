"""Finds the table in a grid of text cells: its header, and what stands above, below and beside it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError, Remedy, listing

# The header is sought in HEAD rows and columns. The last SAMPLE of these rows show what data looks like.
HEAD, SAMPLE = 200, 30
NUMBER = re.compile(r"[+−-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?%?")
FOOTER = re.compile(
    r"((grand |sub)?totals?|sum|mean|average|median|sd):?|([#*†]|source:|notes?:)( .*)?", re.IGNORECASE
)
# What R and pandas call the column that holds row names, and what we call it.
UNNAMED, ROW_NAMES = ("", "Unnamed: 0", "...1"), "(row names)"


@dataclass
class Dialect:
    """How a file is written. The readers fill in what the user left as None, and add to `notes`.

    They may use this many `threads`.
    """

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    header: bool = True
    skip_lines: Collection[range] = ()
    missing: Collection[str] = ()
    not_missing: Collection[str] = ()
    notes: list[str] = field(default_factory=list)
    threads: int = 1


def grid_of(rows: Iterable[list[str]], width: int) -> pa.Table:
    """Rows, cut or filled to one width."""
    columns = zip(*((row + [""] * width)[:width] for row in rows), strict=True)
    return pa.table({str(j): pa.array(cells, pa.string()) for j, cells in enumerate(columns)})


def find_table(grid: pa.Table, ragged: list[int], dialect: Dialect) -> tuple[pa.Table, np.ndarray]:
    """The table's cells under their names, and each row's line. None of its rows may be `ragged`."""
    rows = np.flatnonzero(_filled(grid))
    for span in dialect.skip_lines:
        rows = rows[(rows + 1 < span.start) | (rows + 1 >= span.stop)]
    if len(rows) <= dialect.header:
        raise InputError("It has a header, but no rows of data." if len(rows) else "It is empty.")
    names, others = [f"V{j + 1}" for j in range(grid.num_columns)], list[int]()
    if dialect.header:
        at, start = _find_header(_rows(grid, rows[:HEAD]))
        last_is_used = _filled(grid.select([len(names) - 1])).sum() > start
        names = _names(grid, rows[at], short=rows[at] in ragged and last_is_used)
        others, rows = np.delete(rows[:start], at).tolist(), rows[start:]
    grid = _without_strays(grid.rename_columns(names), rows, dialect.notes)
    rows = rows[_filled(grid)[rows]]
    others += _headers_and_footers(grid, rows)
    if others:
        dialect.notes.append(
            f"Left out as a title, comment, heading or total: line(s) {listing(np.sort(others) + 1)}."
        )
    rows = rows[~np.isin(rows, others)]
    if lines := (rows[np.isin(rows, ragged)] + 1).tolist():
        raise InputError(
            f"Line {listing(lines)} does not have the {len(names)} cells of the others. Correct it (a cell "
            "that holds the separator needs quotes), name the --separator, or leave it out.",
            *[Remedy("skip_lines", ",".join(map(str, lines)))] * (len(lines) <= SAMPLE),
        )
    if not len(rows):
        raise InputError("It has a header, but no rows of data.")
    return grid.slice(rows[0], len(rows)) if np.ptp(rows) < len(rows) else grid.take(rows), rows + 1


def _filled(grid: pa.Table) -> np.ndarray:
    """Whether each row has a cell that is not blank."""
    filled = np.zeros(len(grid), bool)
    for column in grid.itercolumns():
        filled |= pc.not_equal(pc.utf8_trim_whitespace(column), "").to_numpy()
        if filled.all():
            break
    return filled


def _rows(grid: pa.Table, rows: Iterable[int], width: int = HEAD) -> list[list[str]]:
    part = grid.select(range(min(grid.num_columns, width))).slice(0, max(rows) + 1).take(list(rows))
    return [list(map(str.strip, row)) for row in zip(*(column.to_pylist() for column in part), strict=True)]


def _find_header(head: list[list[str]]) -> tuple[int, int]:
    """The positions of the names and of the first row of data."""
    sample = head[1:][-SAMPLE:]
    dense = {
        j: cells for j, cells in enumerate(zip(*sample, strict=True)) if 2 * cells.count("") < len(sample)
    }
    numeric = {j for j, cells in dense.items() if 2 * sum(map(_is_number, cells)) > len(sample)}
    labels = {j: {cell for cell, count in Counter(cells).items() if count > 2} for j, cells in dense.items()}

    def like_data(row: list[str]) -> list[bool]:
        telling = (j for j in dense if row[j] and (j in numeric or labels[j] - {""}))
        return [_is_number(row[j]) if j in numeric else row[j] in labels[j] for j in telling]

    def covers(row: list[str]) -> float:  # The corner above any row names may be empty.
        return float(np.mean([bool(row[j]) for j in list(dense)[1:] or dense] or 1))

    at = next((i for i, row in enumerate(head) if covers(row) == 1 and not row[0].startswith(("#", "!"))), 0)
    if at and covers(head[at - 1]) >= 0.5 and np.mean(like_data(head[at]) or 0) > 0.5:
        at -= 1  # The names start with #, or leave a column out.
    start = at + 1
    while len(numeric) > 1 and len(like := like_data(head[start % len(head)])) > 1 and not any(like):
        # A second heading: units stand below the names, and groups, which repeat, above them.
        at = start if len(set(head[at])) < len(set(head[start])) else at
        start += 1
    return at, start


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell))


def _names(grid: pa.Table, row: int, short: bool) -> list[str]:
    names = [unicodedata.normalize("NFC", column[row].as_py().strip("\ufeff").strip()) for column in grid]
    if all(re.fullmatch(r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?", name) for name in names if name):
        numbers = [float(name.replace(",", ".")) for name in names if name]
        if any(left >= right for left, right in pairwise(numbers)):  # Positions and wavelengths rise.
            message = f"Line {row + 1} holds numbers, not names. With --no-header the columns are V1, V2, ..."
            raise InputError(message, Remedy("no_header", True))
    return ["", *names[:-1]] if short and not names[-1] else names  # R's write.table has no corner cell.


def _without_strays(grid: pa.Table, rows: np.ndarray, notes: list[str]) -> pa.Table:
    """Drop the unnamed columns that are mostly empty. The first of the others may hold row names."""
    names, kept, strays = grid.column_names, list[int](), []
    for j, name in enumerate(names):
        filled = rows[_filled(grid.select([j]))[rows]] if name in UNNAMED else rows
        if 2 * len(filled) < len(rows):
            strays += [f"{_letters(j)}{row + 1}" for row in filled]
            continue
        if (
            name in UNNAMED
            and not kept
            and len(cells := grid[j].take(rows).unique().to_pylist()) == len(rows)
        ):
            measured = all(map(_is_number, cells)) and not all(map(str.isdigit, cells))
            names[j] = name if measured else ROW_NAMES
        kept.append(j)
    notes += [f"Left out as lying beside the table, under no name: cell(s) {listing(strays)}."] * bool(strays)
    return grid.rename_columns(names).select(kept)


def _letters(column: int) -> str:
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def _headers_and_footers(grid: pa.Table, rows: np.ndarray) -> list[int]:
    """The header again; and at the end, a lone text, or a word such as Total that no other row has."""
    names = grid.column_names
    again = rows[pc.equal(grid[-1], names[-1]).to_numpy()[rows]] if len(names) > 1 else []
    found = [row for row in again[:HEAD] if _rows(grid, [row])[0][1:] == names[1:HEAD]]
    for row in rows[:0:-1]:
        cells = [(j, cell) for j, column in enumerate(grid) if (cell := column[row].as_py().strip())]
        j, first = cells[0]
        lone = len(cells) == 1 and len(names) > 2 and not _is_number(first)
        if not (lone or FOOTER.fullmatch(first)) or pc.sum(pc.equal(grid[j], grid[j][row])).as_py() > 1:
            break
        found.append(row)
    return found
