"""An axis of the tested features or groups, by rank, that names as many as fit."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .style import FONT_SIZE, OTHER, SELECTED, lines_of_text, short_label, unit_noun

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..results.findings import Findings

# The share of the axis that named rows get, when not all rows can be named.
NAMED_SHARE = 0.72
# More points than this are drawn as pixels, which keeps a vector file small.
MOST_VECTOR_POINTS = 1000


@dataclass(frozen=True, eq=False)
class Ranking:
    """The units in `order`, at `rows` on the vertical axis of `ax`. The first `named` have a label."""

    ax: Axes
    order: np.ndarray
    chosen: np.ndarray
    rows: np.ndarray
    named: int

    def stems(self, start: np.ndarray, end: np.ndarray) -> None:
        """A line for each named unit, between two of its values."""
        top, colours = self.order[: self.named], np.where(self.chosen, SELECTED, OTHER)[: self.named]
        self.ax.hlines(self.rows[: self.named], start[top], end[top], colors=list(colours), linewidth=0.8)

    def dots(self, values: np.ndarray, where: np.ndarray, label: str, face: str, edge: str) -> None:
        """A dot for each ranked unit in `where`."""
        if where.any():
            sizes = np.where(np.arange(len(self.rows)) < self.named, 22, 5)[where]
            x, y, many = values[self.order][where], self.rows[where], len(sizes) > MOST_VECTOR_POINTS
            self.ax.scatter(
                x, y, sizes, face, edgecolors=edge, linewidths=0.7, label=label, zorder=3, rasterized=many
            )

    def marks(self, values: np.ndarray, what: str = "") -> None:
        """A dot for each unit, in the colour that says whether it is selected."""
        self.dots(values, ~self.chosen, f"{what}not selected", OTHER, OTHER)
        self.dots(values, self.chosen, f"{what}selected", SELECTED, SELECTED)


def rank(ax: Axes, result: Findings) -> Ranking:
    """Label the vertical axis. Ranks beyond those named are squeezed onto a logarithmic scale."""
    decision = result.decision
    size = np.abs(decision.evidence) if decision.mirrored else decision.evidence
    order = np.lexsort((-getattr(decision.comparison, "own", size), -decision.W, -size))
    count, room = len(order), lines_of_text(ax)
    named = count if count <= room else int(room * NAMED_SHARE)
    rows = np.arange(count, dtype=float)
    ticks, labels = list(rows[:named]), _names(result, order[:named])
    if named < count:
        ranks = np.arange(named + 1, count + 1)
        rows[named:] = named - 0.5 + (room - named) * np.log(ranks / named) / np.log(count / named)
        round_ranks = [step * 10**power for power in range(1, 7) for step in (1, 2, 5)]
        for each in (each for each in round_ranks if named < each <= count):
            if rows[each - 1] - ticks[-1] >= 1.2:
                ticks.append(rows[each - 1])
                labels.append(f"rank {each:,}")
        ax.axhspan(named - 0.5, room + 0.5, color=OTHER, alpha=0.1, linewidth=0)
    ax.set_yticks(ticks, labels, fontsize=FONT_SIZE)
    ax.set(ylim=(rows[-1] + 0.8, -0.8), ylabel=f"{unit_noun(result).capitalize()}s, by rank")
    return Ranking(ax, order, decision.chosen[order], rows, named)


def _names(result: Findings, units: np.ndarray) -> list[str]:
    """A group's label, or else its first column and the number of others."""
    members = defaultdict(list)
    for column in np.flatnonzero(np.isin(result.groups, units)):
        members[result.groups[column]].append(column)
    names = []
    for first, *others in (members[unit] for unit in units):
        label = result.group_labels[first]
        more = f" +{len(others)}" if label is None and others else ""
        names.append(short_label(result.names[first] if label is None else label) + more)
    return names
