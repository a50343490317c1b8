"""Turns what the user named into a spec with options."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from ..contract.problem import Design, Problem
from ..contract.registry import registry
from ..contract.specs import RESPONSES, SamplerSpec, Spec, StatisticSpec
from ..contract.study import Study
from ..contract.summary import Summary
from ..errors import InputError, KnockoffError, KnockoffWarning, LimitError, PluginError

S = TypeVar("S", bound=Spec)


@dataclass(frozen=True)
class Method(Generic[S]):
    """A spec, the options that it is called with, and why it was chosen if the user did not choose.

    `setting` is the keyword's value that names it again.
    """

    spec: S
    options: Mapping[str, Any]
    reason: str = ""
    setting: Any = None

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Name the plugin in any error that it did not anticipate."""
        try:
            yield
        except (KnockoffError, KnockoffWarning):
            raise
        except MemoryError as error:
            raise LimitError(f"The {self.spec.label} ran out of memory: {error}") from error
        except Exception as error:
            raise PluginError(f"The {self.spec.label} failed: {type(error).__name__}: {error}") from error

    def __call__(self, data: Design | Problem | Study | Summary) -> Any:
        with self.blamed():
            return self.spec.load()(data, **self.options)

    def checked(self, output: Any, shape: tuple[int, ...], what: str) -> np.ndarray:
        """A plugin's output as finite floats of the right shape."""
        with self.blamed():
            array = np.asarray(output, dtype=np.float64)
        if array.shape != shape:
            raise PluginError(f"The {self.spec.label} returned {what} of shape {array.shape}, not {shape}.")
        if not (np.isfinite(array.max()) and np.isfinite(array.min())):
            raise PluginError(f"The {self.spec.label} returned {what} that are NaN or infinite.")
        return array


def require_options(role: str, options: object) -> None:
    """Raise unless a method's options are a dictionary, or None."""
    if not isinstance(options, Mapping | None):
        raise InputError(f"{role}_options must be a dictionary, not {options!r}.")


def resolve(kind: type[S], choice: Any, options: Mapping[str, Any] | None, reason: str = "") -> Method[S]:
    """The method for a name, a spec or a plain function."""
    require_options(kind.role, options)
    options, setting = dict(options or {}), choice
    adapter: Any = {"statistic": _plain_statistic, "sampler": _plain_sampler}.get(kind.role)
    if isinstance(choice, str):
        choice = registry().find(kind, choice)
        shared = [spec.name for spec in registry().listed(kind)].count(choice.name) > 1
        setting = f"{choice.provider}:{choice.name}" if shared else choice.name
    elif callable(choice) and adapter:
        choice = adapter(choice, getattr(choice, "__name__", type(choice).__name__))
    if not isinstance(choice, kind):
        forms = f"a name, a {kind.__name__} or a function" if adapter else f"a name or a {kind.__name__}"
        raise InputError(f"{kind.role} must be {forms}, not {choice!r}.")
    choice.check_options(options)
    return Method(choice, options, reason, setting)


def _with_rng(function: Callable[..., Any], rng: np.random.Generator) -> Callable[..., Any]:
    return partial(function, rng=rng) if "rng" in inspect.signature(function).parameters else function


def _plain_statistic(function: Callable[..., Any], name: str) -> StatisticSpec:
    def scores(problem: Problem, **options: Any) -> np.ndarray:
        first, second = np.hsplit(problem.Z, 2)
        W = np.asarray(_with_rng(function, problem.rng)(first, second, problem.y, **options), dtype=float)
        if W.shape != (problem.p,):
            raise PluginError(f"The statistic {name!r} returned W of shape {W.shape}, not ({problem.p},).")
        return np.concatenate([W.clip(0), (-W).clip(0)])

    return StatisticSpec(name=name, target=scores, responses=RESPONSES, copies=False)


@dataclass(frozen=True)
class _PlainSampler:
    function: Callable[..., Any]
    X: np.ndarray

    def sample(self, rng: np.random.Generator) -> Any:
        return _with_rng(self.function, rng)(self.X)


def _plain_sampler(function: Callable[..., Any], name: str) -> SamplerSpec:
    def fit(design: Design, **options: Any) -> _PlainSampler:
        return _PlainSampler(partial(function, **options), design.X)

    return SamplerSpec(name=name, target=fit)
