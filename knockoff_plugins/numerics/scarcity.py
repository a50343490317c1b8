"""What can be learnt about a column that is missing in most rows."""

from __future__ import annotations

import numpy as np

# A column is *scarce* if more than this share of it is missing.
SCARCE = 0.5
# Fewer rows than this would tie it to whichever columns suit them by chance, and leave any effect possible.
FEWEST_ROWS = 25


def too_thin(seen: np.ndarray) -> np.ndarray:
    """Whether too few rows carry each column's variance. The columns are centred, and 0 where missing.

    All the cells of a Gaussian column count. A rare level counts three for each row that has it.
    """
    squares = np.square(seen, dtype=np.float64)
    return 3 * squares.sum(axis=0) ** 2 <= FEWEST_ROWS * np.square(squares).sum(axis=0)
