"""The flags that name a table and its columns, shared by every command that reads one."""

from __future__ import annotations

import argparse
import codecs
import unicodedata
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError, listing, unknown_name
from .readers.records import Dialect

if TYPE_CHECKING:
    import pandas as pd

COLUMNS: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN"}
SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def add_data_arguments(parser: argparse.ArgumentParser, *, file_required: bool = True) -> None:
    """Add FILE, and the flags that `load_data` reads, to a command's parser."""
    parser.add_argument(
        "file",
        metavar="FILE",
        type=Path,
        nargs=None if file_required else "?",
        help="a table with a row per observation: CSV or TSV (also .gz), .parquet or .xlsx",
    )
    add = parser.add_argument_group(
        "columns", "A list of columns takes names, and patterns like 'gene_*'."
    ).add_argument
    add("-t", "--target", metavar="COLUMN", help="the response")
    add("--time", metavar="COLUMN", help="for survival: the follow-up time")
    add("--event", metavar="COLUMN", help="for survival: 1 for an event, 0 if censored")
    add("--features", **COLUMNS, help="use only these (default: all others)")
    add("--ignore", **COLUMNS, help="leave these out, such as ids and dates")
    add("--categorical", **COLUMNS, help="read these as labels, though they look like numbers")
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
        default=Dialect.encoding,
        metavar="NAME",
        help="such as cp1252 (default: UTF-8)",
    )
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add(
        "--skip-lines",
        type=_spans,
        action="extend",
        default=[],
        metavar="LINES",
        help="such as 1-2,310: titles, totals",
    )
    add("--no-header", action="store_true", help="the file has no column names: call them V1, V2, ...")
    add("--missing", **texts, help="further marks of a missing cell, such as -999")
    add("--not-missing", **texts, help="usual marks of a missing cell that are labels here, such as NA")


def load_data(args: argparse.Namespace, *, target_required: bool = True) -> tuple[pd.DataFrame, Any]:
    """Read the table that the flags of `add_data_arguments` describe.

    Returns
    -------
    X : DataFrame
        The features, in the file's order, with any covariates.
    y : Series, DataFrame or None
        The target; time and event for survival; None if neither is named nor required.
    """
    from .readers.tables import open_table, reading

    with reading(args.file):
        table = open_table(args.file, _dialect(args))
        response = _response_columns(args, table.names, target_required)
        features = _feature_columns(args, table.names, response)
        frame = table.read(
            features + response, set(match_columns("--categorical", args.categorical, table.names))
        )
    return frame[features], frame[response[0] if len(response) == 1 else response] if response else None


def match_columns(flag: str, asked: Iterable[str], names: list[str]) -> list[str]:
    """The columns that a flag's names, patterns and comma-separated lists stand for."""
    found = []
    for text in asked:
        if text not in names and "," in text:
            found += match_columns(flag, filter(None, map(str.strip, text.split(","))), names)
        elif text not in names and (matches := [name for name in names if fnmatchcase(name, text)]):
            found += matches
        else:
            found.append(find_column(flag, text, names))
    return list(dict.fromkeys(found))


def find_column(flag: str, text: str, names: list[str]) -> str:
    """The column of this name, in any letter case if that leaves no doubt."""
    if text in names:
        return text
    alike = [
        name for name in names if name.casefold() == unicodedata.normalize("NFC", text.strip()).casefold()
    ]
    if len(alike) == 1:
        return alike[0]
    hint = " If the file has more columns, name its --separator." if len(names) == 1 else ""
    raise InputError(f"{unknown_name(f'{flag} column', text, names)}{hint}")


def _response_columns(args: argparse.Namespace, names: list[str], required: bool) -> list[str]:
    given = {
        f"--{flag}": text for flag in ("target", "time", "event") if (text := getattr(args, flag)) is not None
    }
    if list(given) not in (["--target"], ["--time", "--event"]) and (given or required):
        raise InputError(
            "Name the response with --target COLUMN, or for survival with --time COLUMN and --event COLUMN. "
            f"The columns are {listing(names, 30)}."
        )
    response = [find_column(flag, text, names) for flag, text in given.items()]
    if len(set(response)) < len(response):
        raise InputError("--time and --event must be different columns.")
    return response


def _feature_columns(args: argparse.Namespace, names: list[str], response: list[str]) -> list[str]:
    wanted = set(match_columns("--features", args.features, names) or names)
    wanted -= set(match_columns("--ignore", args.ignore, names))
    wanted |= set(match_columns("--covariates", getattr(args, "covariates", ()), names))
    features = [name for name in names if name in wanted and name not in response]
    if not features:
        raise InputError("No column is left as a feature.")
    return features


def _dialect(args: argparse.Namespace) -> Dialect:
    return Dialect(
        encoding=args.encoding,
        separator=args.separator,
        decimal=args.decimal,
        thousands=args.thousands,
        sheet=args.sheet,
        header=not args.no_header,
        skip_lines=tuple(args.skip_lines),
        missing=tuple(args.missing),
        not_missing=tuple(args.not_missing),
    )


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
    return Dialect.encoding if codecs.lookup(name).name == "utf-8" else name


def _spans(text: str) -> list[range]:
    try:
        ends = [(int(part.partition("-")[0]), int(part.rpartition("-")[2])) for part in text.split(",")]
    except ValueError:
        ends = []
    if not ends or not all(1 <= first <= last for first, last in ends):
        raise argparse.ArgumentTypeError(f"expected line numbers such as 1-2,310, not {text!r}")
    return [range(first, last + 1) for first, last in ends]
