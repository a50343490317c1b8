"""Settles which rule, sampler and statistic run, and checks that they fit the data and each other."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ..contract.choice import Request
from ..contract.registry import list_samplers, list_statistics, registry
from ..contract.specs import RULE_KEYWORDS, RuleSpec, SamplerSpec, Spec, StatisticSpec
from ..errors import InputError, listing
from ..inputs.dataset import Dataset
from .methods import Method, resolve
from .sampling import design_of
from .seeds import stream
from .settings import Settings

S = TypeVar("S", bound=Spec)


@dataclass(frozen=True, eq=False)
class Plan:
    """The methods of a run. A rule that works from the columns' laws has no statistic."""

    settings: Settings
    rule: Method[RuleSpec]
    sampler: Method[SamplerSpec]
    statistic: Method[StatisticSpec] | None

    @property
    def methods(self) -> dict[str, Method[Any]]:
        """Each method that runs, by its role."""
        return {each.spec.role: each for each in (self.rule, self.sampler, self.statistic) if each}


def make_plan(data: Dataset, settings: Settings, response: str) -> Plan:
    """The plan for a response of this kind."""
    rule = choose_rule(data, settings, response)
    sampler = choose_sampler(data, settings, rule.spec)
    if rule.spec.uses == "laws":
        return Plan(settings, rule, sampler, None)
    fixed_x = sampler.spec.name if sampler.spec.kind == "fixed_x" else None
    grouped = data.groups is not None or bool(data.levels.any())
    statistic = choose_statistic(
        settings, response, fixed_x, grouped, settings.copies or 1, data.covariates is not None
    )
    return Plan(settings, rule, sampler, statistic)


def _named_or_chosen(kind: type[S], settings: Settings, **facts: Any) -> Method[S]:
    choice, options = getattr(settings, kind.role), getattr(settings, f"{kind.role}_options") or {}
    if not (isinstance(choice, str) and choice == "auto"):
        return resolve(kind, choice, options)
    chosen = registry().choose(Request(role=kind.role, options=options, given=set(settings.given()), **facts))
    return resolve(kind, chosen.method, {**chosen.options, **options}, chosen.reason)


def choose_rule(data: Dataset, settings: Settings, response: str) -> Method[RuleSpec]:
    """The user's rule, or the one that "auto" stands for."""
    given = settings.given()
    parts = [name for name in ("clusters", "weights", "exposure") if getattr(data, name) is not None]
    needs = {name: name for name in parts} | ({} if data.groups is None else {"groups": "groups"})
    method = _named_or_chosen(RuleSpec, settings, needs=needs, response=response)

    def misfit(spec: RuleSpec) -> str | None:
        faults = [f"does not handle a {response} response"] if response not in spec.responses else []
        faults += [f"does not support {need}" for need in needs if not getattr(spec, need)]
        faults += [f"does not take {name}" for name in _unused_keywords(spec) if name in given]
        return next(iter(faults), None)

    if fault := misfit(method.spec):
        why = f", chosen because {method.reason}," if method.reason else ""
        able = listing(spec.name for spec in registry().listed(RuleSpec) if not misfit(spec))
        advice = f"These do: {able}." if able else "No rule takes these settings together."
        message = f"The {method.spec.label}{why} {fault}. {advice}"
        raise _for_dependence(data, message) if fault.endswith("clusters") else InputError(message)
    return method


def choose_rule_on_moments(settings: Settings) -> Method[RuleSpec]:
    """As `choose_rule`, for a run without rows. The method calls the rule's `on_moments`."""
    method = _named_or_chosen(RuleSpec, settings, response="continuous")
    spec = method.spec
    if spec.on_moments is None:
        able = listing(each.name for each in registry().listed(RuleSpec) if each.on_moments)
        raise InputError(f"The {spec.label} needs the rows. These work from z-scores: {able}.")
    if unused := [name for name in _unused_keywords(spec) if name in settings.given()]:
        raise InputError(f"The {spec.label} does not take {unused[0]}.")
    return replace(method, spec=replace(spec, target=spec.on_moments))


def _unused_keywords(spec: RuleSpec) -> list[str]:
    of_scores = ["statistic", "statistic_options"] if spec.uses == "laws" else []
    return [name for name in RULE_KEYWORDS if name not in spec.takes] + of_scores


def choose_sampler(data: Dataset, settings: Settings, rule: RuleSpec | None = None) -> Method[SamplerSpec]:
    """The user's sampler, or for "auto" the one that suits X."""
    copies = settings.copies or 1
    needs = _sampler_needs(data, copies)
    if rule is not None and rule.uses == "laws":
        needs["laws"] = f"the rule {rule.name!r}, which needs each column's law given the others"
    design = design_of(data, stream(0, "fit"), copies)
    method = _named_or_chosen(SamplerSpec, settings, design=design, needs=needs)
    for capability, cause in needs.items():
        if not getattr(method.spec, capability):
            able = listing(spec.name for spec in list_samplers() if all(getattr(spec, n) for n in needs))
            message = f"The {method.spec.label} does not support {cause}. These do: {able}."
            raise _for_dependence(data, message) if capability == "covariates" else InputError(message)
    return method


def _for_dependence(data: Dataset, message: str) -> InputError:
    """A user who asked for no adjustment must be told where it came from."""
    if not data.dependence:
        return InputError(message)
    return InputError(
        f"{data.dependence}, so the run must allow for dependent rows. {message} The default method does. "
        "Or keep one row a subject, or if the rows are independent, set clusters to False."
    )


def _sampler_needs(data: Dataset, copies: int) -> dict[str, str]:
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


def choose_statistic(
    settings: Settings, response: str, fixed_x: str | None, grouped: bool, copies: int, adjusted: bool
) -> Method[StatisticSpec]:
    """The user's statistic, or the one that suits the kind of response. `fixed_x` names a fixed-X sampler."""
    if fixed_x and response != "continuous":
        able = listing(spec.name for spec in list_samplers() if spec.kind == "model_x")
        raise InputError(
            f"Fixed-X sampler {fixed_x!r} needs a continuous y, not a {response} one. Use: {able}."
        )
    response = "continuous" if response == "ordinal" else response
    method = _named_or_chosen(
        StatisticSpec, settings, response=response, fixed_x=fixed_x is not None, adjusted=adjusted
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

    if fault := misfit(method.spec, method.options):
        able = listing((spec.name for spec in list_statistics() if not misfit(spec, {})), 40)
        raise InputError(f"The {method.spec.label} {fault}. Valid choices: {able}.")
    return method
