"""The user's word on which values mark a missing cell, and which only look as if they did."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

# What a spreadsheet shows in a cell whose formula failed.
SPREADSHEET_ERRORS = ("#N/A", "#NAME?", "#VALUE!", "#DIV/0!", "#REF!", "#NUM!", "#NULL!")


@dataclass(frozen=True, eq=False)
class Marks:
    """Each is a value, a list, or ``{column: values}``. A list may hold such mappings too."""

    missing: Any = None
    not_missing: Any = None

    @property
    def any(self) -> bool:
        """Whether the user named a mark of missing cells."""
        return self.missing is not None and not (isinstance(self.missing, list | tuple) and not self.missing)

    def of(self, name: Hashable) -> set[Hashable]:
        """The values that stand for a missing cell in this column."""
        return (_for_column(self.missing, name) | set(SPREADSHEET_ERRORS)) - self.real(name)

    def real(self, name: Hashable) -> set[Hashable]:
        """The values that are real in this column, whatever they look like."""
        return _for_column(self.not_missing, name)


def _for_column(given: Any, name: Hashable) -> set[Hashable]:
    if given is None:
        return set()
    if isinstance(given, Mapping):
        return _for_column(given.get(name), name)
    if isinstance(given, Iterable) and not isinstance(given, str | bytes):
        return set().union(*(_for_column(each, name) for each in given))
    return {plain(given)}


def plain(value: Any) -> Hashable:
    """One form for a value however it was typed: 2, 2.0 and " 2" are the same."""
    try:
        return float(value)
    except (TypeError, ValueError):
        return str(value).strip()


def shown(value: Any) -> Any:
    """A value as the user would write it: -999, not -999.0."""
    value = value.item() if isinstance(value, np.generic) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value
