"""``knockoffs plugins``: what is installed, what it can do, and what cannot run here."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Sequence

import knockoff_plugins as kp

from ..errors import unknown_name
from .dispatch import command_parser

Spec = kp.RuleSpec | kp.SamplerSpec | kp.StatisticSpec
ABILITIES = (
    "missing",
    "categorical",
    "groups",
    "copies",
    "covariates",
    "laws",
    "clusters",
    "weights",
    "exposure",
)


def run(argv: list[str]) -> int:
    """List every rule, sampler and statistic, or describe one."""
    parser = command_parser("plugins", "[NAME]", "lasso_coefdiff")
    parser.add_argument("name", nargs="?", metavar="NAME", help="a rule, sampler or statistic to describe")
    name = parser.parse_args(argv).name
    with warnings.catch_warnings(action="ignore", category=kp.KnockoffWarning):  # They are listed below.
        rules, samplers, statistics = kp.list_rules(), kp.list_samplers(), kp.list_statistics()
    if name is None:
        sections = [
            _listing("Rules", rules),
            _listing("Samplers", samplers),
            _listing("Statistics", statistics),
        ]
        sections.append("'knockoffs plugins NAME' gives what one supports, and its options.")
    else:
        sections = [_description(spec) for spec in _named(name, [*rules, *samplers, *statistics])]
    broken = [f"  {provider}: {error}" for provider, error in kp.broken_plugins().items()]
    print("\n\n".join(sections + (["\n".join(["Broken plugins:", *broken])] if broken else [])))
    return 0


def _named(name: str, specs: list[Spec]) -> list[Spec]:
    found = [spec for spec in specs if name in (spec.name, f"{spec.provider}:{spec.name}")]
    if not found:
        raise unknown_name("rule, sampler or statistic", name, [spec.name for spec in specs])
    return found


def _listing(title: str, specs: Sequence[Spec]) -> str:
    names = max((len(spec.name) for spec in specs), default=0)
    providers = max((len(spec.provider) for spec in specs), default=0)
    lines = [f"{title}:"]
    for spec in specs:
        lines.append(f"  {spec.name:<{names}}  {spec.provider:<{providers}}  {spec.summary}")
        if reason := spec.unavailable:
            lines.append(f"{'':<{names + providers + 6}}unavailable: it {reason}")
    return "\n".join(lines)


def _description(spec: Spec) -> str:
    facts = _facts(spec)
    if reason := spec.unavailable:
        facts["Unavailable"], manual = f"it {reason}", ""
    else:
        facts["Options"] = ", ".join(map(_option, spec.parameters())) or "none"
        manual = inspect.getdoc(spec.load()) or ""
    lines = [f"{label + ':':<13}{text}" for label, text in facts.items()]
    return "\n".join([f"The {spec.label}: {spec.summary}", "", *lines, "", manual]).rstrip()


def _facts(spec: Spec) -> dict[str, str]:
    able = ", ".join(name for name in ABILITIES if getattr(spec, name, False)) or "plain numbers only"
    if isinstance(spec, kp.SamplerSpec):
        return {"Kind": spec.kind, "Supports": able, "Guarantee": spec.guarantee}
    responses = ", ".join(kind for kind in kp.RESPONSE_KINDS if kind in spec.responses)
    if isinstance(spec, kp.RuleSpec):
        return {
            "Responses": responses,
            "Supports": able,
            "Takes": ", ".join(spec.takes) or "only its options",
        }
    sufficient = "yes" if spec.sufficient else "under some options" if spec.sufficient_when else "no"
    return {"Responses": responses, "Supports": able, "Fixed-X": sufficient}


def _option(parameter: inspect.Parameter) -> str:
    if parameter.kind is parameter.VAR_KEYWORD:
        return "and others"
    required = parameter.default is parameter.empty
    return f"{parameter.name} (required)" if required else f"{parameter.name}={parameter.default!r}"
