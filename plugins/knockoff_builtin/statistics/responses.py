"""The response, on a scale where least squares serves."""

from __future__ import annotations

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.numerics.families import null_residuals
from knockoff_plugins.numerics.linalg import project_out, standardise
from knockoff_plugins.numerics.ranks import mean_log_slope, normal_scores

from .mlr_model import Chain, Model

# A y that correlates this much with its normal scores stays as it is.
NEARLY_NORMAL = 0.995


def working_response(problem: kp.Problem) -> np.ndarray:
    """Centred columns on which least squares can stand in for the response's own model."""
    if problem.response in ("multiclass", "survival"):
        y = standardise(null_residuals(problem.y, problem.response))
    else:
        y = standardise(np.log1p(problem.y) if problem.response == "count" else problem.y)[:, None]
    return y[:, y.any(axis=0)]


def adjusted(y: np.ndarray, covariates: np.ndarray | None) -> np.ndarray:
    """A standardised copy of y, without the covariates."""
    y = np.array(y)
    if covariates is not None:
        project_out(y, covariates)
    return standardise(y)


def transformed(problem: kp.Problem, transform: str, model: Model | None = None) -> np.ndarray:
    """A continuous y or its normal scores: for "auto", whichever has the higher likelihood in a short run."""
    y = standardise(problem.y)
    if transform == "none" or not y.any():
        return y
    scores = normal_scores(y.round(10))
    if transform == "auto" and np.mean(scores * y) > NEARLY_NORMAL:
        return y
    stretch, scores = mean_log_slope(y.round(10), scores), adjusted(scores, problem.covariates)
    if transform == "rank":
        return scores
    model = model or Model(problem)
    gain = np.log(Chain(model, y).unexplained() / Chain(model, scores).unexplained()) / 2 + stretch
    return scores if gain > 0 else y
