"""Pictures of a result. Each function draws on `ax`, or on a new figure, and returns the axes."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ..errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..results.findings import Findings

__all__ = ["plot_discoveries", "plot_importance", "plot_statistics"]

# Okabe and Ito's colours, which stay distinct for colour-blind readers.
SELECTED, OTHER, CUT = "#0072B2", "#999999", "#D55E00"
FONT_SIZE = 8
LINE_HEIGHT = 1.25 * FONT_SIZE
LONGEST_NAME = 28
MOST_ANNOTATED = 12
# The share of the rank axis that named rows get, when not all rows can be named.
NAMED_SHARE = 0.72


@dataclass(frozen=True, eq=False)
class _Tested:
    """The hypotheses of a result: features or groups. `columns` has one column that stands for each."""

    columns: np.ndarray
    names: list[str]
    chosen: np.ndarray
    noun: str


def plot_statistics(result: Findings, ax: Axes | None = None) -> Axes:
    """W ranked by size, with the threshold and the leading names.

    Ranks beyond those named are squeezed onto a logarithmic scale. With several draws it shows what the
    threshold then applies to: the mean e-value, or the share of draws.
    """
    ax, tested = _axes(ax), _tested(result)
    decision = result.decision
    values, label = (
        decision.evidence[result.groups[tested.columns]],
        _without_formulae(decision.evidence_label),
    )
    order = np.lexsort((-result.W[tested.columns], -np.abs(values) if decision.mirrored else -values))
    values, chosen = values[order], tested.chosen[order]
    rows, named = _rank_axis(ax, [tested.names[k] for k in order], tested.noun)
    ax.axvline(0, color="black", linewidth=0.6)
    ax.hlines(
        rows[:named],
        0,
        values[:named],
        colors=[SELECTED if kept else OTHER for kept in chosen],
        linewidth=0.8,
    )
    _scatter(ax, values, rows, chosen, np.where(np.arange(len(rows)) < named, 24, 6))
    if np.isfinite(result.threshold):
        ax.axvline(result.threshold, color=CUT, linestyle="--", label=f"threshold {result.threshold:.3g}")
        if decision.mirrored:
            ax.axvline(-result.threshold, color=CUT, linestyle=":", label="its mirror image")
    if values.min() >= 0 and not decision.mirrored:
        ax.set_xlim(np.array([-0.03, 1.05]) * max(values.max(), 1))
    ax.set_xlabel(label)
    return _finished(ax, result, tested, "lower right")


def plot_importance(result: Findings, ax: Axes | None = None) -> Axes:
    """Each feature's score against its knockoff's. Nulls fall on either side of the diagonal alike."""
    ax, tested = _axes(ax), _tested(result)
    comparison, units = result.decision.comparison, result.groups[tested.columns]
    if comparison is None:
        raise InputError(f"The rule {result.rule!r} has no importance scores to plot.")
    real, knockoff = comparison.own[units], comparison.null[units]
    low, high = min(real.min(), knockoff.min(), 0), max(real.max(), knockoff.max())
    limits = low + np.array([-0.04, 1.06]) * ((high - low) or 1)
    ax.plot(limits, limits, color="black", linewidth=0.6)
    _scatter(ax, knockoff, real, tested.chosen, np.full(len(real), 24 if len(real) <= 300 else 9))
    ax.set(xlim=limits, ylim=limits, xlabel=comparison.null_label, ylabel=comparison.own_label)
    most = min(MOST_ANNOTATED, int(_lines_of_text(ax) / 2))
    leading = [k for k in np.argsort(-result.W[tested.columns], kind="stable") if tested.chosen[k]][:most]
    if leading:
        _annotate(ax, [tested.names[k] for k in leading], np.column_stack([knockoff, real])[leading])
    return _finished(ax, result, tested, "lower right")


def plot_discoveries(result: Findings, ax: Axes | None = None) -> Axes:
    """The number selected at each target FDR, with this run's marked.

    Several draws under ``pfer`` or ``kfwer`` have no q-values, so the axis is then the share of draws that
    may leave a feature out. Choosing the target from this picture voids the guarantee.
    """
    from matplotlib.ticker import MaxNLocator

    ax, tested = _axes(ax), _tested(result)
    levels, target, label = _levels(result)
    levels, end = np.sort(levels[tested.columns]), min(max(0.52, 1.5 * (target or 0)), 0.99)
    steps = np.unique(np.r_[0, levels[levels <= end], end])
    counts, count = np.searchsorted(levels, steps, side="right"), tested.chosen.sum()
    ax.step(steps, counts, where="post", color=SELECTED)
    if target is None:
        ax.axhline(count, color=CUT, linestyle="--", label="this run")
    else:
        ax.axvline(target, color=CUT, linestyle="--", linewidth=1)
        ax.plot([target], [count], "o", color=CUT, label="this run")
    ax.set(xlim=(0, end), ylim=np.array([-0.03, 1.08]) * max(counts[-1], count, 1))
    ax.set(xlabel=label, ylabel=f"{tested.noun.capitalize()}s selected")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    return _finished(ax, result, tested, "lower right" if count else "upper right")


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(7, 6), layout="constrained")[1]


def _tested(result: Findings) -> _Tested:
    members = defaultdict(list)
    for column in np.flatnonzero(result.groups >= 0):
        members[result.groups[column]].append(int(column))
    firsts = np.array([columns[0] for columns in members.values()])
    names = [_name(result, columns) for columns in members.values()]
    return _Tested(
        firsts, names, np.isin(firsts, result.selected), "group" if result.is_grouped else "feature"
    )


def _name(result: Findings, columns: list[int]) -> str:
    """A short label on one line, whose dollar signs do not start a formula."""
    label, first = result.group_labels[columns[0]], result.names[columns[0]]
    text = "".join(c if c.isprintable() else " " for c in str(first if label is None else label))
    if len(text) > LONGEST_NAME:  # Long names often differ only at the end.
        text = f"{text[: LONGEST_NAME - 11]}…{text[-10:]}"
    others = f" +{len(columns) - 1}" if label is None and len(columns) > 1 else ""
    return _without_formulae(text) + others


def _without_formulae(text: str) -> str:
    return text.replace("$", r"\$")


def _levels(result: Findings) -> tuple[np.ndarray, float | None, str]:
    """The level at which each column is selected, this run's level if it has one, and the axis label."""
    if np.isnan(result.q_values).any() and result.frequencies is not None:
        return 1 - result.frequencies, 1 - result.threshold, "Share of draws that may leave it out"
    return result.q_values, result.decision.target, "Target FDR, q"


