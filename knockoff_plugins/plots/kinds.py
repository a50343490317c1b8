"""The kinds of picture by name, and figures of them that need no screen."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .effects import forest_height, plot_effects
from .evidence import plot_discoveries, plot_importance, plot_statistics
from .style import WIDTH, height_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ..results.findings import Findings

KINDS = {
    "statistics": plot_statistics,
    "importance": plot_importance,
    "discoveries": plot_discoveries,
    "effects": plot_effects,
}


def fill(ax: Axes, result: Findings, kind: str) -> Axes:
    """Draw on the only axes of a figure, which gets the height that the rows need."""
    height = forest_height(result.effects()) if kind == "effects" else height_for(len(result.decision.chosen))
    ax.figure.set_figheight(height)  # type: ignore[union-attr]
    return KINDS[kind](result, ax)


def figure_of(result: Findings, kind: str) -> Figure:
    """A figure that pyplot knows nothing of."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(WIDTH, WIDTH), layout="constrained")
    fill(figure.add_subplot(), result, kind)
    return figure
