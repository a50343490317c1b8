"""From a sum of innovations times scores to a z-score whose tails are right.

The normal law fails far out when a few rows carry the sum, as with a rare column or a rare outcome. Arrays
have a column for each test.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtri_exp, stdtr

from knockoff_plugins.numerics.jit import kernel

NEWTON_STEPS = 12
PRIOR_ROWS = 15
# Below this z-score, or this skewness, the normal law serves.
CENTRAL, SYMMETRIC = 0.5, 1e-3


@dataclass(frozen=True, eq=False)
class Sums:
    """Each test's sum of innovations u times scores e, with what its law needs. v is a score's variance.

    A row is taken as a centred Poisson count of jumps, which matches its first three cumulants. Rows that
    jump up are pooled, as are those that jump down.

    Attributes
    ----------
    total
        Σ u e.
    variances, fourths
        Σ u² v, and the same weighted by the squared jumps: for the upward rows, and for the downward ones.
    squares
        Σ (u e)², Σ u e · u² v and Σ (u² v)².
    """

    total: np.ndarray
    variances: np.ndarray
    fourths: np.ndarray
    squares: np.ndarray
    rows: int

    @classmethod
    def of(
        cls, U: np.ndarray, fits: np.ndarray, score: np.ndarray, variance: np.ndarray, jumps: np.ndarray
    ) -> Sums:
        """`fits` gives each innovation's column of the scores. Their variances are scaled to fit in all."""
        shape, dtype = score.shape, U.dtype
        by_row = [
            np.ascontiguousarray(np.broadcast_to(each, shape).T, dtype) for each in (score, variance, jumps)
        ]
        sums = _sums(np.ascontiguousarray(U.T), fits, *by_row)
        scale = (np.einsum("ij,ij->i", by_row[0], by_row[0]) / by_row[1].sum(axis=1))[fits].astype(np.float64)
        return cls(
            sums[0], sums[1:3] * scale, sums[3:5] * scale, sums[5:] * scale ** np.arange(3)[:, None], len(U)
        )

    def excess_variance(self) -> np.ndarray:
        """How much noisier than modelled the rows that carry each test are: 1, unless they clearly are.

        The test's own effect is taken out of the scores first, so that a true signal does not count as noise.
        """
        modelled = self.variances.sum(axis=0) + 1e-150
        slope, (observed, mixed, expected) = self.total / modelled, self.squares
        unexplained = np.maximum(1 - slope * self.total / self.rows, 0.1)
        excess = np.maximum(
            (observed - 2 * slope * mixed + slope**2 * expected) / modelled / unexplained - 1, 0
        )
        chance = 2 * expected / modelled**2
        return 1 + excess * excess**2 / (excess**2 + chance + 1e-300)

    def observed_variance(self) -> np.ndarray:
        """That ratio from the rows' own squared scores, shrunk towards 1 as if by PRIOR_ROWS more rows.

        It also guards against a few rows that are extreme in both u and e, at some cost to rare signals.
        """
        modelled = self.variances.sum(axis=0) + 1e-150
        rows = modelled**2 / (self.squares[2] + 1e-300)
        return 1 + (self.squares[0] / modelled - 1) * rows / (rows + PRIOR_ROWS)

    def saddlepoint_z(self, inflation: np.ndarray, timed: bool = False) -> np.ndarray:
        """The z-score with each sum's tail probability, if its variance is larger by `inflation`.

        The tail of a count takes half of the count's own probability. Events that are `timed` have a
        continuous law, whose tail takes all of it: that is the count's tail at half a jump less.
        """
        deviation = np.sqrt(self.variances.sum(axis=0) * inflation) + 1e-150
        z, shares = self.total / deviation, self.variances / (self.variances.sum(axis=0) + 1e-300)
        sizes = np.maximum(np.sqrt(self.fourths / (self.variances + 1e-300)) / deviation, SYMMETRIC)
        jumps = sizes * [[1], [-1]] * np.sign(z)
        if timed:
            z -= np.sign(z) * np.clip(np.sum(shares * jumps, axis=0) / 2, 0, np.abs(z))
        far = np.abs(z) > CENTRAL
        z[far] = np.sign(z[far]) * _upper_tail(np.abs(z[far]), shares[:, far], jumps[:, far])
        return z


@kernel
def _sums(
    U: np.ndarray, fits: np.ndarray, score: np.ndarray, variance: np.ndarray, jumps: np.ndarray
) -> np.ndarray:
    sums = np.empty((8, len(U)))
    for test in range(len(U)):
        total = up = down = up_fourth = down_fourth = observed = mixed = expected = 0.0
        fit = fits[test]
        for i in range(U.shape[1]):
            u = np.float64(U[test, i])
            term, second, jump = u * score[fit, i], u * u * variance[fit, i], u * jumps[fit, i]
            upward = second * (jump > 0)
            total, up, down = total + term, up + upward, down + (second - upward)
            up_fourth, down_fourth = up_fourth + upward * jump**2, down_fourth + (second - upward) * jump**2
            observed, mixed, expected = observed + term**2, mixed + term * second, expected + second**2
        for place, value in enumerate((total, up, down, up_fourth, down_fourth, observed, mixed, expected)):
            sums[place, test] = value
    return sums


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
