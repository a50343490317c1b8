"""Each column's correlation with the response."""

from __future__ import annotations

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.numerics.families import null_residuals
from knockoff_plugins.numerics.linalg import basis, cross


def correlation(problem: kp.Problem) -> np.ndarray:
    """The absolute Pearson correlation with y.

    For classes it is the correlation ratio, and for survival the correlation with the null model's
    martingale residuals (the log-rank scores).
    """
    residuals = null_residuals(problem.y, problem.response)
    return np.linalg.norm(cross(problem.Z, basis(residuals)), axis=1) / problem.n
