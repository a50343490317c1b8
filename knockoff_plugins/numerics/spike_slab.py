"""Gibbs sweeps for spike-and-slab regression: the working fit of both `mlr` and `crt`.

The model: each unit (a column or a group) enters through one of its members. For `mlr` they are the feature
and its knockoffs, and for `crt` the two signs of one column's effect. Given the member, the unit's
coefficients are all 0, or with probability `share` independent N(centre, slab / width). A member's columns
are orthogonal, so its coefficients can be integrated out one by one. A column's *pull* is its coefficient's
conditional mean over its conditional variance.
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
# A watched column moves jointly with at most MOST_JOINED active ones, once in SWEEPS_PER_JOINT_MOVE sweeps.
MOST_JOINED, SWEEPS_PER_JOINT_MOVE = 48, 4


@kernel
def sweep(
    rows: np.ndarray,
    on_gram: bool,
    state: np.ndarray,
    norms: np.ndarray,
    starts: np.ndarray,
    picks: np.ndarray,
    beta: np.ndarray,
    shares: np.ndarray,
    centres: np.ndarray,
    whole_slab: float,
    noise: float,
    pulls: np.ndarray,
    chances: np.ndarray,
    odds: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Update every unit once. Fills `pulls` and `chances`, and adds each member's probability to `odds`.

    `shares`, `centres`, `chances` (of entering) and `odds` are indexed by unit and member. With `on_gram`,
    `rows` is Z'Z and `state` is Z'r, so a null unit costs O(1). Otherwise they are Z' and r. Z has a block of
    columns for each member, or one that they share.
    """
    members = odds.shape[1]
    p = len(beta) if len(norms) > len(beta) else 0  # from one member's columns to the next one's
    evidence, weights = np.empty(members), np.empty(members)
    known_ratio, known_log = 0.0, 0.0
    for unit in range(len(picks)):
        first, last = starts[unit], starts[unit + 1]
        held, slab, active = picks[unit] * p, whole_slab / (last - first), beta[first] != 0.0
        if active and not on_gram:
            for j in range(first, last):
                _subtract(state, rows, held + j, -beta[j])
                beta[j] = 0.0
        top, absent = 0.0, 1.0
        for k in range(members):
            total, mean, absent = 0.0, centres[unit, k], absent - shares[unit, k] / members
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
        spike, total = absent * (np.exp(-top) if top > 0 else 1.0), 0.0
        for k in range(members):
            chances[unit, k] = shares[unit, k] * (np.exp(evidence[k] - top) if evidence[k] < top else 1.0)
            weights[k] = spike + chances[unit, k]
            total += weights[k]
        for k in range(members):
            odds[unit, k] += weights[k] / total
            chances[unit, k] /= total
        draw, pick = rng.random() * total, 0
        while pick < members - 1 and draw >= weights[pick]:
            draw -= weights[pick]
            pick += 1
        for j in range(first, last):
            new = 0.0
            if draw >= spike:
                variance = 1 / (1 / slab + norms[pick * p + j] / noise)
                new = variance * pulls[pick, j] + np.sqrt(variance) * rng.standard_normal()
            if beta[j] != 0.0 and pick * p != held:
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
    p, (units, members) = len(beta), odds.shape
    pulls, chances = np.empty((members, p)), np.empty((units, members))
    shares, centres = np.empty((units, members)), np.empty((units, members))
    for _ in range(sweeps):
        for unit in range(units):
            for k in range(members):  # a group's slab is centred on 0
                shares[unit, k] = prior[SHARE]
                centres[unit, k] = prior[MEAN] * (starts[unit + 1] - starts[unit] == 1)
        sweep(
            rows,
            on_gram,
            state,
            norms,
            starts,
            picks,
            beta,
            shares,
            centres,
            prior[SLAB],
            prior[NOISE],
            pulls,
            chances,
            odds,
            rng,
        )
        active, terms, singles, total, squares, explained = 0, 0, 0, 0.0, 0.0, 0.0
        for unit in range(units):
            width = starts[unit + 1] - starts[unit]
            if beta[starts[unit]] != 0.0:
                active, terms = active + 1, terms + width
                if width == 1:
                    singles, total = singles + 1, total + beta[starts[unit]]
                for j in range(starts[unit], starts[unit + 1]):
                    squares += width * (beta[j] - centres[unit, 0]) ** 2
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


