"""The direction of each effect: a description of the data, which the guarantee does not cover."""

from __future__ import annotations

import numpy as np
from scipy import linalg

from ..inputs.dataset import Dataset
from ..inputs.redundancy import comparable
from ..numerics.families import FAMILIES
from ..numerics.linalg import basis, cross, gram, project_out, standardise

RIDGE = 0.01
MOST_ROWS = 50_000


def directions(data: Dataset, selected: np.ndarray) -> np.ndarray:
    """For each of the user's columns, the sign of its coefficient in a linear fit on the selected columns.

    It is 0 for the others, for columns with several levels, and for a multiclass response.
    """
    response, signs = data.outcome, np.zeros(len(data.units), np.int64)
    numeric = selected[data.table.level_counts()[selected] == 0]
    if response.kind == "multiclass" or not len(numeric):
        return signs
    rows = slice(None, None, -(-len(data.X) // MOST_ROWS))
    y = response.values
    if response.kind == "survival":  # martingale residuals, so that + means a higher hazard
        y = FAMILIES["survival"](y).residuals(np.zeros((1, len(y), 1))).ravel()
    S = comparable(data.table.values[rows, numeric], np.zeros(len(numeric)))
    if data.covariates is not None:
        project_out(S, basis(data.covariates[rows]))
    G = gram(S, 1 / len(S)) + RIDGE * np.eye(len(numeric))
    signs[numeric] = np.sign(linalg.cho_solve(linalg.cho_factor(G), cross(S, standardise(y[rows]))))
    return signs
