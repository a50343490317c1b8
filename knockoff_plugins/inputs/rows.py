"""Which rows are analysed. Each one that is not is counted in a note."""

from __future__ import annotations

import numpy as np

from ..errors import InputError, listing
from .reading import Inputs
from .repeats import distinct_rows

LEAST_ROWS = 3


def usable_rows(inputs: Inputs, keep_copies: bool, notes: list[str]) -> np.ndarray:
    """The positions of the rows with all that the run needs, without copies of earlier rows."""
    kept, causes = np.ones(len(inputs.table.values), bool), []
    for cause, lacking in _lacking(inputs):
        if count := np.count_nonzero(kept & lacking):
            causes.append(f"Left out {count} row(s) with {cause}.")
            kept &= ~lacking
    rows = np.flatnonzero(kept)
    if len(rows) < LEAST_ROWS:
        raise InputError(
            " ".join(
                [f"At least {LEAST_ROWS} rows are needed, but there are {len(rows)} sample(s).", *causes]
            )
        )
    notes += causes
    if keep_copies or inputs.y is None:
        return rows
    tables = [found.table for found in inputs.beside.values()]
    columns = [
        *(inputs.table.values[:, j] for j in inputs.tested),
        *(c for each in tables for c in each.values.T),
    ]
    y = list(inputs.y.table.values.T)
    distinct = distinct_rows(columns, y, rows)
    if len(distinct) < len(rows):
        notes.append(
            f"Left out {len(rows) - len(distinct)} row(s) that repeat an earlier row in every column, as "
            "after a join or oversampling."
        )
    return distinct


def _lacking(inputs: Inputs) -> list[tuple[str, np.ndarray]]:
    """A row without a covariate cannot be adjusted: the features would stand in for what is missing."""
    found = [] if inputs.y is None else [("a missing y", ~inputs.y.present)]
    for what, beside in inputs.beside.items():
        table = beside.table
        names = listing(repr(table.names[j]) for j in np.flatnonzero(table.incomplete))
        found.append((f"missing {what} ({names})", ~beside.present))
        if what in ("weights", "exposure"):
            found.append(
                (f"{'a weight' if what == 'weights' else 'an exposure'} of zero", table.values[:, 0] == 0)
            )
    if len(inputs.parts):
        found.append(("every part zero", inputs.table.values[:, inputs.parts].sum(axis=1) == 0))
    return found
