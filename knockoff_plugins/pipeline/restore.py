"""Puts a sampler's output back into the user's own columns and levels."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from ..contract.problem import Knockoffs
from ..inputs.dataset import Dataset
from ..inputs.table import Table
from ..numerics.linalg import standardise_in_place


def in_user_columns(data: Dataset, drawn: Knockoffs, rescaled: bool) -> Knockoffs:
    """`rescaled` says that the sampler centred and scaled X, as fixed-X does."""
    if len(data.columns) == len(data.units) and not data.table.levels and not data.table.named:
        return drawn
    copies = drawn.X_tilde.shape[1] // len(data.columns)
    real, *blocks = (
        _widened(data, block, drawn.X, rescaled) for block in (drawn.X, *np.hsplit(drawn.X_tilde, copies))
    )
    if not rescaled:
        real = np.where(np.isnan(data.table.values), real, data.table.values)
    # A sampler may have treated a two-level column as a number.
    codes = [np.nan_to_num(block[:, list(data.table.levels)]) for block in blocks]
    table = (
        replace(data.table, levels={}) if rescaled or any((each % 1).any() for each in codes) else data.table
    )
    if not table.levels and not table.named:
        return Knockoffs(real, np.hstack(blocks))
    return Knockoffs(_decoded(table, real), pd.concat([_decoded(table, block) for block in blocks], axis=1))


def _widened(data: Dataset, block: np.ndarray, real: np.ndarray, rescaled: bool) -> np.ndarray:
    """An untested column is its own knockoff, and a redundant one follows the columns that rebuild it."""
    values, level_counts = data.table.values, data.table.level_counts()
    full = np.zeros((len(block), values.shape[1]))
    full[: len(values)] = values
    full[:, data.columns] = block
    for j, (sources, weights) in data.redundant.items():
        seen = np.flatnonzero(~np.isnan(values[:, [j, *sources]]).any(axis=1))
        if level_counts[j]:
            recode = dict(zip(values[seen, sources[0]], values[seen, j], strict=True))
            full[:, j] = [recode.get(code, np.nan) for code in full[:, sources[0]]]
            continue
        centres, scales = standardise_in_place(real[np.ix_(seen, np.searchsorted(data.columns, sources))])
        centre, scale = (0.0, scales[0]) if rescaled else standardise_in_place(values[seen, j][:, None])
        full[:, j] = centre + scale * (((full[:, sources] - centres) / scales) @ weights)
        if not rescaled and np.isin(full[:, sources], values[:, sources]).all():
            full[:, j] = _nearest(np.unique(values[seen, j]), full[:, j])
    return full


def _nearest(allowed: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return allowed[np.searchsorted(allowed[1:] / 2 + allowed[:-1] / 2, wanted)]


def _decoded(table: Table, values: np.ndarray) -> pd.DataFrame:
    frame = pd.DataFrame(
        values, columns=table.names, index=table.index if len(values) == len(table.values) else None
    )
    for j, levels in table.levels.items():
        frame.isetitem(j, pd.Categorical.from_codes(np.nan_to_num(values[:, j], nan=-1).astype(int), levels))
    return frame
