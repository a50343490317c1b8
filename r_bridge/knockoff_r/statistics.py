"""Runs an R statistic on a problem."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.toolkit import require_choice

from .specs import RStatistic
from .worker import call, r_seed

FAMILIES = {
    "continuous": "gaussian",
    "binary": "binomial",
    "multiclass": "multinomial",
    "count": "poisson",
    "survival": "cox",
}
# Arguments that the bridge or R's statistic fills in. R fails if it is given one again.
TAKEN = {"X", "X_k", "x", "y", "...", "lambda", "parallel", "standardize.response"}


def scores(
    statistic: RStatistic, problem: kp.Problem, options: Mapping[str, Any], timeout: float | None
) -> np.ndarray:
    """R's W, as a score for the winner of each pair and 0 for the loser."""
    if statistic.forwards_to is not None:
        for name in options:
            if name in statistic.fixed:
                raise kp.InputError(f"R's {statistic.function} settles {name} itself, and fails if given it.")
            known = [
                each
                for each in _parameters(statistic.function, *statistic.forwards_to)
                if each not in statistic.fixed
            ]
            require_choice(f"option of {statistic.function}:", name, [*known, "timeout"])
    # R forks unless it is told to use one core.
    defaults = {"family": FAMILIES[problem.response], "cores": 1}
    given = {name: value for name, value in defaults.items() if name in _parameters(statistic.function)}
    first, second = np.hsplit(_without_constants(problem), 2)
    arguments = statistic.function, first, second, problem.y, problem.response, {**given, **options}
    W = call("statistic", *arguments, seed=r_seed(problem.rng), timeout=timeout, n_jobs=problem.threads)
    return np.concatenate([W.clip(0), (-W).clip(0)])


@cache
def _parameters(*functions: str) -> list[str]:
    return [name for name in dict.fromkeys(call("parameter_names", functions).tolist()) if name not in TAKEN]


def _without_constants(problem: kp.Problem) -> np.ndarray:
    """Z with noise in its constant columns, where R's scaling would divide by zero."""
    constant = ~problem.Z.any(axis=0)
    if not constant.any():
        return problem.Z
    Z = problem.Z.copy()
    Z[:, constant] = problem.rng.standard_normal((problem.n, constant.sum()))
    return Z
