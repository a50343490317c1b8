"""Turns a column of text cells into numbers or labels, and refuses what could be read in two ways."""

import re
import unicodedata
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError, Remedy, listing
from .layout import Dialect

MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
# Stands for a formula that no spreadsheet program has calculated.
UNSAVED = "#UNSAVED"
SPREADSHEET_ERROR = r"^#[A-ZА-Я¡¿/0]{3,12}[!?]$"
# Among labels these may be labels. "None", "-" and "ND" are not here, since they may mean zero.
NO_NUMBER = r"(?i)^(\.|\?|--+|n\.?/?a\.?|\[?(missing|unknown|not (available|applicable|reported))\]?)$"
THOUSANDS = {",": ",", ".": r"\.", "'": "['’]", "space": "[ \u00a0\u202f\u2009]"}
UNITS = r"^([$€£¥] ?)?(?P<number>.*?)([ \x{a0}\x{202f}]?[%$€£¥])?$"
# Digits with nothing but signs around them, such as (1.5), 1.99. and <0.1.
SIGNS = r"[ -/:-@\[-`{-~\xa0-\xb1\x{2000}-\x{22ff}]*"
NUMBER_LIKE = rf"^{SIGNS}[0-9０-９][0-9０-９．.,'’ \xa0\x{{202f}}\x{{2009}}]*([eE][+-]?\d+)?{SIGNS}$"
DEBIT = r"^\((.+)\)$|^(.+)-$"
DOTTED_DATE = r"^\d\d?\.\d\d?\.(\d\d)?\d\d$|^\d{4}\.\d\d?\.\d\d?$"
COMMAS = "Commas were read as decimal marks"
PROBED = 20
TEXT = pd.Series([""]).dtype


def _matches(cells: Any, pattern: str) -> Any:
    return pc.match_substring_regex(cells, pattern)


def _count(mask: Any) -> int:
    return pc.sum(mask).as_py() or 0


def _grouping(decimal: str) -> str:
    return "|".join(pattern for mark, pattern in THOUSANDS.items() if mark != decimal)


def _is_number(cells: Any, decimal: str) -> Any:
    point, grouped = re.escape(decimal), rf"[1-9]\d{{0,2}}(({_grouping(decimal)})\d{{3}})+"
    return _matches(
        cells, rf"(?i)^[+−-]?(((\d+|{grouped})({point}\d*)?|{point}\d+)(e[+-]?\d+)?|inf|infinity)$"
    )


def _bare(cells: Any) -> Any:
    return pc.replace_substring_regex(cells, UNITS, r"\2")


def settle_decimal(cells: Any) -> str | None:
    """The decimal mark that more cells need; None if each could have either, as 1,234 and 1.234 can."""
    marked = _bare(pc.utf8_trim_whitespace(cells.filter(_matches(cells, r"\d[.,]\d"))))
    points, commas = (_count(_is_number(marked, mark)) for mark in ".,")
    return None if points == commas else "." if points > commas else ","


