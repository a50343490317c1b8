"""How the networks are shaped and trained."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real

from knockoff_plugins import InputError
from knockoff_plugins.toolkit import require_count


@dataclass(frozen=True)
class Settings:
    """A preset with the user's changes.

    With `anneal`, the rate falls to 0 while the penalties grow. With `root_loss`, a continuous response is
    fitted by the root of the mean squared error.
    """

    width: int
    networks: int
    batch_size: int
    steps: int
    learning_rate: float
    penalty: float
    filter_penalty: float
    ridge: float
    anneal: bool
    root_loss: bool
    transform: str
    importance: str

    def __post_init__(self) -> None:
        for name in ("width", "networks", "batch_size", "steps"):
            require_count(name, getattr(self, name))
        for name in ("learning_rate", "penalty", "filter_penalty", "ridge"):
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
                raise InputError(f"{name} must be a finite number that is not negative, not {value!r}.")
        if self.learning_rate == 0:
            raise InputError("learning_rate must be above 0.")

    def schedule(self, step: int) -> tuple[float, float]:
        """The learning rate at a step, and the share of the penalties in force.

        Light penalties at first let interactions emerge; heavy ones at the end clear away what fits noise.
        """
        if not self.anneal:
            return self.learning_rate, 1.0
        done = step / self.steps
        return self.learning_rate * (1 - done), 0.08 + 0.92 * done**2


def fast(n: int, p: int, coupled: bool) -> Settings:
    """Narrow networks on large batches. A tall table gets at least ten passes.

    Without filters to penalise, the weights' own L1 penalty has to do the selecting.
    """
    batch_size = min(max(128, n // 32), 1024)
    return Settings(
        width=32,
        networks=3,
        batch_size=batch_size,
        steps=max(300, 10 * n // batch_size),
        learning_rate=0.01,
        penalty=0.05 if coupled else 0.6,
        filter_penalty=0.25,
        ridge=5.0 if coupled else 0.0,
        anneal=True,
        root_loss=True,
        transform="auto",
        importance="gradient",
    )


def paper(n: int, p: int, coupled: bool) -> Settings:
    """The settings of Lu, Fan, Lv and Noble (2018), with 200 passes."""
    return Settings(
        width=p,
        networks=5,
        batch_size=10,
        steps=200 * max(1, n // 10),
        learning_rate=0.001,
        penalty=0.05,
        filter_penalty=0.0,
        ridge=0.0,
        anneal=False,
        root_loss=False,
        transform="none",
        importance="weights",
    )


PRESETS = {"fast": fast, "paper": paper}
