"""A forest plot of the selected features' effects."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .style import FONT_SIZE, OTHER, SELECTED, axes, finished, height_for, lines_of_text, literal, short_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..results.findings import Findings

# In inches: a page's height.
TALLEST = 11
# An interval that reaches this many times as far as most is cut off, and ends in an arrow.
FARTHEST = 4


def plot_effects(result: Findings, ax: Axes | None = None) -> Axes:
    """A forest plot of `Result.effects`: each estimate with its interval, the strongest evidence first.

    Ratios lie on a logarithmic axis. Effects are for one unit of each feature, so their sizes compare only
    between features in the same units.
    """
    effects = ranked_effects(result)
    ax = axes(ax, forest_height(effects))
    if effects.empty:
        ax.set(xticks=[], yticks=[])
        ax.spines[:].set_visible(False)
        return finished(ax, result)
    shown = effects[: int(lines_of_text(ax) / 1.15)]
    rows, ratios = np.arange(len(shown)), "ratio" in effects["scale"].iloc[0]
    values = shown[["estimate", "low", "high"]].to_numpy(float)
    with np.errstate(divide="ignore"):
        _intervals(ax, rows, np.log(values) if ratios else values)
    if ratios:
        _ratio_axis(ax)
    ax.set_yticks(rows, _labels(shown), fontsize=FONT_SIZE)
    figures = ax.secondary_yaxis("right")
    figures.set_yticks(rows, [interval_text(*row) for row in values], fontsize=FONT_SIZE)
    figures.tick_params(length=0)
    figures.spines["right"].set_visible(False)
    scale = effects["scale"].iloc[0].partition(",")[0].partition(" per ")[0].capitalize()
    rest = f"\n{len(effects) - len(shown)} more are in effects()" if len(shown) < len(effects) else ""
    level = effects.attrs["level"]
    ax.set(
        ylim=(len(shown) - 0.4, -0.6),
        xlabel=f"{scale}, with {level:.0%} intervals that allow for selection{rest}",
    )
    return finished(ax, result)


def ranked_effects(result: Findings) -> pd.DataFrame:
    """`Result.effects`, by the evidence for each feature."""
    effects, evidence = result.effects(), dict(zip(result.names, result.W, strict=True))
    return effects.iloc[np.argsort([-evidence[name] for name in effects["feature"]], kind="stable")]


def forest_height(effects: pd.DataFrame) -> float:
    """The height of a figure that has room for these effects."""
    return height_for(len(effects), TALLEST)


def interval_text(estimate: float, low: float, high: float) -> str:
    """Such as 1.52 (1.13 to 2.05), with digits enough to tell the ends apart."""
    if np.isnan(estimate):
        return "no estimate"
    closeness = abs(estimate) / (high - low) if np.isfinite([estimate, low, high]).all() and high > low else 1
    digits = int(np.clip(np.log10(max(closeness, 1)) + 2.5, 3, 8))
    texts = [f"{float(f'{value:.{digits}g}'):.{max(digits, 6)}g}" for value in (estimate, low, high)]
    return "{} ({} to {})".format(*texts).replace("e-", "e−").replace("-", "−")


def contrast(effects: pd.DataFrame, feature: Any, level: Any) -> str:
    """A level and what it is compared with. Empty for a number."""
    return "" if pd.isna(level) else f"{level} vs {effects.attrs['reference'][feature]}"


def _labels(effects: pd.DataFrame) -> list[str]:
    labels = []
    for feature, level, scale in zip(effects["feature"], effects["level"], effects["scale"], strict=True):
        details = [
            contrast(effects, feature, level),
            "doubled" * (" per " in scale),
            scale.partition(", ")[2],
        ]
        detail = ", ".join(map(short_label, filter(None, details)))
        labels.append(short_label(feature) + (detail and f": {detail}"))
    return labels


def _intervals(ax: Axes, rows: np.ndarray, values: np.ndarray) -> None:
    """`values` has the estimate and both ends, on a scale where 0 is no effect."""
    finite = values[np.isfinite(values).all(axis=1)]
    reach = FARTHEST * np.quantile(np.abs(finite).max(axis=1), 0.8) if len(finite) else 1
    drawn = values.clip(-reach, reach)
    ax.axvline(0, color="black", linewidth=0.6)
    ax.hlines(rows, drawn[:, 1], drawn[:, 2], color=SELECTED, linewidth=1.2)
    inside = np.abs(values[:, 0]) <= reach
    ax.scatter(values[inside, 0], rows[inside], 20, SELECTED, marker="s", zorder=3, label="estimate")
    for beyond, end, arrow in ((values[:, 1] < -reach, -reach, "<"), (values[:, 2] > reach, reach, ">")):
        ax.plot(np.full(beyond.sum(), end), rows[beyond], arrow, color=SELECTED, markersize=5)
    ax.grid(axis="y", color=OTHER, alpha=0.25, linewidth=0.5)
    ax.locator_params(axis="x", nbins=5)


def _ratio_axis(ax: Axes) -> None:
    """Label an axis of logarithms with round ratios."""
    from matplotlib.ticker import LogLocator, MaxNLocator

    limits = np.clip(ax.get_xlim(), -200, 200)
    low, high = np.exp(limits)
    steps = LogLocator(subs=(1, 2, 5) if high / low < 200 else (1,), numticks=7)
    ticks = np.asarray((MaxNLocator(5) if high / low < 6 else steps).tick_values(low, high))
    ticks = ticks[(ticks >= low) & (ticks <= high)]
    ax.set_xticks(np.log(ticks), [literal(f"{tick:g}") for tick in ticks])
