"""What the filter returns."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..errors import require_choice
from . import text as report

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _setting(name: str, doc: str) -> Any:
    return property(lambda result: result.settings[name], doc=doc)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A selection, with all that explains and repeats it. Arrays follow the user's columns.

    Attributes
    ----------
    names
        The column names; x0, x1, ... for an array.
    selected
        Positions of the selected columns, ascending. It holds every column of a selected group.
    W
        The knockoff statistic: a group's for each of its columns, 0 for a column that is not tested, and the
        mean over draws.
    threshold
        Selected columns have W at or above it; infinity if there is none. With several draws it applies
        to `e_values`, or under ``pfer`` and ``kfwer`` to `frequencies`.
    q_values
        The least target FDR at which each column is selected.
    direction
        +1 or -1 for a selected numeric column: its sign in a linear fit on the selected ones. Otherwise 0.
    importance, knockoff_importance
        The scores that W contrasts.
    groups, group_labels
        Which hypothesis each column belongs to (-1: not tested), and the user's label for it, if any.
    e_values, frequencies
        With several draws, the mean e-value and the share of draws that kept the column. Otherwise None.
    towards
        For each text or categorical column with two levels, the level that direction +1 refers to.
    rows, classes
        The number of rows used, and the labels of a class response. Direction +1 points to the second.
    error_rate, guarantee
        What is controlled, and whether exactly or approximately, under which assumptions.
    reasons
        Why "auto" chose the sampler and the statistic.
    notes
        What was done to the table: rows left out, columns set aside or tested together.
    settings
        Keyword arguments of `knockoff_filter` that repeat the run.
    """

    names: list[Hashable]
    selected: np.ndarray
    W: np.ndarray
    threshold: float
    q_values: np.ndarray
    direction: np.ndarray
    importance: np.ndarray
    knockoff_importance: np.ndarray
    groups: np.ndarray
    group_labels: list[Hashable | None]
    e_values: np.ndarray | None
    frequencies: np.ndarray | None
    towards: dict[int, Any]
    rows: int
    classes: list[Any]
    error_rate: str
    guarantee: str
    reasons: dict[str, str]
    notes: list[str]
    settings: dict[str, Any]

    fdr = _setting("fdr", "The target FDR.")
    offset = _setting("offset", "1 for knockoff+, 0 for the original threshold.")
    copies = _setting("copies", "The number of simultaneous knockoffs.")
    draws = _setting("draws", "The number of knockoff draws.")
    seed = _setting("rng", "The seed that repeats the run.")
    sampler = _setting("sampler", "The sampler's name.")
    statistic = _setting("statistic", "The statistic's name.")
    response = _setting("response", "The kind of response.")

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
        return "" if len(self.selected) else report.why_empty(self)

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
            "e_value": self.e_values,
            "frequency": self.frequencies,
        }
        return pd.DataFrame({name: values for name, values in columns.items() if values is not None})

    def plot(self, ax: Axes | None = None, *, kind: str = "statistics") -> Axes:
        """Draw ranked W ("statistics"), real against knockoff "importance", or "discoveries" by q."""
        from .. import plots

        require_choice("kind of plot", kind, ("statistics", "importance", "discoveries"))
        return getattr(plots, f"plot_{kind}")(self, ax=ax)

    def __repr__(self) -> str:
        return report.as_text(self)

    def _repr_html_(self) -> str:
        return report.as_html(self)
