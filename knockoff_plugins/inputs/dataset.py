"""The checked data set: what is tested, what was set aside, and how both map to the user's columns."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError, listing
from ..numerics.linalg import basis, chunks, cross, project_out
from . import groups as grouping
from .columns import refuse_id
from .covariates import covariate_matrix, read_covariates
from .redundancy import TOLERANCE, Relation, comparable, find_redundant
from .response import Response, read_response
from .table import Table, read_only, read_table

LEAST_ROWS = 3


@dataclass(frozen=True, eq=False)
class Dataset:
    """A user's data, ready for a sampler.

    Attributes
    ----------
    table
        All the user's columns, on the rows that have a response.
    X, columns
        The columns that need knockoffs, and their positions in the table.
    units
        For each of the user's columns, the hypothesis that it belongs to, or -1 if it is not tested.
    labels
        The user's group label of each column, or None.
    redundant
        For each duplicated or collinear column, the columns and standardised weights that rebuild it.
    """

    table: Table
    X: np.ndarray
    columns: np.ndarray
    units: np.ndarray
    labels: list[Hashable | None]
    redundant: dict[int, Relation]
    response: Response | None
    covariates: np.ndarray | None
    covariate_columns: np.ndarray
    notes: list[str]

    @property
    def outcome(self) -> Response:
        """The response, where one is needed."""
        if self.response is None:
            raise InputError("This step needs y.")
        return self.response

    @property
    def levels(self) -> np.ndarray:
        """The number of levels of each column of X; 0 if it is numeric."""
        return self.table.level_counts()[self.columns]

    @property
    def groups(self) -> np.ndarray | None:
        """The unit of each column of X, or None if each stands alone."""
        units = self.units[self.columns]
        return units if units.max() + 1 < len(units) else None

    @property
    def incomplete(self) -> np.ndarray:
        """Whether each column of X has missing cells."""
        return self.table.incomplete[self.columns]


def make_dataset(
    X: Any, y: Any = None, *, response: str | None = None, groups: Any = None, covariates: Any = None
) -> Dataset:
    """Check and encode the user's data. y is read only when `response` names its kind, or is "auto"."""
    table, notes = read_table(X), list[str]()
    inside, adjusters = read_covariates(covariates, table)
    labels = grouping.labels_of(groups, table)
    outcome = None if response is None else read_response(y, response, table)
    rows = np.ones(len(table.values), bool) if outcome is None else outcome.present
    if rows.sum() < LEAST_ROWS:
        raise InputError(f"At least {LEAST_ROWS} rows are needed, but there are {rows.sum()} sample(s).")
    tested = np.setdiff1d(np.arange(len(table.names)), inside)
    if hasattr(X, "columns"):
        _refuse_ids(table, tested)
    if not rows.all():
        notes.append(f"Left out {np.count_nonzero(~rows)} row(s) with a missing y.")
        table = Table(read_only(table.values[rows]), table.names, table.levels)
    adjusted = None if adjusters is None else read_only(covariate_matrix(adjusters, rows))
    tested = _informative(table, tested, adjusted, notes)
    if outcome is not None:
        _refuse_copies_of_y(table, tested, outcome)
        if (
            adjusted is not None
            and not _left_by(adjusted, outcome.values.reshape(len(adjusted), -1)[:, :1])[0]
        ):
            raise InputError("The covariates determine y exactly. Is y itself among them?")
    redundant = _redundant(table, tested, notes)
    columns = np.setdiff1d(tested, list(redundant))
    features = _take(table, columns)
    links = grouping.links_of(labels) + [(j, k) for j, (sources, _) in redundant.items() for k in sources]
    if isinstance(groups, str):
        numeric = columns[table.level_counts()[columns] == 0]
        links += [(numeric[a], numeric[b]) for a, b in grouping.correlated_clusters(_take(table, numeric))]
    units = _units(len(table.names), tested, links)
    return Dataset(table, features, columns, units, labels, redundant, outcome, adjusted, inside, notes)


def _take(table: Table, columns: np.ndarray) -> np.ndarray:
    return table.values if len(columns) == len(table.names) else read_only(table.values[:, columns])


def _refuse_ids(table: Table, tested: np.ndarray) -> None:
    for j in tested[(table.values[:20, tested] % 1 == 0).all(axis=0)]:
        refuse_id(table.names[j], table.values[:, j])


def _informative(
    table: Table, tested: np.ndarray, covariates: np.ndarray | None, notes: list[str]
) -> np.ndarray:
    """Set aside the columns that are constant, or that the covariates determine."""
    varies = np.less(*table.bounds[:, tested])
    if not varies.all():
        notes.append(f"Set aside as constant or empty: {table.quote(tested[~varies])}.")
    tested = tested[varies]
    if covariates is not None and len(tested):
        free = _left_by(covariates, _take(table, tested))
        if not free.all():
            notes.append(f"Set aside as determined by the covariates: {table.quote(tested[~free])}.")
        tested = tested[free]
    if not len(tested):
        raise InputError(
            "No column of X is left to test: each is constant, empty or fixed by the covariates."
        )
    return tested


def _left_by(covariates: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Whether each column varies beyond what the covariates explain."""
    left = comparable(X, np.zeros(X.shape[1]))
    project_out(left, basis(covariates))
    return np.einsum("ij,ij->j", left, left) > TOLERANCE * len(left)


def _refuse_copies_of_y(table: Table, tested: np.ndarray, outcome: Response) -> None:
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
            return
    if len(outcome.values) >= 20:  # in fewer rows, classes can coincide by chance
        raise InputError(
            f"Column {table.quote(tested)} of X is y itself, up to units or labels. Leave it out."
        )


def _redundant(table: Table, tested: np.ndarray, notes: list[str]) -> dict[int, Relation]:
    found = find_redundant(_take(table, tested), table.level_counts()[tested], table.incomplete[tested])
    redundant = {int(tested[j]): (tested[sources], weights) for j, (sources, weights) in found.items()}
    if redundant:
        sets = [f"{table.quote([j])} with {table.quote(sources)}" for j, (sources, _) in redundant.items()]
        notes.append(
            f"Tested together, being duplicated or exactly collinear: {listing(f'({s})' for s in sets)}."
        )
    return redundant


def _units(width: int, tested: np.ndarray, links: list[tuple[int, int]]) -> np.ndarray:
    units = np.full(width, -1)
    units[tested] = np.unique(grouping.components(width, links)[tested], return_inverse=True)[1]
    return units
