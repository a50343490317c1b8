"""The Manhattan plot."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from .filters import chromosome_runs

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SIZE = (10, 4)
GREYS, IN_LOCUS, LEAD = ("#8c8c8c", "#c4c4c4"), "#0072B2", "#D55E00"
MOST_NAMES = 12
# The gap between chromosomes, and the least distance between two names, as shares of the genome.
GAP, NAME_DISTANCE = 0.004, 0.07
# Points that fall in one cell of this grid are drawn once.
GRID = (4000, 800)


def manhattan(snps: pd.DataFrame, loci: pd.DataFrame, title: str, ax: Axes | None) -> Axes:
    """Each SNP's marginal evidence along the genome, with the selected loci in colour."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=SIZE, layout="constrained")[1]
    runs, position = chromosome_runs(snps), snps["position"].to_numpy() / 1e6
    x = position if len(runs) == 1 else _along_genome(position, runs)
    height = -(log_ndtr(-snps["z"].abs().to_numpy()) + np.log(2)) / np.log(10)
    cells = [
        (each * (count / max(each.max(), 1e-9))).astype(int)
        for each, count in zip((x - x.min(), height), GRID, strict=True)
    ]
    drawn = ~pd.Series(cells[0] * (GRID[1] + 1) + cells[1]).duplicated().to_numpy()
    for k, run in enumerate(runs):
        points = x[run][drawn[run]], height[run][drawn[run]]
        ax.plot(*points, ".", markersize=3, color=GREYS[k % 2], markeredgewidth=0, rasterized=True)

    members, leads = _places(snps, loci)
    if len(loci):
        ax.plot(x[members], height[members], ".", markersize=6, color=IN_LOCUS, label="In a selected locus")
        ax.plot(x[leads], height[leads], "D", markersize=4, color=LEAD, label="Its lead")
        ax.legend(
            loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, fontsize=8, borderaxespad=0
        )
    _name(ax, x[leads], height[leads], loci["lead"].tolist(), NAME_DISTANCE * np.ptp(x))
    names = [_literal(snps["chromosome"].iloc[run.start]) for run in runs]
    if len(runs) > 1:
        ax.set_xticks([(x[run.start] + x[run.stop - 1]) / 2 for run in runs], names, fontsize=8)
    ax.set_xlabel("Chromosome" if len(runs) > 1 else f"Position on chromosome {names[0]} (Mb)")
    ax.set(ylabel="−log10 of the marginal p-value", ylim=(0, 1.1 * max(height.max(), 4)))
    ax.set_title(title, loc="left", fontsize="medium")
    ax.margins(x=0.01)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _along_genome(position: np.ndarray, runs: list[slice]) -> np.ndarray:
    lengths = np.array([np.ptp(position[run]) for run in runs])
    starts = np.cumsum(np.append(0, lengths + GAP * lengths.sum()))[:-1]
    return np.concatenate(
        [start + position[run] - position[run.start] for start, run in zip(starts, runs, strict=True)]
    )


def _places(snps: pd.DataFrame, loci: pd.DataFrame) -> tuple[list[int], list[int]]:
    """The rows of the loci's SNPs, and of their leads. Ids alone may repeat."""
    members, leads = [], []
    named = snps[snps["id"].isin([name for names in loci["snps"] for name in names])]
    for locus in loci.itertuples():
        inside = named[
            (named["chromosome"] == locus.chromosome) & named["position"].between(locus.start, locus.end)
        ]
        members += inside.index[inside["id"].isin(locus.snps)].tolist()
        leads.append(inside.index[(inside["id"] == locus.lead) & (inside["position"] == locus.position)][0])
    return members, leads


def _name(ax: Axes, x: np.ndarray, height: np.ndarray, names: list[str], distance: float) -> None:
    """Name the highest leads, as far as the names do not collide."""
    named: list[int] = []
    for j in np.argsort(-height):
        if len(named) < MOST_NAMES and (np.abs(x[named] - x[j]) > distance).all():
            named.append(j)
            ax.annotate(
                _literal(names[j]),
                (x[j], height[j]),
                (0, 5),
                textcoords="offset points",
                ha="center",
                fontsize=7,
            )


def _literal(text: str) -> str:
    return text[:24].replace("$", r"\$")
