"""The plugin contract: the hooks, and the specs that they return."""

from __future__ import annotations

import inspect
import pkgutil
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import pluggy

from ..errors import PluginError, require_choice

if TYPE_CHECKING:
    from .choice import Choice, Request

GROUP = "knockoff_plugins"
RESPONSES = ("continuous", "binary", "multiclass", "count", "survival")
# What y may be. A statistic gets an ordinal y as continuous scores, so only rules declare that kind.
RESPONSE_KINDS = (*RESPONSES, "ordinal")
RULE_KEYWORDS = ("offset", "draws", "copies", "pfer", "kfwer")

hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@dataclass(frozen=True, kw_only=True)
class Spec:
    """What samplers, statistics and rules share.

    Parameters
    ----------
    name
        What users call it by.
    target
        The function, or ``"module:function"`` to import at first use. Its options are keyword parameters.
    summary
        One line for listings.
    requires
        Modules that must be importable.
    remedy
        What to tell a user who lacks them.
    probe
        A cheap check for needs other than modules. Returns what is missing and its remedy, or None.
    provider
        The plugin that it came from. The registry fills this in.
    """

    role: ClassVar[str]
    name: str
    target: Callable[..., Any] | str
    summary: str = ""
    requires: tuple[str, ...] = ()
    remedy: str = ""
    probe: Callable[[], str | None] | None = None
    provider: str = ""

    def __post_init__(self) -> None:
        if isinstance(self.requires, str):
            object.__setattr__(self, "requires", (self.requires,))

    @property
    def label(self) -> str:
        """How messages name it."""
        return f"{self.role} {self.name!r}" + (f" of plugin {self.provider!r}" if self.provider else "")

    @property
    def unavailable(self) -> str | None:
        """Why it cannot run here, with the remedy; None when it can."""
        try:
            missing = [module for module in self.requires if find_spec(module.partition(".")[0]) is None]
            if missing:
                return f"needs {', '.join(missing)}: {self.remedy or 'pip install ' + ' '.join(missing)}"
            return self.probe() if self.probe else None
        except Exception as error:
            return f"failed while checking its requirements: {error!r}"

    def load(self) -> Callable[..., Any]:
        """The target function, imported if need be."""
        if reason := self.unavailable:
            raise PluginError(f"The {self.label} is unavailable: it {reason}")
        if callable(self.target):
            return self.target
        try:
            return pkgutil.resolve_name(self.target)
        except Exception as error:
            raise PluginError(f"The {self.label} failed to import {self.target!r}: {error!r}") from error

    def parameters(self) -> list[inspect.Parameter]:
        """The target's options: its parameters after the first."""
        return list(inspect.signature(self.load()).parameters.values())[1:]

    def check_options(self, options: Mapping[str, Any]) -> None:
        """Raise for an option that the target does not take, or one that it needs and did not get."""
        parameters = self.parameters()
        named = [each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
        if not any(each.kind is each.VAR_KEYWORD for each in parameters):
            for option in options:
                require_choice(f"option of {self.role} {self.name!r}:", option, [each.name for each in named])
        for each in named:
            if each.default is each.empty and each.name not in options:
                raise PluginError(f"The {self.label} needs the option {each.name!r}.")


@dataclass(frozen=True, kw_only=True)
class StatisticSpec(Spec):
    """A statistic: ``target(problem, **options)`` gives one score per column of ``problem.Z``.

    Parameters
    ----------
    responses
        The response kinds that it handles.
    sufficient
        A promise that scores depend only on Z'Z, Z'y and y'y, as fixed-X knockoffs require.
    sufficient_when
        For a statistic that is sufficient under some options only: takes the options, and says whether.
    contrast
        How a feature's score and its knockoffs' become W.
    groups, copies
        Whether scores may be summed over groups, and whether Z may hold more than two blocks.
    """

    role: ClassVar[str] = "statistic"
    responses: Collection[str] = ("continuous",)
    sufficient: bool = False
    sufficient_when: Callable[[Mapping[str, Any]], bool] | None = None
    contrast: Literal["difference", "signed_max"] = "difference"
    groups: bool = True
    copies: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "responses", _known_responses(self.responses))
        require_choice("contrast", self.contrast, ("difference", "signed_max"))

    def is_sufficient(self, options: Mapping[str, Any]) -> bool:
        """Whether it may be used with fixed-X knockoffs under these options."""
        return self.sufficient or bool(self.sufficient_when and self.sufficient_when(options))


