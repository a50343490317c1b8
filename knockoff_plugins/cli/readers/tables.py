"""Opens a table file of any supported format, and reads the columns asked for."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from ...errors import InputError, KnockoffError, Remedy, listing, require_choice
from ...inputs.table import raise_together
from .cells import MISSING, CellParser, settle_decimal
from .layout import HEAD, ROW_NAMES, Dialect, find_table
from .text import read_text
from .typed import TYPED, read_frames
from .workbooks import WORKBOOKS, read_sheets, sheet_grid

# In shorter columns the time goes to Python, which threads only slow down.
THREADED_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Table:
    """A file's cells, and each row's line. Only the columns asked for are parsed, so no other can fail."""

    cells: pa.Table
    lines: np.ndarray
    dialect: Dialect
    markers: tuple[str, ...] = MISSING

    @cached_property
    def names(self) -> list[str]:
        return self.cells.column_names

    def labels(self, name: str) -> pd.Series:
        """A column as it is written, to match ids by."""
        return self.cells[self.names.index(name)].cast(pa.string()).to_pandas().fillna("").str.strip()

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, cells=self.cells.take(rows), lines=self.lines[rows])

    def transposed(self) -> Self:
        """The first column gives the names, and the other names become the column of row names."""
        rows, samples = len(self.cells), self.names[1:]
        chunks = [
            chunk for column in self.cells.columns[1:] for chunk in column.cast(pa.large_string()).chunks
        ]
        order = np.arange(rows * len(samples)).reshape(-1, rows).T.ravel()
        flat = pa.chunked_array(chunks, pa.large_string()).take(order)
        columns = [flat.slice(row * len(samples), len(samples)) for row in range(rows)]
        cells = pa.table([pa.array(samples, pa.string()), *columns], [ROW_NAMES, *self.labels(self.names[0])])
        return replace(self, cells=cells, lines=np.array([f"of {sample!r}" for sample in samples]))

    def read(self, names: list[str], categorical: Collection[str] = ()) -> pd.DataFrame:
        """These columns. One error lists the faults of them all."""
        counts, known = Counter(self.names), dict(zip(self.names, self.cells.columns, strict=True))
        # Arrow's pool holds memory from the parse, which is quicker to reuse than fresh pages are to get.
        numbers = np.frombuffer(pa.allocate_buffer(8 * len(names) * len(self.lines))).reshape(
            -1, len(self.lines)
        )
        parsers = [CellParser(self.dialect, name, self.lines, len(names)) for name in names]

        def parse(parser: CellParser, place: np.ndarray) -> Any:
            """Put numbers in their place, and give anything else: labels, or a fault."""
            try:
                _require_own_name(parser.name, counts[parser.name])
                column = self._column(parser, known[parser.name], parser.name in categorical)
            except InputError as fault:
                return fault
            if column.dtype != float:
                return column
            place[:] = column
            return None

        with ThreadPoolExecutor(self.dialect.threads) as pool:
            found = list((pool.map if len(self.lines) >= THREADED_ROWS else map)(parse, parsers, numbers))
        faults = [each for each in found if isinstance(each, InputError)]
        others = {name: each for name, each in zip(names, found, strict=True) if each is not None}
        self.dialect.notes += _notes(parsers)
        numeric = [row for name, row in zip(names[:HEAD], numbers, strict=False) if name not in others]
        if self.markers and not faults and _ends_in_totals(numeric):
            message = f"Line {self.lines[-1]} holds the sums of the lines above, so it is no observation."
            faults.append(InputError(message, Remedy("skip_lines", self.lines[-1])))
        raise_together(faults)
        frame = pd.DataFrame(numbers.T, columns=names, copy=False)
        for name, column in others.items():
            frame[name] = column
        return frame

    def _column(self, parser: CellParser, cells: pa.ChunkedArray, categorical: bool) -> Any:
        own, kept = (
            marks_for(parser.name, each) for each in (self.dialect.missing, self.dialect.not_missing)
        )
        if cells.type in (pa.string(), pa.large_string()):
            column = parser.column(cells, frozenset({*self.markers, *own} - {*kept}), categorical)
        else:
            column = cells.to_pandas().astype("category") if categorical else cells.to_pandas()
        if not own:
            return column
        codes: list[object] = list(own)
        for text in own:  # so that -999 also covers -999.0
            with suppress(ValueError):
                codes.append(float(text.replace(self.dialect.decimal or ".", ".")))
        return pd.Series(column).mask(lambda values: values.isin(codes))


def _notes(parsers: list[CellParser]) -> list[str]:
    columns = defaultdict(list)
    for parser in parsers:
        for what in parser.seen:
            columns[what].append(repr(parser.name))
    return [f"{what}: column {listing(names)}." for what, names in columns.items()]


def marks_for(name: str, marks: Collection[str]) -> list[str]:
    """The marks that hold in a column. COLUMN=MARK is that column's alone: no cell has this text."""
    return [mark.removeprefix(f"{name}=") for mark in marks]


