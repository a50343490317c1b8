"""Turns a column of text cells into numbers or labels, and refuses what could be read in two ways."""

from __future__ import annotations

import re
import unicodedata
import warnings
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from shlex import quote
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError, KnockoffWarning
from .records import Dialect

MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
# SAS and Stata write a point for a missing number. Among labels it may be a label.
MISSING_NUMBER = "."
THOUSANDS = {",": ",", ".": r"\.", "'": "['’]", "space": "[ \u00a0\u202f\u2009]"}
# Digits with nothing but signs around them, such as (1.5), 12% and <0.1.
NUMBER_LIKE = r"^[^\pL\pN]*\p{Nd}[\p{Nd}\pZ.,'’]*([eE][+-]?\d+)?[^\pL\pN]*$"
EVIDENCE_CELLS = 200_000


def number_pattern(decimal: str, thousands: str | None) -> str:
    """The regular expression of a number in one notation."""
    point = re.escape(decimal)
    grouped = rf"|[1-9]\d{{0,2}}({THOUSANDS[thousands]}\d{{3}})+" if thousands else ""
    return rf"(?i)^[+−-]?(((\d+{grouped})({point}\d*)?|{point}\d+)(e[+-]?\d+)?|inf|infinity)$"


def settle_decimal(cells: pa.Array, dialect: Dialect) -> str:
    """The decimal mark: a point, unless a flag or the numbers of a file with semicolons say otherwise."""
    if dialect.decimal or dialect.thousands or dialect.separator != ";":
        return dialect.decimal or ("," if dialect.thousands == "." else ".")
    cells = cells.slice(0, EVIDENCE_CELLS)
    marked = cells.filter(pc.match_substring_regex(cells, r"^[+−-]?\d+[.,]\d+([eE][+-]?\d+)?$"))
    certain = marked.filter(pc.invert(pc.match_substring_regex(marked, r"^[+−-]?[1-9]\d{0,2}[.,]\d{3}$")))
    if len(marked) and not len(certain):
        raise InputError(
            f"In a file with semicolons, {marked[0].as_py()!r} may have decimals or thousands. "
            "Say which with --decimal or --thousands."
        )
    return "," if 2 * pc.match_substring(certain, ",").true_count > len(certain) else "."


@dataclass(frozen=True, eq=False)
class CellParser:
    """Reads the columns of one file, whose rows are on `lines`."""

    dialect: Dialect
    lines: np.ndarray

    @cached_property
    def markers(self) -> pa.Array:
        """The texts that mean a missing cell."""
        texts = {*MISSING, *self.dialect.missing} - {*self.dialect.not_missing}
        return pa.array(["", *texts], pa.large_string())

    def column(self, name: str, cells: pa.Array, categorical: bool) -> Any:
        """Floats if every cell is a number, and else labels."""
        present = _without(cells, pc.is_in(cells, self.markers))
        if not categorical:
            candidates = _without(present, pc.equal(present, MISSING_NUMBER))
            if (numbers := self._numbers(candidates)) is not None:
                return numbers
            self._refuse_broken_numbers(name, candidates)
        labels = (
            pc.utf8_normalize(present, "NFC") if not pc.all(pc.string_is_ascii(present)).as_py() else present
        )
        _warn_of_lost_code(name, cells, labels)
        return _labels(name, labels, categorical)

    def _is_number(self, cells: pa.Array) -> pa.Array:
        return pc.match_substring_regex(
            cells, number_pattern(self.dialect.decimal or ".", self.dialect.thousands)
        )

    def _numbers(self, cells: pa.Array) -> np.ndarray | None:
        decimal, thousands = self.dialect.decimal or ".", self.dialect.thousands
        if decimal == "." and not thousands:
            try:
                return _floats(cells)
            except pa.ArrowInvalid:
                pass
        if self._is_number(cells).false_count:
            return None
        if thousands:
            cells = pc.replace_substring_regex(cells, THOUSANDS[thousands], "")
        for old, new in (("−", "-"), ("+", ""), (decimal, ".")):
            cells = pc.replace_substring(cells, old, new)
        return _floats(cells)

    def _refuse_broken_numbers(self, name: str, cells: pa.Array) -> None:
        """Raise for a column of numbers in another notation, or with a stray word, naming the line."""
        if not _meant_as_numbers(cells):
            return
        row = pc.index(self._is_number(cells), False).as_py()
        text, line = cells[row].as_py(), self.lines[row]
        remedy = (
            f"Correct it, or add --missing={quote(text)} if it marks a missing cell, or --skip-lines {line}"
        )
        if notations := _notations(cells):
            remedy = f"Add {' or '.join(notations)} if that is how numbers are written"
        raise InputError(
            f"Line {line}, column {name!r}: {text!r} cannot be read as a number. {remedy}. For a column "
            f"of labels add --categorical {quote(name)}, and to leave it out, --ignore {quote(name)}."
        )


def _meant_as_numbers(cells: pa.Array) -> bool:
    """Whether most cells look like numbers, or many different ones do beside a few frequent words."""
    every, distinct = (pc.match_substring_regex(texts, NUMBER_LIKE) for texts in (cells, cells.unique()))
    return every.true_count > every.false_count or distinct.true_count > max(10, distinct.false_count)


def _notations(cells: pa.Array) -> list[str]:
    """The flags under which every cell is a number: the simplest for each decimal mark."""
    fitting: dict[str, str] = {}
    for thousands, decimal in product((None, *THOUSANDS), ".,"):
        pattern = number_pattern(decimal, thousands)
        if decimal != thousands and not pc.match_substring_regex(cells, pattern).false_count:
            fitting.setdefault(
                decimal, f'--decimal "{decimal}"' + (f' --thousands "{thousands}"' if thousands else "")
            )
    return list(fitting.values())


def _without(cells: pa.Array, mask: pa.Array) -> pa.Array:
    return pc.if_else(mask, None, cells) if mask.true_count else cells


def _floats(cells: pa.Array) -> np.ndarray:
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _labels(name: str, cells: pa.Array, categorical: bool) -> Any:
    levels = cells.drop_null().unique().to_pylist()
    if not categorical and {level.lower() for level in levels} <= {"true", "false"}:
        return pc.equal(pc.utf8_lower(cells), "true").cast(pa.float64()).to_numpy(zero_copy_only=False)
    _warn_of_lookalikes(name, levels)
    labels = cells.to_numpy(zero_copy_only=False)
    return pd.Categorical(labels) if categorical else labels


def _warn_of_lost_code(name: str, cells: pa.Array, labels: pa.Array) -> None:
    """Among codes such as EU and AS, NA may well be North America."""
    lost = pc.and_(pc.equal(cells, "NA"), labels.is_null()).true_count
    if lost and not pc.match_substring_regex(labels, "^[A-Z]{2}$").false_count:
        message = f"Column {name!r}: NA was read as missing. If it is a label, add --not-missing NA."
        warnings.warn(message, KnockoffWarning, stacklevel=1)


def _warn_of_lookalikes(name: str, levels: list[str]) -> None:
    seen: dict[str, str] = {}
    for level in levels:
        twin = seen.setdefault(unicodedata.normalize("NFKC", level).casefold().rstrip("."), level)
        if twin != level and len(level) > 2:  # Case tells short codes apart, such as genotypes Aa and AA.
            message = f"Column {name!r} has both {twin!r} and {level!r}. They count as different categories."
            warnings.warn(message, KnockoffWarning, stacklevel=1)
            return
