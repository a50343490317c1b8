"""Figure 2 of the DeepPINK paper: HIV positions found on and off the treatment-selected list, at q = 0.2."""

from __future__ import annotations

import argparse
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from resume import RESULTS, markdown, run_study

import knockoff_plugins as kp
from knockoff_plugins.datasets import HIV_DRUGS, HIVData

FDR = 0.2
CLASSES = ("PI", "NRTI")
knockoffs = partial(kp.knockoff_filter, fdr=FDR)
METHODS = {
    "DeepPINK": partial(knockoffs, sampler="copula", statistic="deeppink"),
    "DeepPINK, 0.15": partial(
        knockoffs, sampler="copula", statistic="deeppink", statistic_options={"filter_penalty": 0.15}
    ),
    "DeepPINK, ISEE": partial(
        knockoffs, sampler="gaussian", sampler_options={"covariance": "isee"}, statistic="deeppink"
    ),
    "DeepPINK, paper": partial(
        knockoffs,
        sampler="gaussian",
        sampler_options={"covariance": "isee"},
        statistic="deeppink",
        statistic_options={"preset": "paper"},
    ),
    "crt": partial(kp.knockoff_filter, fdr=FDR, rule="crt"),
    "Fixed-X": partial(knockoffs, sampler="fixed", statistic="lasso_lambdasmax"),
    "BHq": lambda X, y, rng: kp.benjamini_hochberg(X, y, fdr=FDR),
}
load = cache(kp.datasets.load_hiv)


class Task(NamedTuple):
    seed: int
    drug_class: str
    drug: str
    method: str


def job(task: Task) -> dict[str, int]:
    data = load(task.drug)
    listed, unlisted = data.count_positions(METHODS[task.method](data.X, data.y, rng=task.seed).selected)
    return {"listed": listed, "unlisted": unlisted}


def draw_drug(ax: Axes, data: HIVData, runs: pd.DataFrame) -> None:
    """Mean counts as stacked bars, and each seed's count of listed positions as a dot."""
    means = runs.groupby("method", sort=False)[["listed", "unlisted"]].mean()
    ax.bar(means.index, means.listed, color="#56b4e9", label="On the list (mean)")
    ax.bar(means.index, means.unlisted, bottom=means.listed, color="#e69f00", label="Off the list (mean)")
    across = runs.method.map(means.index.get_loc) + 0.6 * (runs.seed / max(1, runs.seed.max()) - 0.5)
    ax.plot(across, runs.listed, "k.", markersize=2, clip_on=False, label="On the list, in one seed")
    ax.axhline(len(data.listed_positions), color="grey", linestyle="--", label="Length of the list")
    ax.set_title(f"{data.drug}\nn = {len(data.X)}, p = {data.X.shape[1]}", fontsize=10)
    ax.tick_params(axis="x", rotation=90)
    ax.spines[["top", "right"]].set_visible(False)


def draw(runs: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(12, 7.5), layout="constrained")
    rows = figure.subplots(len(CLASSES), len(HIV_DRUGS["PI"]), sharey="row")
    for drug_class, axes in zip(CLASSES, rows, strict=True):
        axes[0].set_ylabel(f"{drug_class}: positions found")
        for ax, drug in zip(axes, HIV_DRUGS[drug_class], strict=False):
            draw_drug(ax, load(drug), runs[runs.drug == drug])
    rows[-1, -1].axis("off")
    rows[-1, -1].legend(*rows[0, 0].get_legend_handles_labels(), loc="center", fontsize=8, frameon=False)
    figure.savefig(path, dpi=90)


def means(runs: pd.DataFrame) -> str:
    return f"{runs.listed.mean():.1f} / {runs.unlisted.mean():.1f}"


def sums(runs: pd.DataFrame) -> str:
    """The mean over seeds of the sums over drugs, with their range."""
    totals = runs.groupby("seed")[["listed", "unlisted"]].sum()
    return " / ".join(f"{each.mean():.0f} ({each.min()} to {each.max()})" for _, each in totals.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--figure", type=Path, default=RESULTS / "deeppink_hiv.png")
    parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=METHODS)
    args = parser.parse_args()
    drugs = [(drug_class, drug) for drug_class in CLASSES for drug in HIV_DRUGS[drug_class]]
    tasks = [
        Task(seed, *drug, method) for seed, drug, method in product(range(args.seeds), drugs, args.methods)
    ]
    runs = run_study("deeppink_hiv", job, tasks)
    print("Positions on / off the list")
    for rows, summary in (("drug", means), ("drug_class", sums)):
        print("\n" + markdown(runs.groupby([rows, "method"], sort=False).apply(summary).unstack(sort=False)))
    draw(runs, args.figure)


if __name__ == "__main__":
    main()
