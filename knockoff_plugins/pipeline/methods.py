"""Turns what the user named into a spec with options, and checks that the parts fit together."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from ..contract.problem import Design, Problem
from ..contract.registry import list_samplers, list_statistics, registry
from ..contract.specs import RESPONSES, SamplerSpec, Spec, StatisticSpec
from ..errors import InputError, KnockoffError, LimitError, PluginError, listing
from ..inputs.dataset import Dataset

S = TypeVar("S", bound=Spec)


@dataclass(frozen=True)
class Method(Generic[S]):
    """A spec, the options that it is called with, and why it was chosen if the user did not choose."""

    spec: S
    options: Mapping[str, Any]
    reason: str = ""

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Name the plugin in any error that it did not anticipate."""
        try:
            yield
        except KnockoffError:
            raise
        except MemoryError as error:
            raise LimitError(f"The {self.spec.label} ran out of memory: {error}") from error
        except Exception as error:
            raise PluginError(f"The {self.spec.label} failed: {type(error).__name__}: {error}") from error

    def __call__(self, data: Design | Problem) -> Any:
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


def resolve(kind: type[S], choice: Any, options: Mapping[str, Any] | None, reason: str = "") -> Method[S]:
    """The method for a name, a spec or a plain function."""
    if not isinstance(options, Mapping | None):
        raise InputError(f"{kind.role}_options must be a dictionary, not {options!r}.")
    options = dict(options or {})
    if isinstance(choice, str):
        choice = registry().find(kind, choice)
    elif callable(choice):
        adapter: Any = _plain_statistic if kind is StatisticSpec else _plain_sampler
        choice = adapter(choice, getattr(choice, "__name__", type(choice).__name__))
    if not isinstance(choice, kind):
        raise InputError(f"{kind.role} must be a name, a {kind.__name__} or a function, not {choice!r}.")
    choice.check_options(options)
    return Method(choice, options, reason)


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


def sampler_needs(data: Dataset, copies: int) -> dict[str, str]:
    """The capabilities that a sampler must declare for this data, each with its cause."""
    categorical, incomplete = data.columns[data.levels > 0], data.columns[data.incomplete]
    causes = {
        "categorical": len(categorical) and f"categorical columns ({data.table.quote(categorical)})",
        "missing": len(incomplete) and f"missing cells (NaN in {data.table.quote(incomplete)})",
        "groups": data.groups is not None and "groups (asked for, or made of exactly collinear columns)",
        "copies": copies > 1 and "copies above 1",
        "covariates": data.covariates is not None and "covariates",
    }
    return {capability: cause for capability, cause in causes.items() if cause}


def check_sampler_fits(sampler: SamplerSpec, needs: Mapping[str, str]) -> None:
    """Raise, naming the valid choices, if the sampler cannot handle this data."""
    for capability, cause in needs.items():
        if not getattr(sampler, capability):
            able = [spec.name for spec in list_samplers() if all(getattr(spec, need) for need in needs)]
            raise InputError(f"The {sampler.label} does not support {cause}. These do: {listing(able)}.")


def check_statistic_fits(
    statistic: Method[StatisticSpec], response: str, *, fixed_x: str | None, grouped: bool, copies: int
) -> None:
    """Raise, naming the valid choices, if the statistic does not fit. `fixed_x` names a fixed-X sampler."""
    if fixed_x and response != "continuous":
        able = listing(spec.name for spec in list_samplers() if spec.kind == "model_x")
        raise InputError(
            f"Fixed-X sampler {fixed_x!r} needs a continuous y, not a {response} one. Use: {able}."
        )

    def misfit(spec: StatisticSpec, options: Mapping[str, Any]) -> str | None:
        faults = {
            f"does not handle a {response} response": response not in spec.responses,
            f"is not sufficient, so with the fixed-X sampler {fixed_x!r} it would not control the FDR": (
                bool(fixed_x) and not spec.is_sufficient(options)
            ),
            "does not support groups or categorical columns": grouped and not spec.groups,
            "does not support copies above 1": copies > 1 and not spec.copies,
        }
        return next((fault for fault, applies in faults.items() if applies), None)

    if fault := misfit(statistic.spec, statistic.options):
        able = listing((spec.name for spec in list_statistics() if not misfit(spec, {})), 40)
        raise InputError(f"The {statistic.spec.label} {fault}. Valid choices: {able}.")
