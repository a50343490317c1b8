"""DeepPINK beside the cross-validated lasso and knockpy's, on linear and other effects, at q = 0.1.

X is 1000 × 200 and AR(1) with correlation 0.5. Its knockoffs are exact, so only the statistics differ.
Needs the extra `bench`.
"""

from __future__ import annotations

import argparse
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from deeppink_table1 import cell, errors
from resume import markdown, run_study
from scipy.linalg import toeplitz

import knockoff_plugins as kp

N, P, SIGNALS, FDR = 1000, 200, 16, 0.1
HALF = SIGNALS // 2
# Each takes the signal columns, and gives terms to be added with random signs.
EFFECTS = {
    "weak linear": lambda A: 0.14 * A,
    "saturating": lambda A: 0.2 * np.tanh(3 * A),
    "saturating index": lambda A: 2 * np.tanh(A.reshape(N, 4, -1).sum(axis=2)),
    "linear and products": lambda A: 0.5 * np.hstack([A[:, :HALF], A[:, :HALF] * A[:, HALF:]]),
    "products": lambda A: A[:, :HALF] * A[:, HALF:],
    "squares": lambda A: A**2,
}


def knockpy_deeppink(X: np.ndarray, X_tilde: np.ndarray, y: np.ndarray) -> np.ndarray:
    import torch
    from knockpy.knockoff_stats import DeepPinkStatistic

    torch.manual_seed(0)
    np.random.seed(0)  # noqa: NPY002 (knockpy draws from the global generator)
    return DeepPinkStatistic().fit(X, X_tilde, y.copy())


METHODS: dict[str, tuple[Any, dict[str, str]]] = {
    "deeppink": ("deeppink", {}),
    "deeppink, weights": ("deeppink", {"importance": "weights"}),
    "lasso_coefdiff": ("lasso_coefdiff", {}),
    "knockpy's DeepPINK": (knockpy_deeppink, {}),
}


class Task(NamedTuple):
    run: int
    effects: str
    method: str


@lru_cache(maxsize=1)
def knockoffs(run: int) -> kp.Knockoffs:
    X = kp.datasets.simulate(N, P, rng=run).X
    law = {"mean": 0, "covariance": toeplitz(0.5 ** np.arange(P))}
    return kp.sample_knockoffs(X, sampler="gaussian", sampler_options=law, rng=run)


def job(task: Task) -> dict[str, float]:
    pair, rng, (statistic, options) = (
        knockoffs(task.run),
        np.random.default_rng(task.run),
        METHODS[task.method],
    )
    support = rng.choice(P, SIGNALS, replace=False)
    terms = EFFECTS[task.effects](pair.X[:, support])
    y = terms @ rng.choice([-1, 1], terms.shape[1]) + rng.standard_normal(N)
    W = kp.compute_statistic(pair.X, pair.X_tilde, y, statistic=statistic, statistic_options=options, rng=rng)
    return errors(W, support, FDR)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30)
    tasks = [Task(*each) for each in product(range(parser.parse_args().runs), EFFECTS, METHODS)]
    cells = run_study("deeppink_power", job, tasks).groupby(["effects", "method"], sort=False).apply(cell)
    print("FDR ± its standard error / power", markdown(cells.unstack(sort=False)), sep="\n\n")


if __name__ == "__main__":
    main()
