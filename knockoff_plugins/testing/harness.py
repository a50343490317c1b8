"""Checks and reports, and the checks that statistics and samplers share."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np

from ..errors import KnockoffError, PluginError
from ..parallel import limited

# The chance that a statistical check fails a sound plugin. Seeds are fixed, so a verdict is repeatable.
FALSE_ALARM = 1e-3


class ConformanceError(PluginError, AssertionError):
    """A plugin failed a check of the conformance kit."""


class Fault(Exception):
    """What is wrong, and what usually causes it."""

    def __init__(self, what: str, cause: str) -> None:
        super().__init__(f"{what} Usual cause: {cause}")


@dataclass(frozen=True)
class Check:
    """One check of one plugin. Calling it raises `ConformanceError` if it fails."""

    plugin: str
    name: str
    run: Callable[[], object]

    def failure(self) -> str | None:
        """Run it. Gives what is wrong, or None."""
        try:
            with limited(1):
                self.run()
        except (Fault, KnockoffError) as error:
            return str(error)
        return None

    def __call__(self) -> None:
        Report.of([self]).required()


@dataclass(frozen=True, repr=False)
class Report:
    """`results` has each check's name, with what is wrong or None."""

    plugin: str
    results: dict[str, str | None]

    @classmethod
    def of(cls, checks: list[Check]) -> Report:
        """Run one plugin's checks, in order. If the first fails, the plugin does not run, and they stop."""
        first, *rest = checks
        if failure := first.failure():
            return cls(first.plugin, {first.name: failure})
        return cls(first.plugin, {first.name: None} | {check.name: check.failure() for check in rest})

    @property
    def failures(self) -> dict[str, str]:
        """What is wrong, by the name of the check."""
        return {name: failure for name, failure in self.results.items() if failure}

    @property
    def passed(self) -> bool:
        """Whether every check passed."""
        return not self.failures

    def required(self) -> Report:
        """This report, unless a check failed."""
        if self.failures:
            raise ConformanceError(repr(Report(self.plugin, dict(self.failures))))
        return self

    def __repr__(self) -> str:
        verdict = f"passed all {len(self.results)}" if self.passed else f"failed {len(self.failures)}"
        lines = [f"  FAIL {name}: {why}" if why else f"  ok   {name}" for name, why in self.results.items()]
        return "\n".join([f"The {self.plugin} {verdict} check(s).", *lines])


@contextmanager
def inputs_guarded(*arrays: np.ndarray | None) -> Iterator[None]:
    """Explain a write to a read-only input, and catch one that got past the flag."""
    given = [array for array in arrays if array is not None]
    before = [array.tobytes() for array in given]
    fault = Fault(
        "It writes to its input, which is read-only.",
        "an in-place step such as `Z -= mean`, or overwrite_a=True. Work on a copy.",
    )
    try:
        yield
    except PluginError as error:
        if "read-only" in str(error) or "readonly" in str(error):
            raise fault from error
        raise
    if before != [array.tobytes() for array in given]:
        raise fault


def _global_generators() -> dict[str, tuple[Any, Any, Any]]:
    """How to read each global generator's state, set it, and draw from it."""
    found: dict[str, tuple[Any, Any, Any]] = {
        "numpy": (np.random.get_state, np.random.set_state, np.random.random),
        "random": (random.getstate, random.setstate, random.random),
    }
    if torch := sys.modules.get("torch"):
        found["torch"] = (
            lambda: torch.get_rng_state().numpy(),
            lambda state: torch.set_rng_state(torch.from_numpy(state)),
            lambda: torch.rand(1),
        )
    return found


def _states(generators: dict[str, tuple[Any, Any, Any]]) -> dict[str, bytes]:
    return {module: cloudpickle.dumps(get_state()) for module, (get_state, _, _) in generators.items()}


def check_global_generators(run: Callable[[], object]) -> None:
    """`run` must neither draw from a global generator nor seed it."""
    run()  # Imports may draw, and only the first call has them.
    generators = _global_generators()
    with ExitStack() as restore:
        for get_state, set_state, draw in generators.values():
            restore.callback(set_state, get_state())
            draw()  # Now seeding shows as a change, even with the seed of the last call.
        before = _states(generators)
        run()
        after = _states(generators)
    if changed := [module for module in generators if after[module] != before[module]]:
        raise Fault(
            f"It uses the global random generator of {' and '.join(changed)}.",
            "np.random.seed or np.random.normal, or a library called without random_state (even "
            "scikit-learn's Lasso). Use the rng passed in, and seed libraries with rng.integers(2**31).",
        )


def check_repeats(first: np.ndarray, second: np.ndarray) -> None:
    """Two answers from the same input and seed must agree."""
    if not agree(first, second):
        raise Fault(
            "The same input and seed gave two different answers.",
            "an unseeded or global generator, or state kept between calls. Use only the rng passed in.",
        )


def agree(first: np.ndarray, second: np.ndarray, tolerance: float = 1e-9) -> bool:
    """Whether two answers are the same, to within this share of their range."""
    return first.shape == second.shape and gap(first, second) <= tolerance


def gap(first: np.ndarray, second: np.ndarray) -> float:
    """The largest difference, as a share of the answers' range."""
    return float(np.abs(first - second).max() / (np.ptp([first, second]) or 1.0))


def through_pickle(thing: Any) -> Any:
    """A copy, made as for a worker on another machine."""
    try:
        return cloudpickle.loads(cloudpickle.dumps(thing))
    except Exception as error:
        raise Fault(
            f"It cannot be pickled, so it cannot go to a cluster ({error!r}).",
            "holding a lock, an open file or a connection. Create those inside the call.",
        ) from error
