"""What a command needs to read tables and write results: ours, or one that a plugin adds."""

from __future__ import annotations

import argparse
import codecs
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError, KnockoffWarning
from .names import find_column, match_columns
from .output import add_output_arguments, check_writable, deliver, ending_in, run_record

if TYPE_CHECKING:
    import pandas as pd

__all__ = [
    "add_data_arguments",
    "add_output_arguments",
    "check_writable",
    "deliver",
    "ending_in",
    "find_column",
    "load_data",
    "match_columns",
    "read_frame",
    "run_record",
]

COLUMNS: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN"}
SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def add_data_arguments(parser: argparse.ArgumentParser, *, file_required: bool = True) -> None:
    """Add FILE, and the flags that `load_data` reads, to a command's parser."""
    parser.add_argument(
        "file",
        metavar="FILE",
        type=Path,
        nargs=None if file_required else "?",
        help="a table: text such as CSV, a workbook, Parquet, or a file of Stata, SPSS, SAS or R",
    )
    add = parser.add_argument_group(
        "columns", "A list of columns takes names, and patterns like 'gene_*'."
    ).add_argument
    add("-t", "--target", metavar="COLUMN", help="the response")
    add("--time", metavar="COLUMN", help="for survival: the follow-up time")
    add(
        "--event", metavar="COLUMN", help="for survival: the status, such as 1 for an event and 0 if censored"
    )
    add("--features", **COLUMNS, help="use only these (default: all others)")
    add("--ignore", **COLUMNS, help="leave these out")
    add("--categorical", **COLUMNS, help="read these as labels, though they look like numbers")
    add("--outcomes", type=Path, metavar="FILE", help="a second table, with the response and any covariates")
    add("--id", metavar="COLUMN", help="the sample ids, which join the two tables (default: found)")
    add(
        "--transpose",
        action="store_true",
        help="FILE has a column for each sample, and a row for each feature",
    )
    texts = {**COLUMNS, "metavar": "TEXT"}
    add = parser.add_argument_group("how the file is written").add_argument
    add(
        "--separator",
        "--sep",
        type=_separator,
        metavar="CHAR",
        help="a character, tab or space (default: detected)",
    )
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add(
        "--thousands",
        choices=(",", ".", "'", "space"),
        metavar="MARK",
        help="the thousands mark: , . ' or space",
    )
    add(
        "--encoding",
        type=_encoding,
        metavar="NAME",
        help="such as cp1252 (default: Unicode)",
    )
    add("--sheet", metavar="NAME", help="the sheet of a workbook, or the object in an R file")
    add(
        "--skip-lines",
        type=_spans,
        action="extend",
        default=[],
        metavar="LINES",
        help="such as 1-2,310: titles, totals",
    )
    add("--no-header", action="store_true", help="the file has no column names: call them V1, V2, ...")
    add("--missing", **texts, help="further marks of a missing cell: -999, or age=99 for one column")
    add("--not-missing", **texts, help="values that only look like such marks, as NA or -999 can")


def load_data(args: argparse.Namespace, *, target_required: bool = True) -> tuple[pd.DataFrame, Any]:
    """Read the table that the flags of `add_data_arguments` describe.

    Ids, dates and free text are set aside. Each note on how the file was read comes as a `KnockoffWarning`.

    Returns
    -------
    X : DataFrame
        The features, in the file's order, with any covariates.
    y : Series, DataFrame or None
        The target; time and event for survival; None if neither is named nor required.
    """
    from .loading import load

    notes: list[str] = []
    data = load(args, notes, target_required)
    if data.subject is not None:
        notes.append(f"{data.subject.name!r} is an id with repeats, so the rows may not be independent.")
    _warn(notes)
    return data.X, data.y


def read_frame(
    path: str | Path,
    *,
    text: Collection[str] = (),
    columns: Collection[str] | None = None,
    header: bool = True,
    notes: list[str] | None = None,
) -> pd.DataFrame:
    """Read a table file of any supported format, as the command does when it is given no flag.

    Parameters
    ----------
    text
        Columns to keep as labels, though they look like numbers, such as ids.
    columns
        Read only these, as far as the file has them. A fault in another column then does no harm.
    header
        False if the file has no column names. They are then V1, V2, ...
    notes
        A list that takes the notes on how the file was read. Without one, they come as warnings.

    Returns
    -------
    DataFrame
        Numbers are floats. An unnamed column of row names is the index.
    """
    from .readers.layout import ROW_NAMES, Dialect
    from .readers.tables import open_table, reading

    dialect = Dialect(header=header, notes=[] if notes is None else notes)
    try:
        with reading(Path(path)):
            table = open_table(Path(path), dialect)
            names = [
                name for name in table.names if name != ROW_NAMES and (columns is None or name in columns)
            ]
            frame = table.read(names, text)
    except InputError as error:  # Its remedies are flags for a command's FILE.
        raise InputError(str(error)) from error
    _warn(dialect.notes if notes is None else [])
    frame = frame.astype({name: object for name in text if name in frame})
    return frame.set_axis(table.labels(ROW_NAMES).to_numpy()) if ROW_NAMES in table.names else frame


def _warn(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(note, KnockoffWarning, stacklevel=3)


def _separator(text: str) -> str:
    separator = SEPARATOR_NAMES.get(text, text)
    if len(separator) != 1 or separator in '"\r\n':
        raise argparse.ArgumentTypeError(f"expected one character, tab or space, not {text!r}")
    return separator


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name


def _spans(text: str) -> list[range]:
    try:
        ends = [(int(part.partition("-")[0]), int(part.rpartition("-")[2])) for part in text.split(",")]
    except ValueError:
        ends = []
    if not ends or not all(1 <= first <= last for first, last in ends):
        raise argparse.ArgumentTypeError(f"expected line numbers such as 1-2,310, not {text!r}")
    return [range(first, last + 1) for first, last in ends]
