"""Specs of R's samplers and statistics. Listing them does not start the worker."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import knockoff_plugins as kp

from .installation import unavailable

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class RStatistic:
    """An R ``function(X, X_k, y, ...)`` that returns W. Its options are R's arguments, and `timeout`.

    Attributes
    ----------
    function
        R code for the function.
    forwards_to
        The R functions that its ``...`` go to, for checking the names of options; None for no check.
    fixed
        Their arguments that it sets itself, or mishandles, so that R fails when given one.
    """

    function: str
    forwards_to: tuple[str, ...] | None = None
    fixed: tuple[str, ...] = ()

    def __call__(self, problem: kp.Problem, timeout: float | None = None, **options: Any) -> np.ndarray:
        from .statistics import scores

        return scores(self, problem, options, timeout)


def statistic(
    function: str,
    *,
    name: str = "r_function",
    responses: Collection[str] = kp.RESPONSES,
    sufficient: bool = False,
) -> kp.StatisticSpec:
    """Your own R statistic, as a spec to pass as ``statistic=`` or to `knockoff_plugins.register`.

    Parameters
    ----------
    function
        R code for a ``function(X, X_k, y, ...)`` that returns W. y is a numeric vector, a factor or a
        ``Surv``, by the kind of response.
    name, responses, sufficient
        As in `knockoff_plugins.StatisticSpec`.
    """
    return kp.StatisticSpec(
        name=name,
        target=RStatistic(function),
        probe=unavailable,
        responses=responses,
        sufficient=sufficient,
        copies=False,
    )


def _stat(
    name: str,
    responses: Collection[str],
    needs: tuple[str, ...] = (),
    forwards_to: tuple[str, ...] = (),
    fixed: tuple[str, ...] = (),
    sufficient: bool = False,
    advice: str = "",
) -> kp.StatisticSpec:
    return kp.StatisticSpec(
        name=f"r_{name}",
        target=RStatistic(f"knockoff::stat.{name}", forwards_to, fixed),
        summary=f"R's stat.{name}{advice}",
        probe=partial(unavailable, *needs),
        responses=responses,
        sufficient=sufficient,
        copies=False,
    )


def _lasso_stats(pattern: str, responses: Collection[str]) -> list[kp.StatisticSpec]:
    path, sufficient = ("glmnet::glmnet",), "continuous" in responses
    # R's multinomial entry times are nearly all 0, since a column must enter for every class.
    entering = set(responses) - {"multiclass"}
    fixed = () if pattern.startswith("glmnet") else ("family",)
    return [
        _stat(
            pattern.format("coefdiff"),
            responses,
            ("glmnet",),
            ("glmnet::cv.glmnet", *path),
            (*fixed, "standardize"),
        ),
        _stat(pattern.format("lambdadiff"), entering, ("glmnet",), path, fixed, sufficient),
        _stat(pattern.format("lambdasmax"), entering, ("glmnet",), path, fixed, sufficient),
    ]


def _create(name: str, **fields: Any) -> kp.SamplerSpec:
    target = f"{__package__}.samplers:{name}"
    summary = f"R's create.{name}"
    return kp.SamplerSpec(name=f"r_{name}", target=target, summary=summary, probe=unavailable, **fields)


STATISTICS = [
    *_lasso_stats("glmnet_{}", kp.RESPONSES),
    *_lasso_stats("lasso_{}", {"continuous"}),
    *_lasso_stats("lasso_{}_bin", {"binary"}),
    _stat(
        "forward_selection",
        {"continuous"},
        sufficient=True,
        advice=", which has little power unless omp is set",
    ),
    _stat("random_forest", {"continuous", "binary", "multiclass"}, ("ranger",)),
    _stat(
        "sqrt_lasso",
        {"continuous"},
        ("RPtests",),
        ("RPtests::sqrt_lasso", "glmnet::glmnet"),
        ("intercept", "output_all"),
    ),
    _stat(
        "stability_selection",
        {"continuous"},
        ("stabs", "lars"),
        ("stabs:::stabsel.matrix",),
        ("cutoff", "PFER", "q", "FWER"),
    ),
]
SAMPLERS = [
    _create(
        "fixed",
        kind="fixed_x",
        guarantee="Exact for any X, if y is linear in X with independent Gaussian noise of one variance.",
    ),
    _create("gaussian", guarantee="Approximate: it assumes Gaussian rows of X, and estimates their moments."),
    _create(
        "second_order", guarantee="Approximate: the knockoffs match only X's estimated first two moments."
    ),
]
