"""Specs of the built-in statistics."""

import knockoff_plugins as kp

STATISTICS = [
    kp.StatisticSpec(
        name="lasso_coefdiff",
        target=f"{__name__}.lasso:lasso_coefdiff",
        summary="Difference of absolute lasso coefficients, at the cross-validated penalty",
        responses=kp.RESPONSES,
        sufficient_when=lambda options: options.get("penalty") is not None,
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
        name="mlr",
        target=f"{__name__}.mlr:mlr",
        summary="Posterior log-odds of being the real feature, under a sparse linear model",
        responses={"continuous", "binary"},
        sufficient_when=lambda options: options.get("transform") == "none",
    ),
]
