"""Spearman's rank correlation of each column with the response."""

from __future__ import annotations

import numpy as np
from scipy.stats import rankdata

import knockoff_plugins as kp
from knockoff_plugins.numerics.linalg import chunks, cross, standardise


def spearman(problem: kp.Problem) -> np.ndarray:
    """|ρ|: the Pearson correlation of average ranks. A constant column scores 0."""
    y = standardise(rankdata(problem.y))
    blocks = (problem.Z[:, columns] for columns in chunks(problem.Z.shape[1], problem.n))
    return np.abs(np.concatenate([cross(standardise(rankdata(Z, axis=0)), y) for Z in blocks])) / problem.n
