"""Time and peak memory of large runs, each in a process of its own on one core.

    python benchmarks/genetics_scale.py hmm
    python benchmarks/genetics_scale.py genotypes --people 20000 --snps 100000 --folder DIR
    python benchmarks/genetics_scale.py summary --people 2000 --snps 600000 --folder DIR

Genotypes are mosaics of twelve founders' haplotypes. A study has 20 planted SNPs, and summary statistics 100.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numba
import numpy as np
import pandas as pd
from genetics_data import plant, score

import knockoff_genetics as kg
from knockoff_genetics.genotypes import pack
from knockoff_genetics.hmm import model as hmm
from knockoff_genetics.passes import standardise

CHROMOSOMES, FOUNDERS, JUMP, WINDOW = 20, 12, 0.03, 1000
STUDY_SIZE = 100_000


@numba.njit
def _mosaic(alleles: np.ndarray, people: int, rng: np.random.Generator) -> np.ndarray:
    calls = np.zeros((people, len(alleles)), np.int8)
    for i in range(2 * people):
        j = 0
        while j < len(alleles):
            founder, end = (
                int(FOUNDERS * rng.random()),
                min(len(alleles), j + 1 + int(rng.exponential(1 / JUMP))),
            )
            for site in range(j, end):
                calls[i // 2, site] += alleles[site, founder]
            j = end
        for site in rng.integers(0, len(alleles), len(alleles) // 200):  # mutations
            calls[i // 2, site] = 1
    return calls.T.copy()


def window(k: int, people: int, seed: int) -> np.ndarray:
    """The calls of one stretch. Every seed has the same founders."""
    founders = np.random.default_rng(k)
    alleles = founders.random((WINDOW, FOUNDERS)) < founders.uniform(0.15, 0.5, (WINDOW, 1))
    return _mosaic(alleles.astype(np.int8), people, np.random.default_rng([seed, k]))


def write_plink(prefix: Path, people: int, snps: int) -> kg.Genotypes:
    with prefix.with_suffix(".bed").open("wb") as file:
        file.write(b"\x6c\x1b\x01")
        for k in range(snps // WINDOW):
            calls = window(k, people, 1)
            file.write(pack(3 - calls - (calls == 2)).tobytes())  # PLINK's codes are 3, 2 and 0.
    j = np.arange(snps)
    bim = pd.DataFrame(
        {"chr": 1 + j * CHROMOSOMES // snps, "id": j, "cM": 0, "bp": 1 + 100 * j, "1": "A", "2": "G"}
    )
    fam = pd.DataFrame({"family": 0, "id": np.arange(people), "pat": 0, "mat": 0, "sex": 1, "y": -9})
    for table, ending in ((bim, ".bim"), (fam, ".fam")):
        table.to_csv(prefix.with_suffix(ending), sep="\t", header=False, index=False)
    return kg.read_genotypes(prefix)


def timed(label: str, *arguments: object) -> None:
    start = time.perf_counter()
    command = [sys.executable, "-m", "knockoff_plugins", "gwas", "--jobs", "1", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    seconds, wall = usage.ru_utime + usage.ru_stime, time.perf_counter() - start
    print(
        f"{label}: {seconds:.1f} CPU s, {wall:.1f} s, {usage.ru_maxrss / 1e6:.2f} GB, status {status}",
        flush=True,
    )


def report(prefix: Path, causal: np.ndarray) -> None:
    table = pd.read_csv(f"{prefix}.loci.tsv", sep="\t", dtype={"snps": str})
    print(score([np.array(snps.split(), dtype=int) for snps in table["snps"]], causal), flush=True)


def genotypes(prefix: Path, people: int, snps: int, method: str) -> None:
    rng = np.random.default_rng(0)
    causal, genetic = plant(write_plink(prefix, people, snps), 20, rng)
    y = genetic * np.sqrt(20 * 100 / people) + rng.normal(size=people)
    pd.DataFrame({"IID": np.arange(people), "y": y}).to_csv(traits := f"{prefix}.txt", sep="\t", index=False)
    flags = ["--genotypes", prefix, "--phenotypes", traits, "--target", "y", "--method", method]
    timed(f"{people:,} x {snps:,}, {method}", *flags, "--seed", 0, "--out", prefix)
    report(prefix, causal)


def summary(prefix: Path, people: int, snps: int) -> None:
    """z is drawn around effects of 10, with the LD of other people than the panel's."""
    rng, panel = np.random.default_rng(0), write_plink(prefix, people, snps)
    causal, effects, z = rng.choice(snps, 100, replace=False), np.zeros(snps), []
    effects[causal] = rng.choice([-10, 10], len(causal))
    for k, sizes in enumerate(effects.reshape(-1, WINDOW)):
        rows = standardise(window(k, 8000 if sizes.any() else 1000, 2))
        z.append(rows @ (sizes @ rows + rng.normal(size=rows.shape[1])).astype(np.float32))
    table = panel.snps.assign(beta=np.concatenate(z) / 100, se=0.01, n=STUDY_SIZE)
    table.to_csv(
        statistics := f"{prefix}.tsv.gz",
        sep="\t",
        index=False,
        compression={"method": "gzip", "compresslevel": 1},
    )
    timed("preparing the panel", "--reference", prefix, "--save-panel", f"{prefix}.panel")
    timed(
        f"{snps:,} SNPs",
        "--summary",
        statistics,
        "--reference",
        f"{prefix}.panel",
        "--seed",
        0,
        "--out",
        prefix,
    )
    report(prefix, causal)


def knockoffs() -> None:
    calls, rng = window(0, 10_000, 1), np.random.default_rng(0)
    hmm.fit(calls[:10, :100].copy(), rng).knockoffs(calls[:10], np.arange(11), rng)
    for states in (10, hmm.STATES):
        start = time.process_time()
        model = hmm.fit(calls[:, : hmm.FITTED_ROWS], rng, states)
        fitted = time.process_time()
        model.knockoffs(calls, np.arange(WINDOW + 1), rng)
        rate = calls.size / (time.process_time() - fitted) / 1e6
        print(f"{states} states: {rate:.1f} million genotypes a CPU second; fitted in {fitted - start:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["hmm", "genotypes", "summary"])
    parser.add_argument("--people", type=int, default=2000)
    parser.add_argument("--snps", type=int, default=100_000, help=f"a multiple of {WINDOW}")
    parser.add_argument("--method", default="crt")
    parser.add_argument("--folder", type=Path, default=Path(), help="for the simulated files")
    arguments = parser.parse_args()
    prefix = arguments.folder / f"{arguments.job}_{arguments.people}_{arguments.snps}"
    if arguments.job == "hmm":
        knockoffs()
    elif arguments.job == "genotypes":
        genotypes(prefix, arguments.people, arguments.snps, arguments.method)
    else:
        summary(prefix, arguments.people, arguments.snps)


if __name__ == "__main__":
    main()
