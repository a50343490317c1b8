"""Gibbs sweeps for the spike-and-slab regression of `mlr`.

The model: each unit (a column or a group) enters through one of its members, which are the feature and its
knockoffs. Given the member, the unit's coefficients are all 0, or with probability `share` independent
N(centre, slab / width). A member's columns are orthogonal, so its coefficients can be integrated out one by
one. A column's *pull* is its coefficient's conditional mean over its conditional variance.
"""

from __future__ import annotations

import numpy as np

from .jit import kernel

SHARE, SLAB, NOISE, MEAN = range(4)
# The priors of `run` are weak, and in units of a coefficient's squared standard error. The slab is inverse
# gamma, as if SLAB_WEIGHT effects had been seen whose squares sum to SLAB_SQUARES. It is never below
# LEAST_SLAB, where signal and null look alike. Its centre is normal, as if MEAN_WEIGHT effects of 0 had been
# seen.
SLAB_WEIGHT, SLAB_SQUARES, LEAST_SLAB, MEAN_WEIGHT = 3.0, 20.0, 4.0, 2.0
# The share of signals is uniform, up to MOST_SHARE and to a signal for every ROWS_PER_SIGNAL rows.
MOST_SHARE, ROWS_PER_SIGNAL = 0.9, 3.0
# The noise keeps this share of y's variance, so that an exact fit stays finite.
LEAST_NOISE = 1e-7


@kernel
def sweep(
    rows: np.ndarray,
    on_gram: bool,
    state: np.ndarray,
    norms: np.ndarray,
    starts: np.ndarray,
    picks: np.ndarray,
    beta: np.ndarray,
    prior: np.ndarray,
    odds: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Update every unit once. Adds each member's probability to `odds`, which has a row for each unit.

    With `on_gram`, `rows` is Z'Z and `state` is Z'r, so a null unit costs O(1). Otherwise they are Z' and r.
    Z has a block of columns for each member.
    """
    p, members, share, noise = len(beta), odds.shape[1], prior[SHARE], prior[NOISE]
    evidence, weights, pulls = np.empty(members), np.empty(members), np.empty((members, p))
    known_ratio, known_log = 0.0, 0.0
    for unit in range(len(picks)):
        first, last = starts[unit], starts[unit + 1]
        held, slab, active = picks[unit] * p, prior[SLAB] / (last - first), beta[first] != 0.0
        if active and not on_gram:
            for j in range(first, last):
                _subtract(state, rows, held + j, -beta[j])
                beta[j] = 0.0
        top, mean = 0.0, prior[MEAN] * (last - first == 1)  # a group's slab is centred on 0
        for k in range(members):
            total = 0.0
            for j in range(first, last):
                column = k * p + j
                pull = state[column] if on_gram else _dot(rows[column], state)
                if active and on_gram:
                    for i in range(first, last):
                        pull += rows[held + i, column] * beta[i]
                ratio = slab * norms[column] / noise
                if ratio != known_ratio:
                    known_ratio, known_log = ratio, np.log1p(ratio)
                pulls[k, j] = pull = pull / noise + mean / slab
                total += 0.5 * (pull * pull * slab / (1 + ratio) - mean * mean / slab - known_log)
            evidence[k], top = total, max(top, total)
        spike, total = (1 - share) * (np.exp(-top) if top > 0 else 1.0), 0.0
        for k in range(members):
            weights[k] = spike + share * (np.exp(evidence[k] - top) if evidence[k] < top else 1.0)
            total += weights[k]
        for k in range(members):
            odds[unit, k] += weights[k] / total
        draw, pick = rng.random() * total, 0
        while pick < members - 1 and draw >= weights[pick]:
            draw -= weights[pick]
            pick += 1
        for j in range(first, last):
            new = 0.0
            if draw >= spike:
                variance = 1 / (1 / slab + norms[pick * p + j] / noise)
                new = variance * pulls[pick, j] + np.sqrt(variance) * rng.standard_normal()
            if beta[j] != 0.0 and pick != picks[unit]:
                _subtract(state, rows, held + j, -beta[j])
                beta[j] = 0.0
            if new != beta[j]:
                _subtract(state, rows, pick * p + j, new - beta[j])
                beta[j] = new
        picks[unit] = pick


@kernel
def _subtract(state: np.ndarray, rows: np.ndarray, row: int, amount: float) -> None:
    for i in range(len(state)):
        state[i] -= amount * rows[row, i]


@kernel
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = a[0] * b[0]
    for i in range(1, len(a)):
        total += a[i] * b[i]
    return total


@kernel
def run(
    rows: np.ndarray,
    on_gram: bool,
    target: np.ndarray,
    state: np.ndarray,
    norms: np.ndarray,
    starts: np.ndarray,
    picks: np.ndarray,
    beta: np.ndarray,
    prior: np.ndarray,
    odds: np.ndarray,
    rng: np.random.Generator,
    sweeps: int,
    n: int,
    learn_noise: bool,
) -> None:
    """Sweeps, each followed by draws of the hyperparameters. `target` is `state` when all β are 0."""
    p, units = len(beta), len(odds)
    for _ in range(sweeps):
        sweep(rows, on_gram, state, norms, starts, picks, beta, prior, odds, rng)
        active, terms, singles, total, squares, explained = 0, 0, 0, 0.0, 0.0, 0.0
        for unit in range(units):
            width = starts[unit + 1] - starts[unit]
            if beta[starts[unit]] != 0.0:
                active, terms = active + 1, terms + width
                if width == 1:
                    singles, total = singles + 1, total + beta[starts[unit]]
                for j in range(starts[unit], starts[unit + 1]):
                    squares += width * (beta[j] - prior[MEAN] * (width == 1)) ** 2
                    if on_gram:
                        explained += beta[j] * (target[picks[unit] * p + j] + state[picks[unit] * p + j])
        if learn_noise:  # y is standardised, so y'y = n
            residual = n - explained if on_gram else _dot(state, state)
            prior[NOISE] = max(residual, LEAST_NOISE * n) / (2 * rng.standard_gamma(n / 2))
        error = prior[NOISE] / n
        squares += MEAN_WEIGHT * prior[MEAN] ** 2 + SLAB_SQUARES * error
        prior[SLAB] = max(squares / (2 * rng.standard_gamma((SLAB_WEIGHT + terms) / 2)), LEAST_SLAB * error)
        weight = singles + MEAN_WEIGHT
        prior[MEAN] = (total + np.sqrt(prior[SLAB] * weight) * rng.standard_normal()) / weight
        inside, outside = rng.standard_gamma(1.0 + active), rng.standard_gamma(1.0 + units - active)
        prior[SHARE] = min(inside / (inside + outside), MOST_SHARE, n / (ROWS_PER_SIGNAL * p))
