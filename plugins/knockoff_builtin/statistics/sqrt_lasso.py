"""The square-root lasso, which minimises ‖y − Zβ‖/√n + λ‖β‖₁ and so needs no estimate of the noise."""

from __future__ import annotations

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

import knockoff_plugins as kp
from knockoff_plugins.numerics.lasso import entry_limit
from knockoff_plugins.numerics.lasso.exact import exact_path
from knockoff_plugins.toolkit import require_positive


def sqrt_lasso(problem: kp.Problem) -> np.ndarray:
    """The penalty at which each column enters: the lasso's, over the residual's root mean square there."""
    path = exact_path(problem.Z, problem.y, entry_limit(problem.Z))
    return np.divide(path.entries, path.noise, out=np.zeros_like(path.noise), where=path.noise > 0)


def sqrt_lasso_coefdiff(problem: kp.Problem, penalty: float | None = None) -> np.ndarray:
    """Absolute coefficients at `penalty`, by default the pivotal one."""
    penalty = pivotal_penalty(*problem.Z.shape) if penalty is None else penalty
    require_positive("penalty", penalty)
    return np.abs(exact_path(problem.Z, problem.y, ratio=float(penalty)).beta)


def pivotal_penalty(n: int, columns: int) -> float:
    """L √(2/n), where L = Φ⁻¹(1 − (L⁴ + 2L²)/columns)."""
    return brentq(lambda L: ndtr(-L) - (L**4 + 2 * L**2) / columns, 0, 40) * (2 / n) ** 0.5
