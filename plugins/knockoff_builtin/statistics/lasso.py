"""Lasso statistics: the size of each coefficient, or the penalty at which it enters."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

import knockoff_plugins as kp
from knockoff_plugins.numerics import lasso

from .options import require_flag, require_positive


def lasso_coefdiff(
    problem: kp.Problem,
    folds: int | ArrayLike = 10,
    penalty: float | None = None,
    grid: int | ArrayLike = 100,
    intercept: bool = True,
    engine: str = "auto",
) -> np.ndarray:
    """Absolute lasso coefficients, summed over classes, at the penalty of least cross-validated loss.

    Parameters
    ----------
    folds
        The number of folds, or a fold label for each row.
    penalty
        A fixed penalty on glmnet's scale, in place of cross-validation.
    grid
        The number of penalties to try, or the penalties.
    intercept
        Whether to fit an intercept.
    engine
        ``"numba"`` (the default for a continuous response) or ``"glmnet"``.
    """
    require_flag("intercept", intercept)
    if penalty is not None:
        require_positive("penalty", penalty)
    Z, y, response, covariates = problem.Z, problem.y, problem.response, problem.covariates
    model = lasso.lasso_model(Z, y, response, covariates=covariates, intercept=intercept, engine=engine)
    penalties = lasso.penalty_grid(model, grid)
    if penalty is None:
        losses = lasso.cross_validate(model, penalties, lasso.fold_labels(model.strata, folds, problem.rng))
        penalty = penalties[losses.argmin()]
    return lasso.sizes(lasso.coefficients(model, np.append(penalties[penalties > penalty], penalty)))


def lasso_entry(
    problem: kp.Problem, grid: int | ArrayLike | None = None, intercept: bool = True, engine: str = "auto"
) -> np.ndarray:
    """n times the largest penalty at which each column is in the lasso, or 0 if it never enters.

    Parameters
    ----------
    grid
        The number of penalties, or the penalties: entries are then rounded down to them. By default a
        continuous response follows the exact path.
    intercept, engine
        As for `lasso_coefdiff`.
    """
    require_flag("intercept", intercept)
    Z, y, response, covariates = problem.Z, problem.y, problem.response, problem.covariates
    return problem.n * lasso.entry_penalties(
        Z, y, response, covariates=covariates, intercept=intercept, engine=engine, grid=grid
    )
