"""R's knockoff package from Python: its methods as plugins, and checks that ours agree with them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import lazy_loader

import knockoff_plugins as kp

from .installation import unavailable
from .specs import SAMPLERS, STATISTICS, statistic

if TYPE_CHECKING:
    from .comparison.report import Parity
    from .comparison.run import parity
    from .worker import RError, RWarning, call

__all__ = ["Parity", "RError", "RWarning", "call", "parity", "statistic", "unavailable"]

# Only __getattr__ is taken: pluggy reads every name that __dir__ gives, which would load them all.
__getattr__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "comparison.report": ["Parity"],
        "comparison.run": ["parity"],
        "worker": ["RError", "RWarning", "call"],
    },
)[0]


@kp.hookimpl
def knockoff_statistics() -> list[kp.StatisticSpec]:
    """R's ``stat.*`` functions."""
    return STATISTICS


@kp.hookimpl
def knockoff_samplers() -> list[kp.SamplerSpec]:
    """R's ``create.*`` functions."""
    return SAMPLERS
