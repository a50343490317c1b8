"""Each column's correlation with the response."""

from __future__ import annotations

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.numerics.families import FAMILIES
from knockoff_plugins.numerics.linalg import basis, cross


def correlation(problem: kp.Problem) -> np.ndarray:
    """The absolute Pearson correlation with y.

    For classes it is the correlation ratio, and for survival the correlation with the null model's
    martingale residuals (the log-rank scores).
    """
    family = FAMILIES[problem.response](problem.y)
    residuals = family.residuals(np.zeros((1, problem.n, family.classes)))[0]
    return np.linalg.norm(cross(problem.Z, basis(residuals)), axis=1) / problem.n
