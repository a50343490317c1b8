"""FDR and power at q = 0.1 on everyday tables and designed studies.

    python benchmarks/studies.py --designs ordinary clean --methods filter default
    python benchmarks/studies.py --designs studies --methods default statsmodels
    python benchmarks/studies.py --designs undeclared

"statsmodels" is the matching regression as an analyst would call it, with Benjamini-Hochberg.
"regression" is `benjamini_hochberg`, whose standard errors are corrected for small samples.

A design and its clean version see the same random numbers.
A run that is refused selects nothing, and the table counts such runs.
"""

from __future__ import annotations

import argparse
import zlib
from itertools import product
from typing import NamedTuple

import numpy as np
from designs_ordinary import ORDINARY, ORDINARY_CLEAN, ORDINARY_HELD_OUT
from designs_studies import STUDIES, STUDIES_HELD_OUT, UNDECLARED
from plain_regression import plain_regression
from resume import markdown, run_study
from suite import errors, summary

import knockoff_plugins as kp

SETS = {
    "ordinary": ORDINARY | ORDINARY_HELD_OUT,
    "clean": ORDINARY_CLEAN,
    "studies": STUDIES | STUDIES_HELD_OUT,
    "undeclared": UNDECLARED,
}
DESIGNS = {name: design for designs in SETS.values() for name, design in designs.items()}
RULES = {"default": "auto", "filter": "threshold"}
# The methods were chosen on other seeds.
FIRST_SEED = 20270115


class Task(NamedTuple):
    design: str
    method: str
    run: int


def one_run(task: Task, first_seed: int = FIRST_SEED) -> dict[str, float]:
    design, family = DESIGNS[task.design], task.design.removesuffix("_clean").split("_by_")[0]
    rng = np.random.default_rng([first_seed, zlib.crc32(family.encode()), task.run])
    X, y, support = design.draw(rng)
    settings = {"response": design.response, **design.settings}
    if task.method == "statsmodels":
        return errors(plain_regression(X, y, settings), support) | {"refused": 0}
    try:
        if task.method == "regression":
            return errors(kp.benjamini_hochberg(X, y, **settings).selected, support) | {"refused": 0}
        result = kp.knockoff_filter(X, y, rule=RULES[task.method], rng=task.run, **settings)
    except kp.InputError:
        return errors([], support) | {"refused": 1}
    return errors(result.groups[result.selected], result.groups[support]) | {"refused": 0}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--designs", nargs="+", default=list(SETS), choices=[*SETS, *DESIGNS], metavar="NAME")
    parser.add_argument(
        "--methods", nargs="+", default=["default"], choices=[*RULES, "regression", "statsmodels"]
    )
    parser.add_argument("--runs", type=int, default=100)
    args = parser.parse_args()
    names = [name for entry in args.designs for name in SETS.get(entry, [entry])]
    runs = run_study(
        "studies", one_run, [Task(*each) for each in product(names, args.methods, range(args.runs))]
    )
    cells = runs.groupby(["design", "method"]).apply(summary).unstack().loc[names, args.methods]
    print(markdown(cells.assign(refused=runs.groupby("design")["refused"].sum())))


if __name__ == "__main__":
    main()
