"""The built-in samplers, statistics and rules. Only specs load here; each method loads at first use."""

import knockoff_plugins as kp

from .rules import RULES
from .samplers import SAMPLERS
from .statistics import STATISTICS
from .statistics.neural import NEURAL_STATISTICS


@kp.hookimpl
def knockoff_statistics() -> list[kp.StatisticSpec]:
    return [*STATISTICS, *NEURAL_STATISTICS]


@kp.hookimpl
def knockoff_samplers() -> list[kp.SamplerSpec]:
    return SAMPLERS


@kp.hookimpl
def knockoff_rules() -> list[kp.RuleSpec]:
    return RULES


@kp.hookimpl(trylast=True)
def knockoff_choice(request: kp.Request) -> kp.Choice:
    from .defaults import choose

    return choose(request)
