"""The columns of a fit whose terms come and go."""

from __future__ import annotations

import numpy as np

from knockoff_plugins.numerics.linalg import cross, matmul

from .rows import Rows
from .terms import Terms

# Room is set aside for twice the columns and this many more. It takes no memory until it is used.
SPARE_COLUMNS = 128


class TermMatrix:
    """The `known` columns, and then the terms `chosen`.

    It may be as large as the table, so a term that stays is not copied again: it keeps its slot in a store.
    """

    def __init__(self, terms: Terms, known: np.ndarray) -> None:
        self.terms, self.known, self.dtype = terms, known, known.dtype
        self.chosen, self._slots, self._store = np.empty(0, np.int64), np.arange(known.shape[1]), known

    def use(self, chosen: np.ndarray) -> np.ndarray:
        """Make these the terms, in ascending order. Gives each column's former position, or -1."""
        n, k = self.known.shape
        width, former = k + len(chosen), np.full(len(self.terms.kind), -1)
        former[self.chosen] = np.arange(k, len(self._slots))
        former = np.append(np.arange(k), former[chosen])
        slots = np.append(self._slots, width)[former]  # a new term lies beyond the end, so it needs a slot
        if width > self._store.shape[1]:
            self._store = np.empty((n, 2 * width + SPARE_COLUMNS), self.dtype, order="F")
            self._store[:, :k], slots[k:] = self.known, width
        homeless = np.flatnonzero(slots >= width)
        slots[homeless] = np.flatnonzero(np.bincount(slots, minlength=width)[:width] == 0)
        self.terms.copy(chosen[homeless - k], self._store, slots[homeless])
        self.chosen, self._slots = chosen, slots
        return former

    def columns(self, some: np.ndarray | slice) -> np.ndarray:
        """A copy of some columns."""
        return self._store[:, self._slots[some]]

    def cross(self, B: np.ndarray) -> np.ndarray:
        """A'B, in double precision."""
        return cross(self._used, B)[self._slots].astype(np.float64, copy=False)

    def times(self, B: np.ndarray) -> np.ndarray:
        """AB."""
        placed = np.empty(B.shape, self.dtype)
        placed[self._slots] = B
        return matmul(self._used, placed)

    def gram(self, rows: Rows) -> np.ndarray:
        """A'V⁻¹A."""
        return rows.gram(self._used).take(self._slots, axis=0).take(self._slots, axis=1)

    @property
    def _used(self) -> np.ndarray:
        return self._store[:, : len(self._slots)]
