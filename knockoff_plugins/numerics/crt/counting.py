"""Ranks tests by their likelihood ratios, and counts how many null ones would rank as high.

Each test has a z-score that is standard normal if its unit is null, and a forecast that was made without that
z-score. So the chance that a null test reaches any given ratio is known, and their sum bounds the expected
number of false selections. Tests from separate fits, such as the windows of a genome, can be pooled.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr

from ..linalg import chunks

# No test counts whose own p-value is above 0.05, however strongly the other columns point to it.
LEAST_Z = 1.96
# The expected count is smooth, so it is computed at this many ratios and interpolated between them.
NODES = 32
# A forecast is uncertain by at least this share. Else a z of 20 would rank low where 50 was expected.
LEAST_SPREAD = 0.25
SIDES = np.array([[1.0], [-1.0]])


@dataclass(frozen=True, eq=False)
class Forecast:
    """If a test's term matters, its z-score is N(±mean, 1 + variance), with a chance for each sign.

    Each array has a row for the positive side and one for the negative, and a column for each test.
    """

    log_chance: np.ndarray
    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, sides: np.ndarray) -> Forecast:
        """From the sides that `chain` gives, in units of the z-score.

        Each side's normal law spills over 0, so both are cut there and their parts pooled again.
        """
        chance = sides[:, 0] + 1e-100
        mean = sides[:, 1] / chance
        deviation = np.sqrt(np.maximum(sides[:, 2] / chance - mean**2, 1e-6))
        t = SIDES[:, None] * mean / deviation  # indexed by the new side, the old side and the test
        mass, density = ndtr(t), np.exp(-(t**2) / 2) / np.sqrt(2 * np.pi)
        weight = np.sum(chance * mass, axis=1) + 1e-300
        first = np.sum(chance * deviation * (t * mass + density), axis=1) / weight
        second = np.sum(chance * deviation**2 * ((t**2 + 1) * mass + t * density), axis=1) / weight
        return cls(
            np.log(weight),
            np.maximum(first, 0.05),
            np.maximum(second - first**2, 1e-3 + (LEAST_SPREAD * first) ** 2),
        )

    def __getitem__(self, tests: np.ndarray | slice) -> Forecast:
        return Forecast(self.log_chance[:, tests], self.mean[:, tests], self.variance[:, tests])

    def log_ratio(self, z: np.ndarray) -> np.ndarray:
        """The chance of an effect on z's side, times z's likelihood ratio. It rises with |z|."""
        size, spread = np.abs(z), 1 + self.variance
        both = self.log_chance + size**2 / 2 - (size - self.mean) ** 2 / (2 * spread) - np.log(spread) / 2
        return np.where(z >= 0, both[0], both[1])

    def z_needed(self, log_ratio: np.ndarray) -> np.ndarray:
        """The |z| at which each side of each test reaches each ratio: the root of `log_ratio`'s quadratic."""
        m, v = self.mean, self.variance
        gap = (1 + v) * (2 * (log_ratio[:, None, None] - self.log_chance) + np.log1p(v)) + m**2
        return gap / (m + np.sqrt(np.maximum(m**2 + v * gap, 0)))


def adjusted_log_p(
    forecast: Forecast,
    z: np.ndarray,
    units: np.ndarray,
    count: int,
    weights: np.ndarray | float = 1.0,
    least_z: np.ndarray | float = LEAST_Z,
) -> np.ndarray:
    """For each of `count` units, the log of the expected share of units that are null and rank as high.

    `units` gives each test's unit, which ranks by its best test of at least `least_z`. A test counts
    `weights` times among the nulls, so that a sample can stand for the units that were not worth testing.
    Benjamini and Hochberg's procedure on the result selects while the expected number of false selections is
    at most the target times the number selected.
    """
    log_weights, least = np.broadcast_to(np.log(weights), len(z)), np.broadcast_to(least_z, len(z))
    best = np.full(count, -np.inf)
    np.maximum.at(best, units, np.where(np.abs(z) >= least, forecast.log_ratio(z), -np.inf))
    ranked, log_p = np.isfinite(best), np.zeros(count)
    if not ranked.any():
        return log_p
    ratios = np.unique(best[ranked])
    nodes = ratios[np.linspace(0, len(ratios) - 1, min(NODES, len(ratios))).round().astype(int)]
    log_expected = np.full(len(nodes), -np.inf)
    for part in chunks(len(z), NODES, 2**16):
        tails = log_ndtr(-np.maximum(forecast[part].z_needed(nodes), least[part])) + log_weights[part]
        log_expected = np.logaddexp(log_expected, np.logaddexp.reduce(tails.reshape(len(nodes), -1), axis=1))
    log_p[ranked] = np.minimum(np.interp(best[ranked], nodes, log_expected) - np.log(count), 0)
    return log_p
