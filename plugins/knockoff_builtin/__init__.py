"""The built-in statistics and samplers. Only specs load here; each method loads at first use."""

import knockoff_plugins as kp

from .samplers import SAMPLERS
from .statistics import STATISTICS
from .statistics.neural import NEURAL_STATISTICS


@kp.hookimpl
def knockoff_statistics() -> list[kp.StatisticSpec]:
    return [*STATISTICS, *NEURAL_STATISTICS]


@kp.hookimpl
def knockoff_samplers() -> list[kp.SamplerSpec]:
    return SAMPLERS
