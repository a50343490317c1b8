"""The checked data set: what is tested, what was set aside, and how both map to the user's columns."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from .clusters import LEAST_CLUSTERS, combined_codes, split_large
from .columns import indicators
from .composition import with_log_ratios
from .covariates import covariate_terms
from .groups import labels_of
from .hypotheses import make_hypotheses
from .marks import Marks
from .reading import read_inputs
from .redundancy import Relation
from .response import Response
from .rows import usable_rows
from .screening import informative, refuse_known_y
from .table import Table, read_only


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
    covariate_sources, exposure_terms
        How many variables those terms come from, and how many of the last terms stand for the exposure, on
        which the model of X conditions too.
    clusters, weights, exposure
        For each row: a code 0, 1, ...; a positive weight, with mean 1; a positive exposure. Or None.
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
    covariate_sources: int
    exposure_terms: int
    clusters: np.ndarray | None
    weights: np.ndarray | None
    exposure: np.ndarray | None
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
    large, codes = _clusters(beside.get("clusters"), notes)
    adjusted, exposure_terms = _terms(beside, large, table, inputs.tested)

    tested = informative(table, inputs.tested, adjusted, notes)
    if outcome is not None:
        refuse_known_y(table, tested, outcome, adjusted)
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
        covariate_sources=sum(len(beside[what].names) for what in beside.keys() & {"covariates", "exposure"})
        + (large is not None),
        exposure_terms=exposure_terms,
        clusters=codes,
        weights=read_only(numbers["weights"] / numbers["weights"].mean()) if "weights" in beside else None,
        exposure=read_only(numbers["exposure"]) if "exposure" in beside else None,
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


def _clusters(labels: Table | None, notes: list[str]) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The levels of the clusters that are adjusted for as a covariate, and the codes of the others."""
    if labels is None:
        return None, None
    large, codes = split_large(combined_codes(labels.values))
    if large is not None:
        notes.append(
            f"There are too few clusters of similar size to compare ({LEAST_CLUSTERS} are needed), so "
            f"{large.max()} of them were adjusted for as a covariate. That assumes that such a cluster only "
            "shifts its rows, and it leaves nothing to test in a column that is constant within each."
        )
    return large, None if codes is None else read_only(codes)


def _terms(
    beside: dict[str, Table], large: np.ndarray | None, table: Table, tested: np.ndarray
) -> tuple[np.ndarray | None, int]:
    """All that is adjusted for, and how many of the last columns stand for the exposure."""
    blocks = [covariate_terms(beside["covariates"], table, tested)] if "covariates" in beside else []
    blocks += [] if large is None else [indicators(large, large.max() + 1)]
    if "exposure" in beside:
        blocks.append(
            covariate_terms(Table(np.log(beside["exposure"].values), ["exposure"], {}), table, tested)
        )
    terms = np.hstack(blocks) if blocks else np.empty((1, 0))
    if not np.ptp(terms, axis=0).any():
        return None, 0
    return read_only(terms), blocks[-1].shape[1] if "exposure" in beside else 0
