"""The filter's first two stages as functions of their own."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..contract.problem import Knockoffs
from ..errors import InputError
from ..inputs.beside import read_beside
from ..inputs.covariates import covariate_terms
from ..inputs.groups import components, labels_of, links_of
from ..inputs.marks import Marks
from ..inputs.response import Response, read_raw_response
from ..inputs.table import Table, as_container, raise_together, read_table, require_rows
from ..parallel import limited, thread_budget
from ..pipeline.plan import choose_statistic
from ..pipeline.sampling import extend_response
from ..pipeline.scoring import Scorer
from ..pipeline.seeds import stream, to_seed
from ..pipeline.settings import Settings, takes_settings
from .model import OF_MODEL, KnockoffModel


@takes_settings(only=OF_MODEL)
def sample_knockoffs(X: Any, **settings: Any) -> Knockoffs:
    """Draw knockoffs of X. The parameters are those of `knockoff_filter`.

    Returns
    -------
    Knockoffs
        ``X`` and ``X_tilde``, with all the user's columns, as data frames if X is one. A column that is not
        tested is its own knockoff.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 5))
    >>> sample_knockoffs(X, rng=0).X_tilde.shape
    (100, 5)
    """
    seed = to_seed(settings.pop("rng", None))
    return KnockoffModel.of(X, Settings(rng=seed, **settings)).sample(seed)


@takes_settings(
    only=(
        "statistic",
        "statistic_options",
        "response",
        "event",
        "not_missing",
        "groups",
        "covariates",
        "rng",
        "n_jobs",
    )
)
def compute_statistic(X: Any, X_tilde: Any, y: Any, **settings: Any) -> np.ndarray:
    """W for each column of X, given its knockoffs. The other parameters are those of `knockoff_filter`.

    It cannot know how `X_tilde` was made: with fixed-X knockoffs, choose a sufficient statistic yourself.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 5))
    >>> k = sample_knockoffs(X, rng=0)
    >>> int(compute_statistic(k.X, k.X_tilde, X[:, 2] + 0.1 * X[:, 0] ** 2, rng=0).argmax())
    2
    """
    given, table = Settings(**settings), read_table(X)
    seed, threads, groups = to_seed(given.rng), thread_budget(given.n_jobs), given.groups
    if isinstance(groups, str):
        raise InputError("compute_statistic needs the labels of the groups that the knockoffs were made for.")
    knockoffs = read_knockoffs(table, X_tilde)
    copies, units = knockoffs.shape[1] // len(table.names), _units(table, groups)
    labelled = _without_added_rows(table, y)
    outcome, covariates = _response_and_covariates(y, given, labelled)
    grouped = groups is not None or bool(table.level_counts().any())
    method = choose_statistic(given, outcome.kind, None, grouped, copies, covariates is not None)
    pair, values = Knockoffs(table.values, knockoffs), outcome.values
    if labelled is not table:
        values, covariates = extend_response(table.values, values, covariates, stream(seed, "rows")), None
    elif not outcome.present.all():
        pair = Knockoffs(table.values[outcome.present], knockoffs[outcome.present])
    if np.isnan(pair.X.min() + pair.X_tilde.min()):
        raise InputError("X or X_tilde has missing cells. Use the completed X that sample_knockoffs returns.")
    with limited(threads):
        return Scorer(method, outcome.kind, table.level_counts(), units, seed)(
            pair, values, covariates, 0, threads
        ).W[units]


def _response_and_covariates(y: Any, given: Settings, table: Table) -> tuple[Response, np.ndarray | None]:
    """Both on the rows that have both."""
    marks = Marks(not_missing=given.not_missing)
    raw = read_raw_response(y, given.response, table, given.event, marks, [])
    covariates = read_beside(given.covariates, table, "covariates", marks, [])
    if covariates is None:
        return raw.on_rows(np.flatnonzero(raw.present)), None
    raise_together(covariates.table.faults.values())
    rows = np.flatnonzero(raw.present & covariates.present)
    tested = np.setdiff1d(np.arange(len(table.names)), covariates.inside)
    return raw.on_rows(rows), covariate_terms(covariates.table.on_rows(rows), table.on_rows(rows), tested)


def read_knockoffs(table: Table, X_tilde: Any) -> np.ndarray:
    """One or more blocks of knockoffs, in the codes of the table that they belong to."""
    data, p = as_container(X_tilde, "X_tilde"), len(table.names)
    require_rows(table, len(data), "X_tilde")
    if data.shape[1] % p:
        raise InputError(f"X has {p} columns, but X_tilde has {data.shape[1]}.")
    cells = data.iloc if isinstance(data, pd.DataFrame) else data
    blocks = [table.read_like(cells[:, start : start + p], "X_tilde") for start in range(0, data.shape[1], p)]
    return blocks[0] if len(blocks) == 1 else np.hstack(blocks)


def _units(table: Table, groups: Any) -> np.ndarray:
    return components(len(table.names), links_of(labels_of(groups, table)))


def _without_added_rows(table: Table, y: Any) -> Table:
    """Fixed-X knockoffs of a short table end in rows of zeros, which y does not have."""
    rows = len(y) if hasattr(y, "__len__") else len(table.values)
    if rows >= len(table.values) or table.values[rows:].any():
        return table
    return Table(table.values[:rows], table.names, table.levels, named=table.named)
