"""The method ``crt``: test each signal given the others, and narrow it to a locus."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import ndtri, stdtr

import knockoff_plugins as kp
from knockoff_plugins.numerics import signals

from ..genotypes import Genotypes
from ..passes import standardised
from .mixed import Mixed
from .narrowing import Candidate, candidates
from .regions import MOST_SNPS, Linkage, Region, regions_of
from .search import Fit
from .tails import randomised_p_value

REFERENCES = signals.REFERENCES
GUARANTEE = (
    "Approximate: each locus's lead is tested given the other signals, and the chance that the locus misses "
    "the causal SNP comes from a posterior. It assumes that effects add up, and that causal SNPs are among "
    "those tested."
)
METHOD = (
    "Each signal was tested given the others, by a distilled conditional randomisation test (Candès et al. "
    "2018; Liu et al. 2022), and narrowed to a set of SNPs by sampling a sum-of-single-effects model (Wang "
    "et al. 2020). The expected numbers of chance signals and of sets that miss their causal SNP were added "
    "to estimate the false discovery rate."
)


def regions_around(genotypes: Genotypes, fit: Fit, marginal: np.ndarray, threads: int) -> list[Region]:
    """The regions of a fit's leads."""
    floats = 2 * threads * min(MOST_SNPS, genotypes.shape[1]) * genotypes.shape[0]
    kp.toolkit.require_memory(floats, "Narrowing the loci", "Use fewer cores.")
    linkage, leads = Linkage(genotypes), fit.leads.tolist()
    partners = kp.toolkit.repeat(
        lambda k, _: linkage.partners(leads[k], marginal[leads[k]]), len(leads), threads, "Finding regions"
    )
    return regions_of(partners)


def conditional_loci(
    genotypes: Genotypes, fit: Fit, regions: list[Region], fdr: float, seed: int, threads: int
) -> list[Candidate]:
    """The candidates of every region. Each is worked on apart, given the leads of all the others."""

    def narrow(k: int, _: int) -> list[Candidate]:
        region, rng = regions[k], kp.toolkit.stream(seed, "statistic", k)
        z, R = fit.moments(standardised(genotypes, region.snps), region.leads)
        pull = fit.model.pull(fit.rows_of(region.leads))
        return [
            replace(each, p_value=_p_value(each, genotypes.calls([each.lead])[0], pull, fit.model))
            for each in candidates(genotypes, region.snps, z, R, len(region.leads), fdr, rng)
        ]

    return [
        each for loci in kp.toolkit.repeat(narrow, len(regions), threads, "Narrowing loci") for each in loci
    ]


def _p_value(locus: Candidate, calls: np.ndarray, pull: np.ndarray, model: Mixed) -> float:
    """The larger of the linear model's p-value and the randomisation test's."""
    tail = float(stdtr(model.freedom, -abs(locus.z)))
    z = min(-ndtri(tail), abs(locus.z))
    return max(2 * tail, randomised_p_value(z, locus.free, calls, pull, model.response))
