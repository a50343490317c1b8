"""Table 2 of the DeepPINK paper: nutrients and gut bacteria that go with body-mass index, at q = 0.2."""

from __future__ import annotations

import argparse
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from resume import markdown, run_study

import knockoff_plugins as kp

FDR = 0.2
PAPER = [
    *("f182", "dprot", "ptdcho", "ptdcho_wo", "pfn602", "phenyla", "aspa", "utf3g"),
    *("Clostridium", "Acidaminococcus", "Allisonella", "Megamonas", "Megasphaera", "Mitsuokella"),
    *("Holdemania", "Sutterella"),
]
ISEE = {"sampler": "gaussian", "sampler_options": {"covariance": "isee"}, "statistic": "deeppink"}
METHODS = {
    "isee": ISEE,
    "copula": {"sampler": "copula", "statistic": "deeppink"},
    "paper": ISEE | {"statistic_options": {"preset": "paper"}},
    "crt": {"rule": "crt"},
}
# The 87 centred log-ratios sum to zero, so they could only be tested together. One is left out.
REFERENCE = "Bacteroides"
load = cache(kp.datasets.load_combo)


class Task(NamedTuple):
    seed: int
    method: str


def job(task: Task) -> dict[str, Any]:
    data = load()
    X = data.X.drop(columns=REFERENCE)
    result = kp.knockoff_filter(X, data.y, fdr=FDR, rng=task.seed, **METHODS[task.method])
    leading = [j for j in np.argsort(-result.W)[: len(PAPER)] if result.W[j] > 0]
    return {"selected": list(result.selected_names), "leading": list(X.columns[leading])}


def shares(runs: pd.DataFrame) -> pd.DataFrame:
    """For each feature, the share of seeds in which it is selected, and in which it has a leading W."""
    return pd.DataFrame(
        {each: runs[each].explode().value_counts() / len(runs) for each in ("selected", "leading")}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=METHODS)
    args = parser.parse_args()
    tasks = [Task(*each) for each in product(range(args.seeds), args.methods)]
    runs = run_study("deeppink_microbiome", job, tasks)
    table = pd.concat({name: shares(part) for name, part in runs.groupby("method", sort=False)}, axis=1)
    table.columns = table.columns.map(", ".join)
    others = table.drop(index=PAPER, errors="ignore").mean(axis=1).nlargest(3).index
    for title, rows in (("The paper's table", PAPER), ("Leading others", others)):
        part = table.reindex(rows).fillna(0).rename(index=load().nutrients).rename_axis(title)
        print(markdown(part.map("{:.0%}".format)) + "\n")
    sizes = runs.selected.map(len).groupby(runs["method"])
    print(markdown(sizes.agg(seeds="size", with_a_selection=np.count_nonzero, mean_size="mean")))


if __name__ == "__main__":
    main()
