"""The direction of each effect: a description of the data, which the guarantee does not cover."""

from __future__ import annotations

import numpy as np
from scipy import linalg

from ..inputs.dataset import Dataset
from ..numerics.linalg import basis, cross, gram, project_out, standardise
from .imputation import imputations, response_terms, standardised_with_gaps

RIDGE = 0.01
MOST_ROWS, MOST_ROWS_WITH_GAPS = 50_000, 5000
IMPUTATIONS = 3


def directions(data: Dataset, selected: np.ndarray) -> np.ndarray:
    """For each of the user's columns, the sign of its coefficient in a linear fit on the selected columns.

    It is 0 for the others, for columns with several levels, and for a multiclass response.
    """
    signs, levels = np.zeros(len(data.units), np.int64), data.table.level_counts()
    numeric = selected[levels[selected] == 0]
    if data.outcome.kind == "multiclass" or not len(numeric):
        return signs
    most = MOST_ROWS_WITH_GAPS if data.table.incomplete[numeric].any() else MOST_ROWS
    rows = slice(None, None, -(-len(data.X) // most))
    y, values = standardise(response_terms(data.outcome)[rows]), data.table.values[rows]
    known = [np.empty((len(y), 0)) if data.covariates is None else data.covariates[rows]]
    known += [values[:, [j]] == np.arange(levels[j]) for j in np.setdiff1d(selected, numeric)]
    adjusted = basis(np.hstack(known)) if len(known) > 1 or known[0].size else known[0]
    root_weights = 1.0 if data.weights is None else np.sqrt(data.weights[rows, None])
    # Filling a cell with its column's mean would let a correlated column take over that column's effect.
    gappy, slopes = standardised_with_gaps(values[:, numeric])[0], np.zeros(len(numeric))
    for S in imputations(gappy, np.hstack([y, adjusted]), IMPUTATIONS, np.random.default_rng(0)):
        if adjusted.size:
            project_out(S, adjusted)
        S *= root_weights
        G = gram(S, 1 / len(S)) + RIDGE * np.eye(len(numeric))
        slopes += linalg.cho_solve(linalg.cho_factor(G), cross(S, y * root_weights))[:, 0]
    signs[numeric] = np.sign(slopes)
    return signs
