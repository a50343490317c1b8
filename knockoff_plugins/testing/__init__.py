"""The conformance kit: checks that a statistic, a sampler or a rule keeps the plugin contract."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ..contract.registry import registry
from ..contract.specs import RuleSpec, SamplerSpec, Spec, StatisticSpec
from ..errors import PluginError
from ..pipeline.methods import resolve
from .harness import Check, ConformanceError, Report
from .rules import rule_checks
from .samplers import sampler_checks
from .statistics import statistic_checks

__all__ = [
    "Check",
    "ConformanceError",
    "Report",
    "check",
    "check_rule",
    "check_sampler",
    "check_statistic",
    "parametrize_with_checks",
]
Options = Mapping[str, Any] | None


def check_statistic(statistic: Any, options: Options = None) -> Report:
    """Run every check of a statistic.

    Parameters
    ----------
    statistic
        A name, a `StatisticSpec`, or a plain ``f(X, X_tilde, y) -> W``, which is tried on a continuous y.
    options
        Its options.

    Raises
    ------
    ConformanceError
        With each failure and its usual cause.

    Examples
    --------
    >>> check_statistic("correlation").passed
    True
    """
    method = resolve(StatisticSpec, statistic, options)
    if callable(statistic):
        method = replace(method, spec=replace(method.spec, responses={"continuous"}))
    return Report.of(statistic_checks(method)).required()


def check_sampler(sampler: Any, options: Options = None, *, X: Any = None) -> Report:
    """Run every check of a sampler.

    Parameters
    ----------
    sampler
        A name, a `SamplerSpec`, or a plain ``f(X) -> X_tilde``.
    options
        Its options.
    X
        A numeric table of the kind that the sampler is meant for. By default, correlated Gaussian columns.

    Raises
    ------
    ConformanceError
        With each failure and its usual cause.

    Examples
    --------
    >>> check_sampler("gaussian", {"method": "sdp"}).passed
    True
    """
    return Report.of(sampler_checks(resolve(SamplerSpec, sampler, options), X)).required()


def check_rule(rule: str | RuleSpec, options: Options = None) -> Report:
    """Run every check of a rule, given by its name or its spec.

    Raises
    ------
    ConformanceError
        With each failure and its usual cause.
    """
    return Report.of(rule_checks(resolve(RuleSpec, rule, options))).required()


def check(plugin: str | Spec, options: Options = None) -> Report:
    """Run every check of a method of any role, and report failures instead of raising."""
    return Report.of(_checks_of(_spec_of(plugin), options))


def parametrize_with_checks(plugins: Iterable[str | Spec | tuple[str | Spec, Options]]) -> Any:
    """A pytest decorator that gives a test the argument `check`, once for each check of each plugin.

    A plugin is a name or a spec, or a pair of that and its options. One that cannot run here is skipped.

    Examples
    --------
    >>> @parametrize_with_checks(["correlation", ("gaussian", {"method": "sdp"})])
    ... def test_conformance(check):
    ...     check()
    """
    import pytest

    cases = []
    for each in plugins:
        plugin, options = each if isinstance(each, tuple) else (each, None)
        spec = _spec_of(plugin)
        if reason := spec.unavailable:
            cases.append(pytest.param(None, id=spec.name, marks=pytest.mark.skip(reason=reason)))
        else:
            cases += [pytest.param(one, id=f"{spec.name}-{one.name}") for one in _checks_of(spec, options)]
    return pytest.mark.parametrize("check", cases)


def _spec_of(plugin: str | Spec) -> Spec:
    if not isinstance(plugin, str | Spec):
        raise PluginError(f"Give a name or a spec, not {plugin!r}; or use check_statistic or check_sampler.")
    return registry().find(Spec, plugin) if isinstance(plugin, str) else plugin


def _checks_of(spec: Spec, options: Options) -> list[Check]:
    if isinstance(spec, RuleSpec):
        return rule_checks(resolve(RuleSpec, spec, options))
    if isinstance(spec, SamplerSpec):
        return sampler_checks(resolve(SamplerSpec, spec, options))
    return statistic_checks(resolve(StatisticSpec, spec, options))
