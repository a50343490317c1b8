"""Reads all that the user gave, gives each column its part, and names every fault in one error."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ..errors import InputError
from .beside import Beside, read_beside
from .codes import code_faults
from .composition import parts_of
from .identifiers import Role
from .marks import Marks
from .response import RawResponse, read_raw_response
from .screening import column_faults, roles
from .table import Table, raise_together, read_with_faults

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Inputs:
    """The user's data, on all its rows.

    `beside` holds any covariates, clusters, weights and exposure. `tested` are the table's other columns, and
    `parts` those of a composition. `finding` names the id that gave the clusters, if the user gave none.
    """

    table: Table
    y: RawResponse | None
    beside: dict[str, Beside]
    tested: np.ndarray
    parts: np.ndarray
    finding: str


def read_inputs(
    X: Any,
    y: Any,
    response: str | None,
    event: Any,
    composition: Any,
    given: dict[str, Any],
    marks: Marks,
    notes: list[str],
) -> Inputs:
    """`given` has the user's covariates, clusters, weights and exposure."""
    table = read_with_faults(X, "X", marks)
    faults: list[InputError | None] = []

    def attempt(read: Callable[..., T], *arguments: Any) -> T | None:
        try:
            return read(*arguments)
        except InputError as fault:
            faults.append(fault)
            return None

    beside = {}
    for what, value in given.items():
        if value is not False and (found := attempt(read_beside, value, table, what, marks, notes)):
            beside[what] = found
            faults += _faults_beside(what, found.table, marks)
    used = [j for found in beside.values() for j in found.inside]
    tested = np.setdiff1d(np.arange(len(table.names)), used)
    ids, finding = roles(table, tested), ""
    if given["clusters"] is False:
        ids = {j: role for j, role in ids.items() if role != "repeated id"}
    elif "clusters" not in beside and (subject := _subject(table, ids)) is not None:
        finding = f"{table.names[subject]!r} is an id with repeats"
        notes.append(f"{finding}, so rows that share it form a cluster.")
        beside["clusters"] = Beside(table.on_columns([subject]), np.array([subject]))
        tested = tested[tested != subject]
    faults += column_faults(table, tested, ids)
    faults += code_faults(table, np.setdiff1d(tested, [*ids, *table.faults]), marks)
    parts = None if any(faults) else attempt(parts_of, composition, table, tested)
    raw = None if response is None else attempt(read_raw_response, y, response, table, event, marks, notes)
    raise_together(faults)
    return Inputs(table, raw, beside, tested, tested[:0] if parts is None else parts, finding)


def _subject(table: Table, ids: dict[int, Role]) -> int | None:
    """Of the ids with repeats, the one with the fewest values: families rather than their members."""
    repeated = [j for j, role in ids.items() if role == "repeated id"]
    return min(repeated, key=lambda j: len(np.unique(table.values[:, j])), default=None)


def _faults_beside(what: str, table: Table, marks: Marks) -> list[InputError | None]:
    if what == "clusters":  # any label will do, a date too
        return []
    faults: list[InputError | None] = [*table.faults.values()]
    faults += code_faults(table, np.arange(len(table.names)), marks)
    if what == "covariates":
        lonely = [j for j, levels in table.levels.items() if len(levels) > 0.9 * len(table.values)]
        return faults + [table.feature_fault(j) for j in lonely]
    if not faults and (len(table.names) > 1 or table.levels):
        return [
            InputError(
                f"The {what} must be one column of numbers, not {table.quote(range(len(table.names)))}."
            )
        ]
    if not faults and table.bounds[0, 0] < 0:
        return [InputError(f"The {what} must not be negative, but the least is {table.bounds[0, 0]:g}.")]
    return faults
