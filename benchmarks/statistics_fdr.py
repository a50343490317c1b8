"""FDR and power at q = 0.1 of every built-in statistic but the neural ones.

    python benchmarks/statistics_fdr.py --runs 100

The knockoffs are exact (Gaussian with the true covariance, or fixed-X), so any excess is the statistic's.
Run r of a setting has the same data and knockoffs for every statistic.
"""

from __future__ import annotations

import argparse
from typing import NamedTuple

import numpy as np
from resume import markdown, run_study
from scipy.linalg import toeplitz
from suite import FDR, errors, summary

import knockoff_plugins as kp
from knockoff_builtin.statistics import STATISTICS
from knockoff_plugins.datasets.simulated import simulate

N, P, SIGNALS, CORRELATION = 500, 60, 20, 0.3
FIRST_SEED = 52_000
# Each setting's response and amplitude.
SETTINGS = {
    "continuous": ("continuous", 4.5),
    "fixed-X": ("continuous", 4.5),
    "binary": ("binary", 10.0),
    "multiclass": ("multiclass", 7.0),
    "count": ("count", 5.0),
    "survival": ("survival", 5.0),
}
FIXED_X_OPTIONS = {"mlr": {"transform": "none"}, "lasso_coefdiff": {"penalty": 0.04}}


class Task(NamedTuple):
    statistic: str
    setting: str
    run: int


def one_run(task: Task) -> dict[str, float]:
    response, amplitude = SETTINGS[task.setting]
    seed = FIRST_SEED + task.run
    data = simulate(
        N, P, signals=SIGNALS, amplitude=amplitude, correlation=CORRELATION, response=response, rng=seed
    )
    fixed = task.setting == "fixed-X"
    result = kp.knockoff_filter(
        data.X,
        data.y,
        fdr=FDR,
        response=response,
        sampler="fixed" if fixed else "gaussian",
        sampler_options=None if fixed else {"mean": 0.0, "covariance": toeplitz(CORRELATION ** np.arange(P))},
        statistic=task.statistic,
        statistic_options=FIXED_X_OPTIONS.get(task.statistic) if fixed else None,
        rng=seed,
        n_jobs=1,
    )
    return errors(result.selected, data.support)


def applies(spec: kp.StatisticSpec, setting: str) -> bool:
    if setting == "fixed-X":
        return spec.is_sufficient(FIXED_X_OPTIONS.get(spec.name, {}))
    return setting in spec.responses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=100)
    args = parser.parse_args()
    cells = [(s.name, setting) for s in STATISTICS for setting in SETTINGS if applies(s, setting)]
    tasks = [Task(*cell, run) for run in range(args.runs) for cell in cells]
    table = run_study("statistics_fdr", one_run, tasks).groupby(["statistic", "setting"]).apply(summary)
    print(markdown(table.unstack().loc[[spec.name for spec in STATISTICS], list(SETTINGS)].fillna("")))


if __name__ == "__main__":
    main()
