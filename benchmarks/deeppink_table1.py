"""Table 1 of the DeepPINK paper: FDR and power in a linear and a single-index model, at q = 0.2.

Within a run, both models and all statistics share X and its knockoffs.
"""

from __future__ import annotations

import argparse
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from resume import markdown, run_study

import knockoff_plugins as kp

N, FDR = 1000, 0.2
SIZES = (50, 100, 200, 400, 600, 800, 1000, 1500, 2000, 2500, 3000)
BASELINES = ("mlp", "deeplift", "random_forest", "svr", "lasso_coefdiff")
BASELINE_SIZES = (50, 200, 1000)
# The number of signals, and the link.
MODELS = {"linear": (30, lambda m: m), "single_index": (10, lambda m: m**3 / 2)}


class Task(NamedTuple):
    covariance: str
    run: int
    p: int
    model: str
    statistic: str


def features(p: int, rng: np.random.Generator) -> np.ndarray:
    """Rows whose precision matrix is 0.5^|j-k|: white noise, times the inverse of that matrix's factor."""
    noise = rng.standard_normal((N, p))
    noise[:, 1:] /= np.sqrt(0.75)
    return noise - 0.5 * np.pad(noise[:, 1:], ((0, 0), (0, 1)))


@lru_cache(maxsize=1)
def knockoffs(covariance: str, run: int, p: int) -> kp.Knockoffs:
    rng = np.random.default_rng([run, p])
    X = features(p, rng)
    return kp.sample_knockoffs(X, sampler="gaussian", sampler_options={"covariance": covariance}, rng=rng)


def errors(W: np.ndarray, support: np.ndarray, fdr: float) -> dict[str, float]:
    """The false discovery proportion and the power of knockoff+."""
    selected = np.flatnonzero(kp.threshold(W, fdr=fdr) <= W)
    found = np.isin(selected, support).sum()
    return {"fdp": (len(selected) - found) / max(1, len(selected)), "power": found / len(support)}


def job(task: Task) -> dict[str, float]:
    pair, (signals, link) = knockoffs(task.covariance, task.run, task.p), MODELS[task.model]
    rng = np.random.default_rng([task.run, task.p, signals])
    support = rng.choice(task.p, signals, replace=False)
    y = link(pair.X[:, support] @ rng.choice([-1.5, 1.5], signals)) + rng.standard_normal(N)
    W = kp.compute_statistic(pair.X, pair.X_tilde, y, statistic=task.statistic, rng=rng)
    return errors(W, support, FDR)


def cell(runs: pd.DataFrame) -> str:
    return f"{runs.fdp.mean():.3f} ± {runs.fdp.sem():.3f} / {runs.power.mean():.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--covariance", default="isee", help="the gaussian sampler's estimator")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--first-run", type=int, default=0)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--baselines", nargs="*", default=BASELINES, help=f"run at p in {BASELINE_SIZES}")
    args = parser.parse_args()
    runs = range(args.first_run, args.first_run + args.runs)
    tasks = [
        Task(args.covariance, run, p, model, statistic)
        for run, p, model, statistic in product(runs, args.sizes, MODELS, ["deeppink", *args.baselines])
        if statistic == "deeppink" or p in BASELINE_SIZES
    ]
    cells = run_study("deeppink_table1", job, tasks).groupby(["statistic", "p", "model"]).apply(cell)
    print("FDR ± its standard error / power", markdown(cells.unstack("model")), sep="\n\n")


if __name__ == "__main__":
    main()