class CellParser:
    """Reads one column of a table, whose rows are at `places`. `seen` gathers what deserves a note."""

    def __init__(self, dialect: Dialect, name: str, places: np.ndarray, width: int) -> None:
        self.dialect, self.name, self.places, self.width = dialect, name, places, width
        self.seen: list[str] = []
        # 1.234 is a fraction, unless decimal commas were seen, or semicolons hint at them.
        self.has_points = dialect.decimal == "." or (dialect.decimal is None and dialect.separator != ";")

    def column(self, cells: Any, missing: frozenset[str], categorical: bool) -> Any:
        """Floats if every cell is a number, and else labels."""
        cells = pa.concat_arrays(cells.chunks)  # Arrow 16 corrupts the text of a slice that it masks.
        if not categorical and (numbers := self._plain(cells, _as_array(missing))) is not None:
            return numbers
        # The rest is done once for each distinct text.
        encoded = cells.dictionary_encode("encode")
        texts, self.codes = pc.utf8_trim_whitespace(encoded.dictionary), encoded.indices.to_numpy()
        # Arrow compiles a pattern at each call, so a few words are spared those that cannot match.
        sample = "".join(filter(None, texts[:PROBED].to_pylist()))
        only_words = len(texts) <= PROBED and not re.search(r"[\d#]", sample)
        if not only_words and _count(pc.equal(texts, UNSAVED)):
            raise InputError(
                f"Column {self.name!r} holds formulae that have no saved values. Open the workbook in a "
                "spreadsheet program, and save it again.",
                Remedy("ignore", self.name),
            )
        present = _without(texts, pc.is_in(texts, _as_array(missing)))
        present = present if only_words else self._blank(present, SPREADSHEET_ERROR)
        if not (categorical or only_words) and _meant_as_numbers(
            _without(present, _matches(present, NO_NUMBER)), self.codes
        ):
            if not self._are_grades(present):
                return self._numbers(self._blank(present, NO_NUMBER))[self.codes]
            self.seen.append("Grades or ranges, such as 2+ and <40, were read as labels")
        if (
            "NA" in missing
            and present.null_count
            and _count(pc.equal(texts, "NA"))
            and pc.all(_matches(present, "^[A-Z]{2}$")).as_py()
        ):
            self.seen.append("NA was read as missing (if it is a label, add --not-missing NA)")
        return self._labels(present, categorical).take(self.codes)

    def _plain(self, cells: Any, markers: pa.Array) -> np.ndarray | None:
        """The column, if Arrow reads it as it stands, or with its decimal commas as points."""
        cells = written = _without(cells, pc.is_in(cells, markers))
        if not self.has_points:
            *layout, data = cells.buffers()
            swapped = data.to_pybytes().translate(bytes.maketrans(b",.", b".,"))
            cells = pa.Array.from_buffers(cells.type, len(cells), [*layout, pa.py_buffer(swapped)])
        commas = not self.has_points and not cells.equals(written)
        try:
            if len(cells) > 10 * PROBED:  # Arrow is slow to fail on a long column of words.
                cells[:PROBED].cast(pa.float64())
            numbers = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return None
        if commas and self.dialect.decimal:
            self.seen.append(COMMAS)
        return numbers if self.dialect.decimal or not commas else None

    def _are_grades(self, texts: Any) -> bool:
        """Whether there are few texts, and many cells have digits but are no numbers, as 2+ and <40 are."""
        if len(texts) > min(10, len(self.codes) / 4):
            return False
        graded = pc.and_not(
            _matches(texts, r"\d"),
            _is_number(_bare(texts), self.dialect.decimal or settle_decimal(texts) or "."),
        )
        return graded.take(self.codes).true_count > len(self.codes) / 10

    def _blank(self, cells: Any, pattern: str) -> Any:
        found = _matches(cells, pattern)
        for text in cells.filter(found).to_pylist():
            self.seen.append(f"{text!r} was read as a missing cell")
        return _without(cells, found)

    def _numbers(self, written: Any) -> np.ndarray:
        signs = pc.replace_substring_regex(written, "[^%$€£¥]", "").drop_null().unique().to_pylist()
        cells = _bare(written) if len(signs) == 1 and signs[0] else written
        if cells is not written:
            self.seen.append(f"The sign {signs[0]} was dropped from numbers")
        # Brackets around every number, or beside minus signs, must mean something else.
        debits = _matches(cells, DEBIT)
        if debits.true_count and debits.false_count and not _count(_matches(cells, "^[-−]")):
            cells = pc.replace_substring_regex(cells, DEBIT, r"-\1\2")
            self.seen.append("Numbers such as (1.5) or 1.5- were read as negative")
        decimal = self.dialect.decimal or settle_decimal(cells) or self._only_reading(cells)
        if _count(broken := pc.invert(_is_number(cells, decimal))):
            raise self._unreadable(written, broken)
        bare = pc.replace_substring_regex(cells, _grouping(decimal), "")
        if not bare.equals(cells):
            self.seen.append("Marks between thousands were dropped")
        if _count(pc.match_substring(bare, ",")):
            self.seen.append(COMMAS)
        for old, new in (("−", "-"), ("+", ""), (",", ".")):
            bare = pc.replace_substring(bare, old, new)
        return bare.cast(pa.float64()).to_numpy(zero_copy_only=False)

    def _only_reading(self, cells: Any) -> str:
        """The decimal mark where no cell settles it."""
        doubtful = _matches(cells, r"^[+−-]?\d+,\d{3}$" if self.has_points else r"^[+−-]?\d+[.,]\d{3}$")
        if _count(doubtful):
            raise InputError(
                f"{self._place(cells, doubtful)} may have decimals or thousands. Say which mark the "
                'file has for decimals, with --decimal "." or --decimal ",".',
                Remedy("decimal", None),
            )
        return "."

    def _place(self, cells: Any, mask: Any) -> str:
        code = pc.index(mask, True).as_py()
        line = self.places[np.argmax(self.codes == code)]
        return f"Line {line}, column {self.name!r}: {cells[code].as_py()!r}"

    def _unreadable(self, cells: Any, broken: Any) -> InputError:
        """A few stray texts can be called missing. A bound such as <0.1 is no missing value."""
        texts = cells.filter(broken).to_pylist()
        others = f", nor can {listing(map(repr, texts[1:]), 3)}" if texts[1:] else ""
        few = len(texts) <= 3 and not any(re.match("[<>≤≥]", text) for text in texts)
        narrow = self.width <= 50  # A mark for one column is safer, but hundreds of flags help nobody.
        return InputError(
            f"{self._place(cells, broken)} cannot be read as a number{others}. Correct it, or see "
            "--missing, --categorical and --ignore.",
            Remedy("missing", {self.name: texts} if narrow else texts)
            if few
            else Remedy("ignore", self.name),
        )

    def _labels(self, texts: Any, categorical: bool) -> Any:
        levels = [level and unicodedata.normalize("NFC", level) for level in texts.to_pylist()]
        if not categorical and {level.lower() for level in levels if level} <= {"true", "false"}:
            return np.array([level and level.lower() == "true" for level in levels], float)
        first: dict[str, str] = {}
        for level in filter(None, levels):
            twin = first.setdefault(unicodedata.normalize("NFKC", level).casefold().rstrip("."), level)
            if twin != level and len(level) > 2:  # Case tells short codes apart, such as genotypes Aa and AA.
                self.seen.append(f"{twin!r} and {level!r} count as different categories")
                break
        return pd.Categorical(levels) if categorical else pd.array(levels, TEXT)


@cache
def _as_array(markers: frozenset[str]) -> pa.Array:
    return pa.array(["", *markers])


def _meant_as_numbers(texts: Any, codes: np.ndarray) -> bool:
    """Whether most cells look like numbers, or many different ones do beside a few frequent words."""
    distinct = pc.and_not(_matches(texts, NUMBER_LIKE), _matches(texts, DOTTED_DATE))
    every = distinct.take(codes)
    return every.true_count > every.false_count or distinct.true_count > max(10, distinct.false_count)


def _without(cells: Any, mask: Any) -> Any:
    return pc.if_else(mask, None, cells) if pc.any(mask).as_py() else cells
