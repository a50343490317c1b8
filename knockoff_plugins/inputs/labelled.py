"""A vector or a matrix over the columns of X, such as a mean or a covariance, matched to them by name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from .table import Table


def in_column_order(table: Table, needed: np.ndarray, given: Any, what: str) -> Any:
    """Labelled data as an array in the table's order. Anything else, or anything for an array, as it is.

    It may cover further columns, and need not cover those outside `needed`.
    """
    given = given.to_pandas() if hasattr(given, "to_pandas") else given
    given = pd.Series(given) if isinstance(given, Mapping) else given
    if not isinstance(given, pd.Series | pd.DataFrame):
        return given
    axes = [axis.map(str) for axis in given.axes if _has_labels(axis, table)]
    if not axes or not table.named:
        return given.to_numpy()
    if given.ndim == 2 and given.shape[0] != given.shape[1]:
        raise InputError(f"The {what} must be square, but its shape is {given.shape}.")
    places = [_places(axis, table, needed, what) for axis in (axes[0], axes[-1])]
    covered = (places[0] >= 0) & (places[1] >= 0)
    if given.ndim == 1:
        return np.where(covered, given.to_numpy()[places[0]], 0.0)
    return np.where(np.outer(covered, covered), given.to_numpy()[np.ix_(*places)], np.eye(len(covered)))


def _has_labels(axis: pd.Index, table: Table) -> bool:
    """0, 1, ... are labels only if the table's columns are called that."""
    return not axis.equals(pd.RangeIndex(len(axis))) or set(axis) <= set(table.names)


def _places(axis: pd.Index, table: Table, needed: np.ndarray, what: str) -> np.ndarray:
    if axis.has_duplicates:
        raise InputError(f"The {what} has repeated labels: {listing(map(repr, axis[axis.duplicated()]))}.")
    places = axis.get_indexer([str(name) for name in table.names])
    if len(absent := needed[places[needed] < 0]):
        raise InputError(
            f"The {what} has labels, so it is matched to X by name, but it lacks {table.quote(absent)}. "
            "Correct its labels, or give it without labels in the order of X."
        )
    return places
