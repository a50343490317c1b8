"""Specs of the built-in statistics."""

from collections.abc import Mapping
from typing import Any

import knockoff_plugins as kp

ORDERED = {"continuous", "binary", "count"}
UNCENSORED = {*ORDERED, "multiclass"}


def _linear(options: Mapping[str, Any]) -> bool:
    return not options.get("straighten") and not options.get("curvature")


STATISTICS = [
    kp.StatisticSpec(
        name="lasso_coefdiff",
        target=f"{__name__}.lasso:lasso_coefdiff",
        summary="Difference of absolute lasso coefficients, at the cross-validated penalty",
        responses=kp.RESPONSES,
        sufficient_when=lambda options: options.get("penalty") is not None and _linear(options),
    ),
    kp.StatisticSpec(
        name="lasso_lambdadiff",
        target=f"{__name__}.lasso:lasso_entry",
        summary="Difference of the penalties at which a feature and its knockoff enter the lasso",
        responses=kp.RESPONSES,
        sufficient=True,
    ),
    kp.StatisticSpec(
        name="lasso_lambdasmax",
        target=f"{__name__}.lasso:lasso_entry",
        summary="Signed maximum of the penalties at which a feature and its knockoff enter the lasso",
        responses=kp.RESPONSES,
        sufficient=True,
        contrast="signed_max",
    ),
    kp.StatisticSpec(
        name="sqrt_lasso",
        target=f"{__name__}.sqrt_lasso:sqrt_lasso",
        summary="Signed maximum of the penalties at entry to the square-root lasso",
        sufficient=True,
        contrast="signed_max",
    ),
    kp.StatisticSpec(
        name="sqrt_lasso_coefdiff",
        target=f"{__name__}.sqrt_lasso:sqrt_lasso_coefdiff",
        summary="Difference of absolute square-root lasso coefficients, at a pivotal penalty",
        sufficient=True,
    ),
    kp.StatisticSpec(
        name="stability_selection",
        target=f"{__name__}.stability_selection:stability_selection",
        summary="Difference in how often the lasso picks each over half-samples",
        responses=kp.RESPONSES,
    ),
    kp.StatisticSpec(
        name="forward_selection",
        target=f"{__name__}.forward_selection:forward_selection",
        summary="Signed maximum of the reversed order of entry in forward selection",
        responses=ORDERED,
        sufficient=True,
        contrast="signed_max",
    ),
    kp.StatisticSpec(
        name="random_forest",
        target=f"{__name__}.random_forest:random_forest",
        summary="Difference of random forest importances",
        responses=UNCENSORED,
    ),
    kp.StatisticSpec(
        name="correlation",
        target=f"{__name__}.correlation:correlation",
        summary="Difference of absolute correlations with the response",
        responses=kp.RESPONSES,
        sufficient=True,
    ),
    kp.StatisticSpec(
        name="kendall",
        target=f"{__name__}.kendall:kendall",
        summary="Difference of absolute Kendall rank correlations (tau-b)",
        responses=ORDERED,
    ),
    kp.StatisticSpec(
        name="spearman",
        target=f"{__name__}.spearman:spearman",
        summary="Difference of absolute Spearman rank correlations",
        responses=ORDERED,
    ),
    kp.StatisticSpec(
        name="ols",
        target=f"{__name__}.least_squares:ols",
        summary="Difference of absolute least-squares coefficients",
        responses=ORDERED,
        sufficient=True,
    ),
    kp.StatisticSpec(
        name="ridge",
        target=f"{__name__}.least_squares:ridge",
        summary="Difference of absolute ridge coefficients",
        responses=ORDERED,
        sufficient=True,
    ),
    kp.StatisticSpec(
        name="svr",
        target=f"{__name__}.svr:svr",
        summary="Difference of absolute weights in a linear support vector machine",
        responses=UNCENSORED,
    ),
    kp.StatisticSpec(
        name="estimator",
        target=f"{__name__}.estimator:estimator",
        summary="Difference of importances in any scikit-learn estimator",
        responses=UNCENSORED,
    ),
    kp.StatisticSpec(
        name="mlr",
        target=f"{__name__}.mlr:mlr",
        summary="Posterior log-odds of being the real feature, under a sparse linear model",
        responses=kp.RESPONSES,
        sufficient_when=lambda options: options.get("transform") == "none" and _linear(options),
    ),
]
