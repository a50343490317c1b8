"""A lead's p-value when its genotypes are drawn again and the residuals stay: the randomisation test's tail.

The normal tail is far too light for a rare allele beside few cases or an outlier. The saddlepoint
approximation (Barndorff-Nielsen's form) gives the tail without drawing.
"""

from __future__ import annotations

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp, ndtr, softmax

from .mixed import Response

# The normal tail serves below this |z|, where the saddlepoint's formula is unstable.
LEAST_Z = 2.0
# No tilt goes beyond this many deviations of the score.
MOST_TILT = 200.0
# Nobody's allele frequency is taken to be under this share of the minor allele's overall frequency.
LEAST_FREQUENCY_SHARE = 0.1


def randomised_p_value(
    z: float, free: float, calls: np.ndarray, pull: np.ndarray, response: Response
) -> float:
    """The two-sided tail at `z` of Σ pull · genotype, in units of the deviation that the model assumes.

    Where the other signals leave only the share `free` of the SNP's variance, the test rests on the few
    people in whom they differ, so each genotype is drawn again only with that chance.
    """
    if abs(z) < LEAST_Z:
        return float(2 * ndtr(-abs(z)))
    chances = _genotype_chances(calls, response.ancestry)
    centred = np.arange(3) - (chances @ np.arange(3))[:, None]
    chances = np.column_stack([free * chances, np.full(len(calls), max(1 - free, 1e-12))])
    centred = np.column_stack([centred, np.zeros(len(calls))])
    assumed = np.average(np.sum(chances * centred**2, axis=1), weights=response.weight**2) * (pull @ pull)
    terms = pull[:, None] * centred / np.sqrt(assumed)
    return min(1.0, sum(_upper_tail(abs(z), side * terms, np.log(chances)) for side in (1, -1)))


def _genotype_chances(calls: np.ndarray, ancestry: np.ndarray) -> np.ndarray:
    """Each person's chances of 0, 1 and 2, from the frequency that ancestry implies and the inbreeding."""
    seen = calls >= 0
    mean = calls[seen].mean()
    least = LEAST_FREQUENCY_SHARE * min(mean, 2 - mean) / 2
    frequency = np.clip((ancestry @ np.where(seen, calls, mean)) @ ancestry / 2, least, 1 - least)
    mixed = 2 * frequency * (1 - frequency)
    mixed *= np.clip(np.mean(calls[seen] == 1) / mixed.mean(), 1e-6, 1)
    return np.column_stack([1 - frequency - mixed / 2, mixed, frequency - mixed / 2])


def _upper_tail(z: float, terms: np.ndarray, log_chances: np.ndarray) -> float:
    """For the sum of one term from each row, drawn with these chances."""

    def tilted(s: float) -> np.ndarray:
        return softmax(s * terms + log_chances, axis=1)

    def excess(s: float) -> float:
        return float(np.sum(tilted(s) * terms)) - z

    if excess(MOST_TILT) <= 0:
        return 0.0
    s = brentq(excess, 0, MOST_TILT, rtol=1e-5)
    chances = tilted(s)
    variance = np.sum(chances * terms**2) - np.sum(np.sum(chances * terms, axis=1) ** 2)
    a = np.sqrt(2 * (s * z - logsumexp(s * terms + log_chances, axis=1).sum()))
    return float(ndtr(-a - np.log(s * np.sqrt(max(variance, 1e-12)) / a) / a))
