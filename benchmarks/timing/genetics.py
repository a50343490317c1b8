"""Rows on genetics: each file format, each method through its function and the command, and whole genomes.

Genotypes are mosaics of twelve founders' haplotypes.
"""

import contextlib
import io
import tempfile
import time
from functools import partial
from pathlib import Path

import numba
import numpy as np
import pandas as pd
from genetics_data import plant
from genotype_files import WRITERS

import knockoff_genetics as kg
import knockoff_plugins as kp
from knockoff_genetics.command import run as gwas
from knockoff_genetics.genotypes import pack
from knockoff_genetics.hmm import model as hmm
from knockoff_genetics.passes import standardise

from .clock import Row, Timing, seconds
from .processes import whole_command

CHROMOSOMES, FOUNDERS, JUMP, WINDOW = 20, 12, 0.03, 1000
STUDY_SIZE = 100_000


@numba.njit
def _mosaic(alleles, people, rng):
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


def window(k, people, seed):
    """The calls of one stretch. Every seed has the same founders."""
    founders = np.random.default_rng(k)
    alleles = founders.random((WINDOW, FOUNDERS)) < founders.uniform(0.15, 0.5, (WINDOW, 1))
    return _mosaic(alleles.astype(np.int8), people, np.random.default_rng([seed, k]))


def write_plink(prefix, people, snps):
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


@contextlib.contextmanager
def cohort(people, snps):
    """The prefix of PLINK files, and their genotypes."""
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder, "cohort")
        yield prefix, write_plink(prefix, people, snps)


def _in_process(*flags):
    with contextlib.redirect_stdout(io.StringIO()):
        gwas(list(map(str, flags)))


def timed_command(interface, flags, **limits):
    """In this process after a warm-up, or with its start-up and its peak memory."""
    if interface == "command":
        return Timing(seconds(_in_process, *flags, "--seed", 0))
    return whole_command("gwas", *flags, "--seed", 0, **limits)


def file_format(people, snps, ending):
    with cohort(people, snps) as (prefix, genotypes):
        WRITERS[ending](prefix.with_name("copy"), genotypes)
        return Timing(seconds(lambda: kg.read_genotypes(prefix.with_name(f"copy{ending}")).calls()))


def trait(people, snps, interface, method="crt", **limits):
    """Of 20 SNPs."""
    with cohort(people, snps) as (prefix, genotypes):
        rng = np.random.default_rng(0)
        y = plant(genotypes, 20, rng)[1] * np.sqrt(20 * 100 / people) + rng.normal(size=people)
        if interface == "function":
            return Timing(seconds(kg.select, genotypes, y, method=method, rng=0))
        pd.DataFrame({"IID": np.arange(people), "y": y}).to_csv(f"{prefix}.txt", sep="\t", index=False)
        flags = ["--genotypes", prefix, "--phenotypes", f"{prefix}.txt", "--target", "y", "--method", method]
        return timed_command(interface, flags, **limits)


def z_scores(snps):
    """Around up to 100 effects of 10, with the LD of other people than the panel's."""
    rng, effects, z = np.random.default_rng(0), np.zeros(snps), []
    causal = rng.choice(snps, min(100, snps // 200), replace=False)
    effects[causal] = rng.choice([-10, 10], len(causal))
    for k, sizes in enumerate(effects.reshape(-1, WINDOW)):
        rows = standardise(window(k, 8000 if sizes.any() else 1000, 2))
        z.append(rows @ (sizes @ rows + rng.normal(size=rows.shape[1])).astype(np.float32))
    return np.concatenate(z)


def summary(people, snps, interface, **limits):
    """The panel is prepared beforehand."""
    z = z_scores(snps)
    if interface == "function":
        blocks = [np.corrcoef(window(k, people, 1)) for k in range(snps // WINDOW)]
        return Timing(seconds(kp.summary_filter, z, blocks, n=STUDY_SIZE, reference_rows=people, rng=0))
    with cohort(people, snps) as (prefix, genotypes):
        genotypes.snps.assign(beta=z / 100, se=0.01, n=STUDY_SIZE).to_csv(
            f"{prefix}.tsv.gz", sep="\t", index=False, compression={"method": "gzip", "compresslevel": 1}
        )
        _in_process("--reference", prefix, "--save-panel", f"{prefix}.panel")
        flags = ["--summary", f"{prefix}.tsv.gz", "--reference", f"{prefix}.panel"]
        return timed_command(interface, flags, **limits)


def panel(people, snps):
    with cohort(people, snps) as (prefix, _):
        return whole_command("gwas", "--reference", prefix, "--save-panel", f"{prefix}.panel")


def hmm_knockoffs(people, snps):
    """In CPU seconds, against a goal of 5 million genotypes in each."""
    calls, rng = window(0, people, 1)[:snps], np.random.default_rng(0)
    model = hmm.fit(calls[:, : hmm.FITTED_ROWS], rng)
    draw = partial(model.knockoffs, calls, np.arange(snps + 1), rng)
    draw()
    start = time.process_time()
    draw()
    return Timing(time.process_time() - start, limit_seconds=calls.size / 5e6)


def rows(scale):
    def row(name, run, people, snps, *arguments, **limits):
        size = max(round(people * scale), min(people, 2000)), max(round(snps * scale / WINDOW), 1) * WINDOW
        return Row(
            "genetics", "{}, {:,} × {:,}".format(name, *size), partial(run, *size, *arguments, **limits)
        )

    interfaces = ("function", "command")
    return [
        *(
            row(f"Reading {ending}", file_format, *size, ending)
            for ending in WRITERS
            for size in ((500, 1000), (2000, 5000))
        ),
        *(
            row(f"{method}, {interface}", trait, *size, interface, method)
            for method, large in (("crt", (5000, 20_000)), ("hmm", (2000, 2000)))
            for size in ((500, 1000), large)
            for interface in interfaces
        ),
        *(
            row(f"Summary statistics, {interface}", summary, *size, interface)
            for size in ((2000, 1000), (2000, 20_000))
            for interface in interfaces
        ),
        row("Drawing hmm knockoffs", hmm_knockoffs, 10_000, WINDOW),
        row("crt, process", trait, 20_000, 100_000, "process", limit_seconds=600, limit_megabytes=4000),
        row("Preparing a panel, process", panel, 2000, 600_000),
        row(
            "Summary statistics, process",
            summary,
            2000,
            600_000,
            "process",
            limit_seconds=90,
            limit_megabytes=3000,
        ),
    ]