def _require_own_name(name: str, count: int) -> None:
    if not name or count > 1:
        fault = f"{count} columns are named {name!r}" if name else "A column has values, but no name"
        raise InputError(f"{fault}. Give each column a name of its own.", Remedy("ignore", name))


def _ends_in_totals(columns: list[np.ndarray]) -> bool:
    """Whether the last value is the sum of those above, in most columns where that cannot be chance."""
    telling = [
        each for each in columns if abs(each[-1]) > 0 and np.count_nonzero(abs(each[:-1][:HEAD]) > 0) > 3
    ]
    sums = sum(abs(np.nansum(each[:-1]) - each[-1]) <= 1e-3 * abs(each[-1]) for each in telling)
    return sums >= 2 and 2 * sums > len(telling)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in any error about it."""
    try:
        yield
    except (InputError, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: {cause}", *getattr(error, "remedies", ())) from error


def open_table(path: Path, dialect: Dialect, wanted: str | None = None) -> Table:
    """The table in a file, whose ending gives its format. Of several, the one with the column `wanted`."""
    suffix = path.suffix.lower()
    if suffix in (".numbers", ".json", ".zip"):
        raise InputError(f"{suffix} files cannot be read. Save the table as CSV, xlsx or Parquet.")
    try:
        with warnings.catch_warnings(action="ignore"):
            if suffix in TYPED:
                return _choose(read_frames(path, dialect.notes), _typed_table, dialect, wanted)
            if suffix in WORKBOOKS:
                return _choose(read_sheets(path), _sheet_table, dialect, wanted)
            return _choose({"": path}, _text_table, dialect, wanted)
    except ImportError as error:
        raise InputError(
            f"Reading {suffix} files needs {error.name}: install the extra 'formats'."
        ) from error
    except (KnockoffError, MemoryError, OSError):
        raise
    except Exception as error:  # Each library has errors of its own.
        cause = str(error).partition("\n")[0]
        raise InputError(f"It cannot be read as a {suffix} file: {cause}") from error


def _choose(parts: dict[str, Any], read: Callable[..., Table], dialect: Dialect, wanted: str | None) -> Table:
    if dialect.sheet is not None:
        require_choice("--sheet", dialect.sheet, filter(None, parts))
    if dialect.sheet is not None or len(parts) == 1:
        return read(parts[dialect.sheet or next(iter(parts))], dialect)
    tables = {}
    for title, part in parts.items():
        with suppress(InputError):
            tables[title] = read(part, replace(dialect, notes=[f"The table is {title!r}."]))
    titles = [title for title, table in tables.items() if min(table.cells.shape) > 1]
    titles = [title for title in titles if wanted in tables[title].names] or titles
    if len(titles) != 1:
        choices = listing(map(repr, titles or parts)) or "none"
        raise InputError(f"One table is needed, and it has: {choices}.", Remedy("sheet", None))
    dialect.notes += tables[titles[0]].dialect.notes
    return replace(tables[titles[0]], dialect=replace(tables[titles[0]].dialect, notes=dialect.notes))


def _text_table(path: Path, dialect: Dialect) -> Table:
    cells, lines = find_table(*read_text(path, dialect), dialect)
    head = [chunk for column in cells.slice(0, HEAD).columns[:HEAD] for chunk in column.chunks]
    dialect.decimal = dialect.decimal or settle_decimal(pa.concat_arrays(head))
    return Table(cells, lines, dialect)


def _sheet_table(rows: list[Any], dialect: Dialect) -> Table:
    return Table(*find_table(sheet_grid(rows, dialect), [], dialect), dialect)


def _typed_table(frame: pd.DataFrame, dialect: Dialect) -> Table:
    if dialect.skip_lines or dialect.separator or not dialect.header:
        raise InputError("--skip-lines, --separator and --no-header apply only to text and workbooks.")
    if not isinstance(frame.index, pd.RangeIndex | pd.MultiIndex):
        frame.insert(0, ROW_NAMES, frame.index.astype(str))
    cells = pa.table([pa.array(column) for _, column in frame.items()], list(map(str, frame)))
    return Table(cells, np.arange(len(frame)) + 1, dialect, ())
