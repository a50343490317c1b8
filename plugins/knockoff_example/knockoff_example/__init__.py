"""An example plugin. Only the specs load here; each method loads at first use."""

import knockoff_plugins as kp


@kp.hookimpl
def knockoff_statistics() -> list[kp.StatisticSpec]:
    return [
        kp.StatisticSpec(
            name="quadratic",
            target="knockoff_example.quadratic:quadratic",
            summary="Ridge regression on each column and its square, which finds U-shaped effects",
            responses={"continuous", "binary"},
        )
    ]


@kp.hookimpl
def knockoff_samplers() -> list[kp.SamplerSpec]:
    return [
        kp.SamplerSpec(
            name="mixture",
            target="knockoff_example.mixture:Mixture",
            summary="Knockoffs of rows that come from several Gaussian populations",
            guarantee="Approximate: it assumes a mixture of Gaussian populations, and estimates it.",
        )
    ]


@kp.hookimpl
def knockoff_rules() -> list[kp.RuleSpec]:
    return [
        kp.RuleSpec(
            name="unbeaten",
            target="knockoff_example.unbeaten:unbeaten",
            summary="The features that win by more than any knockoff does",
        )
    ]
