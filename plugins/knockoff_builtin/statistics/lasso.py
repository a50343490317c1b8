"""Lasso statistics: the size of each coefficient, or the penalty at which it enters."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

import knockoff_plugins as kp
from knockoff_plugins.numerics import lasso
from knockoff_plugins.toolkit import note, require_flag, require_positive

from .guards import adjusting_for_curves, straightening
from .options import with_wild_counts_lowered


def lasso_coefdiff(
    problem: kp.Problem,
    folds: int | ArrayLike = 10,
    penalty: float | None = None,
    grid: int | ArrayLike = 100,
    intercept: bool = True,
    engine: str = "auto",
    straighten: bool = False,
    curvature: bool = False,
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
    straighten
        Whether skewed columns may enter by their ranks, where those fit better.
    curvature
        Whether to adjust for squares and products that a null column could stand in for.
    """
    require_flag("intercept", intercept)
    require_flag("straighten", straighten)
    require_flag("curvature", curvature)
    if penalty is not None:
        require_positive("penalty", penalty)

    def fit(given: kp.Problem) -> np.ndarray:
        Z, y, response, covariates = given.Z, given.y, given.response, given.covariates
        model = lasso.lasso_model(Z, y, response, covariates=covariates, intercept=intercept, engine=engine)
        return _coefficient_sizes(model, lasso.penalty_grid(model, grid), penalty, folds, given.rng)

    guarded = adjusting_for_curves(fit) if curvature else fit
    return (straightening(guarded) if straighten else guarded)(with_wild_counts_lowered(problem))


def _coefficient_sizes(
    model: lasso.Model,
    penalties: np.ndarray,
    penalty: float | None,
    folds: int | ArrayLike,
    rng: np.random.Generator,
) -> np.ndarray:
    if penalty is None:
        losses = lasso.cross_validate(model, penalties, lasso.fold_labels(model.strata, folds, rng))
        penalty = penalties[losses.argmin()]
    beta = lasso.coefficients(model, np.append(penalties[penalties > penalty], penalty))
    if not beta.any():
        lasso.require_started(model)
    if model.failed_at >= lasso.CLEARLY_PAST * penalty:
        note('glmnet did not converge near the best penalty, so signals may be missed. Try statistic="mlr".')
    return lasso.sizes(beta)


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
    Z, y, response, covariates = (
        problem.Z,
        with_wild_counts_lowered(problem).y,
        problem.response,
        problem.covariates,
    )
    return problem.n * lasso.entry_penalties(
        Z, y, response, covariates=covariates, intercept=intercept, engine=engine, grid=grid
    )
