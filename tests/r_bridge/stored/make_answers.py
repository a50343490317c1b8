"""Stores R's side of every parity stage, with the inputs, so that parity is tested where R is absent.

Run ``python tests/r_bridge/stored/make_answers.py`` after adding or changing a stage.
"""

import warnings
from pathlib import Path

import numpy as np

from knockoff_plugins.datasets import simulate
from knockoff_r import RWarning, call
from knockoff_r.comparison.case import make_case
from knockoff_r.comparison.run import STAGES, VERSIONS

SEEDS = range(6)

if __name__ == "__main__":
    warnings.simplefilter("ignore", RWarning)
    data = simulate(150, 20, signals=8, amplitude=7, rng=0)
    case = make_case(data.X, data.y, "continuous", seed=0)
    np.savez_compressed(
        Path(__file__).with_name("answers.npz"),
        versions=call(VERSIONS, ["knockoff", "glmnet", "ranger", "stabs", "lars"]),
        seeds=SEEDS,
        **{name: getattr(case, name) for name in ("X", "X_tilde", "correlation", "folds")},
        **{f"y {kind}": y for kind, y in case.y.items()},
        **{f"R {stage.name}": stage.answers(stage.theirs, case, SEEDS).values for stage in STAGES},
    )
