"""Our W and R's, as functions of a case and a seed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import knockoff_plugins as kp

from ..worker import call
from .case import Case
from .stage import Side

Options = Mapping[str, Any] | Callable[[Case], Mapping[str, Any]]


def ours(statistic: Any, kind: str = "continuous", options: Options | None = None) -> Side:
    """Our W for the case's response of this kind."""

    def side(case: Case, seed: int) -> np.ndarray:
        given = options(case) if callable(options) else options
        return kp.compute_statistic(
            case.X,
            case.X_tilde,
            case.y[kind],
            statistic=statistic,
            statistic_options=given,
            response=kind,
            rng=seed,
        )

    return side


def theirs(function: str, kind: str = "continuous", options: Options | None = None) -> Side:
    """The W of an R ``function(X, X_k, y, ...)``."""

    def side(case: Case, seed: int) -> np.ndarray:
        given = options(case) if callable(options) else options
        return call("statistic", function, case.X, case.X_tilde, case.y[kind], kind, given, seed=seed)

    return side


def rescaled(side: Side, power: int) -> Side:
    """Undoes R's ``scale()``, whose columns have the deviation √((n − 1)/n) where ours have 1.

    `power` is 1 for a W made of coefficients, and −1 for one made of penalties.
    """
    return lambda case, seed: side(case, seed) * (1 - 1 / len(case.X)) ** (power / 2)
