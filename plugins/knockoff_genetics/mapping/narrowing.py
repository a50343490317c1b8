"""From a region's moments to its candidate loci, and from all the candidates to their q-values."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from knockoff_plugins.numerics.signals import LEAST_PROBABILITY, conditional_z, false_shares, inclusions

from ..genotypes import Genotypes

# A locus's SNPs have at least this |r| with its lead.
LEAST_LINK = 0.3
# A SNP that fewer draws choose neither starts a locus nor adds to one.
LEAST_TO_START, LEAST_TO_ADD = 0.01, 0.002
COPY_R = 0.99999


@dataclass(frozen=True, eq=False)
class Candidate:
    """A locus that may be selected.

    Attributes
    ----------
    snps, lead
        Positions among the SNPs tested.
    probability
        The posterior chance that one of the SNPs has an effect.
    z, p_value
        The lead's test, given the other signals.
    free
        The share of the lead's variance that those signals leave.
    """

    snps: np.ndarray
    lead: int
    probability: float
    z: float
    p_value: float
    free: float = 1.0


def candidates(
    genotypes: Genotypes,
    snps: np.ndarray,
    z: np.ndarray,
    R: np.ndarray,
    signals: int,
    fdr: float,
    rng: np.random.Generator,
) -> list[Candidate]:
    """Disjoint loci, each grown until its chance of missing the effect is half the target FDR."""
    included = inclusions(z, R, signals, rng)
    shares, free, found = included.mean(axis=0), np.ones(len(z), dtype=bool), []
    chromosome = pd.factorize(genotypes.snps["chromosome"].iloc[snps])[0]
    for lead in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares >= LEAST_TO_START)]:
        if not free[lead]:
            continue
        near = free & (chromosome == chromosome[lead])
        grown = _grow(lead, included, np.flatnonzero(near & (np.abs(R[lead]) >= LEAST_LINK)), 1 - fdr / 2)
        members = np.flatnonzero(near & (np.abs(R[grown]).max(axis=0) >= COPY_R))
        covering = included[:, members].any(axis=1)
        if covering.mean() >= LEAST_PROBABILITY:
            free[members] = False
            test, variance = conditional_z(lead, members, included[covering], z, R)
            p_value = 2 * ndtr(-abs(test))
            found.append(Candidate(snps[members], snps[lead], covering.mean(), test, p_value, variance))
    return found


def q_values(found: list[Candidate], tested: int) -> np.ndarray:
    """The least target at which each candidate is selected."""
    probabilities, p_values = ([getattr(each, name) for each in found] for name in ("probability", "p_value"))
    return false_shares(np.array(probabilities), np.array(p_values), tested)


def _grow(lead: int, included: np.ndarray, linked: np.ndarray, coverage: float) -> list[int]:
    """Add the SNPs that the draws choose instead of the members, and not those chosen beside them."""
    members, covered, choices = [lead], included[:, lead].copy(), included[:, linked]
    totals = choices.sum(axis=0)
    while covered.mean() < coverage:
        gains = choices[~covered].sum(axis=0)
        gains[2 * gains < totals] = 0
        if gains.max() < LEAST_TO_ADD * len(included):
            break
        members.append(linked[gains.argmax()])
        covered |= choices[:, gains.argmax()]
    return members
