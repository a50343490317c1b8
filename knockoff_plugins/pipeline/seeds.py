"""One recorded seed, and independent streams derived from it."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np

from ..errors import InputError

# Mixed into every stream. Without it, a user who simulated X from the same seed (or from its spawned
# children) would get X's own normals back as knockoff noise.
SALT = 0x6B6E6F636B6F6666
STAGES = ("fit", "sample", "rows", "shuffle", "statistic", "simulate", "diagnose", "rule")


def to_seed(rng: Any) -> int:
    """The integer that repeats a run: `rng` itself, or one drawn from it that JSON holds exactly."""
    if isinstance(rng, Integral) and int(rng) >= 0:
        return int(rng)
    if isinstance(rng, np.random.RandomState):
        return int(rng.randint(2**53, dtype=np.int64))
    try:
        return int(np.random.default_rng(rng).integers(2**53))
    except (TypeError, ValueError) as error:
        raise InputError(f"rng must be None, a non-negative integer or a Generator, not {rng!r}.") from error


def stream(seed: int, stage: str, draw: int = 0) -> np.random.Generator:
    """The generator of one stage of one draw."""
    return np.random.default_rng(np.random.SeedSequence([SALT, seed], spawn_key=(STAGES.index(stage), draw)))
