"""How a plugin says what "auto" should be."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from .problem import Design


@dataclass(frozen=True, eq=False, kw_only=True)
class Request:
    """A method that the user left to "auto". It never holds y, so no choice can follow the results.

    Attributes
    ----------
    role
        "rule", "sampler" or "statistic".
    options
        The options that the user gave for it.
    given
        The keywords that the user set.
    design
        The features, when a sampler is wanted.
    needs
        The capabilities that the method must declare, each with its cause.
    response
        The kind of y, when a rule or a statistic is wanted.
    fixed_x, adjusted
        Whether a statistic will score fixed-X knockoffs, and whether there are covariates.
    """

    role: str
    options: Mapping[str, Any] = field(default_factory=dict)
    given: Collection[str] = ()
    design: Design | None = None
    needs: Mapping[str, str] = field(default_factory=dict)
    response: str | None = None
    fixed_x: bool = False
    adjusted: bool = False


@dataclass(frozen=True)
class Choice:
    """A method's name or spec; the reason, which completes "chosen because"; and defaults of its options."""

    method: Any
    reason: str
    options: Mapping[str, Any] = field(default_factory=dict)
