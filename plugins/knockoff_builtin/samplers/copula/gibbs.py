"""Gibbs sweeps over the latent Gaussian values, each confined to its cell's rank interval.

The model is a network: with L = I − B, the innovations E = LZ are independent. A node's conditional law
involves only its own innovation and its children's, which are kept current.
"""

from __future__ import annotations

import numpy as np

from knockoff_plugins.numerics.jit import kernel


@kernel
def truncated_normal(low: float, high: float, rng: np.random.Generator) -> float:
    """A standard normal between two bounds, by rejection (Robert 1995)."""
    sign = 1.0
    if high < -low:
        low, high, sign = -high, -low, -1.0
    rate = (low + np.sqrt(low * low + 4)) / 2 if low > 0.2 else 0.0
    narrow = (high - low) * max(rate, 0.6) < 1.2
    while True:
        if narrow:
            z = low + (high - low) * rng.random()
            accepted = 2 * rng.standard_exponential() >= z * z - max(low, 0.0) ** 2
        elif rate > 0:
            z = low + rng.standard_exponential() / rate
            accepted = z <= high and 2 * rng.standard_exponential() >= (z - rate) ** 2
        else:
            z = rng.standard_normal()
            accepted = low <= z <= high
        if accepted:
            return sign * z


@kernel
def sweep(
    Z: np.ndarray,
    E: np.ndarray,
    nodes: np.ndarray,
    starts: np.ndarray,
    children: np.ndarray,
    entries: np.ndarray,
    variances: np.ndarray,
    codes: np.ndarray,
    cuts: np.ndarray,
    pinned: np.ndarray,
    forward: bool,
    noise: float,
    rng: np.random.Generator,
) -> None:
    """Redraw each of `nodes` in turn. `starts`, `children` and `entries` are L by columns.

    The last rows of Z have `codes`; any before them are unbounded. A `pinned` variable moves only where
    it is missing. A `forward` sweep ignores children. `noise` is 1, or 0 for no randomness.
    """
    n, roots = Z.shape[1], len(Z) - len(codes)
    change = np.empty(n)
    for j in nodes:
        precision, row = 0.0, Z[j]
        for i in range(n):
            change[i] = 0.0
        for e in range(starts[j], starts[j + 1]):
            if not forward or children[e] == j:
                weight, innovation = entries[e] / variances[children[e]], E[children[e]]
                precision += weight * entries[e]
                for i in range(n):
                    change[i] -= weight * innovation[i]
        deviation = noise / np.sqrt(precision)
        for i in range(n):
            mean = row[i] + change[i] / precision
            value = mean + deviation * rng.standard_normal()
            code = codes[j - roots, i] if j >= roots else -1
            if code >= 0 and pinned[j - roots]:
                value = row[i]
            elif code >= 0 and not cuts[code] < value < cuts[code + 1]:
                low, high = (cuts[code] - mean) / deviation, (cuts[code + 1] - mean) / deviation
                value = mean + deviation * truncated_normal(low, high, rng)
            change[i], row[i] = value - row[i], value
        for e in range(starts[j], starts[j + 1]):
            entry, innovation = entries[e], E[children[e]]
            for i in range(n):
                innovation[i] += entry * change[i]
