"""Each variable as a monotone function of a latent standard Gaussian one."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr, ndtri

from knockoff_plugins.numerics.jit import kernel
from knockoff_plugins.numerics.linalg import matmul, standardise, standardise_in_place

HERMITE_TERMS = 96
# A variable with at most this many values, such as a genotype or a rating, is few-valued.
FEW_VALUES = 5
# A variable whose scores carry this share of its latent variance counts as continuous.
CONTINUOUS = 0.99
# A variable this long, with so few steps between its values, is partitioned faster than it is sorted.
LONG, FEW_STEPS = 2000, 4


class Margins:
    """The rank interval of every cell. Variables are rows, and NaN is a missing cell.

    A cell with code c lies between ``cuts[c]`` and ``cuts[c + 1]`` and has the value ``values[c]``. A missing
    cell has the code -1. ``starts[j]`` is the first code of variable j.
    """

    def __init__(self, variables: np.ndarray) -> None:
        self.codes = np.empty(variables.shape, np.int32)
        shares, values = np.empty((2, variables.size + len(variables)))
        self.starts = np.zeros(len(variables) + 1, np.int64)
        for j, variable in enumerate(variables):
            self.starts[j + 1] = _tabulate(
                variable, _order(variable, variable), self.starts[j], self.codes[j], shares, values
            )
        self.values, self.shares = values[: self.starts[-1]].copy(), shares[: self.starts[-1]].copy()
        self.cuts = ndtri(self.shares)
        self.many_valued = np.diff(self.starts) > FEW_VALUES + 1
        self.linear = np.zeros(len(variables), bool)

    @property
    def unrounded(self) -> np.ndarray:
        """The few-valued linear variables. Their knockoffs and missing cells lie between their values."""
        return self.linear & ~self.many_valued

    def in_units(self, j: int, latent: np.ndarray) -> np.ndarray:
        """Latent values of the linear variable j, on its own scale."""
        observed = self.values[self.codes[j, self.codes[j] >= 0]]
        mean, deviation = standardise_in_place(observed[:, None])
        return mean + deviation * latent

    def raw(self, rows: np.ndarray) -> np.ndarray:
        """Some variables' own values, standardised, with 0 for a missing cell."""
        raw = np.zeros((len(rows), len(self.codes[0])))
        for row, codes in zip(raw, (self.codes[j] for j in rows), strict=True):
            present = slice(None) if codes.min() >= 0 else codes >= 0
            row[present] = standardise(self.values[codes[present]])
        return raw

    def make_linear(self, rows: np.ndarray) -> None:
        """Let these variables be their own latent values."""
        self.linear[rows] = True
        for j, raw in zip(rows, self.raw(rows), strict=True):
            ordered = np.empty(self.starts[j + 1] - self.starts[j] - 1)
            ordered[self.codes[j, self.codes[j] >= 0] - self.starts[j]] = raw[self.codes[j] >= 0]
            self.cuts[self.starts[j] + 1 : self.starts[j + 1] - 1] = (ordered[1:] + ordered[:-1]) / 2

    def scores(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's expected latent value (0 if missing), and each variable's Hermite coefficients.

        The scores of two variables with latent correlation ρ have the correlation Σ a_m b_m ρ^m.
        """
        scores, hermite = np.zeros(self.codes.shape), np.zeros((len(self.codes), HERMITE_TERMS))
        for j, (first, last) in enumerate(zip(self.starts[:-1], self.starts[1:], strict=True)):
            _expand(
                self.cuts[first:last], self.shares[first:last], self.codes[j], first, scores[j], hermite[j]
            )
        return scores, hermite

    def complete(self, variables: np.ndarray, latent: np.ndarray) -> np.ndarray:
        """The variables, with each missing cell at the value that its latent implies."""
        missing = np.isnan(variables)
        filled = variables.copy() if missing.any() else variables
        for j in np.flatnonzero(missing.any(axis=1)):
            cuts = self.cuts[self.starts[j] : self.starts[j + 1]]
            filled[j, missing[j]] = self.values[
                self.starts[j] + np.searchsorted(cuts, latent[j, missing[j]]) - 1
            ]
        for j in np.flatnonzero(missing.any(axis=1) & self.unrounded):
            filled[j, missing[j]] = self.in_units(int(j), latent[j, missing[j]])
        return filled

    def expect(self, variables: np.ndarray, means: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """As `complete` at the latents' `means`, but a few-valued cell gets the average of its likely values.

        `draws` of the latents show how far they stray from their means.
        """
        filled, missing = self.complete(variables, means), np.isnan(variables)
        for j in np.flatnonzero(missing.any(axis=1) & ~self.many_valued & ~self.linear):
            mean, first, last = means[j, missing[j]], self.starts[j], self.starts[j + 1]
            deviation = np.sqrt(np.mean((draws[j, missing[j]] - mean) ** 2)) + 1e-12
            chances = np.diff(ndtr((self.cuts[first:last] - mean[:, None]) / deviation))
            filled[j, missing[j]] = matmul(chances, self.values[first : last - 1])
        return filled

    def observe(self, latent: np.ndarray, variables: np.ndarray) -> None:
        """Overwrite latent knockoffs with the variables' own values, arranged in the latents' order."""
        for j, unrounded in enumerate(self.unrounded):
            if unrounded:
                latent[j] = self.in_units(j, latent[j])
            else:
                latent[j, _order(latent[j], variables[j])] = np.sort(variables[j])


def _order(keys: np.ndarray, variable: np.ndarray) -> np.ndarray:
    """Sorts `keys`, though perhaps not within a stretch where the sorted `variable` stays the same."""
    if len(variable) >= LONG and len(np.unique(variable[:32])) <= FEW_STEPS:
        ordered = np.sort(variable)
        steps = np.flatnonzero((ordered[:-1] != ordered[1:]) & ~np.isnan(ordered[:-1]))
        if 0 < len(steps) <= FEW_STEPS:
            return np.argpartition(keys, steps)
    return np.argsort(keys)


@kernel
def _tabulate(
    variable: np.ndarray,
    order: np.ndarray,
    code: int,
    codes: np.ndarray,
    shares: np.ndarray,
    values: np.ndarray,
) -> int:
    present = 0
    for i in range(len(variable)):
        codes[i] = -1
        present += not np.isnan(variable[i])
    code -= 1
    for rank in range(present):
        value = variable[order[rank]]
        if rank == 0 or value != values[code]:
            code += 1
            values[code], shares[code] = value, rank / present
        codes[order[rank]] = code
    values[code + 1], shares[code + 1] = np.nan, 1.0
    return code + 2


@kernel
def _expand(
    cuts: np.ndarray,
    shares: np.ndarray,
    codes: np.ndarray,
    first: int,
    scores: np.ndarray,
    hermite: np.ndarray,
) -> None:
    density, means, variance = np.empty(len(cuts)), np.empty(len(cuts) - 1), 0.0
    for c in range(len(cuts)):
        density[c] = np.exp(-cuts[c] * cuts[c] / 2) / np.sqrt(2 * np.pi)
    for c in range(len(means)):
        means[c] = (density[c] - density[c + 1]) / (shares[c + 1] - shares[c])
        variance += (shares[c + 1] - shares[c]) * means[c] ** 2
    for i in range(len(codes)):
        if codes[i] >= 0:
            scores[i] = means[codes[i] - first]
    if variance > CONTINUOUS:
        hermite[0] = 1.0
        return
    for c in range(1, len(means)):  # the score is a sum of steps, one at each cut
        jump = (means[c] - means[c - 1]) * density[c] / np.sqrt(variance)
        previous, current = 0.0, 1.0
        for m in range(len(hermite)):
            hermite[m] += jump * current / np.sqrt(m + 1)
            previous, current = current, (cuts[c] * current - np.sqrt(m) * previous) / np.sqrt(m + 1)


@kernel
def latent_correlations(
    observed: np.ndarray, left: np.ndarray, right: np.ndarray, hermite: np.ndarray, damping: float
) -> np.ndarray:
    """The latent correlation of each pair that reproduces the correlation of its scores.

    Rare values that never meet say little about it, so `damping` pulls such pairs towards 0.
    """
    latent = np.empty(len(observed))
    for pair in range(len(observed)):
        a, b = hermite[left[pair]], hermite[right[pair]]
        if a[0] == 1.0 or b[0] == 1.0:
            latent[pair] = min(max(observed[pair] / ((1 - damping) * a[0] * b[0] + damping), -1.0), 1.0)
            continue
        rho, step = 0.0, 0.5
        for _ in range(12):
            total, power = 0.0, rho
            for m in range(len(a)):
                total += a[m] * b[m] * power
                power *= rho
                if abs(power) < 1e-4:
                    break
            rho += step if (1 - damping) * total + damping * rho < observed[pair] - 1e-12 else -step
            step /= 2
        latent[pair] = rho
    return latent
