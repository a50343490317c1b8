"""The Gibbs chain of the working fit, on Z'Z, Z'y and y'y.

A coefficient is 0, or with a given share for each sign N(±size, slab). A term's *pull* is its coefficient's
conditional mean over its conditional variance, under a flat prior. A chain gives *sides*: for each sign and
term, the chance of that sign, and the coefficient's first and second moment times that chance.
"""

from __future__ import annotations

import numpy as np

from ..jit import kernel
from ..spike_slab import LEAST_NOISE

# A watched term moves jointly with at most MOST_JOINED active ones, once in SWEEPS_PER_JOINT_MOVE sweeps.
MOST_JOINED, SWEEPS_PER_JOINT_MOVE = 48, 4
# Log odds are lowered to this, which changes no draw and keeps their exponentials finite.
CERTAIN = 100.0
# A blanked term keeps this share of its square, so that one which was all innovation stays well defined.
REMNANT = 1e-5


@kernel
def average(
    gram: np.ndarray,
    target: np.ndarray,
    total: float,
    n: float,
    noise: float,
    beta: np.ndarray,
    shares: np.ndarray,
    size: float,
    slab: float,
    watched: np.ndarray,
    burn_in: int,
    sweeps: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float]:
    """The sides and the noise under a fixed prior. `beta` is the chain's state. A `noise` of 0 is estimated.

    The sides of the terms marked `watched` come from joint moves, in which the active terms make room.
    """
    p, learn, mean_noise, moves = len(beta), noise == 0, 0.0, 0
    state, centres, sides = np.empty(p), np.empty(p), np.zeros((2, 3, p))
    joined, room = np.empty(MOST_JOINED + 1, np.int64), np.empty((MOST_JOINED + 1, MOST_JOINED + 1))
    for j in range(p):
        state[j], centres[j] = target[j], size if beta[j] >= 0 else -size
        for k in range(p):
            state[j] -= gram[j, k] * beta[k]
    for turn in range(burn_in + sweeps):
        if learn:
            left = total
            for j in range(p):
                left -= beta[j] * (target[j] + state[j])
            noise = max(left, LEAST_NOISE * total) / n
        kept, jointly, precision = turn >= burn_in, turn % SWEEPS_PER_JOINT_MOVE == 0, 1 / noise
        mean_noise, moves = mean_noise + kept * noise / sweeps, moves + (kept and jointly)
        for step in range(-p * jointly, p):  # joint moves take the negative steps
            j = step + p * (step < 0)
            if step < 0 and not watched[j]:
                continue
            count = _make_room(gram, beta, j, noise / slab, joined, room) if step < 0 else 0
            information, pull = gram[j, j] * precision, state[j] * precision
            for a in range(count):
                k, slope = joined[a], room[count, a]
                information -= slope * gram[j, k] * precision
                pull -= slope * (state[k] * precision - (beta[k] - centres[k]) / slab)
            pull, variance = pull + information * beta[j], 1 / (max(information, 0.0) + 1 / slab)
            up, down = _chances(pull, variance, shares[j, 0], shares[j, 1], size, slab)
            if kept and watched[j] == (step < 0):
                for side, chance, centre in ((0, up, size), (1, down, -size)):
                    mean = variance * (pull + centre / slab)
                    sides[side, 0, j] += chance
                    sides[side, 1, j] += chance * mean
                    sides[side, 2, j] += chance * (mean * mean + variance)
            draw, new = rng.random(), 0.0
            if draw < up + down:
                centres[j] = size if draw < up else -size
                new = variance * (pull + centres[j] / slab) + np.sqrt(variance) * rng.standard_normal()
            change, beta[j] = new - beta[j], new
            for a in range(count + 1 if change else 0):
                k, amount = (j, change) if a == count else (joined[a], -change * room[count, a])
                beta[k] += amount * (a < count)
                for i in range(p):
                    state[i] -= amount * gram[k, i]
    for side in range(2):
        for power in range(3):
            for j in range(p):
                sides[side, power, j] /= moves if watched[j] else sweeps
    return sides, mean_noise


@kernel
def _chances(
    pull: float, variance: float, up_share: float, down_share: float, size: float, slab: float
) -> tuple[float, float]:
    """Of each sign, with the coefficient integrated out."""
    centre, width = size / slab, np.sqrt(variance / slab)
    for_up = ((pull + centre) ** 2 * variance - size * centre) / 2
    for_down = ((pull - centre) ** 2 * variance - size * centre) / 2
    excess = max(for_up, for_down, CERTAIN) - CERTAIN
    up = up_share * width * np.exp(for_up - excess)
    down = down_share * width * np.exp(max(for_down - excess, -CERTAIN))
    total = up + down + 1 - up_share - down_share
    return up / total, down / total


@kernel
def _make_room(
    gram: np.ndarray, beta: np.ndarray, j: int, ridge: float, joined: np.ndarray, room: np.ndarray
) -> int:
    """List the first active terms in `joined`, and put term j's ridge slopes on them in ``room[count]``.

    Moving along those integrates them out. A term that they nearly span could hardly enter or leave alone.
    """
    count = 0
    for k in range(len(beta)):
        if beta[k] != 0.0 and k != j and count < MOST_JOINED:
            joined[count], count = k, count + 1
    joined[count] = j
    for a in range(count + 1):  # Cholesky's factorisation, with term j as a last row
        for b in range(min(a + 1, count)):
            value = gram[joined[a], joined[b]]
            for c in range(b):
                value -= room[a, c] * room[b, c]
            room[a, b] = 1 / np.sqrt(max(value, 0.0) + ridge) if a == b else value * room[b, b]
    for a in range(count - 1, -1, -1):
        room[count, a] *= room[a, a]  # the diagonal holds its inverse
        for b in range(a):
            room[count, b] -= room[count, a] * room[a, b]
    return count


@kernel
def blanked_moments(
    gram: np.ndarray,
    target: np.ndarray,
    subset: np.ndarray,
    cross: np.ndarray,
    among: np.ndarray,
    own_target: np.ndarray,
    trend: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Z'Z and Z'y of `subset`, whose first terms lose their innovations U, or if no `trend`, everything.

    `cross`, `among` and `own_target` are U'Z, U'U and U'y. A curve goes whole, since its conditional mean is
    a curve in the trend's, and with it the refit could rebuild the trend.
    """
    p, d = len(subset), len(trend)
    G, inner = np.empty((p, p)), np.empty(p)
    for a in range(p):
        inner[a] = target[subset[a]]
        for b in range(p):
            G[a, b] = gram[subset[a], subset[b]]
    for a in range(d):
        inner[a] = (inner[a] - own_target[a]) * trend[a]
        for b in range(a, p):
            value = G[a, b] - cross[a, subset[b]]
            if b < d:
                value = (value - cross[b, subset[a]] + among[a, b]) * trend[b]
            G[a, b] = G[b, a] = value * trend[a]
        G[a, a] += REMNANT * gram[subset[a], subset[a]]
    return G, inner
