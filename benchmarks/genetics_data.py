"""Genotypes, traits, scoring and susieR, for the genetics benchmarks. Real data need KNOCKOFF_DATA."""

from __future__ import annotations

import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory

import knockoff_genetics as kg

SUSIE = """
arguments <- commandArgs(TRUE); setwd(arguments[1]); size <- as.numeric(arguments[-1])
read <- function(name, rows) matrix(readBin(name, "double", file.size(name) / 8), rows)
X <- read("X", size[1]); Y <- read("Y", size[1])
for (k in seq_len(ncol(Y))) {
  fit <- if (size[2] == 0) susieR::susie(X, Y[, k], L = 25, coverage = 0.9)
         else susieR::susie_rss(Y[, k], X, n = size[2], L = 15, coverage = 0.9)
  cat("sets", sapply(fit$sets$cs, function(set) paste(set - 1, collapse = ",")) |> unlist(), "\\n")
}
"""


def folder() -> Path:
    return Path(os.environ["KNOCKOFF_DATA"]) / "genetics"


def counts(genotypes: kg.Genotypes) -> np.ndarray:
    """A row a person, with the mean for a missing call."""
    frame = genotypes.to_frame()
    return frame.fillna(frame.mean()).to_numpy()


@cache
def mice(first: int = 17, last: int = 19) -> kg.Genotypes:
    """Related heterogeneous-stock mice: 1,940 x 912 on chromosomes 17 to 19."""
    every = kg.read_genotypes(folder() / "mouse_hs1940" / "mouse_hs1940")
    snps = every.snps
    placed = every.take(snps=(snps.chromosome.astype(int).between(first, last) & (snps.position > 0)).values)
    return placed.take(snps=placed.calls().std(axis=1) > 0)


@cache
def human_locus() -> kg.Genotypes:
    """susieR's N3finemapping, 574 x 1,001. Its columns are centred, with 0 for a missing call."""
    data = np.load(folder() / "susie" / "N3finemapping.npz")
    X = data["X"] - data["X"].min(axis=0)
    X = np.where(np.isclose(X, X.round(), atol=1e-6), X.round(), np.nan)
    return kg.Genotypes.from_array(X, pd.DataFrame({"position": data["pos"]}))


@cache
def europeans() -> kg.Genotypes:
    """1000 Genomes Europeans: 379 x 54,051."""
    return kg.read_genotypes(folder() / "eur_subset" / "EUR_subset")


@cache
def coalescent(people: tuple[tuple[str, int], ...], chromosomes: int, snps: int) -> kg.Genotypes:
    """Simulated humans, population by population, with `snps` common SNPs on each 3 Mb chromosome."""
    calls, positions = zip(*(_chromosome(people, snps, k) for k in range(chromosomes)), strict=True)
    table = {"chromosome": np.repeat(np.arange(chromosomes) + 1, snps), "position": np.concatenate(positions)}
    return kg.Genotypes.from_array(np.concatenate(calls).T, pd.DataFrame(table))


@Memory(Path(tempfile.gettempdir()) / "knockoff-benchmarks", verbose=0).cache
def _chromosome(people: tuple[tuple[str, int], ...], snps: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    import stdpopsim

    species = stdpopsim.get_species("HomSap")
    model = species.get_demographic_model("OutOfAfrica_3G09")
    contig = species.get_contig(length=3e6, mutation_rate=model.mutation_rate)
    trees = stdpopsim.get_engine("msprime").simulate(model, contig, dict(people), seed=seed + 1)
    common = {
        int(each.site.position) + 1: (each.genotypes[::2] + each.genotypes[1::2]).astype(np.int8)
        for each in trees.variants(copy=False)
        if len(each.alleles) == 2 and 0.01 < each.genotypes.mean() < 0.99
    }
    positions = np.sort(np.random.default_rng(seed).choice(list(common), snps, replace=False))
    return np.array([common[each] for each in positions]), positions


def unit(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / values.std(axis=0)


def plant(genotypes: kg.Genotypes, signals: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The positions of causal SNPs with a minor allele frequency over 0.01, and their equal effects' sum."""
    drawn = rng.permutation(genotypes.shape[1])[: 3 * signals]
    X = counts(genotypes.take(snps=drawn))
    kept = np.flatnonzero(np.abs(X.mean(axis=0) / 2 - 0.5) < 0.49)[:signals]
    return drawn[kept], unit(unit(X[:, kept]) @ rng.choice([-1, 1], signals))


def score(sets: list[np.ndarray], causal: np.ndarray) -> dict[str, float]:
    """A set is true if it holds a causal SNP. Weighted power gives each true set 1/size."""
    true = np.array([np.isin(each, causal).any() for each in sets], dtype=bool)
    sizes, signals = np.array([len(each) for each in sets]), max(len(causal), 1)
    return {
        "FDR": (~true).sum() / max(len(sets), 1),
        "power": np.isin(causal, np.concatenate([[], *sets])).sum() / signals,
        "weighted": (true / sizes).sum() / signals,
        "size": np.median(sizes) if sets else np.nan,
    }


def summary(rows: list[dict[str, float]]) -> str:
    """Means, with standard errors."""
    table = pd.DataFrame(rows)
    return "  ".join(f"{name} {table[name].mean():.3f} ± {table[name].sem():.3f}" for name in table)


def susie(rscript: str, X: np.ndarray, Y: np.ndarray, n: int = 0) -> list[list[np.ndarray]]:
    """susieR's 90% sets for each column of Y. Given `n`, X is the LD matrix and Y holds z-scores."""
    with tempfile.TemporaryDirectory() as scratch:
        for name, matrix in (("X", X), ("Y", Y)):
            np.ascontiguousarray(matrix.T, dtype=float).tofile(Path(scratch) / name)
        (script := Path(scratch) / "run.R").write_text(SUSIE)
        command = [rscript, str(script), scratch, str(len(X)), str(n)]
        lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    found = [line.split()[1:] for line in lines if line.startswith("sets")]
    return [[np.array(each.split(","), dtype=int) for each in sets] for sets in found]
