"""Delimited text as a grid of cells, parsed by Arrow."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
import zlib
from itertools import groupby, islice
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...errors import InputError, Remedy
from ...parallel.limits import require_memory
from .layout import HEAD, Dialect, grid_of

CODECS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
# A comma comes late, since it also occurs inside the numbers of files that use the others.
SEPARATORS = "\t;,|"


def read_text(path: Path, dialect: Dialect) -> tuple[pa.Table, list[int]]:
    """A row of cells for each line, and the rows that had to be cut or filled to the usual width."""
    data = _as_utf8(path, dialect.encoding)
    separator = dialect.separator = dialect.separator or _separator(_head(data))
    if separator == " ":
        dialect.notes += ["Spaces were read as separators."] * (" " in _head(data)[-1].strip())
        data, separator = _unaligned(data)
    elif b'"' in data and b' "' in data:  # Arrow takes a quotation mark after padding for part of the cell.
        data = re.sub(b'(%s) +"' % re.escape(separator.encode()), rb'\1"', data)
    return _parse(data, separator, dialect.threads >= pa.cpu_count())


def _unaligned(data: bytes) -> tuple[bytes, str]:
    """The text with one separator between cells. If wide gaps part all columns, a cell may hold a space."""
    if b"  " not in data and b"\t" not in data:
        return data, " "
    wide, every = ({len(re.split(gap, line.strip())) for line in _head(data)} for gap in (r"\s\s+", r"\s+"))
    if len(wide) == 1 < len(every) and wide != {1}:
        return b"\n".join(re.sub(rb"\s\s+", b"\t", line.strip()) for line in data.splitlines()), "\t"
    return b"\n".join(b" ".join(line.split()) for line in data.splitlines()), " "


def _parse(data: bytes, separator: str, all_cores: bool) -> tuple[pa.Table, list[int]]:
    width = 1 + mode(line.count(separator) for line in reversed(_head(data)))
    odd = dict[int, str]()
    try:
        cells = _cells(data, separator, width, all_cores, None)
    except pa.ArrowInvalid:  # Only a single thread can tell the numbers of the rows that have another width.
        cells = _cells(
            data, separator, width, False, lambda row: odd.update({row.number - 1: row.text}) or "skip"
        )
    rows = {at: next(csv.reader([text[:100_000]], delimiter=separator)) for at, text in odd.items()}
    if odd:
        places = np.r_[np.setdiff1d(np.arange(len(cells) + len(odd)), list(odd)), list(odd)]
        cells = pa.concat_tables([cells, grid_of(rows.values(), width)]).take(places.argsort())
    if b'"' in data and len(cells) < data.count(b"\n"):
        _refuse_open_quote(cells, separator)
    return cells, [at for at, row in rows.items() if len(row) < width or "".join(row[width:]).strip()]


def _cells(data: bytes, separator: str, width: int, threaded: bool, on_odd_row: Any) -> pa.Table:
    names = list(map(str, range(width)))
    return pa.csv.read_csv(
        pa.BufferReader(data or b"\n"),
        pa.csv.ReadOptions(use_threads=threaded, block_size=2**20 + 4000 * width, column_names=names),
        pa.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=b'"' in data,
            ignore_empty_lines=False,
            invalid_row_handler=on_odd_row,
        ),
        pa.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
    )


def _as_utf8(path: Path, encoding: str | None) -> bytes:
    codec, data = CODECS.get(path.suffix.lower(), io), io.BytesIO()
    # At its peak, reading takes three to seven times the text's size, and numbers pack threefold.
    size = 5 * path.stat().st_size * (1 if codec is io else 3)
    require_memory(size / 8, "Reading this file", "Convert it to Parquet, which needs less.")
    try:
        with codec.open(path, "rb") as file:
            text = io.TextIOWrapper(file, encoding or json.detect_encoding(file.peek(4)))
            data.writelines(map(str.encode, iter(lambda: text.read(2**16), "")))
        return data.getvalue()
    except UnicodeError as error:
        raise InputError(
            f"It is not {encoding or 'Unicode'} text. Name its encoding with --encoding: in Western Europe "
            "and the Americas, Excel writes cp1252. Other formats need their ending, such as .xlsx.",
            Remedy("encoding", "cp1252"),
        ) from error
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"It is damaged or cut short: {error}.") from error


def _head(data: bytes) -> list[str]:
    """The first lines that are no comments, with what is in quotes left out."""
    lines = islice((line for line in io.BytesIO(data) if line.strip() and line[:1] not in b"#!"), HEAD)
    return re.sub(r'"[^"]*"', "", b"".join(lines).decode()).rstrip("\n").split("\n")


def _separator(head: list[str]) -> str:
    """The mark that cuts the longest run of lines into equal numbers of cells, or else a space."""

    def longest_run(mark: str) -> int:
        return max(len(list(run)) for count, run in groupby(line.count(mark) for line in head) if count)

    usual = [mark for mark in SEPARATORS if 2 * sum(mark in line for line in head) > len(head)]
    return head[0][4] if re.match("sep=.", head[0]) else max(usual, key=longest_run, default=" ")


def _refuse_open_quote(cells: pa.Table, separator: str) -> None:
    """Raise if a cell that spans lines holds what look like whole rows."""
    whole_row = rf"\n([^\n]*\x{{{ord(separator):x}}}){{{np.clip(cells.num_columns - 1, 1, 100)}}}"
    for column in cells.itercolumns():
        if (row := pc.index(pc.match_substring_regex(column, whole_row), True).as_py()) >= 0:
            raise InputError(f"Line {row + 1} has a quotation mark that is not closed.")