@dataclass(frozen=True, kw_only=True)
class SamplerSpec(Spec):
    """A sampler: ``target(design, **options)`` fits once, and gives an object with ``sample(rng)``.

    ``sample`` returns the knockoffs of ``design.X`` (one block of columns per copy), or a `Knockoffs` when
    they belong to a changed X. The object's ``guarantee`` attribute, if any, replaces the spec's.

    Parameters
    ----------
    kind
        ``"fixed_x"`` or ``"model_x"``.
    guarantee
        A sentence that starts with "Exact" or "Approximate", and gives the assumptions.
    groups, copies, covariates, missing, categorical
        Which parts of a `Design` it honours. The core refuses to send it the others.
    laws
        For rules that need no knockoffs: a function, or ``"module:function"``, that takes the design and
        those of the target's options that apply, and gives a list of `ColumnLaws`.
    example
        Gives a table for the conformance checks, if Gaussian columns do not suit it.
    """

    role: ClassVar[str] = "sampler"
    kind: Literal["fixed_x", "model_x"] = "model_x"
    guarantee: str = "Approximate: it holds as far as this sampler's knockoffs are exchangeable with X."
    groups: bool = False
    copies: bool = False
    covariates: bool = False
    missing: bool = False
    categorical: bool = False
    example: Callable[[], Any] | None = None
    laws: Callable[..., Any] | str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("sampler kind", self.kind, ("fixed_x", "model_x"))


@dataclass(frozen=True, kw_only=True)
class RuleSpec(Spec):
    """A rule: ``target(study, **options)`` turns a `Study` into a `Decision`.

    Parameters
    ----------
    uses
        ``"scores"`` if it draws knockoffs and scores them with a statistic, or ``"laws"`` if it works from
        each column's law given the others.
    takes
        Which of the keywords offset, draws, copies, pfer and kfwer it honours.
    responses
        The response kinds that it handles.
    groups, clusters, weights, exposure
        Which parts of a `Study` it honours. The core refuses to send it the others.
    on_moments
        For `summary_filter`: a second target, which takes a `Summary`. None if the rule needs the rows.
    """

    role: ClassVar[str] = "rule"
    uses: Literal["scores", "laws"] = "scores"
    takes: Collection[str] = ()
    responses: Collection[str] = RESPONSES
    groups: bool = True
    clusters: bool = False
    weights: bool = False
    exposure: bool = False
    on_moments: Callable[..., Any] | str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "responses", _known_responses(self.responses))
        require_choice("value of uses", self.uses, ("scores", "laws"))
        for keyword in self.takes:
            require_choice("keyword of a rule", keyword, RULE_KEYWORDS)


def _known_responses(responses: Collection[str]) -> frozenset[str]:
    for response in responses:
        require_choice("response kind", response, RESPONSE_KINDS)
    return frozenset(responses)


@hookspec
def knockoff_statistics() -> list[StatisticSpec]:
    """Return the statistics that this plugin provides."""
    return []


@hookspec
def knockoff_samplers() -> list[SamplerSpec]:
    """Return the samplers that this plugin provides."""
    return []


@hookspec
def knockoff_rules() -> list[RuleSpec]:
    """Return the rules that this plugin provides."""
    return []


@hookspec(firstresult=True)
def knockoff_choice(request: Request) -> Choice | None:
    """Say what "auto" should be for this request, or return None to leave it to other plugins."""
    return None
