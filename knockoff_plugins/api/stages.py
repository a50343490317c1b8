"""The filter's first two stages as functions of their own."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..contract.problem import Knockoffs
from ..errors import InputError, require_count
from ..inputs.dataset import make_dataset
from ..inputs.groups import components, labels_of, links_of
from ..inputs.response import read_response
from ..inputs.table import Table, as_container, check_aligned, read_table
from ..parallel import limited, thread_budget
from ..pipeline.auto import choose_sampler, choose_statistic
from ..pipeline.methods import check_statistic_fits
from ..pipeline.restore import in_user_columns
from ..pipeline.sampling import extend_response, fit_sampler
from ..pipeline.scoring import Scorer
from ..pipeline.seeds import stream, to_seed


def sample_knockoffs(
    X: Any,
    *,
    sampler: Any = "auto",
    sampler_options: Mapping[str, Any] | None = None,
    groups: Any = None,
    covariates: Any = None,
    copies: int = 1,
    rng: Any = None,
    n_jobs: int | None = None,
) -> Knockoffs:
    """Draw knockoffs of X. The parameters are those of `knockoff_filter`.

    Returns
    -------
    Knockoffs
        ``X`` and ``X_tilde``, with all the user's columns. A column that is not tested is its own knockoff.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 5))
    >>> sample_knockoffs(X, rng=0).X_tilde.shape
    (100, 5)
    """
    require_count("copies", copies)
    seed, threads = to_seed(rng), thread_budget(n_jobs)
    with limited(threads):
        data = make_dataset(X, groups=groups, covariates=covariates)
        method = choose_sampler(sampler, sampler_options, data, copies)
        drawn = fit_sampler(method, data, copies, seed, threads).draw(stream(seed, "sample"))
    return in_user_columns(data, drawn, rescaled=method.spec.kind == "fixed_x")


def compute_statistic(
    X: Any,
    X_tilde: Any,
    y: Any,
    *,
    statistic: Any = "auto",
    statistic_options: Mapping[str, Any] | None = None,
    response: str = "auto",
    groups: Any = None,
    rng: Any = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """W for each column of X, given its knockoffs. The other parameters are those of `knockoff_filter`.

    It cannot know how `X_tilde` was made: with fixed-X knockoffs, choose a sufficient statistic yourself.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 5))
    >>> k = sample_knockoffs(X, rng=0)
    >>> int(compute_statistic(k.X, k.X_tilde, X[:, 2] + 0.1 * X[:, 0] ** 2, rng=0).argmax())
    2
    """
    seed, threads, table = to_seed(rng), thread_budget(n_jobs), read_table(X)
    if isinstance(groups, str):
        raise InputError("compute_statistic needs the labels of the groups that the knockoffs were made for.")
    knockoffs = read_knockoffs(table, X_tilde)
    copies, units = knockoffs.shape[1] // len(table.names), _units(table, groups)
    labelled = _without_added_rows(table, y)
    outcome = read_response(y, response, labelled)
    method = choose_statistic(statistic, statistic_options, outcome.kind, fixed_x=False)
    grouped = groups is not None or bool(table.level_counts().any())
    check_statistic_fits(method, outcome.kind, fixed_x=None, grouped=grouped, copies=copies)
    pair, values = Knockoffs(table.values, knockoffs), outcome.values
    if labelled is not table:
        values = extend_response(table.values, values, None, stream(seed, "rows"))
    elif not outcome.present.all():
        pair = Knockoffs(table.values[outcome.present], knockoffs[outcome.present])
    if np.isnan(pair.X.min() + pair.X_tilde.min()):
        raise InputError("X or X_tilde has missing cells. Use the completed X that sample_knockoffs returns.")
    with limited(threads):
        return Scorer(method, outcome.kind, table.level_counts(), units, seed)(
            pair, values, None, 0, threads
        ).W[units]


def read_knockoffs(table: Table, X_tilde: Any) -> np.ndarray:
    """One or more blocks of knockoffs, in the codes of the table that they belong to."""
    data, p = as_container(X_tilde, "X_tilde"), len(table.names)
    check_aligned(table, len(data), None, "X_tilde")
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
    return Table(table.values[:rows], table.names, table.levels)
