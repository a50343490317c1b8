"""Pictures of a rule's `Decision`: its evidence, the scores behind it, and what other targets would give."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError
from .ranking import rank
from .style import CUT, FONT_SIZE, SELECTED, axes, finished, height_for, literal, unit_noun

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..results.findings import Findings

# Values that reach this many times the size of the deciding ones would squeeze those to nothing.
WIDEST_LINEAR = 25


def plot_statistics(result: Findings, ax: Axes | None = None) -> Axes:
    """The evidence for each feature, by rank, with the threshold and the leading names.

    The evidence is what the rule's threshold applies to, such as W, or with several draws the mean e-value.
    """
    decision = result.decision
    ax, values = axes(ax, height_for(len(decision.evidence))), decision.evidence
    ranking = rank(ax, result)
    ax.axvline(0, color="black", linewidth=0.6)
    ranking.stems(np.zeros(len(values)), values)
    ranking.marks(values)
    if np.isfinite(decision.threshold):
        ax.axvline(decision.threshold, color=CUT, linestyle="--", label=f"threshold {decision.threshold:.3g}")
        if decision.mirrored:
            ax.axvline(-decision.threshold, color=CUT, linestyle=":", label="its mirror image")
    _value_axis(ax, values, decision.evidence_label, ranking.order[: max(2 * ranking.chosen.sum(), 5)])
    ax.legend(loc="lower right", fontsize=FONT_SIZE, framealpha=0.9)
    return finished(ax, result)


def plot_importance(result: Findings, ax: Axes | None = None) -> Axes:
    """Each feature's own score beside what a null feature in its place scores, such as its knockoff.

    For a null feature, either end may be the higher one.
    """
    comparison = result.decision.comparison
    if comparison is None:
        raise InputError(f"The rule {result.rule!r} has no importance scores to plot.")
    ax = axes(ax, height_for(len(comparison.own)))
    ranking = rank(ax, result)
    ranking.stems(comparison.null, comparison.own)
    everywhere = np.ones(len(comparison.null), bool)
    ranking.dots(comparison.null, everywhere, literal(comparison.null_label), "white", CUT)
    ranking.marks(comparison.own, f"{literal(comparison.own_label)}: ")
    scores = np.where(abs(comparison.own) > abs(comparison.null), comparison.own, comparison.null)
    _value_axis(
        ax, scores, "Score (higher is more important)", ranking.order[: max(2 * ranking.chosen.sum(), 5)]
    )
    ax.legend(loc="lower left" if scores.max() <= 0 else "lower right", fontsize=FONT_SIZE, framealpha=0.9)
    return finished(ax, result)


def _value_axis(ax: Axes, values: np.ndarray, label: str, leading: np.ndarray) -> None:
    """Linear, unless a few huge values would hide the differences among the `leading` units."""
    sizes = np.abs(values[np.isfinite(values)])
    usual = np.median(np.abs(values[leading]))
    if usual > 0 and sizes.max(initial=0) > WIDEST_LINEAR * usual:
        linear = 10.0 ** np.ceil(np.log10(usual))
        ax.set_xscale("symlog", linthresh=linear)
        ax.autoscale(axis="x")
        steps = linear * np.r_[0.5, np.outer(10.0 ** np.arange(9), [1, 3]).ravel()]
        ticks, (low, high) = np.r_[-steps, 0, steps], ax.get_xlim()
        ax.set_xticks(ticks[(low <= ticks) & (ticks <= high)])
        ax.xaxis.set_major_formatter("{x:g}")
        label = f"{label}; logarithmic beyond ±{linear:g}"
    ax.set_xlabel(literal(label))


def plot_discoveries(result: Findings, ax: Axes | None = None) -> Axes:
    """The number selected at each target FDR, with this run's marked.

    Several draws under ``pfer`` or ``kfwer`` have no q-values, so the axis is then the share of draws that
    may leave a feature out. Choosing the target from this picture voids the guarantee.
    """
    from matplotlib.ticker import MaxNLocator

    ax, decision = axes(ax, 4), result.decision
    levels, target, label = decision.q_values, decision.target, "Target FDR, q"
    if np.isnan(levels).any() and decision.frequencies is not None:
        levels, target = 1 - decision.frequencies, 1 - decision.threshold
        label = "Share of draws that may leave it out"
    levels, end = np.sort(levels), min(max(0.52, 1.5 * (target or 0)), 0.99)
    steps = np.unique(np.r_[0, levels[levels <= end], end])
    counts, count = np.searchsorted(levels, steps, side="right"), decision.chosen.sum()
    ax.step(steps, counts, where="post", color=SELECTED)
    if target is None:
        ax.axhline(count, color=CUT, linestyle="--", label="this run")
    else:
        ax.axvline(target, color=CUT, linestyle="--", linewidth=1)
        ax.plot([target], [count], "o", color=CUT, label="this run")
    ax.set(xlim=(0, end), ylim=np.array([-0.03, 1.08]) * max(counts[-1], count, 1))
    ax.set(xlabel=label, ylabel=f"{unit_noun(result).capitalize()}s selected")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(loc="lower right" if count else "upper left", fontsize=FONT_SIZE, framealpha=0.9)
    return finished(ax, result)
