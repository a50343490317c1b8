"""Evidence that a set of correlated columns holds an effect, and the FDR of a list of such sets."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from .supports import EMPTY, given, sample_supports

# A set that is less likely than this to hold an effect is never selected, whatever room the FDR leaves.
LEAST_PROBABILITY = 0.6
# Chance signals are counted this many times, since a lead's p-value follows a search among its neighbours.
CHANCE_MARGIN = 2
# log(1 + slab), for a typical slab.
PRICE_OF_SIZE = 4.0
TESTED_DRAWS = 15
RIDGE = 1e-4
MEDIAN_CHI_SQUARE = 0.4549364
REFERENCES = (
    "Candès E, Fan Y, Janson L, Lv J (2018). Panning for gold: model-X knockoffs for high dimensional "
    "controlled variable selection. Journal of the Royal Statistical Society B 80:551-577.",
    "Liu M, Katsevich E, Janson L, Ramdas A (2022). Fast and powerful conditional randomization testing via "
    "distillation. Biometrika 109:277-293.",
    "Wang G, Sarkar A, Carbonetto P, Stephens M (2020). A simple new approach to variable selection in "
    "regression, with application to genetic fine mapping. Journal of the Royal Statistical Society B "
    "82:1273-1300.",
)


def lead_cut(tested: int, leads: int = 0, fdr: float = 0.1) -> float:
    """The |z| that makes a column a *lead*: below what can be selected, yet passed by few null columns."""
    return float(-ndtri(min(1e-3, (1 + max(fdr, 0.2) * leads) / tested) / 2))


def lead_price(tested: int) -> float:
    """The deviance that a lead must gain: for picking it among those tested, and for fitting its size."""
    return lead_cut(tested) ** 2 + PRICE_OF_SIZE


def inflation_of(z: np.ndarray) -> float:
    """Genomic control's factor (Devlin and Roeder 1999): how much more than chance the z vary, or 1."""
    return max(1.0, float(np.median(z**2)) / MEDIAN_CHI_SQUARE) if len(z) else 1.0


def inclusions(z: np.ndarray, R: np.ndarray, leads: int, rng: np.random.Generator) -> np.ndarray:
    """Whether each column has an effect, in each posterior draw. There is room for more than `leads`."""
    supports = sample_supports(z, R, 3 * leads // 2 + 4, rng)
    included = np.zeros((len(supports), len(z) + 1), dtype=bool)
    included[np.arange(len(supports))[:, None], np.where(supports == EMPTY, len(z), supports)] = True
    return included[:, :-1]


def conditional_z(
    lead: int, members: np.ndarray, draws: np.ndarray, z: np.ndarray, R: np.ndarray
) -> tuple[float, float]:
    """The lead's z given what a draw includes outside its set, and the share of its variance that is left.

    Both are medians over some of these rows of `inclusions`.
    """
    tests, outside = [], np.ones(len(z), dtype=bool)
    outside[members] = False
    for draw in draws[:: max(1, len(draws) // TESTED_DRAWS)]:
        used = np.append(np.flatnonzero(draw & outside), lead)
        block = R[np.ix_(used, used)] + RIDGE * np.eye(len(used))
        left, variance = given(z[used], block, np.arange(len(used) - 1))
        tests.append((left[-1] / np.sqrt(variance[-1]), min(variance[-1], 1)))
    return tuple(np.median(tests, axis=0))


def false_shares(probabilities: np.ndarray, p_values: np.ndarray, tested: int) -> np.ndarray:
    """The q-value of each of some disjoint sets, from its posterior probability and its lead's p-value.

    A list has two kinds of false sets. Chance alone gives `tested` · p leads with a p-value of at most p; and
    each set misses the effect that it stands for with a chance of 1 - probability.
    """
    misses, by_chance = 1 - probabilities, CHANCE_MARGIN * tested * p_values
    order = np.argsort(misses + by_chance, kind="stable")
    order = order[probabilities[order] >= LEAST_PROBABILITY]
    false = np.cumsum(misses[order]) + np.maximum.accumulate(by_chance[order])
    levels = np.ones(len(misses))
    levels[order] = np.minimum.accumulate((false / np.arange(1, len(order) + 1))[::-1])[::-1]
    return np.minimum(levels, 1)
