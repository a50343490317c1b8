"""FDR and power by locus, at q = 0.1, for traits planted on real and simulated genotypes.

    python benchmarks/genetics.py --runs 50
    python benchmarks/genetics.py --designs mice --methods crt hmm susie --rscript PATH

Run r of a design has the same trait for every method. The simulated people need stdpopsim.
"""

from __future__ import annotations

import argparse
import time
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from genetics_data import coalescent, counts, europeans, human_locus, mice, plant, score, summary, susie, unit

import knockoff_genetics as kg

# The defaults were chosen on seeds below 1,000.
FIRST_SEED = 20270104
POPULATIONS = (("YRI", 700), ("CEU", 700), ("CHB", 600))
METHODS = {"crt": {}, "hmm": {"method": "hmm"}, "unadjusted": {"ancestry": False}}


class Design(NamedTuple):
    """`heritability` and `confounded` are shares of the variance. `shape` turns the sum into the trait."""

    genotypes: Callable[[], kg.Genotypes]
    heritability: float
    signals: int = 20
    confounder: Callable[[np.random.Generator], np.ndarray] | None = None
    confounded: float = 0.0
    shape: Callable[[np.ndarray], np.ndarray] = lambda y: y


def structured() -> kg.Genotypes:
    return coalescent(POPULATIONS, 4, 1000)


def population(rng: np.random.Generator) -> np.ndarray:
    return np.repeat(rng.normal(size=3), [size for _, size in POPULATIONS])


def family(rng: np.random.Generator) -> np.ndarray:
    """An environment that litter mates share, and the genes of the chromosomes that are not analysed."""
    litters, others = pd.factorize(mice().people["PAT"] + mice().people["MAT"])[0], mice(1, 16)
    return unit(rng.normal(size=litters.max() + 1)[litters]) + plant(others, 300, rng)[1]


def cases(share: float) -> Callable[[np.ndarray], np.ndarray]:
    return lambda y: (y > np.quantile(y, 1 - share)).astype(float)


DESIGNS = {
    "mice": Design(mice, 0.5),
    "human_locus": Design(human_locus, 0.7),
    "europeans": Design(europeans, 0.8),
    "structured": Design(structured, 0.3, 20, population, 0.3),
    "structured_cases": Design(structured, 0.4, 20, population, 0.3, cases(0.2)),
    "mice_weak": Design(mice, 0.2),
    "mice_families": Design(mice, 0.3, 20, family, 0.3),
    "mice_cases": Design(mice, 0.5, shape=cases(0.3)),
    "mice_lognormal": Design(mice, 0.5, shape=np.exp),
    "mice_one": Design(mice, 0.03, 1),
    "mice_genome": Design(lambda: mice(1, 19), 0.5),
    "null_families": Design(mice, 0, 0, family, 0.5),
    "null_europeans": Design(europeans, 0, 0),
    "null_rare_cases": Design(structured, 0, 0, population, 0.3, cases(0.02)),
}


def trait(name: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The causal SNPs' positions, and y."""
    design, rng = DESIGNS[name], np.random.default_rng([seed, zlib.crc32(name.encode())])
    genotypes = design.genotypes()
    y = np.sqrt(1 - design.heritability - design.confounded) * rng.normal(size=genotypes.shape[0])
    causal, genetic = plant(genotypes, design.signals, rng) if design.signals else (np.zeros(0), 0)
    if design.confounder:
        y += np.sqrt(design.confounded) * unit(design.confounder(rng))
    return causal, design.shape(y + np.sqrt(design.heritability) * genetic)


def ours(genotypes: kg.Genotypes, y: np.ndarray, method: str, seed: int) -> list[np.ndarray]:
    loci, ids = kg.select(genotypes, y, rng=seed, n_jobs=1, **METHODS[method]), pd.Index(genotypes.snps["id"])
    return [ids.get_indexer(each) for each in loci.to_frame()["snps"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--methods", nargs="+", choices=[*METHODS, "susie"], default=["crt"])
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--seed", type=int, default=FIRST_SEED)
    parser.add_argument("--rscript", default="Rscript", help="of an R that has susieR")
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.runs)
    for name in arguments.designs:
        genotypes = DESIGNS[name].genotypes()
        causal, traits = zip(*(trait(name, seed) for seed in seeds), strict=True)
        for method in arguments.methods:
            start = time.perf_counter()
            if method == "susie":
                lists = susie(arguments.rscript, counts(genotypes), np.column_stack(traits))
            else:
                lists = [ours(genotypes, y, method, seed) for y, seed in zip(traits, seeds, strict=True)]
            seconds = (time.perf_counter() - start) / len(seeds)
            print(
                f"{name:17}{method:11}{summary(list(map(score, lists, causal)))}  {seconds:.1f} s", flush=True
            )


if __name__ == "__main__":
    main()
