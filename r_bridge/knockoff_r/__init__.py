"""The bridge to R's knockoff package."""

import knockoff_plugins as kp


@kp.hookimpl
def knockoff_statistics() -> list[kp.StatisticSpec]:
    return []
