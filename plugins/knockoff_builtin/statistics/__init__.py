"""Specs of the built-in statistics."""

import knockoff_plugins as kp

STATISTICS = [
    kp.StatisticSpec(
        name="mlr",
        target=f"{__name__}.mlr:mlr",
        summary="Posterior log-odds of being the real feature, under a sparse linear model",
        responses={"continuous", "binary"},
        sufficient_when=lambda options: options.get("transform") == "none",
    ),
]
