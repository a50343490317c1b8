"""The many names that programs give one column, and the optional libraries that read some formats."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from typing import Any

import pandas as pd

import knockoff_plugins as kp


def spellings(names: Iterable[str]) -> list[str]:
    """Each name in lower, upper and title case, also after PLINK's #."""
    cased = [each for name in names for each in (name, name.upper(), name.title(), name.capitalize())]
    return list(dict.fromkeys([*cased, *(f"#{name}" for name in cased)]))


def column_called(names: Iterable[str], table: pd.DataFrame) -> str | None:
    """The table's column for the first of these names that it has."""
    columns = {str(name).lower().lstrip("#"): name for name in table.columns}
    return next((columns[name] for name in names if name in columns), None)


def library(module: str, remedy: str) -> Any:
    """A module that may not be installed."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise kp.PluginError(f"This format needs {module}: pip install {remedy}") from error
