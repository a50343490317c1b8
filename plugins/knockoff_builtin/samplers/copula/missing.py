"""Keeps missing cells from making their neighbours look important.

Where an important cell is missing, a correlated feature stands in for it and so predicts y, which its
knockoff cannot do. In such rows the neighbour's knockoff is set equal to the neighbour itself, so the row
says nothing about which of the two is real.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

# A neighbour is tied when it would gain this many standard errors from an effect as large as the noise.
LEAST_LEAK = 1.0
# The strongest neighbours come first, up to this many missing cells a row on average.
MOST_TIES = 1.0


def tied_cells(
    missing: np.ndarray, precision: sparse.csr_array, owners: np.ndarray, units: np.ndarray
) -> np.ndarray:
    """The cells whose knockoff is the cell itself. `owners` gives the column of each row of `precision`."""
    n, p = missing.shape
    rates, edges, pivots = missing.mean(axis=0), precision.tocoo(), precision.diagonal()
    sources, targets = owners[edges.row], units[owners[edges.col]]
    partial = np.abs(edges.data) / np.sqrt(pivots[edges.row] * pivots[edges.col])
    strong = np.flatnonzero(
        (np.sqrt(n) * rates[sources] * partial > LEAST_LEAK) & (units[sources] != targets)
    )
    strong = strong[np.argsort(-partial[strong], kind="stable")]
    tied, spent = np.zeros((p, n), bool), np.zeros(p)
    for source, target in dict.fromkeys(zip(sources[strong].tolist(), targets[strong].tolist(), strict=True)):
        if spent[target] < MOST_TIES:
            tied[target] |= missing[:, source]
            spent[target] += rates[source]
    return tied[units].T
