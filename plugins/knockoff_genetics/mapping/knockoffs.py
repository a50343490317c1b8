"""The method ``hmm``: the knockoff filter on groups of adjacent SNPs, with one threshold for the genome."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

import knockoff_plugins as kp
from knockoff_plugins.numerics.signals import inclusions

from ..filters import chromosome_runs
from ..genotypes import Genotypes, Packed, pack
from ..hmm import model as hmm
from ..passes import standardised
from .narrowing import Candidate
from .regions import Region
from .search import Fit

GUARANTEE = (
    "Approximate: for any trait, it assumes that haplotypes follow the hidden Markov model that it fits, "
    "and that the mixed model removes what relatives share."
)
METHOD = (
    "Groups of adjacent SNPs were selected by the knockoff filter, with knockoffs drawn from a hidden Markov "
    "model of haplotypes (Sesia et al. 2020). A group's statistic was its posterior chance of an effect, "
    "less that of its knockoff."
)
REFERENCES = (
    "Sesia M, Katsevich E, Bates S, Candès E, Sabatti C (2020). Multi-resolution localization of causal "
    "variants across the genome. Nature Communications 11:1093.",
)
# A cut's strength is the mean r² between this many SNPs on each side of it.
FLANK = 5
# People whose calls on one chromosome are unpacked at once. It is a multiple of the four in a byte.
PEOPLE_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Paired:
    """Rows 2j and 2j + 1 of `genotypes` are SNP j and its knockoff. `real` says which is the SNP."""

    genotypes: Genotypes
    groups: np.ndarray
    real: np.ndarray


def with_knockoffs(genotypes: Genotypes, locus_size: int, seed: int, threads: int) -> Paired:
    """Fit the model and draw knockoffs, a chromosome at a time. The pairs are held packed."""
    n, p = genotypes.shape
    kp.toolkit.require_memory(n * p / 8, "Holding the knockoffs", 'method="crt" holds no genotypes.')
    runs = chromosome_runs(genotypes.snps)

    def draw(k: int, _: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return _chromosome(genotypes.take(snps=runs[k]), locus_size, kp.toolkit.stream(seed, "sample", k))

    contents, sizes, real = zip(
        *kp.toolkit.repeat(draw, len(runs), threads, "Drawing knockoffs"), strict=True
    )
    groups = np.repeat(np.arange(sum(map(len, sizes))), np.concatenate(sizes))
    snps = genotypes.snps.iloc[np.arange(2 * p) // 2].reset_index(drop=True)
    pairs = Genotypes(genotypes.people.reset_index(drop=True), snps, Packed(np.concatenate(contents)))
    return Paired(pairs, groups, np.concatenate(real))


def knockoff_loci(
    paired: Paired, fit: Fit, regions: list[Region], seed: int, threads: int
) -> tuple[list[Candidate], np.ndarray]:
    """The groups that beat their knockoffs, and their q-values. `fit` and `regions` are of the pairs."""

    def score(k: int, _: int) -> pd.DataFrame:
        region = regions[k]
        rows = np.union1d(region.snps // 2 * 2, region.snps // 2 * 2 + 1)
        z, R = fit.moments(standardised(paired.genotypes, rows), region.leads)
        included = inclusions(z, R, len(region.leads), kp.toolkit.stream(seed, "statistic", k))
        return pd.DataFrame({"share": included.mean(axis=0), "z": z}, index=rows)

    scored = kp.toolkit.repeat(score, len(regions), threads, "Scoring groups")
    shares, z = np.zeros((2, paired.genotypes.shape[1]))
    for each in scored:
        shares[each.index], z[each.index] = np.maximum(shares[each.index], each["share"]), each["z"]
    own = 2 * np.arange(len(paired.real)) + paired.real
    rival = 2 * np.arange(len(paired.real)) + 1 - paired.real
    W = np.bincount(paired.groups, shares[own] - shares[rival])
    loci = []
    for group in np.flatnonzero(W > 0):
        snps = np.arange(*np.searchsorted(paired.groups, [group, group + 1]))
        lead = snps[shares[own[snps]].argmax()]
        loci.append(Candidate(snps, lead, np.nan, z[own[lead]], np.nan))
    return loci, kp.q_values(W)[W > 0]


def adjacent_groups(genotypes: Genotypes, most: int) -> np.ndarray:
    """The bounds of groups of at most `most` SNPs, made by cutting where linkage is weakest."""
    p = genotypes.shape[1]
    crossing, pairs = np.zeros(p + 1), np.zeros(p + 1)
    for window in genotypes.windows():
        rows = standardised(genotypes, slice(window.start, window.stop + FLANK))
        for lag in range(1, min(FLANK + 1, len(rows))):
            r2 = np.einsum("ji,ji->j", rows[:-lag], rows[lag:])[: window.stop - window.start] ** 2
            for cut in range(window.start + 1, window.start + lag + 1):
                crossing[cut : cut + len(r2)] += r2
                pairs[cut : cut + len(r2)] += 1
    strength = crossing / np.maximum(pairs, 1)
    bounds, pending = [p], [(0, p)]
    while pending:
        start, end = pending.pop()
        if end - start <= most:
            bounds.append(start)
            continue
        margin = max(1, most // 4)
        cut = start + margin + int(strength[start + margin : end - margin + 1].argmin())
        pending += [(start, cut), (cut, end)]
    return np.sort(bounds)


def _chromosome(
    genotypes: Genotypes, locus_size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The packed pairs, the groups' sizes, and `Paired.real`. A coin orders each group's pair."""
    n, p = genotypes.shape
    some = genotypes.take(people=hmm.fitted_rows(n, rng))
    bounds, model = adjacent_groups(some, locus_size), hmm.fit(some.calls(), rng)
    real = np.repeat(rng.integers(2, size=len(bounds) - 1), np.diff(bounds))
    content = np.empty((p, 2, -(-n // 4)), dtype=np.uint8)
    for start in range(0, n, PEOPLE_AT_ONCE):
        calls = genotypes.take(people=slice(start, start + PEOPLE_AT_ONCE)).calls()
        for side, part in zip((real, 1 - real), model.knockoffs(calls, bounds, rng), strict=True):
            content[np.arange(p), side, start // 4 : (start + PEOPLE_AT_ONCE) // 4] = pack(part)
    return content.reshape(2 * p, -1), np.diff(bounds), real