def _lines_of_text(ax: Axes) -> float:
    """How many names fit above one another."""
    return ax.bbox.height * 72 / ax.figure.dpi / LINE_HEIGHT


def _rank_axis(ax: Axes, names: list[str], noun: str) -> tuple[np.ndarray, int]:
    """Label the vertical axis. Gives each rank's position on it, and how many are named."""
    count, room = len(names), max(int(_lines_of_text(ax)), 5)
    named = count if count <= room else int(room * NAMED_SHARE)
    rows = np.arange(count, dtype=float)
    ticks, labels = list(rows[:named]), names[:named]
    if named < count:
        ranks = np.arange(named + 1, count + 1)
        rows[named:] = named - 0.5 + (room - named) * np.log(ranks / named) / np.log(count / named)
        round_ranks = [step * 10**power for power in range(1, 7) for step in (1, 2, 5)]
        for rank in (rank for rank in round_ranks if named < rank <= count):
            if rows[rank - 1] - ticks[-1] >= 1.2:
                ticks.append(rows[rank - 1])
                labels.append(f"rank {rank:,}")
        ax.axhspan(named - 0.5, room + 0.5, color=OTHER, alpha=0.1, linewidth=0)
    ax.set_yticks(ticks, labels, fontsize=FONT_SIZE)
    ax.set(ylim=(rows[-1] + 0.8, -0.8), ylabel=f"{noun.capitalize()}s, by size of the statistic")
    return rows, named


def _scatter(ax: Axes, x: np.ndarray, y: np.ndarray, chosen: np.ndarray, sizes: np.ndarray) -> None:
    for mask, colour, label in ((~chosen, OTHER, "not selected"), (chosen, SELECTED, "selected")):
        if mask.any():
            ax.scatter(x[mask], y[mask], sizes[mask], color=colour, linewidths=0, label=label, zorder=3)


def _annotate(ax: Axes, names: list[str], points: np.ndarray) -> None:
    """Name points in a row of labels beside them, along the axis on which they are spread out most."""
    low, high = ax.get_ylim()
    places = (points - low) / (high - low)
    upright = bool(np.ptp(places[:, 1]) >= np.ptp(places[:, 0]))
    along, across = places.T[::-1] if upright else places.T
    order = np.argsort(-along, kind="stable")
    drops = np.arange(len(order)) * 1.2 / _lines_of_text(ax)
    spread = np.maximum(np.minimum.accumulate(along[order] + drops) - drops, drops[::-1] + 0.03)
    edge = min(across.max() + 0.06, 0.6) if upright else max(np.median(across) - 0.06, 0.4)
    style: dict[str, Any] = {"va": "center"} if upright else {"va": "top", "ha": "center", "rotation": 90}
    anchor = (0, 0.5) if upright else (0.5, 1)
    leader = {"arrowstyle": "-", "color": OTHER, "linewidth": 0.5, "relpos": anchor, "shrinkB": 3}
    for k, place in zip(order, spread, strict=True):
        at = (edge, place) if upright else (place, edge)
        text = ax.annotate(names[k], points[k], at, textcoords="axes fraction", arrowprops=leader, **style)
        text.set(fontsize=FONT_SIZE, in_layout=False, bbox={"color": "white", "alpha": 0.8, "pad": 0})


def _finished(
    ax: Axes, result: Findings, tested: _Tested, corner: Literal["lower right", "upper right"]
) -> Axes:
    title = f"{tested.chosen.sum():,} of {len(tested.chosen):,} {tested.noun}s selected, {result.error_rate}"
    ax.set_title(title, loc="left", fontsize="medium", wrap=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc=corner, fontsize=FONT_SIZE, framealpha=0.9)
    return ax
