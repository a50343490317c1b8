"""Data that stands beside the features, named as columns of X or given a value a row."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .marks import Marks
from .table import Table, aligned, read_with_faults, require_rows


@dataclass(frozen=True, eq=False)
class Beside:
    """Covariates, clusters, weights or an exposure. `inside` are their positions in X, if they are there."""

    table: Table
    inside: np.ndarray

    @property
    def present(self) -> np.ndarray:
        return ~np.isnan(self.table.values).any(axis=1)


def read_beside(given: Any, X: Table, what: str, marks: Marks, notes: list[str]) -> Beside | None:
    """None if nothing is given."""
    if given is None or (hasattr(given, "__len__") and not isinstance(given, str) and not len(given)):
        return None
    inside = named_columns(given, X, what)
    if inside is not None:
        return Beside(X.on_columns(inside), inside) if len(inside) else None
    if _is_vector(given):
        given = given.to_pandas() if hasattr(given, "to_pandas") else given
        labelled = isinstance(given, pd.Series)
        frame = pd.Series(given).to_frame(given.name if labelled and given.name is not None else what)
        given = frame if labelled else dict(frame.items())
    return Beside(aligned(X, read_with_faults(given, what, marks), what, notes), np.empty(0, np.int64))


def named_columns(given: Any, X: Table, what: str) -> np.ndarray | None:
    """The columns of X that a name, a position, a list or a mask stands for. None for a value a row."""
    if np.isscalar(given) or (isinstance(given, tuple) and _is_name(given, X)):
        given = [given]
    if isinstance(given, set | frozenset | range) or hasattr(given, "isdisjoint"):
        given = list(given)
    names_only = isinstance(given, list | tuple | pd.Index) and all(_is_name(key, X) for key in given)
    if not names_only and not _is_vector(given):
        return None
    if pd.api.types.infer_dtype(given) == "boolean":
        return _masked(given, X, what)
    keys, rows = list(given), len(X.values)
    distinct = len(set(keys)) == len(keys)
    if len(keys) == rows and not (
        distinct and all(isinstance(key, str) and key in X.positions for key in keys)
    ):
        return None
    # Values that repeat or have decimals are data, however much they look like positions.
    if not all(isinstance(key, str) and key in X.positions for key in keys) and (
        len(keys) > len(X.names) or not distinct or any(isinstance(key, float) for key in keys)
    ):
        require_rows(X, len(keys), what)
    return np.unique([X.position(key) for key in keys]).astype(np.int64)


def _is_vector(given: Any) -> bool:
    if isinstance(given, list | tuple):
        return not any(isinstance(each, list | tuple | np.ndarray | pd.Series) for each in given)
    return np.ndim(given) == 1


def _is_name(key: Any, X: Table) -> bool:
    try:
        return isinstance(key, Hashable) and key in X.positions
    except TypeError:  # a tuple that holds lists
        return False


def _masked(mask: Any, X: Table, what: str) -> np.ndarray | None:
    n, p = X.values.shape
    if isinstance(mask, pd.Series) and len(mask) != n and set(mask.index) <= set(X.names):
        return np.unique([X.positions[name] for name in mask.index[mask.to_numpy(bool)]]).astype(np.int64)
    if len(mask) == n == p:
        raise InputError(
            f"X has {n} rows and {n} columns, so the booleans in {what} could be a mask or a value a row. "
            "Name the columns, or give a table."
        )
    if len(mask) not in (n, p):
        raise InputError(
            f"{what} has {len(mask)} booleans. A mask needs one for each of the {p} columns of X, and data "
            f"needs one for each of its {n} rows."
        )
    return np.flatnonzero(np.asarray(mask, bool)) if len(mask) == p else None