@kernel
def average(
    gram: np.ndarray,
    target: np.ndarray,
    total: float,
    n: float,
    beta: np.ndarray,
    shares: np.ndarray,
    centres: np.ndarray,
    slab: float,
    noise: float,
    watched: np.ndarray,
    burn_in: int,
    sweeps: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float]:
    """Posterior moments under a fixed prior, from Z'Z, Z'y and y'y. `beta` is the chain's state.

    Each column has two members. A `noise` of 0 is estimated along the way. Gives for each member its chance,
    and its coefficient's first and second moment times that chance; and the noise. The moments of the
    `watched` columns come from joint moves.
    """
    p, learn = len(beta), noise == 0
    state, norms, starts = np.empty(p), np.empty(p), np.empty(p + 1, np.int64)
    starts[0] = 0
    for j in range(p):
        state[j], norms[j], starts[j + 1] = target[j] - _dot(gram[j], beta), gram[j, j], j + 1
    picks, pulls, chances, odds = np.zeros(p, np.int64), np.empty((2, p)), np.empty((p, 2)), np.zeros((p, 2))
    for j in range(p):
        picks[j] = beta[j] < 0
    moments, joint, moves, mean_noise = np.zeros((2, 3, p)), np.zeros((2, 3, p)), 0, 0.0
    for turn in range(burn_in + sweeps):
        if learn:
            noise = max(total - _dot(beta, target) - _dot(beta, state), LEAST_NOISE * total) / n
        kept = turn >= burn_in
        for w in range(len(watched) if turn % SWEEPS_PER_JOINT_MOVE == 0 else 0):
            j = watched[w]
            variance = _move_jointly(
                gram, state, picks, beta, j, shares, centres, slab, noise, pulls, chances, rng
            )
            if kept:
                _tally(joint, j, variance, pulls, chances, 1.0)
                moves += w == 0
        sweep(
            gram,
            True,
            state,
            norms,
            starts,
            picks,
            beta,
            shares,
            centres,
            slab,
            noise,
            pulls,
            chances,
            odds,
            rng,
        )
        for j in range(p if kept else 0):
            _tally(moments, j, 1 / (1 / slab + norms[j] / noise), pulls, chances, 1 / sweeps)
        mean_noise += kept * noise / sweeps
    for j in watched:
        for k in range(2):
            for power in range(3):
                moments[k, power, j] = joint[k, power, j] / moves
    return moments, mean_noise


@kernel
def _tally(
    moments: np.ndarray, j: int, variance: float, pulls: np.ndarray, chances: np.ndarray, weight: float
) -> None:
    for k in range(2):
        mean, chance = variance * pulls[k, j], weight * chances[j, k]
        moments[k, 0, j] += chance
        moments[k, 1, j] += chance * mean
        moments[k, 2, j] += chance * (mean * mean + variance)


@kernel
def _move_jointly(
    gram: np.ndarray,
    state: np.ndarray,
    picks: np.ndarray,
    beta: np.ndarray,
    j: int,
    shares: np.ndarray,
    centres: np.ndarray,
    slab: float,
    noise: float,
    pulls: np.ndarray,
    chances: np.ndarray,
    rng: np.random.Generator,
) -> float:
    """Update column j while the first active columns make room for it. Gives its conditional variance.

    That integrates their coefficients out. A column that they nearly span could hardly enter or leave alone.
    """
    active, count = np.empty(MOST_JOINED, np.int64), 0
    for k in range(len(beta)):
        if beta[k] != 0.0 and k != j and count < MOST_JOINED:
            active[count], count = k, count + 1
    slopes = _ridge_slopes(gram, active[:count], j, noise / slab)
    information, pull = gram[j, j] / noise, state[j] / noise
    for a in range(count):
        k = active[a]
        information -= slopes[a] * gram[j, k] / noise
        pull -= slopes[a] * (state[k] / noise - (beta[k] - centres[k, picks[k]]) / slab)
    pull, variance = pull + information * beta[j], 1 / (max(information, 0.0) + 1 / slab)
    for k in range(2):
        pulls[k, j] = pull + centres[j, k] / slab
        chances[j, k] = (
            pulls[k, j] ** 2 * variance - centres[j, k] ** 2 / slab + np.log(variance / slab)
        ) / 2
    top = max(0.0, chances[j, 0], chances[j, 1])
    up, down = shares[j, 0] * np.exp(chances[j, 0] - top), shares[j, 1] * np.exp(chances[j, 1] - top)
    total = up + down + (2 - shares[j, 0] - shares[j, 1]) * np.exp(-top)
    chances[j, 0], chances[j, 1], draw, new = up / total, down / total, rng.random() * total, 0.0
    if draw < up + down:
        picks[j] = 0 if draw < up else 1
        new = variance * pulls[picks[j], j] + np.sqrt(variance) * rng.standard_normal()
    step, beta[j] = new - beta[j], new
    if step != 0.0:
        _subtract(state, gram, j, step)
        for a in range(count):
            beta[active[a]] -= step * slopes[a]
            _subtract(state, gram, active[a], -step * slopes[a])
    return variance


@kernel
def _ridge_slopes(gram: np.ndarray, columns: np.ndarray, target: int, ridge: float) -> np.ndarray:
    """Of one column on others, by Cholesky's factorisation with the target as a last row."""
    count = len(columns)
    L = np.empty((count + 1, count))
    for a in range(count + 1):
        row = columns[a] if a < count else target
        for b in range(min(a + 1, count)):
            value = gram[row, columns[b]]
            for c in range(b):
                value -= L[a, c] * L[b, c]
            L[a, b] = np.sqrt(max(value, 0.0) + ridge) if a == b else value / L[b, b]
    slopes = L[count]
    for a in range(count - 1, -1, -1):
        slopes[a] /= L[a, a]
        for b in range(a):
            slopes[b] -= slopes[a] * L[a, b]
    return slopes
