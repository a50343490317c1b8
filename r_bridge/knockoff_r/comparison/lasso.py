"""Stages of the lasso statistics, for each family."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.numerics.lasso import lasso_model

from ..statistics import FAMILIES
from .case import Case
from .measures import largest_gap, unequal
from .sides import ours, rescaled, theirs
from .stage import Side, Stage

# glmnet's default precision is too low for this comparison, and it would end a flat path early.
PRECISE = {"control": {"thresh": 1e-12, "fdev": 0, "devmax": 1, "maxit": 1e7}}
STEPS, GRID_END = 100, 0.05
COEFFICIENTS = [largest_gap(1e-3)]

# The package takes no grid, and outside the Gaussian family each of its folds makes another. So there the
# reference calls glmnet as the package does, on one grid. It gives a W for each penalty whose loss is the
# least to within the precision that glmnet fits folds to by default.
CROSS_VALIDATED = """function(X, X_k, y, ...) {
  fit <- glmnet::cv.glmnet(cbind(X, X_k), y, standardize = FALSE, ...)
  best <- which(fit$cvm <= min(fit$cvm) * (1 + 2e-4))
  apply(summed(fit$glmnet.fit$beta)[, best, drop = FALSE], 2, contrast)
}"""
ENTRY = "function(X, X_k, y, ...) knockoff:::lasso_max_lambda(cbind(X, X_k), y, ...)"
# The package gives a column 0 unless it enters for every class.
FIRST_CLASS_ENTRY = """function(X, X_k, y, ...) {
  fit <- glmnet::glmnet(scale(cbind(X, X_k)), y, standardize = FALSE, ...)
  nrow(X) * apply(summed(fit$beta) > 0, 1, function(present) max(0, fit$lambda[present]))
}"""


def _grid(case: Case, kind: str, size: int, end: float = GRID_END) -> np.ndarray:
    """glmnet's grid, from the penalty at which we find that the first column enters."""
    return lasso_model(case.Z, case.y[kind], kind).largest_penalty * np.geomspace(1, end, size)


def _glmnet_options(kind: str) -> dict[str, Any]:
    return {"family": FAMILIES[kind], **PRECISE, **({"cox.ties": "breslow"} if kind == "survival" else {})}


def _entry_statistic(name: str) -> Stage:
    reference = theirs(f"knockoff::stat.{name}", options={"nlambda": 50, **PRECISE})
    return Stage(name, ours(name, options={"grid": 50}), rescaled(reference, -1), [unequal("W", share=0.1)])


def _entry_times(kind: str) -> Stage:
    """Each column's first step on the grid that R makes. One that never enters is a step past the end."""
    # The package sets the Gaussian grid's end itself.
    end = 2000 ** -(1 - 1 / STEPS) if kind == "continuous" else GRID_END

    def steps(side: Side, case: Case, seed: int) -> np.ndarray:
        grid = np.append(_grid(case, kind, STEPS, end), 0.0)
        return np.abs(side(case, seed)[:, None] / len(case.X) - grid).argmin(axis=1)

    def our_entries(case: Case, seed: int) -> np.ndarray:
        problem = kp.Problem(np.asfortranarray(case.Z), case.y[kind], kind)
        target = next(spec for spec in kp.list_statistics() if spec.name == "lasso_lambdadiff").load()
        return target(problem, grid=_grid(case, kind, STEPS, end))

    options = {"nlambda": STEPS, "lambda.min.ratio": end, **_glmnet_options(kind)}
    r_entries = rescaled(theirs(FIRST_CLASS_ENTRY if kind == "multiclass" else ENTRY, kind, options), -1)
    measures = [unequal("steps", share=0.1), unequal("steps, by over 1", share=0.01, slack=1)]
    return Stage(
        f"lasso entry times, {kind}", partial(steps, our_entries), partial(steps, r_entries), measures
    )


def _gaussian_coefficients() -> Stage:
    def r_options(case: Case) -> dict[str, Any]:
        return {"foldid": case.folds, "nlambda": 50, "cores": 1, **PRECISE}

    return Stage(
        "lasso_coefdiff, continuous",
        ours("lasso_coefdiff", options=lambda case: {"folds": case.folds, "grid": 50}),
        rescaled(theirs("knockoff::stat.lasso_coefdiff", options=r_options), 1),
        COEFFICIENTS,
    )


def _coefficients(kind: str) -> Stage:
    grid = partial(_grid, kind=kind, size=25)
    return Stage(
        f"lasso_coefdiff, {kind}, glmnet",
        ours(
            "lasso_coefdiff", kind, lambda case: {"folds": case.folds, "grid": grid(case), "engine": "glmnet"}
        ),
        theirs(
            CROSS_VALIDATED,
            kind,
            lambda case: {"foldid": case.folds, "lambda": grid(case), **_glmnet_options(kind)},
        ),
        COEFFICIENTS,
    )


STAGES = [
    *map(_entry_times, FAMILIES),
    *map(_entry_statistic, ("lasso_lambdasmax", "lasso_lambdadiff")),
    _gaussian_coefficients(),
    *map(_coefficients, FAMILIES),
]
