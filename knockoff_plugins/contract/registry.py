"""Finds plugins, and looks up their samplers, statistics and rules by name."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import entry_points
from typing import Any, TypeVar

import pluggy

from ..errors import InputError, KnockoffWarning, PluginError, unknown_name
from . import specs
from .choice import Choice, Request
from .specs import GROUP, RuleSpec, SamplerSpec, Spec, StatisticSpec

S = TypeVar("S", bound=Spec)
DISTRIBUTION = "knockoff-plugins"
HOOKS = {"knockoff_statistics": StatisticSpec, "knockoff_samplers": SamplerSpec, "knockoff_rules": RuleSpec}


def _manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager(GROUP)
    manager.add_hookspecs(specs)
    return manager


@dataclass
class Registry:
    """The specs of the plugins that loaded, and the error of each that did not."""

    specs: list[Spec] = field(default_factory=list)
    broken: dict[str, str] = field(default_factory=dict)
    choosers: pluggy.PluginManager = field(default_factory=_manager)

    def add(self, provider: str, found: list[Spec]) -> None:
        self.specs += [replace(spec, provider=provider) for spec in found]

    def add_installed(self, provider: str, load: Callable[[], object]) -> None:
        """Add a plugin; if it is broken, warn and carry on."""
        try:
            plugin = load()
            self.add(provider, _specs_of(plugin))
            self.add_chooser(provider, plugin)
        except (Exception, SystemExit) as error:
            self.broken[provider] = f"{type(error).__name__}: {error}"
            message = f"Plugin {provider!r} is broken and was skipped: {self.broken[provider]}"
            warnings.warn(message, KnockoffWarning, stacklevel=2)

    def add_chooser(self, provider: str, plugin: object) -> None:
        """Let a plugin answer for "auto", in place of an earlier version of it."""
        if self.choosers.has_plugin(provider):
            self.choosers.unregister(name=provider)
        if not self.choosers.is_registered(plugin):
            self.choosers.register(plugin, provider)

    def choose(self, request: Request) -> Choice:
        """What "auto" is: the first answer of the plugins, the latest first."""
        try:
            choice = self.choosers.hook.knockoff_choice(request=request)
        except Exception as error:
            raise PluginError(f"A plugin failed to choose the {request.role}: {error!r}") from error
        if not isinstance(choice, Choice):
            raise PluginError(f"No plugin gave a Choice of {request.role}. Name one.")
        return choice

    def listed(self, kind: type[S]) -> list[S]:
        return sorted((spec for spec in self.specs if isinstance(spec, kind)), key=lambda spec: spec.name)

    def find(self, kind: type[S], name: str) -> S:
        listed = self.listed(kind)
        found = [spec for spec in listed if name in (spec.name, f"{spec.provider}:{spec.name}")]
        role = getattr(kind, "role", "statistic, sampler or rule")
        if len(found) > 1:
            choices = " or ".join(repr(f"{spec.provider}:{spec.name}") for spec in found)
            raise PluginError(f"Several plugins provide the {role} {name!r}. Ask for {choices}.")
        if not found:
            error = unknown_name(role, name, [spec.name for spec in listed])
            notes = [f"Plugin {provider!r} is broken: {why}" for provider, why in self.broken.items()]
            raise InputError(" ".join([str(error), *notes]))
        return found[0]


def _specs_of(plugin: object) -> list[Spec]:
    """Call one plugin's hooks, on a manager of its own so that it cannot disturb another."""
    manager = _manager()
    manager.register(plugin)
    manager.check_pending()
    if not manager.get_hookcallers(plugin):
        raise PluginError(f"it has no hook ({', '.join(HOOKS)}) marked with @hookimpl")
    found = []
    for hook, kind in HOOKS.items():
        for batch in getattr(manager.hook, hook)():
            returned: list[Any] = list(batch) if isinstance(batch, Iterable) else [None]
            if not all(isinstance(spec, kind) for spec in returned):
                raise PluginError(f"{hook}() must return a list of {kind.__name__}")
            found += returned
    return _well_named(found)


def _well_named(found: list[Spec]) -> list[Spec]:
    for spec in found:
        if not isinstance(spec.name, str) or spec.name in ("", "auto") or ":" in spec.name:
            raise PluginError(f"a name must be text without a colon, other than 'auto', not {spec.name!r}")
    for (role, name), count in Counter((spec.role, spec.name) for spec in found).items():
        if count > 1:
            raise PluginError(f"it provides the {role} {name!r} more than once")
    return found


@cache
def registry() -> Registry:
    """The process's registry, filled at first use. Pluggy's own loader would hide clashes and errors."""
    found = Registry()
    points = entry_points(group=GROUP)
    names = [point.name for point in points]
    for point in points:
        # Rivals for a provider's name go by their modules, but ours keep theirs: the defaults use them.
        ours = point.dist is not None and point.dist.name == DISTRIBUTION
        found.add_installed(point.name if ours or names.count(point.name) == 1 else point.module, point.load)
    return found


def register(plugin: Any) -> None:
    """Add a spec, or a module or object with hooks, for the rest of this process.

    Registering again replaces the earlier version, so a notebook cell can be rerun.
    """
    is_spec = isinstance(plugin, Spec)
    provider = "local" if is_spec else getattr(plugin, "__name__", type(plugin).__name__)
    try:
        found = _well_named([plugin]) if is_spec else _specs_of(plugin)
    except Exception as error:
        raise PluginError(f"Plugin {provider!r} cannot be registered: {error}") from error
    known = registry()
    again = {(provider, spec.role, spec.name) for spec in found}
    known.specs = [spec for spec in known.specs if (spec.provider, spec.role, spec.name) not in again]
    installed = [replace(spec, provider="") for spec in known.specs]
    known.add(provider, [spec for spec in found if replace(spec, provider="") not in installed])
    if not is_spec:
        known.add_chooser(provider, plugin)


def list_statistics() -> list[StatisticSpec]:
    """The specs of all statistics, by name. ``spec.unavailable`` says why one cannot run here."""
    return registry().listed(StatisticSpec)


def list_samplers() -> list[SamplerSpec]:
    """The specs of all samplers, by name. ``spec.unavailable`` says why one cannot run here."""
    return registry().listed(SamplerSpec)


def list_rules() -> list[RuleSpec]:
    """The specs of all rules, by name. ``spec.unavailable`` says why one cannot run here."""
    return registry().listed(RuleSpec)


def broken_plugins() -> dict[str, str]:
    """The error of each installed plugin that failed to load."""
    return dict(registry().broken)
