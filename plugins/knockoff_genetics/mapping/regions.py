"""A *region* holds leads that lie together, and their *partners*: the SNPs that could stand in for them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..filters import chromosome_runs
from ..genotypes import Genotypes
from ..passes import standardised

# Partners are sought STEP SNPs at a time on each side, until the far half of a step has none.
STEP, MOST_STEPS = 400, 12
# A partner has at least this r² with a lead; less beside a lead so strong that it would still shift z by 2.
PARTNER_R2, LEAST_PARTNER_R2, LEAKED_Z = 0.05, 0.01, 2.0
# Below this many times 1/n, an r² is chance.
CHANCE_R2 = 16
# A region is trimmed to its closest partners, and is split if that would lose one with r² above CLOSE_R2.
MOST_SNPS, CLOSE_R2 = 2500, 0.3


@dataclass(frozen=True, eq=False)
class Partners:
    """A lead's partners, itself among them, and the r² of each with it."""

    lead: int
    snps: np.ndarray
    r2: np.ndarray


@dataclass(frozen=True, eq=False)
class Region:
    """Positions among the SNPs. A region that was `split` from a larger one is in LD with its neighbour."""

    leads: np.ndarray
    snps: np.ndarray
    split: bool = False


class Linkage:
    """Finds partners among genotypes that are in the genome's order."""

    def __init__(self, genotypes: Genotypes) -> None:
        self.genotypes = genotypes
        self.chromosomes = chromosome_runs(genotypes.snps)

    def partners(self, lead: int, z: float) -> Partners:
        """The partners of a lead whose statistic is `z`."""
        run = next(run for run in self.chromosomes if lead < run.stop)
        least = np.clip(LEAKED_Z**2 / max(z**2, 1), LEAST_PARTNER_R2, PARTNER_R2)
        least = min(max(least, CHANCE_R2 / self.genotypes.shape[0]), CLOSE_R2)
        row = standardised(self.genotypes, [lead])[0]
        snps, r2 = [np.array([lead])], [np.ones(1)]
        for side in (-1, 1):
            for step in range(MOST_STEPS):
                near = lead + side * np.arange(step * STEP + 1, (step + 1) * STEP + 1)
                near = near[(run.start <= near) & (near < run.stop)]
                squares = (standardised(self.genotypes, near) @ row) ** 2
                snps.append(near[squares >= least])
                r2.append(squares[squares >= least])
                if not (squares[STEP // 2 :] >= least).any():
                    break
        return Partners(lead, np.concatenate(snps), np.concatenate(r2))


def regions_of(leads: list[Partners]) -> list[Region]:
    """Join the leads whose partners' spans overlap. No SNP is in two regions."""
    chains: list[list[Partners]] = []
    end = -1
    for each in sorted(leads, key=lambda each: each.snps.min()):
        if each.snps.min() > end:
            chains.append([])
        chains[-1].append(each)
        end = max(end, each.snps.max())
    return [region for chain in chains for region in _within_limit(sorted(chain, key=lambda each: each.lead))]


def _within_limit(chain: list[Partners], start: float = 0, end: float = np.inf) -> list[Region]:
    leads = np.array([each.lead for each in chain])
    snps, r2 = np.concatenate([each.snps for each in chain]), np.concatenate([each.r2 for each in chain])
    r2[np.isin(snps, leads)] = np.inf
    closest = np.argsort(-r2, kind="stable")
    closest = closest[(start <= snps[closest]) & (snps[closest] < end)]
    closest = closest[np.sort(np.unique(snps[closest], return_index=True)[1])]
    if len(closest) <= MOST_SNPS or r2[closest[MOST_SNPS]] < CLOSE_R2 or len(chain) == 1:
        return [Region(leads, np.sort(snps[closest[:MOST_SNPS]]), split=(start, end) != (0, np.inf))]
    gap = int(np.diff(leads).argmax()) + 1
    middle = (leads[gap - 1] + leads[gap]) / 2
    return _within_limit(chain[:gap], start, middle) + _within_limit(chain[gap:], middle, end)
