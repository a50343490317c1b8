"""Which columns can be tested: the faults that stop a run, and the columns that are set aside."""

from __future__ import annotations

import numpy as np

from ..errors import InputError, Remedy
from ..numerics.linalg import chunks, cross, project_out
from .columns import unusable
from .identifiers import Role, id_role, may_be_ids
from .redundancy import TOLERANCE, comparable
from .response import Response
from .table import Table

# Values that agree to this many parts differ only by the rounding of arithmetic, as 0.3 and 0.1 + 0.2 do.
ROUNDING = 1e-14
SCREENED_ROWS = 40


def roles(table: Table, tested: np.ndarray) -> dict[int, Role]:
    """The ids and the free text among the columns. An array has no names to go by, and is taken as it is."""
    if not table.named:
        return {}
    likely = {*may_be_ids(table.names, table.values[:SCREENED_ROWS]).tolist(), *table.levels}
    columns = sorted(likely.intersection(tested.tolist()).difference(table.faults))
    found = {j: id_role(table.names[j], table.values[:, j], table.levels.get(j)) for j in columns}
    return {j: role for j, role in found.items() if role}


def column_faults(table: Table, tested: np.ndarray, ids: dict[int, Role]) -> list[InputError | None]:
    """Why each of the columns that cannot be a feature cannot."""
    faults = []
    for j in sorted({*table.faults, *table.levels, *ids}.intersection(tested.tolist())):
        name, fault = table.names[j], table.feature_fault(j)
        if fault is None and ids.get(j) == "id":
            fault = unusable(
                name, f"Column {name!r} looks like an id: each row has its own whole number. Leave it out."
            )
        if fault is None and j in ids:
            fault = unusable(
                name,
                f"Column {name!r} looks like an id, beside the one that gives the clusters. Leave it out.",
            )
        faults.append(fault)
    return faults


def informative(table: Table, tested: np.ndarray, known: np.ndarray | None, notes: list[str]) -> np.ndarray:
    """Set aside the columns that are constant, or that `known`, a basis of the covariates, determines."""
    low, high = table.bounds[:, tested]
    varies = high / 2 - low / 2 > ROUNDING * np.abs(high / 2)
    if not varies.all():
        notes.append(f"Set aside as constant or empty: {table.quote(tested[~varies])}.")
    tested = tested[varies]
    if known is not None and len(tested):
        parts = chunks(len(tested), len(known), 2**23)
        free = np.concatenate([_left_by(known, table.values[:, tested[part]]) for part in parts])
        if not free.all():
            notes.append(f"Set aside as determined by the covariates: {table.quote(tested[~free])}.")
        tested = tested[free]
    if not len(tested):
        raise InputError(
            "No column of X is left to test: each is constant, empty or fixed by the covariates."
        )
    return tested


def _left_by(known: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Whether each column varies beyond what a basis of the covariates explains."""
    left = comparable(X, np.zeros(X.shape[1]))
    project_out(left, known)
    return np.einsum("ij,ij->j", left, left) > TOLERANCE * len(left)


def refuse_known_y(table: Table, tested: np.ndarray, outcome: Response, known: np.ndarray | None) -> None:
    """Raise if a column is y itself, or if the covariates determine y."""
    copies = _copies_of_y(table, tested, outcome)
    if len(copies) and len(outcome.values) >= 20:  # in fewer rows, classes can coincide by chance
        raise InputError(
            f"Column {table.quote(copies)} of X is y itself, up to units or labels. Leave it out.",
            *(Remedy("ignore", table.names[j]) for j in copies),
        )
    y = outcome.values.reshape(len(outcome.values), -1)[:, :1]
    if known is not None and not _left_by(known, y)[0]:
        raise InputError(
            "The covariates determine y exactly. Is y itself among them, or is it the same throughout each "
            "subject or each of a few clusters?"
        )


def _copies_of_y(table: Table, tested: np.ndarray, outcome: Response) -> np.ndarray:
    # A copy of y shows on a sample of rows already, so few columns need a look at all of them.
    for rows in (slice(None, None, len(outcome.values) // 200 + 1), slice(None)):
        y, X = outcome.values[rows], table.values[rows][:, tested]
        levels = table.level_counts()[tested]
        targets = np.column_stack([y, y] if y.ndim == 1 else [y])
        targets = comparable(targets, np.array([0, len(outcome.classes)]))
        fits = np.vstack(
            [cross(comparable(X[:, part], levels[part]), targets) for part in chunks(*X.T.shape)]
        )
        same = 1 - (fits / len(y)) ** 2 < TOLERANCE
        undecided = rows.step is not None and not targets.any(axis=0).all()
        tested = tested[same.any(axis=1) | undecided]
        if not len(tested):
            break
    return tested
