"""A categorical column as a chain of yes/no questions, which any pattern of answers turns back into a level.

The levels are asked about from the rarest up. A question has no answer once an earlier one was "yes".
"""

from __future__ import annotations

import numpy as np


class Questions:
    """Maps a design's columns to ordered variables, a row each, and back."""

    def __init__(self, X: np.ndarray, levels: np.ndarray, labels: np.ndarray) -> None:
        self.categorical = labels
        self.orders = {j: _rarest_first(X[:, j]) for j in np.flatnonzero(levels)}
        widths = np.ones(len(levels), np.int64)
        for j, order in self.orders.items():
            widths[j] = len(order) - 1
        self.owners = np.repeat(np.arange(len(levels)), widths)
        self.starts = np.cumsum(widths) - widths

    def ask(self, X: np.ndarray) -> np.ndarray:
        variables = np.ascontiguousarray(X.T[self.owners] if self.orders else X.T)
        for j, order in self.orders.items():
            open_rows = ~np.isnan(X[:, j])
            for row, level in enumerate(order[:-1], self.starts[j]):
                variables[row] = np.where(open_rows, X[:, j] == level, np.nan)
                open_rows &= X[:, j] != level
        return variables

    def decode(self, variables: np.ndarray) -> np.ndarray:
        if not self.orders:
            return variables.T
        X = variables[self.starts]
        for j, order in self.orders.items():
            answers = variables[self.starts[j] : self.starts[j] + len(order) - 1]
            X[j] = order[np.where(answers.any(axis=0), answers.argmax(axis=0), -1)]
        return X.T


def _rarest_first(codes: np.ndarray) -> np.ndarray:
    """Ties go by first appearance, so that renaming levels changes nothing."""
    levels, first, counts = np.unique(codes[~np.isnan(codes)], return_index=True, return_counts=True)
    return levels[np.lexsort((first, counts))]
