"""DeepPINK's time and memory: the default beside the paper's preset, and on the widest table of Table 1.

The paper's preset takes many minutes, so by default it is stopped early, which understates the ratio.
"""

from __future__ import annotations

import argparse
import resource
import sys
import time
from typing import Any

import numpy as np
from deeppink_table1 import features

import knockoff_plugins as kp

PAPER_STEPS = 20_000


def seconds(pair: kp.Knockoffs, y: np.ndarray, **options: Any) -> float:
    start = time.perf_counter()
    kp.compute_statistic(pair.X, pair.X_tilde, y, statistic="deeppink", statistic_options=options, rng=0)
    return time.perf_counter() - start


def table(p: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = features(p, rng)
    return X, X[:, :30] @ rng.choice([-1.5, 1.5], 30) + rng.standard_normal(len(X))


def widest() -> None:
    """The whole filter, with its imports, as the first thing that this process does."""
    X, y = table(3000)
    start = time.perf_counter()
    kp.knockoff_filter(X, y, sampler="gaussian", statistic="deeppink", rng=0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"1000 x 3000, whole filter: {time.perf_counter() - start:.1f} s, peak {peak / 1e9:.2f} GB")


def against_the_paper(steps: int) -> None:
    X, y = table(600)
    pair = kp.sample_knockoffs(X, sampler="gaussian", rng=0)
    default = np.median([seconds(pair, y) for _ in range(3)])
    paper = seconds(pair, y, preset="paper", steps=steps)
    print(f"1000 x 600, default: {default:.2f} s")
    print(f"Paper preset, {steps} of {PAPER_STEPS} steps: {paper:.1f} s, {paper / default:.0f} times as long")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--paper-steps", type=int, default=PAPER_STEPS // 10)
    args = parser.parse_args()
    widest()
    against_the_paper(args.paper_steps)
