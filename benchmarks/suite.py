"""FDR and power of the default call at q = 0.1, beside the peers' and beside other settings of our own.

    python benchmarks/suite.py --methods default --runs 100
    python benchmarks/suite.py --methods R knockpy --designs listed --runs 20
    python benchmarks/suite.py --methods default exact filter regression ipss --designs yardsticks

Run r of a design has the same data for every method. The real tables need KNOCKOFF_DATA.
"""

from __future__ import annotations

import argparse
import zlib
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from designs import DESIGNS, SETS
from resume import markdown, run_study

import knockoff_plugins as kp

FDR = 0.1
# The defaults were chosen on other seeds.
FIRST_SEED = 20270105
OURS = {
    "default": {},
    "exact": {"rule": "crt_exact"},
    "filter": {"rule": "threshold"},
    "copies2": {"copies": 2},
    "copies5": {"copies": 5},
    "draws10": {"draws": 10},
    "gaussian": {"sampler": "gaussian"},
    "unadjusted": {"statistic_options": {"curvature": False}},
    "unstraightened": {"statistic_options": {"straighten": False}},
}
PEERS = {
    "R": "r_default",
    "knockpy": "knockpy_default",
    "ipss": "ipss_lasso",
    "ipss_boosting": "ipss_boosting",
}


class Task(NamedTuple):
    design: str
    method: str
    run: int


def errors(selected: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """The false discovery proportion, the power and the number of false selections."""
    chosen, true = set(selected), set(truth)
    false = len(chosen - true)
    return {
        "fdp": false / max(1, len(chosen)),
        "power": len(chosen & true) / max(1, len(true)),
        "false": false,
    }


def one_run(task: Task) -> dict[str, float]:
    design = DESIGNS[task.design]
    family = task.design.removesuffix("_clean")  # a design and its clean version see the same numbers
    rng = np.random.default_rng([FIRST_SEED, zlib.crc32(family.encode()), task.run])
    X, y, support = design.draw(rng)
    seed, settings = int(rng.integers(2**31)), {"response": design.response, **design.settings}
    if task.method in OURS:
        result = kp.knockoff_filter(X, y, fdr=FDR, rng=seed, **settings, **OURS[task.method])
        return errors(result.groups[result.selected], result.groups[support])
    if task.method == "regression":
        return errors(kp.benjamini_hochberg(X, y, fdr=FDR, **settings).selected, support)
    import peers

    return errors(getattr(peers, PEERS[task.method])(X, y, FDR, seed), support)


def summary(runs: pd.DataFrame) -> str:
    """FDR ± standard error / power. Bold is more than two standard errors above the target."""
    error = runs["fdp"].sem()
    fdr = f"{runs['fdp'].mean():.3f} ± {error:.3f}"
    return (f"**{fdr}**" if runs["fdp"].mean() > FDR + 2 * error else fdr) + f" / {runs['power'].mean():.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--designs", nargs="+", default=list(SETS), choices=[*SETS, *DESIGNS], metavar="NAME")
    parser.add_argument("--methods", nargs="+", default=["default"], choices=[*OURS, "regression", *PEERS])
    parser.add_argument("--runs", type=int, default=100)
    args = parser.parse_args()
    names = [name for entry in args.designs for name in SETS.get(entry, [entry])]
    tasks = [Task(*each) for each in product(names, args.methods, range(args.runs))]
    runs = run_study("suite", one_run, tasks)
    cells = runs.groupby(["design", "method"]).apply(summary).unstack().loc[names, args.methods]
    cells.loc["mean power"] = runs.groupby("method")["power"].mean().map("{:.2f}".format)
    print(markdown(cells))


if __name__ == "__main__":
    main()
