"""Every setting of a run, declared once. Entry points take their keywords from here."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields
from functools import wraps
from typing import Any, TypeVar, cast

from ..contract.specs import RESPONSE_KINDS
from ..errors import require_choice, require_count, require_level
from ..inputs.dataset import Dataset, make_dataset
from .methods import require_options

F = TypeVar("F", bound=Callable[..., Any])
ROLES = ("rule", "sampler", "statistic")
# Marks a setting that `make_dataset` reads.
DESCRIBES_DATA = {"data": True}


@dataclass(frozen=True, eq=False, kw_only=True)
class Settings:
    """The keywords of a run.

    Other Parameters
    ----------------
    fdr
        The target: the expected share of false selections.
    rule
        How the selection is made: a plugin's name or a spec. "auto" is "crt", which tests each column
        against its law given the others. If a sampler, a statistic, their options, or any of offset, draws,
        copies, pfer and kfwer is set, it is "threshold", the knockoff filter.
    sampler, statistic
        A plugin's name, a spec, or a plain function: ``f(X) -> X_tilde`` and ``f(X, X_tilde, y) -> W``.
    rule_options, sampler_options, statistic_options
        Keyword options of each.
    response
        One of `RESPONSE_KINDS`. "auto" takes an ordered categorical as ordinal, and never guesses counts.
    groups
        A label per column, ``{column: label}``, ``{label: [columns]}``, or "auto" to cluster correlated
        columns. Selection and error rate are then by group.
    covariates
        Names or positions of columns of X, or a separate table: always adjusted for, never selected.
    clusters
        Which rows belong together, as visits of one subject do: a column, several columns (a sampling unit
        within its stratum), or a label a row. By default an id with repeats, or an order of the rows that
        shows dependence, gives the clusters. False declares the rows independent, copies included.
    weights
        Sampling weights: a column, or a number a row. Rows of weight zero are left out.
    exposure
        What a count was counted over, such as person-years: a column, or a number a row.
    event
        The value, or values, of a survival status that mean an observed event.
    composition
        True, or the columns that are counts or shares of a whole. They are tested as log-ratios. By default
        shares that sum to 1 or 100 are recognised; False turns that off.
    missing, not_missing
        Values that stand for a missing cell, such as -999, and values that only look like such a code: one,
        a list, or ``{column: values}``.
    offset
        1, the filter's default, is knockoff+. 0 is the original threshold, which controls a modified FDR.
    draws
        Above 1, that many knockoff draws are combined, so that the selection hardly depends on the seed.
    copies
        Simultaneous knockoffs of each feature. The filter's least selection is 1 / (copies · fdr).
    pfer
        Bound the expected number of false selections instead of the FDR.
    kfwer
        ``(k, level)``: bound the chance of k or more false selections instead of the FDR.
    rng
        A seed or a Generator. The result records the seed that repeats it.
    n_jobs
        The number of cores; all by default. It does not change the result.
    """

    fdr: float = 0.1
    rule: Any = "auto"
    sampler: Any = "auto"
    statistic: Any = "auto"
    rule_options: Mapping[str, Any] | None = None
    sampler_options: Mapping[str, Any] | None = None
    statistic_options: Mapping[str, Any] | None = None
    response: str = "auto"
    groups: Any = field(default=None, metadata=DESCRIBES_DATA)
    covariates: Any = field(default=None, metadata=DESCRIBES_DATA)
    clusters: Any = field(default=None, metadata=DESCRIBES_DATA)
    weights: Any = field(default=None, metadata=DESCRIBES_DATA)
    exposure: Any = field(default=None, metadata=DESCRIBES_DATA)
    event: Any = field(default=None, metadata=DESCRIBES_DATA)
    composition: Any = field(default=None, metadata=DESCRIBES_DATA)
    missing: Any = field(default=None, metadata=DESCRIBES_DATA)
    not_missing: Any = field(default=None, metadata=DESCRIBES_DATA)
    offset: int | None = None
    draws: int | None = None
    copies: int | None = None
    pfer: float | None = None
    kfwer: tuple[int, float] | None = None
    rng: Any = None
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        require_level("fdr", self.fdr)
        require_choice("response", self.response, ("auto", *RESPONSE_KINDS))
        for role in ROLES:
            require_options(role, getattr(self, f"{role}_options"))
        for name in ("draws", "copies"):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name))

    def keywords(self) -> dict[str, Any]:
        """Each setting's value."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def given(self) -> dict[str, Any]:
        """The settings that are not left open: by None, by "auto" or by empty options."""
        return {
            name: value
            for name, value in self.keywords().items()
            if value is not None and not (isinstance(value, str | dict) and value in ("auto", {}))
        }

    def dataset(self, X: Any, y: Any = None, *, with_response: bool = True) -> Dataset:
        """The user's data, checked."""
        described = {name: getattr(self, name) for name in OF_DATA}
        return make_dataset(X, y, response=self.response if with_response else None, **described)


OF_DATA = tuple(each.name for each in fields(Settings) if each.metadata.get("data"))


def takes_settings(*, only: Collection[str] | None = None, without: Collection[str] = ()) -> Callable[[F], F]:
    """Make the settings keywords of a function with ``**settings``, for `help` and for checking calls."""

    def decorate(function: F) -> F:
        own = inspect.signature(function)
        named = [each for each in own.parameters.values() if each.kind is not each.VAR_KEYWORD]
        shared = [
            each
            for name, each in inspect.signature(Settings).parameters.items()
            if (only is None or name in only) and name not in (*without, *own.parameters)
        ]
        signature = own.replace(parameters=[*named, *shared])

        @wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            signature.bind(*arguments, **keywords)
            return function(*arguments, **keywords)

        checked.__signature__ = signature  # type: ignore[attr-defined]
        return cast(F, checked)

    return decorate
