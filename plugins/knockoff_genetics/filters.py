"""Which SNPs are tested, and a count of the others by cause."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from numbers import Real

import numpy as np
import pandas as pd

import knockoff_plugins as kp

from .genotypes import Genotypes, chromosome_names
from .passes import by_window, tally

# The usual limits of a genome-wide study; the second is PLINK's default for --geno.
MAF, MAX_MISSING = 0.01, 0.1
Regions = str | Sequence[str] | None


@dataclass
class Sieve:
    """Rows that are still kept. A row that goes is counted once, under the first cause."""

    kept: np.ndarray
    counts: dict[str, int] = field(default_factory=dict)

    def drop(self, cause: str, rows: np.ndarray | pd.Series) -> None:
        going = self.kept & np.asarray(rows, dtype=bool)
        if going.any():
            self.counts[cause] = self.counts.get(cause, 0) + int(going.sum())
            self.kept = self.kept & ~going

    def require_some(self, what: str) -> None:
        if not self.kept.any():
            raise kp.InputError(f"No {what} is left: {counted(self.counts)}.")


def counted(counts: dict[str, int]) -> str:
    """Counts and their causes, in words."""
    return "; ".join(f"{count:,} {cause}" for cause, count in counts.items())


def usable_snps(
    genotypes: Genotypes, maf: float, max_missing: float, region: Regions, threads: int
) -> tuple[Genotypes, dict[str, int]]:
    """The SNPs that pass, in the genome's order and with a ``frequency`` column, and the counts left out."""
    for name, value, most in (("maf", maf, 0.5), ("max_missing", max_missing, 1)):
        if not isinstance(value, Real) or not 0 <= float(value) <= most:
            raise kp.InputError(f"{name} must be a number from 0 to {most}, not {value!r}.")
    snps = genotypes.snps
    sieve = Sieve(np.ones(len(snps), dtype=bool))
    sieve.drop("unplaced", (snps["position"] <= 0) | (snps["chromosome"] == "0"))
    sieve.drop("outside the region", ~in_region(snps, region))
    sieve.drop("with more than two alleles", snps["allele"].str.contains(",", regex=False))
    sieve.require_some("SNP")

    totals = np.zeros((len(snps), 3))
    totals[sieve.kept] = by_window(genotypes.take(snps=sieve.kept), tally, threads, "Counting alleles")
    (seen, mean, squares), n = totals.T, len(genotypes.people)
    sieve.drop(f"with over {100 * max_missing:g}% of calls missing", n - seen > max_missing * n)
    sieve.drop("constant", squares == 0)
    sieve.drop(f"with a minor allele frequency under {maf:g}", np.minimum(mean, 2 - mean) < 2 * maf - 1e-12)
    sieve.require_some("SNP")
    kept = snps.assign(frequency=mean / 2)[sieve.kept]
    return replace(genotypes, snps=kept.iloc[_genome_order(kept)]), sieve.counts


def in_region(snps: pd.DataFrame, region: Regions) -> np.ndarray:
    """Which SNPs lie in any of the regions, each written as "17" or "17:30000000-40000000"."""
    if region is None:
        return np.ones(len(snps), dtype=bool)
    inside = np.zeros(len(snps), dtype=bool)
    for text in map(str, np.atleast_1d(region)):
        if not (parts := re.fullmatch(r"([^:]+)(?::(\d[\d,]*)-(\d[\d,]*))?", text.strip())):
            raise kp.InputError(f"A region looks like '17' or '17:30000000-40000000', not {text!r}.")
        name = chromosome_names(pd.Series([parts[1]]))[0]
        kp.toolkit.require_choice("chromosome", name, snps["chromosome"].unique())
        start, end = (float(bound.replace(",", "")) for bound in (parts[2] or "0", parts[3] or "inf"))
        inside |= ((snps["chromosome"] == name) & snps["position"].between(start, end)).to_numpy()
    return inside


def chromosome_runs(snps: pd.DataFrame) -> list[slice]:
    """The rows of each chromosome, for SNPs in the genome's order."""
    starts = np.flatnonzero(np.diff(pd.factorize(snps["chromosome"])[0], prepend=-1, append=-1)).tolist()
    return [slice(start, end) for start, end in pairwise(starts)]


def _genome_order(snps: pd.DataFrame) -> np.ndarray:
    names = sorted(snps["chromosome"].unique(), key=lambda name: (not name.isdigit(), name.zfill(12)))
    return np.lexsort((snps["position"], pd.Categorical(snps["chromosome"], names).codes))
