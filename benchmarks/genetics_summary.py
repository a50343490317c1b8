"""FDR and power by group of `summary_filter`, at q = 0.1, with the study's own LD and with panels.

    python benchmarks/genetics_summary.py --runs 100
    python benchmarks/genetics_summary.py --cases human_own --methods crt ghost susie --rscript PATH

Ten SNPs are causal. A moderate trait is simulated on the study's rows, with a causal z near 6. A strong one
draws z around effects of 15, with the study's LD. The rows are split anew for each quarter of the runs.
"""

from __future__ import annotations

import argparse
import time
import warnings
import zlib
from typing import NamedTuple

import numpy as np
from genetics_data import coalescent, counts, mice, score, summary, susie, unit

import knockoff_genetics as kg
import knockoff_plugins as kp

# The defaults were chosen on seeds below 1,000.
FIRST_SEED = 20270104
SIGNALS, SPLITS = 10, 4
METHODS = {"crt": {}, "ghost": {"rule": "threshold"}}


class Case(NamedTuple):
    """`panel` rows are held out of the study; with None, the LD is the study's own. `foreign` is the
    share of the panel that comes from another continent.
    """

    species: str
    panel: int | None = None
    flipped: float = 0.0
    shrunk: float = 0.0
    by_chromosome: bool = False
    foreign: float = 0.0


CASES = {
    "human_own": Case("human"),
    "human_4000": Case("human", 4000),
    "human_500": Case("human", 500),
    "human_500_shrunk": Case("human", 500, shrunk=0.05),
    "human_flipped": Case("human", flipped=0.01),
    "human_4000_flipped": Case("human", 4000, flipped=0.01),
    "human_tenth_foreign": Case("human", 4000, foreign=0.1),
    "human_half_foreign": Case("human", 4000, foreign=0.5),
    "dense_own": Case("dense"),
    "dense_4000": Case("dense", 4000),
    "mice_own": Case("mice"),
    "mice_740": Case("mice", 740),
    "mice_blocks": Case("mice", by_chromosome=True),
    "mice_blocks_flipped": Case("mice", flipped=0.01, by_chromosome=True),
}
STUDY_ROWS = {"human": 4000, "dense": 4000, "mice": 1200}
PEOPLE = {
    "human": lambda: coalescent((("CEU", 8000),), 1, 800),
    "dense": lambda: coalescent((("CEU", 8000),), 1, 6000).take(snps=slice(800)),
    "mice": mice,
}


def split(case: Case, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, kg.Genotypes]:
    """The study's standardised genotypes, the LD that the analyst has, and the panel behind that."""
    genotypes = PEOPLE[case.species]()
    X, n = rng.permutation(counts(genotypes)), STUDY_ROWS[case.species]
    study, panel = X[:n], X[n : n + case.panel] if case.panel else X[:n]
    if case.foreign:
        X, away = counts(coalescent((("CEU", 8000), ("CHB", 2000)), 1, 800)), round(case.foreign * case.panel)
        home = rng.permutation(X[:8000])
        study, panel = home[:n], np.vstack([home[n + away :], X[8000 : 8000 + away]])
    varies = (study.std(axis=0) > 0) & (panel.std(axis=0) > 0)
    R = np.corrcoef(panel[:, varies].T)
    if case.by_chromosome:
        chromosome = genotypes.snps["chromosome"].to_numpy()[varies]
        R *= chromosome[:, None] == chromosome
    snps = genotypes.snps[varies].assign(id=np.arange(len(R)), allele="A", other_allele="G")
    R = (1 - case.shrunk) * R + case.shrunk * np.eye(len(R))
    return unit(study[:, varies]), R, kg.Genotypes.from_array(panel[:, varies], snps)


def z_scores(X: np.ndarray, strong: bool, flipped: float, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """The causal columns, and every column's z."""
    n, p = X.shape
    causal = rng.choice(p, SIGNALS, replace=False)
    y = X[:, causal] @ rng.choice([-1, 1], SIGNALS) * (15 if strong else 6) / np.sqrt(n) + rng.normal(size=n)
    r = X.T @ unit(y) / n
    z = X.T @ y / np.sqrt(n) if strong else r * np.sqrt((n - 2) / (1 - r**2))
    z[rng.choice(p, round(flipped * p), replace=False)] *= -1
    return causal, z


def ours(z: np.ndarray, R: np.ndarray, case: Case, method: str, seed: int) -> list[np.ndarray] | None:
    """The selected groups; None for a refusal."""
    sizes = {"n": STUDY_ROWS[case.species], "reference_rows": case.panel}
    try:
        result = kp.summary_filter(z, R, **sizes, rng=seed, n_jobs=1, **METHODS[method])
    except kp.InputError:
        return None
    return [np.flatnonzero(result.groups == each) for each in np.unique(result.groups[result.selected])]


def loci(z: np.ndarray, panel: kg.Genotypes, n: int, seed: int) -> list[np.ndarray] | None:
    """The loci of ``knockoffs gwas --summary``, which takes the panel's genotypes and not R."""
    try:
        found = kg.select_summary(
            panel.snps.assign(z=z), kg.prepare_panel(panel, maf=0), n=n, rng=seed, n_jobs=1
        )
    except kp.InputError:
        return None
    return [np.array(each, dtype=int) for each in found.to_frame()["snps"]]


def measure(name: str, strong: bool, method: str, arguments: argparse.Namespace) -> list[dict[str, float]]:
    case, rows = CASES[name], []
    for k, seeds in enumerate(np.array_split(arguments.seed + np.arange(arguments.runs), SPLITS)):
        rng = np.random.default_rng([arguments.seed, k, strong, zlib.crc32(name.encode())])
        X, R, panel = split(case, rng)
        causal, z = zip(*(z_scores(X, strong, case.flipped, rng) for _ in seeds), strict=True)
        if method == "susie":
            lists = susie(arguments.rscript, R, np.column_stack(z), len(X))
        elif method == "loci":
            lists = [loci(each, panel, len(X), seed) for each, seed in zip(z, seeds, strict=True)]
        else:
            lists = [ours(each, R, case, method, seed) for each, seed in zip(z, seeds, strict=True)]
        rows += [
            score(sets or [], true) | {"refused": sets is None}
            for sets, true in zip(lists, causal, strict=True)
        ]
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--methods", nargs="+", choices=[*METHODS, "loci", "susie"], default=["crt"])
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=FIRST_SEED)
    parser.add_argument("--rscript", default="Rscript", help="of an R that has susieR")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", kp.KnockoffWarning)
    for name in arguments.cases:
        for strength in ("moderate", "strong"):
            for method in arguments.methods:
                start = time.perf_counter()
                figures = summary(measure(name, strength == "strong", method, arguments))
                seconds = (time.perf_counter() - start) / arguments.runs
                print(f"{name:20}{strength:9}{method:6}{figures}  {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main()
