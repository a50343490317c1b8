"""A result's hold on the data that it came from, for the effects that are fitted when first asked for."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..inputs.dataset import Dataset

CHECKED_CELLS = 10_000


class Source:
    """It copies no table, so it checks that the table is unchanged. A pickle keeps effects, but no data."""

    def __init__(self, data: Dataset, selected: np.ndarray) -> None:
        self.data: Dataset | None = data
        self.selected = selected
        self.checksum = self._checksum(data)
        self.fitted: dict[float, pd.DataFrame] = {}

    def _checksum(self, data: Dataset) -> int:
        rows = slice(None, None, -(-len(data.X) * (len(self.selected) + 1) // CHECKED_CELLS))
        return hash(data.table.values[rows, self.selected].tobytes() + data.outcome.values[rows].tobytes())

    def effects(self, level: float) -> pd.DataFrame:
        from .effects import effects

        if level not in self.fitted:
            if self.data is None:
                raise InputError("A saved or copied result holds no data. Call effects() before saving it.")
            if self._checksum(self.data) != self.checksum:
                raise InputError(
                    "X or y was changed in place after the run, so its effects cannot be fitted."
                )
            self.fitted[level] = effects(self.data, self.selected, level)
        return self.fitted[level].copy()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"data": None}
