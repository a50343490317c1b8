"""Every error and warning that the package raises, and the checks of single settings."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Real


@dataclass(frozen=True)
class Remedy:
    """A setting that mends an error. Besides the filter's keywords there is "ignore": leave a column out."""

    keyword: str
    value: object


class KnockoffError(Exception):
    """Root of every error that the package raises. The command shows its `remedies` as flags."""

    def __init__(self, message: str = "", *remedies: Remedy) -> None:
        super().__init__(message)
        self.remedies = remedies


class InputError(KnockoffError, ValueError):
    """The data or the settings cannot be used."""


class PluginError(KnockoffError):
    """A plugin is broken, unavailable, or gave an answer that breaks its contract."""


class LimitError(KnockoffError):
    """The request would not fit in this machine's memory."""


class KnockoffWarning(UserWarning):
    """Category of every warning that the package issues."""


def unknown_name(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a misspelt name, with the nearest known one."""
    names = [str(each) for each in known]
    nearest = get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choices: {listing(names, 30) or 'none'}.")


def require_choice(kind: str, name: object, known: Iterable[str]) -> None:
    """Raise unless `name` is one of `known`."""
    names = list(known)
    if not isinstance(name, str) or name not in names:
        raise unknown_name(kind, name, names)


def require_count(name: str, value: object, least: int = 1) -> None:
    """Raise unless `value` is a whole number of at least `least`."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def require_positive(name: str, value: object) -> None:
    """Raise unless `value` is a positive, finite number."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < float("inf"):
        raise InputError(f"{name} must be a positive number, not {value!r}.")


def require_level(name: str, value: object) -> None:
    """Raise unless `value` lies strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must be a number strictly between 0 and 1, such as 0.1, not {value!r}.")


def require_flag(name: str, value: object) -> None:
    """Raise unless `value` is True or False."""
    if not isinstance(value, bool) and getattr(value, "dtype", None) != "bool":
        raise InputError(f"{name} must be True or False, not {value!r}.")


def listing(items: Iterable[object], most: int = 8) -> str:
    """Comma-separated items, cut after `most`."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
