"""Times ``knockoffs select`` on a CSV file of 3000 rows and 80 mixed columns, and counts what it finds.

The first run starts with an empty numba cache, as on a fresh install.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from knockoff_plugins.datasets import simulate

ROWS, COLUMNS, SIGNALS, MISSING = 3000, 80, 20, 0.07
# The last two levels are rare.
LEVELS = np.array(["None", "mild", "moderate", "severe", "critical", "other"])


def column(kind: int, z: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A Gaussian, skewed, count, yes/no or categorical column, and the form of its effect."""
    counts, level = rng.poisson(np.exp(0.7 * z)), np.digitize(z, [-1, 0, 0.8, 2.4, 3])
    values = [(50 + 10 * z).round(1), np.exp(z).round(3), counts, np.where(z > 1, "yes", "no"), LEVELS[level]]
    return values[kind], [z, z, counts, z > 1, level % 2][kind]


def mixed_table(rng: np.random.Generator) -> tuple[pd.DataFrame, set[str]]:
    """The table with its response y, and the names of the columns that y depends on."""
    latent = simulate(ROWS, COLUMNS, signals=SIGNALS, rng=rng)
    columns, y = {}, rng.standard_normal(ROWS)
    for j, z in enumerate(latent.X.T):
        values, effect = column(j % 5, z, rng)
        columns[f"x{j}"] = pd.Series(values).mask(rng.random(ROWS) < MISSING)
        if j in latent.support:
            y += rng.choice([-0.15, 0.15]) * effect / effect.std()
    return pd.DataFrame(columns | {"y": y}), {f"x{j}" for j in latent.support}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path, environment = Path(folder, "table.csv"), os.environ | {"NUMBA_CACHE_DIR": folder}
        for seed in range(4):
            table, truth = mixed_table(np.random.default_rng(seed))
            table.to_csv(path, index=False)
            flags = [str(path), "--target", "y", "--seed", str(seed), "--format", "json"]
            start = time.perf_counter()
            printed = subprocess.check_output(
                [sys.executable, "-m", "knockoff_plugins", "select", *flags], env=environment
            )
            seconds, selected = time.perf_counter() - start, set(json.loads(printed)["selected"])
            counts = f"{len(selected & truth)} of {SIGNALS} signals, {len(selected - truth)} false"
            print(f"{'later' if seed else 'first'} run: {seconds:.1f} s, {counts}")


if __name__ == "__main__":
    main()
