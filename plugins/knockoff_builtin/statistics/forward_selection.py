"""The order in which greedy selection takes the columns."""

from __future__ import annotations

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.numerics.lasso import entry_limit
from knockoff_plugins.numerics.lasso.exact import greedy_order
from knockoff_plugins.toolkit import require_flag


def forward_selection(problem: kp.Problem, omp: bool = False) -> np.ndarray:
    """The reversed order of entry: the number of columns for the first, and 0 for any that never enters.

    With groups it is the reciprocal of the place instead, so that late entries cannot outweigh an early one
    in a group's sum.

    Parameters
    ----------
    omp
        Refit all the chosen columns by least squares after each step (orthogonal matching pursuit).
    """
    require_flag("omp", omp)
    order = greedy_order(problem.Z, problem.y, entry_limit(problem.Z), refit=omp)
    scores = np.zeros(problem.Z.shape[1])
    places = np.arange(len(order))
    scores[order] = len(scores) - places if problem.groups is None else 1 / (1 + places)
    return scores
