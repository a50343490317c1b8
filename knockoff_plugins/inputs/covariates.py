"""Columns that are always adjusted for and never selected."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .columns import indicators
from .table import Table, check_aligned, read_table


def read_covariates(covariates: Any, table: Table) -> tuple[np.ndarray, Table | None]:
    """The positions of covariates within X, and the covariates as a table of their own."""
    nowhere = np.empty(0, np.int64)
    if covariates is None or (isinstance(covariates, list | tuple) and not covariates):
        return nowhere, None
    if _names_columns(covariates, len(table.values)):
        keys = [covariates] if np.isscalar(covariates) else covariates
        inside = np.unique([table.position(key) for key in keys])
        levels = {k: table.levels[j] for k, j in enumerate(inside) if j in table.levels}
        return inside, Table(table.values[:, inside], [table.names[j] for j in inside], levels)
    if np.ndim(covariates) == 1:
        covariates = covariates.to_frame() if hasattr(covariates, "to_frame") else np.c_[covariates]
    own = read_table(covariates, "covariates")
    check_aligned(table, len(own.values), own.index, "covariates")
    return nowhere, own


def _names_columns(covariates: Any, rows: int) -> bool:
    """A short list names columns of X; a vector with an entry per row is itself a covariate."""
    if np.isscalar(covariates) or isinstance(covariates, set | pd.Index):
        return True
    return np.ndim(covariates) == 1 and len(covariates) != rows and not isinstance(covariates, pd.Series)


def covariate_matrix(covariates: Table, rows: np.ndarray) -> np.ndarray:
    """Numeric columns: indicators for levels, and for missing cells a constant plus an indicator."""
    blocks = []
    for column, levels in zip(covariates.values[rows].T, covariates.level_counts(), strict=True):
        missing = np.isnan(column)
        filled = np.where(missing, 0.0 if missing.all() else np.nanmedian(column), column)
        blocks.append(indicators(column, levels) if levels else filled[:, None])
        if missing.any():
            blocks.append(missing[:, None])
    return np.hstack(blocks, dtype=np.float64)
