"""From a sum of innovations times scores to a z-score whose tails are right.

The normal law fails far out when a few rows carry the sum, as with a rare column or a rare outcome. Arrays
have a column for each test.
"""

from __future__ import annotations

import numpy as np
from scipy.special import chdtrc, ndtri_exp, stdtr

NEWTON_STEPS = 12
# Below this z-score, or this skewness, the normal law serves.
CENTRAL, SYMMETRIC = 0.5, 1e-3


def saddlepoint_z(
    total: np.ndarray, variances: np.ndarray, jumps: np.ndarray, scale: np.ndarray
) -> np.ndarray:
    """The z-score of a sum whose rows have these variances, times `scale`, and these skews.

    A row is taken as a centred Poisson count of `jumps`, which matches its first three cumulants. Rows that
    jump up are pooled, as are those that jump down, with the size of jump that matches their fourth cumulant.
    """
    upward = variances * (jumps > 0)
    parts = np.array([upward.sum(axis=0), (variances - upward).sum(axis=0)], np.float64)
    fourths = np.array(
        [np.einsum("ij,ij,ij->j", each, jumps, jumps) for each in (upward, variances - upward)]
    )
    deviation = np.sqrt(parts.sum(axis=0) * scale) + 1e-300
    z, shares = total / deviation, parts / (parts.sum(axis=0) + 1e-300)
    sizes = np.maximum(np.sqrt(fourths / (parts + 1e-300)) / deviation, SYMMETRIC) * [[1], [-1]] * np.sign(z)
    far = np.abs(z) > CENTRAL
    z[far] = np.sign(z[far]) * _upper_tail(np.abs(z[far]), shares[:, far], sizes[:, far])
    return z


def _upper_tail(z: np.ndarray, shares: np.ndarray, jumps: np.ndarray) -> np.ndarray:
    """Barndorff-Nielsen's r*, for K(s) = Σ share · (exp(s·jump) − 1 − s·jump) / jump². It is at most z."""
    s = np.log1p(z * jumps.max(axis=0)) / jumps.max(axis=0)
    for _ in range(NEWTON_STEPS):
        growth = np.expm1(s * jumps)
        curvature = np.sum(shares * (growth + 1), axis=0)
        step = (z - np.sum(shares * growth / jumps, axis=0)) / (curvature + 1e-300)
        s = s + np.clip(step, -s / 2, 1 / jumps.max(axis=0))
        if np.abs(step).max(initial=0) < 1e-4:
            break
    growth = np.expm1(s * jumps)
    root = np.sqrt(np.maximum(2 * (s * z - np.sum(shares * (growth - s * jumps) / jumps**2, axis=0)), 1e-6))
    standardised = s * np.sqrt(np.sum(shares * (growth + 1), axis=0)) + 1e-300
    return np.clip(root + np.log(standardised / root) / root, 0, z)


def excess_variance(u: np.ndarray, score: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """How much noisier than modelled the rows that carry each test are: 1, unless they clearly are.

    The test's own effect is taken out of the scores first, so that a true signal does not count as noise.
    """
    squares = u**2
    expected = squares * variance
    modelled = expected.sum(axis=0) + 1e-300
    rest = score - u * variance * (np.einsum("ij,ij->j", u, score) / modelled)
    pooled = np.sum(rest**2 / variance, axis=0) / len(rest) + 1e-300
    excess = np.maximum(np.einsum("ij,ij,ij->j", squares, rest, rest) / modelled / pooled - 1, 0)
    chance = 2 * np.sum(np.square(expected / modelled), axis=0)
    return 1 + excess * excess**2 / (excess**2 + chance + 1e-300)


def student_z(sums: np.ndarray, inflation: np.ndarray) -> np.ndarray:
    """The z-score of the mean of independent clusters' sums, by Student's t."""
    count = len(sums)
    t = sums.mean(axis=0) / (np.sqrt(sums.var(axis=0, ddof=1) * inflation / count) + 1e-300)
    tail = stdtr(count - 1, -np.abs(t))
    far = np.sqrt((count - 1) * np.log1p(t**2 / (count - 1)))  # where the tail underflows
    return np.sign(t) * np.where(tail > 1e-300, -ndtri_exp(np.log(tail + 1e-300)), far)


def joint_z(z: np.ndarray, correlation: np.ndarray) -> float:
    """The |z| with the same p-value as the sum of squares of correlated z-scores.

    That sum's law is taken as a chi-square with the same first, second and fourth cumulants.
    """
    square = correlation @ correlation
    second, fourth = np.trace(square), np.sum(square**2)
    freedom = second**2 / fourth
    statistic = max((z @ z - len(z)) * np.sqrt(freedom / second) + freedom, 0.0)
    tail = chdtrc(freedom, statistic)
    if tail < 1e-300:
        return float(np.sqrt(statistic - freedom * (1 + np.log(statistic / freedom))))
    return float(-ndtri_exp(np.log(tail / 2)))
