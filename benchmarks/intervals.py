"""The false coverage rate of `Result.effects`: the mean share of its 95% intervals that miss their effect.

python benchmarks/intervals.py --runs 100
"""

from __future__ import annotations

import argparse
import zlib
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from resume import markdown, run_study

import knockoff_plugins as kp
from knockoff_plugins.datasets.simulated import autoregressive, respond

FIRST_SEED = 20270116


@dataclass(frozen=True)
class Design:
    """k coefficients of ±a/√n on AR(1) columns."""

    n: int
    p: int
    k: int
    a: float
    response: str = "continuous"
    missing: float = 0.0
    visits: int = 1
    weighted: bool = False

    def draw(self, rng: np.random.Generator):
        """X, y, the coefficients on the scale of the model, and further keywords."""
        ids, beta = np.arange(self.n) // self.visits, np.zeros(self.p)
        beta[rng.choice(self.p, self.k, replace=False)] = (
            rng.choice([-1, 1], self.k) * self.a / np.sqrt(self.n)
        )
        X, shifts, settings = autoregressive(self.n, self.p, 0.5, rng), 0.0, {"response": self.response}
        if self.visits > 1:
            X = (X + autoregressive(self.n, self.p, 0.5, rng)[ids]) / np.sqrt(2)
            shifts, settings["clusters"] = rng.normal(size=self.n)[ids], ids
        if self.weighted:
            settings["weights"] = rng.lognormal(0, 0.7, self.n)
        m = X @ beta + shifts
        if self.response == "ordinal":
            y = np.digitize(m + rng.logistic(size=self.n), [-1, 0, 1.5])
        else:
            y = respond(2 * m if self.response == "count" else m, self.response, rng)
        return np.where(rng.random(X.shape) < self.missing, np.nan, X), y, beta, settings


DESIGNS = {
    "strong": Design(500, 60, 12, 7),
    "weak": Design(500, 60, 20, 2.5),
    "weak_few": Design(300, 20, 4, 2.5),
    "weak_dense": Design(600, 200, 80, 2.5),
    "none": Design(300, 40, 0, 0),
    "wide": Design(200, 400, 15, 6),
    "wide_weak": Design(200, 400, 30, 3.5),
    "binary": Design(800, 30, 8, 7, "binary"),
    "binary_weak": Design(400, 60, 15, 6, "binary"),
    "ordinal": Design(500, 25, 8, 6, "ordinal"),
    "count": Design(400, 30, 8, 2, "count"),
    "survival": Design(500, 30, 8, 3.5, "survival"),
    "missing": Design(500, 25, 8, 4.5, missing=0.1),
    "clusters": Design(500, 30, 8, 6, visits=5),
    "weights": Design(600, 30, 8, 4.5, weighted=True),
}


class Task(NamedTuple):
    design: str
    run: int


def missed(effects: pd.DataFrame, beta: np.ndarray) -> float:
    truth = beta[[int(name[1:]) for name in effects["feature"]]]
    truth = np.where(effects["scale"] == "slope", truth, np.exp(truth))
    return float(np.sum((truth < effects["low"]) | (effects["high"] < truth)) / max(len(truth), 1))


def one_run(task: Task, first_seed: int = FIRST_SEED) -> dict[str, float]:
    rng = np.random.default_rng([first_seed, zlib.crc32(task.design.encode()), task.run])
    X, y, beta, settings = DESIGNS[task.design].draw(rng)
    result = kp.knockoff_filter(X, y, rng=task.run, **settings)
    return {"missed": missed(result.effects(), beta), "selected": len(result.selected)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--designs", nargs="+", default=list(DESIGNS), choices=DESIGNS, metavar="NAME")
    parser.add_argument("--runs", type=int, default=100)
    args = parser.parse_args()
    runs = run_study("intervals", one_run, [Task(*each) for each in product(args.designs, range(args.runs))])
    table = runs.groupby("design", sort=False).agg(
        rate=("missed", "mean"), error=("missed", "sem"), selected=("selected", "mean")
    )
    print(markdown(table.round(3)))


if __name__ == "__main__":
    main()
