"""The masked likelihood ratio statistic (Spector and Fithian 2024)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.toolkit import note, progress, require_choice, require_count, require_flag

from .guards import adjusting_for_curves, straightening
from .mlr_model import Chain, Model, ProbitChain
from .options import Statistic
from .responses import adjusted, transformed, working_response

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

    A count enters by its logarithm, a survival time by its log-rank score, and classes one at a time.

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
    fit: Statistic = partial(_log_probabilities, sweeps=sweeps, chains=chains)
    fit = _transforming(adjusting_for_curves(fit) if curvature else fit, transform)
    return (straightening(fit, transform) if straighten else fit)(problem)


def _transforming(statistic: Statistic, transform: str) -> Statistic:
    def wrapped(problem: kp.Problem) -> np.ndarray:
        continuous = problem.response == "continuous"
        return statistic(replace(problem, y=transformed(problem, transform)) if continuous else problem)

    return wrapped


def _log_probabilities(problem: kp.Problem, sweeps: int, chains: int) -> np.ndarray:
    model = Model(problem)
    if problem.response == "binary" and problem.Z.size <= PROBIT_CELLS:
        return _averaged(model, partial(ProbitChain, model, problem.y), sweeps, chains)
    if problem.response == "binary":
        note("X is large, so mlr fitted the binary y by a linear model, not by a probit one.")
    columns = adjusted(working_response(problem), problem.covariates).T
    scores = [_averaged(model, partial(Chain, model, y), sweeps, chains) for y in columns]
    return sum(scores, np.zeros(problem.Z.shape[1]))


def _averaged(model: Model, start: Callable[[], Chain], sweeps: int, chains: int) -> np.ndarray:
    burn_in, kept = sweeps // chains // 6, np.zeros_like(model.odds)
    for _ in progress(range(chains), "MLR chains"):
        kept += start().odds_after(burn_in, sweeps // chains - burn_in)
    by_unit = np.log((kept / kept.sum(axis=1, keepdims=True)).clip(1e-300)) / np.diff(model.starts)[:, None]
    return by_unit[model.units].T.ravel()
