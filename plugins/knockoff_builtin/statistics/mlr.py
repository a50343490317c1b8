"""The masked likelihood ratio statistic (Spector and Fithian 2024)."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.numerics.linalg import standardise
from knockoff_plugins.toolkit import progress, require_choice, require_count, require_flag

from .curvature import guarded
from .mlr_model import Chain, Model, ProbitChain
from .scales import straightened, transformed

# Past this many cells, a binary y gets the linear model, which is much faster.
PROBIT_CELLS = 2e7


def mlr(
    problem: kp.Problem,
    *,
    transform: str = "auto",
    straighten: bool | None = None,
    curvature: bool | None = None,
    sweeps: int = 700,
    chains: int = 2,
) -> np.ndarray:
    """Each member's log posterior probability of being the real one, under a sparse linear or probit model.

    Parameters
    ----------
    transform
        For a continuous y: "none", "rank" (normal scores), or "auto" for whichever the model fits better.
        Only "none" is valid with fixed-X knockoffs.
    straighten, curvature
        Whether skewed columns may enter by their ranks, and whether to adjust for squares and products that
        a null column could stand in for. By default yes, unless `transform` is "none".
    sweeps, chains
        The number of Gibbs sweeps in all, and of chains that share them.
    """
    require_choice("transform", transform, ("auto", "rank", "none"))
    require_count("chains", chains)
    require_count("sweeps", sweeps, chains)
    straighten, curvature = (
        transform != "none" if flag is None else flag for flag in (straighten, curvature)
    )
    require_flag("straighten", straighten)
    require_flag("curvature", curvature)
    if straighten:
        problem = straightened(problem, transform)
    model = Model(problem)
    if problem.response == "continuous":
        problem = replace(problem, y=transformed(model, problem, transform))
    fit = partial(_log_probabilities, model, sweeps=sweeps, chains=chains)
    return guarded(problem, fit) if curvature else fit(problem)


def _log_probabilities(model: Model, problem: kp.Problem, sweeps: int, chains: int) -> np.ndarray:
    probit = problem.response == "binary" and problem.Z.size <= PROBIT_CELLS
    if problem.covariates is not model.problem.covariates:
        model = Model(problem, adjust=True)
    y = problem.y if probit else standardise(model.adjusted(problem.y))
    burn_in, kept = sweeps // chains // 6, np.zeros_like(model.odds)
    for _ in progress(range(chains), "MLR chains"):
        chain = ProbitChain(model, y) if probit else Chain(model, y)
        kept += chain.odds_after(burn_in, sweeps // chains - burn_in)
    by_unit = np.log((kept / kept.sum(axis=1, keepdims=True)).clip(1e-300)) / np.diff(model.starts)[:, None]
    return by_unit[model.units].T.ravel()
