"""What a run found, in terms of the user's columns. Texts, reports and plots all read it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..contract.decision import Decision
from ..errors import InputError, require_level
from .source import Source

CAUTION = "Choose such settings before seeing a result: changing them to get discoveries voids the guarantee."


def _setting(name: str, unset: Any = None) -> Any:
    return property(lambda result: unset if result.settings.get(name) is None else result.settings[name])


def _method(role: str) -> Any:
    return property(lambda result: result.methods.get(role))


def _decided(name: str) -> Any:
    return property(lambda result: getattr(result.decision, name))


def _decided_by_column(name: str, untested: float) -> Any:
    return cached_property(lambda result: result.by_column(getattr(result.decision, name), untested))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Findings:
    """A selection, with all that explains and repeats it. Arrays follow the user's columns.

    Attributes
    ----------
    names
        The column names; x0, x1, ... for an array.
    selected
        Positions of the selected columns, ascending. It holds every column of a selected group.
    W
        The statistic: for the knockoff filter its W, averaged over draws, and for "crt" −log10 of the
        weighted p-value. A group's holds for each of its columns. It is 0 for an untested column.
    threshold
        Selected columns have W at or above it; infinity if there is none. With several draws it applies
        to `e_values`, or under ``pfer`` and ``kfwer`` to `frequencies`.
    q_values
        The least target FDR at which each column is selected.
    p_values
        Of the test that a column says nothing about y once the others are known. The filter has none.
    direction
        +1 or -1 for a selected numeric column: its sign in a linear fit on the selected ones. Otherwise 0.
    importance, knockoff_importance
        Each column's score, and what its knockoff scores.
    groups, group_labels
        Which hypothesis each column belongs to (-1: not tested), and the user's label for it, if any.
    e_values, frequencies
        With several draws, the mean e-value and the share of draws that kept the column. Otherwise None.
    towards
        For each text or categorical column with two levels, the level that direction +1 refers to.
    rows, classes, class_counts
        The number of rows used, and the labels and sizes of any classes. Direction +1 points to later ones.
    error_rate, guarantee
        What is controlled, and whether exactly or approximately, under which assumptions.
    rule, sampler, statistic, response
        The names of the methods that ran, and the kind of y. A rule that draws no knockoffs has no statistic.
    reasons
        Why "auto" chose each method.
    decision
        The rule's own `Decision`, with an entry for each hypothesis.
    notes
        What was done to the table: rows left out, columns set aside or tested together.
    settings
        Keyword arguments of `knockoff_filter` that repeat the run.
    """

    names: list[Hashable]
    groups: np.ndarray
    group_labels: list[Hashable | None]
    decision: Decision
    direction: np.ndarray
    towards: dict[int, Any]
    rows: int
    classes: list[Any]
    class_counts: list[int]
    guarantee: str
    methods: dict[str, str]
    reasons: dict[str, str]
    notes: list[str]
    settings: dict[str, Any]
    _source: Source | None

    fdr, seed, response = _setting("fdr"), _setting("rng"), _setting("response", "continuous")
    offset, copies, draws = _setting("offset", 1), _setting("copies", 1), _setting("draws", 1)
    rule, sampler, statistic = _method("rule"), _method("sampler"), _method("statistic")
    threshold, error_rate = _decided("threshold"), _decided("error_rate")
    W = _decided_by_column("W", 0.0)
    q_values = _decided_by_column("q_values", 1.0)
    p_values = _decided_by_column("p_values", 1.0)
    e_values = _decided_by_column("e_values", 0.0)
    frequencies = _decided_by_column("frequencies", 0.0)

    def by_column(self, by_unit: np.ndarray | None, untested: Any) -> Any:
        """Values for each hypothesis, laid out by column. None stays None."""
        return None if by_unit is None else np.where(self.groups >= 0, by_unit[self.groups], untested)

    @cached_property
    def selected(self) -> np.ndarray:
        """The positions of the selected columns."""
        return np.flatnonzero(self.by_column(self.decision.chosen, False))

    @property
    def importance(self) -> np.ndarray | None:
        """Each column's own score."""
        return self.by_column(getattr(self.decision.comparison, "own", None), np.nan)

    @property
    def knockoff_importance(self) -> np.ndarray | None:
        """What each column's knockoff scores."""
        return self.by_column(getattr(self.decision.comparison, "null", None), np.nan)

    @property
    def selected_names(self) -> list[Hashable]:
        """The names of the selected columns."""
        return [self.names[j] for j in self.selected]

    @property
    def is_grouped(self) -> bool:
        """Whether any columns were tested together."""
        return bool(self.groups.max() + 1 < np.count_nonzero(self.groups >= 0))

    @property
    def explanation(self) -> str:
        """Why nothing was selected, and which option fits that cause. Empty if something was."""
        cause = self.decision.explanation
        return "" if len(self.selected) else f"Nothing was selected.{cause and f' {cause} {CAUTION}'}"

    def to_frame(self) -> pd.DataFrame:
        """A row for each of the user's columns, in their order."""
        pairs = zip(self.groups.tolist(), self.group_labels, strict=True)
        labelled = any(label is not None for label in self.group_labels)
        groups = [label if labelled or unit < 0 else unit for unit, label in pairs]
        columns = {
            "feature": self.names,
            "selected": np.isin(np.arange(len(self.names)), self.selected),
            "W": self.W,
            "q_value": self.q_values,
            "direction": self.direction,
            "group": pd.Series(groups, dtype=object) if self.is_grouped else None,
            "p_value": self.p_values,
            "e_value": self.e_values,
            "frequency": self.frequencies,
        }
        return pd.DataFrame({name: values for name, values in columns.items() if values is not None})

    def effects(self, level: float = 0.95) -> pd.DataFrame:
        """The size of each selected feature's effect, in the user's units, from an ordinary regression.

        The regression has the run's covariates, clusters, weights and exposure, and imputes missing cells. It
        adjusts for the unselected columns too: all of them if the rows allow, or else those that are
        correlated with a selected one.

        Parameters
        ----------
        level
            The expected share of the intervals that cover their effect. They are wider than ordinary ones,
            because the same data chose the features.

        Returns
        -------
        DataFrame
            `feature`; its `level`, which is compared with the first; the `estimate`, with `low` and `high`;
            and their `scale`: a slope, or an odds, rate or hazard ratio. A column that others determine has
            NaN. ``attrs["reference"]`` has each category's first level.
        """
        require_level("level", level)
        if self._source is None:
            raise InputError("Effects in the user's units need the rows, and this run had only z-scores.")
        return self._source.effects(level)
