"""Error rates and power of each sampler and option, and of their combinations.

python benchmarks/options.py            # every table
python benchmarks/options.py overlap    # one of: samplers, options, claims, overlap, wide
"""

from __future__ import annotations

import argparse
import zlib
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pandas as pd
from designs import Design, ar, blocks, then, thresholded_genotypes, zero_heavy
from resume import markdown, run_study
from scipy.linalg import toeplitz
from suite import FIRST_SEED, errors, summary

import knockoff_plugins as kp

GAUSSIAN = Design(ar(400, 100, 0.5), 20, 5.5)
SKEWED = Design(then(ar(400, 100, 0.6), zero_heavy), 20, 5.5)
SHORT = Design(ar(160, 100, 0.5), 20, 8)
PAIRS = np.arange(100) // 2
KNOWN = {"sampler_options": {"mean": 0, "covariance": toeplitz(0.5 ** np.arange(100))}}
# With this key, a confounder of a fifth of the columns is added. True passes it as a covariate.
ADJUST = "adjust"


def without_signals(design: Design) -> Design:
    return Design(design.make, 0, 0)


SAMPLERS = {
    "fixed": (GAUSSIAN, {"sampler": "fixed"}),
    "fixed, added rows": (SHORT, {"sampler": "fixed"}),
    "conditional": (GAUSSIAN, {"sampler": "conditional"}),
    "gaussian, given": (GAUSSIAN, KNOWN),
    "gaussian, estimated": (GAUSSIAN, {"sampler": "gaussian"}),
    "second_order": (GAUSSIAN, {"sampler": "second_order"}),
    "copula": (SKEWED, {"sampler": "copula"}),
}
OPTIONS = {
    "none": {},
    "copies=3": {"copies": 3},
    "groups": {"groups": PAIRS},
    "draws=5": {"draws": 5},
    "covariates": {ADJUST: True},
    "copies, groups": {"copies": 3, "groups": PAIRS},
    "copies, draws": {"copies": 3, "draws": 5},
    "groups, covariates": {"groups": PAIRS, ADJUST: True},
    "all four": {"copies": 3, "groups": PAIRS, "draws": 5, ADJUST: True},
    "pfer=2": {"pfer": 2},
    "pfer=2, copies, draws": {"pfer": 2, "copies": 3, "draws": 5},
    "kfwer=(4, 0.1)": {"kfwer": (4, 0.1)},
    "kfwer=(4, 0.1), copies": {"kfwer": (4, 0.1), "copies": 3},
}
FIVE = Design(ar(500, 80, 0.3), 5, 8)
CLAIMS = {
    "5 signals, one copy": (FIVE, {}),
    "5 signals, copies=5": (FIVE, {"copies": 5}),
    "blocks of four, no groups": (Design(blocks(500, 200, 4, 0.999), 20, 7), {}),
    "blocks of four, auto groups": (Design(blocks(500, 200, 4, 0.999), 20, 7), {"groups": "auto"}),
    "confounder ignored": (GAUSSIAN, {ADJUST: False}),
    "confounder as a covariate": (GAUSSIAN, {ADJUST: True}),
    "noise, draws=30, q=0.2": (without_signals(GAUSSIAN), {"draws": 30, "fdr": 0.2}),
}
WIDE = {
    "Gaussian 1000 x 20000": (Design(ar(1000, 20_000, 0.6), 60, 5.5), {}),
    "Gaussian 400 x 3000": (Design(ar(400, 3000, 0.8), 30, 8), {}),
    "genotypes 400 x 3000": (Design(thresholded_genotypes(400, 3000, 0.9), 30, 8), {}),
}
STUDIES = {
    "samplers": {(name, "20 signals"): case for name, case in SAMPLERS.items()}
    | {
        (name, "no signal"): (without_signals(design), settings)
        for name, (design, settings) in SAMPLERS.items()
    },
    "options": {
        (name, table): (design, settings)
        for (name, settings), (table, design) in product(
            OPTIONS.items(), [("Gaussian", GAUSSIAN), ("zero-heavy", SKEWED)]
        )
    },
    "claims": {(name, "result"): case for name, case in CLAIMS.items()},
    "wide": {(name, "result"): case for name, case in WIDE.items()},
}


class Task(NamedTuple):
    study: str
    case: str
    table: str
    run: int


def one_run(task: Task) -> dict[str, float]:
    design, settings = STUDIES[task.study][task.case, task.table]
    rng = np.random.default_rng([FIRST_SEED, zlib.crc32(task.study.encode()), task.run])
    X, y, support = design.draw(rng)
    settings = dict(settings)
    if (adjust := settings.pop(ADJUST, None)) is not None:
        confounder = rng.standard_normal(len(y))
        X[:, ::5] *= np.exp(0.5 * confounder)[:, None] if design is SKEWED else 1.0
        X[:, ::5] += 0.0 if design is SKEWED else 0.6 * confounder[:, None]
        y = (
            X[:, support]
            / X[:, support].std(axis=0)
            @ rng.choice([-1, 1], design.k)
            * design.a
            / np.sqrt(len(y))
        )
        y += 2 * confounder + rng.standard_normal(len(y))
        settings["covariates"] = confounder if adjust else None
    result = kp.knockoff_filter(X, y, rng=int(rng.integers(2**31)), **settings)
    return errors(result.groups[result.selected], result.groups[support])


def cell(runs: pd.DataFrame) -> str:
    """The error rate that the case controls, with its standard error, then the power."""
    case, power = runs.name[0], f" / {runs['power'].mean():.2f}"
    if case.startswith("pfer"):
        return f"{runs['false'].mean():.2f} ± {runs['false'].sem():.2f}{power}"
    if case.startswith("kfwer"):
        return f"{(runs['false'] >= 4).mean():.3f} ± {(runs['false'] >= 4).sem():.3f}{power}"
    return summary(runs)


def overlap(tables: int) -> None:
    """The mean Jaccard index between the selections of four seeds, at q = 0.2."""
    for draws in (1, 30):
        scores = []
        for table in range(tables):
            X, y, _ = Design(ar(1000, 200, 0.5), 50, 6).draw(np.random.default_rng([FIRST_SEED, table]))
            lists = [
                set(kp.knockoff_filter(X, y, fdr=0.2, draws=draws, rng=seed).selected) for seed in range(4)
            ]
            scores.append(np.mean([len(a & b) / max(1, len(a | b)) for a, b in combinations(lists, 2)]))
        print(
            f"draws={draws}: {np.mean(scores):.3f} ± {pd.Series(scores).sem():.3f}, least {min(scores):.3f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("studies", nargs="*", default=[*STUDIES, "overlap"])
    parser.add_argument("--runs", type=int, default=100)
    args = parser.parse_args()
    for study in args.studies:
        if study == "overlap":
            overlap(max(2, args.runs // 20))
            continue
        counts = {
            key: args.runs // (10 if "20000" in key[0] else 3 if study == "wide" else 1)
            for key in STUDIES[study]
        }
        runs = run_study(
            "options",
            one_run,
            [Task(study, *key, run) for key, count in counts.items() for run in range(count)],
        )
        cells = runs.groupby(["case", "table"]).apply(cell).unstack()
        print(markdown(cells.loc[runs["case"].unique()]), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
