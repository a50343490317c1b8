"""The checked data set: what is tested, what was set aside, and how both map to the user's columns."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..numerics.linalg import basis
from .clusters import cluster_means, combined_codes, rows_for_clusters
from .composition import with_log_ratios
from .groups import labels_of
from .hypotheses import make_hypotheses
from .marks import Marks
from .reading import read_inputs
from .redundancy import Relation
from .response import Response
from .rows import usable_rows
from .screening import informative, refuse_known_y
from .structure import declared_structure, with_undeclared
from .table import Table, read_only

ONE_ROW_EACH = (
    "y is the same throughout each cluster, so the {rows:,} rows were reduced to {clusters:,}: each "
    "cluster's means, and its commonest labels."
)


@dataclass(frozen=True, eq=False)
class Dataset:
    """A user's data, ready for a sampler.

    Attributes
    ----------
    table
        All the user's columns, on the rows that are analysed. A composition's parts are log-ratios.
    kept
        For each of the user's rows, whether it is one of those.
    X, columns
        The columns that need knockoffs, and their positions in the table.
    units
        For each of the user's columns, the hypothesis that it belongs to, or -1 if it is not tested.
    labels
        The user's group label of each column, or None.
    redundant
        For each duplicated or collinear column, the columns and standardised weights that rebuild it.
    covariates, covariate_columns
        The terms that are adjusted for, and the positions of the covariates that are columns of the table.
    terms
        How many of those terms, in order, stand for each of "covariates", "exposure", "large clusters" and
        "stretches" of rows.
    clusters, weights, exposure
        For each row: a code 0, 1, ...; a positive weight, with mean 1; a positive exposure. Or None.
    dependence
        What showed that rows are dependent, if the user did not say so. Otherwise empty.
    parts
        The positions of the columns that form a composition.
    """

    table: Table
    kept: np.ndarray
    X: np.ndarray
    columns: np.ndarray
    units: np.ndarray
    labels: list[Hashable | None]
    redundant: dict[int, Relation]
    response: Response | None
    covariates: np.ndarray | None
    covariate_columns: np.ndarray
    terms: dict[str, int]
    clusters: np.ndarray | None
    weights: np.ndarray | None
    exposure: np.ndarray | None
    dependence: str
    parts: np.ndarray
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
    X: Any,
    y: Any = None,
    *,
    response: str | None = None,
    groups: Any = None,
    covariates: Any = None,
    clusters: Any = None,
    weights: Any = None,
    exposure: Any = None,
    event: Any = None,
    composition: Any = None,
    missing: Any = None,
    not_missing: Any = None,
) -> Dataset:
    """Check and encode the user's data. y is read only when `response` names its kind, or is "auto"."""
    notes: list[str] = []
    if exposure is not None and response not in (None, "auto", "count"):
        raise InputError(f"An exposure belongs to a count, not to a {response} response.")
    response = "count" if exposure is not None and response == "auto" else response
    given = {"covariates": covariates, "clusters": clusters, "weights": weights, "exposure": exposure}
    inputs = read_inputs(X, y, response, event, composition, given, Marks(missing, not_missing), notes)
    labels = labels_of(groups, inputs.table)

    rows = usable_rows(inputs, clusters is False, notes)
    outcome = None if inputs.y is None else inputs.y.on_rows(rows)
    table = _as_log_ratios(inputs.table.on_rows(rows), inputs.parts, composition is None, notes)
    beside = {what: found.table.on_rows(rows) for what, found in inputs.beside.items()}
    said: list[str] = []
    structure, tested = declared_structure(beside, table, inputs.tested, said), inputs.tested
    if outcome is not None and structure.clusters is None and clusters is not False:
        structure, tested = with_undeclared(structure, table, tested, outcome, said)
    finding = structure.finding or inputs.finding
    codes = combined_codes(beside["clusters"].values) if "clusters" in beside else structure.clusters
    first = None if outcome is None or codes is None else rows_for_clusters(codes, outcome.values)
    if inputs.y is not None and codes is not None and first is not None:
        said = [f"{structure.finding}."] * bool(structure.finding)
        said.append(ONE_ROW_EACH.format(rows=len(rows), clusters=len(first)))
        rows, outcome, table = rows[first], inputs.y.on_rows(rows[first]), cluster_means(table, codes)
        beside = {what: cluster_means(each, codes) for what, each in beside.items() if what != "clusters"}
        structure = declared_structure(beside, table, tested, said)
    notes += said
    adjusted = structure.covariates

    known = None if adjusted is None else basis(adjusted)
    tested = informative(table, tested, known, notes)
    if outcome is not None:
        refuse_known_y(table, tested, outcome, known)
    hypotheses = make_hypotheses(table, tested, labels, isinstance(groups, str), notes)
    numbers = {what: found.values[:, 0] for what, found in beside.items()}
    return Dataset(
        table=table,
        kept=np.bincount(rows, minlength=len(inputs.table.values)) > 0,
        X=hypotheses.X,
        columns=hypotheses.columns,
        units=hypotheses.units,
        labels=labels,
        redundant=hypotheses.redundant,
        response=outcome,
        covariates=adjusted,
        covariate_columns=inputs.beside["covariates"].inside if "covariates" in beside else tested[:0],
        terms={what: block.shape[1] for what, block in structure.terms.items()},
        clusters=None if structure.clusters is None else read_only(structure.clusters),
        weights=read_only(numbers["weights"] / numbers["weights"].mean()) if "weights" in beside else None,
        exposure=read_only(numbers["exposure"]) if "exposure" in beside else None,
        dependence=finding,
        parts=inputs.parts,
        notes=notes,
    )


def _as_log_ratios(table: Table, parts: np.ndarray, recognised: bool, notes: list[str]) -> Table:
    if not len(parts):
        return table
    what = (
        "have a fixed sum, so they were taken as shares of a whole" if recognised else "are parts of a whole"
    )
    notes.append(
        f"The {len(parts)} columns from {table.quote(parts[:1])} to {table.quote(parts[-1:])} {what}. Each "
        "is tested as its log-ratio to the row's typical part."
    )
    return with_log_ratios(table, parts)
