"""The sheets of a workbook as grids of text cells."""

from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import Any

import pyarrow as pa

from .cells import UNSAVED, settle_decimal
from .layout import Dialect, grid_of

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")


def read_sheets(path: Path) -> dict[str, list[Any]]:
    """The rows of values in each sheet."""
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        book = import_module("python_calamine").load_workbook(path)
        return {title: book.get_sheet_by_name(title).to_python(False) for title in book.sheet_names}
    sheets, saved = _xlsx(path, data_only=False), None
    for title, rows in sheets.items():
        cells = ((i, j, value) for i, row in enumerate(rows) for j, value in enumerate(row))
        if formulae := [(i, j) for i, j, value in cells if hasattr(value, "ref") or str(value)[:1] == "="]:
            saved = saved or _xlsx(path, data_only=True)
            calculated = any(saved[title][i][j] for i, j in formulae)  # Scripts save no value, or 0.
            sheets[title] = saved[title]
            for i, j in [] if calculated else formulae:
                saved[title][i][j] = UNSAVED
    return sheets


def _xlsx(path: Path, data_only: bool) -> dict[str, list[Any]]:
    load = import_module("openpyxl").load_workbook
    with path.open("rb") as file, closing(load(file, read_only=True, data_only=data_only)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs state a sheet's size wrongly, which would cut rows off.
        return {sheet.title: list(map(list, sheet.values)) for sheet in book.worksheets}


def sheet_grid(rows: list[Any], dialect: Dialect) -> pa.Table:
    """Numbers are written with the decimal mark of the cells that hold text, so that both read alike."""
    texts = pa.array([cell for row in rows for cell in row if isinstance(cell, str)], pa.string())
    dialect.decimal = dialect.decimal or settle_decimal(texts)

    def text(cell: object) -> str:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0").replace(".", dialect.decimal or ".")
        return "" if cell is None else str(cell)

    return grid_of((list(map(text, row)) for row in rows), max(map(len, rows), default=0))
