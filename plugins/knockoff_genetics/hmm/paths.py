"""The kernels that draw hidden paths. The last axis of each array is people, so that the loops vectorise.

At site j a haplotype keeps its state with chance `stay[j]`, or jumps: to k with chance `jump[j, k]`.
In state k it carries the counted allele with chance `theta[j, k]`. A genotype is the sum of two haplotypes.
"""

from __future__ import annotations

import numpy as np

from knockoff_plugins.numerics.jit import kernel

# Forward tables are kept for this many sites at a time, and computed again from a checkpoint.
SEGMENT = 32
F32 = np.float32


@kernel
def posterior_paths(
    calls: np.ndarray, stay: np.ndarray, jump: np.ndarray, theta: np.ndarray, uniforms: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Draw both paths given the calls. Returns the states, and whether each was reached by a jump.

    The two have the shape (sites, 2, people), and `uniforms` (sites, 3, people).
    """
    (p, n), K = calls.shape, theta.shape[1]
    pairs, segments = K * (K + 1) // 2, -(-p // SEGMENT)
    tables, margins = np.zeros((SEGMENT + 1, pairs, n), F32), np.ones((SEGMENT + 1, K, n), F32)
    saved_tables, saved_margins = np.empty((segments, pairs, n), F32), np.empty((segments, K, n), F32)
    for s in range(segments):
        _copy(tables[SEGMENT], saved_tables[s])
        _copy(margins[SEGMENT], saved_margins[s])
        if s < segments - 1:
            _forward(
                calls, stay, jump, theta, s * SEGMENT, saved_tables[s], saved_margins[s], tables, margins
            )
    states, jumped = np.zeros((p, 2, n), np.int8), np.ones((p, 2, n), np.bool_)
    for s in range(segments - 1, -1, -1):
        _forward(calls, stay, jump, theta, s * SEGMENT, saved_tables[s], saved_margins[s], tables, margins)
        for j in range(min(p, (s + 1) * SEGMENT) - 1, s * SEGMENT - 1, -1):
            at = j - s * SEGMENT + 1
            _step_back(j, stay, jump, tables[at], margins[at], uniforms[j], states, jumped)
    return states, jumped


@kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for k in range(source.shape[0]):
        for i in range(source.shape[1]):
            target[k, i] = source[k, i]


@kernel
def _forward(
    calls: np.ndarray,
    stay: np.ndarray,
    jump: np.ndarray,
    theta: np.ndarray,
    start: int,
    table: np.ndarray,
    margin: np.ndarray,
    tables: np.ndarray,
    margins: np.ndarray,
) -> None:
    """Fill a segment's tables: the chance of each pair of states given the calls so far, up to scale."""
    K, n = margin.shape
    _copy(table, tables[0])
    _copy(margin, margins[0])
    scale, call, moved = np.empty(n, F32), np.empty(n, F32), np.empty((K, n), F32)
    for j in range(start, min(len(calls), start + SEGMENT)):
        at, b = j - start, stay[j]
        for i in range(n):
            scale[i], call[i] = 0, calls[j, i]
        for k in range(K):
            for i in range(n):
                scale[i] += margins[at, k, i]
        for i in range(n):
            scale[i] = b / scale[i]
        for k in range(K):
            for i in range(n):
                moved[k, i] = margins[at, k, i] * scale[i] + F32(0.5) * jump[j, k]
        for k in range(K):
            for m in range(k + 1):
                pair, to_k, to_m = _pair(k, m), jump[j, k], jump[j, m]
                two, none = theta[j, k] * theta[j, m], (F32(1) - theta[j, k]) * (F32(1) - theta[j, m])
                one = F32(1) - two - none
                before, after, moved_k, moved_m = tables[at, pair], tables[at + 1, pair], moved[k], moved[m]
                for i in range(n):
                    emission = none if call[i] == 0 else F32(1)
                    emission = one if call[i] == 1 else emission
                    emission = two if call[i] == 2 else emission
                    after[i] = emission * (b * scale[i] * before[i] + to_k * moved_m[i] + to_m * moved_k[i])
        for k in range(K):
            total = margins[at + 1, k]
            for i in range(n):
                total[i] = 0
            for m in range(K):
                part = tables[at + 1, _pair(k, m)]
                for i in range(n):
                    total[i] += part[i]


@kernel
def _pair(k: int, m: int) -> int:
    return max(k, m) * (max(k, m) + 1) // 2 + min(k, m)


@kernel
def _step_back(
    j: int,
    stay: np.ndarray,
    jump: np.ndarray,
    table: np.ndarray,
    margin: np.ndarray,
    uniforms: np.ndarray,
    states: np.ndarray,
    jumped: np.ndarray,
) -> None:
    """Draw the states at site j given those at j + 1: first which paths jumped, then from where."""
    K, n = margin.shape
    totals = np.zeros(n, F32)
    for k in range(K):
        for i in range(n):
            totals[i] += margin[k, i]
    for i in range(n):
        k, m, first_jumps, second_jumps = 0, 0, True, True
        if j + 1 < len(states):
            k, m, b = int(states[j + 1, 0, i]), int(states[j + 1, 1, i]), stay[j + 1]
            neither = b * b * table[_pair(k, m), i]
            only_first = b * margin[m, i] * jump[j + 1, k]
            only_second = b * margin[k, i] * jump[j + 1, m]
            both = totals[i] * jump[j + 1, k] * jump[j + 1, m]
            target = uniforms[0, i] * (neither + only_first + only_second + both)
            first_jumps = target >= neither + only_second
            second_jumps = (
                neither <= target < neither + only_second or target >= neither + only_second + only_first
            )
            jumped[j + 1, 0, i], jumped[j + 1, 1, i] = first_jumps, second_jumps
        if first_jumps:
            left = uniforms[1, i] * (totals[i] if second_jumps else margin[m, i])
            for k in range(K):
                left -= margin[k, i] if second_jumps else table[_pair(k, m), i]
                if left < 0:
                    break
        if second_jumps:
            left = uniforms[2, i] * margin[k, i]
            for m in range(K):
                left -= table[_pair(k, m), i]
                if left < 0:
                    break
        states[j, 0, i], states[j, 1, i] = k, m


@kernel
def knockoff_paths(
    states: np.ndarray, stay: np.ndarray, jump: np.ndarray, bounds: np.ndarray, uniforms: np.ndarray
) -> np.ndarray:
    """A knockoff of each Markov path, for groups of adjacent sites (Sesia et al. 2020).

    `states` and `uniforms` have the shape (sites, paths). Group g holds the sites from `bounds[g]` up to
    `bounds[g + 1]`.
    """
    (p, n), K = states.shape, jump.shape[1]
    reach_stay, reach_jump = _reach(stay, jump, bounds)
    knockoffs = np.zeros((p, n), np.int8)
    weights, normaliser = np.empty((K, n), F32), np.empty((K, n), F32)
    for k in range(K):
        normaliser[k] = jump[0, k]
    for g in range(len(bounds) - 1):
        first, ahead = bounds[g], states[min(bounds[g + 1], p - 1)]
        for j in range(first, bounds[g + 1]):
            b, own, real = stay[j], knockoffs[max(j - 1, 0)], states[max(j - 1, 0)]
            for k in range(K):
                a, weight, norm = jump[j, k], weights[k], normaliser[k]
                for i in range(n):
                    weight[i] = a + b * F32(own[i] == k)
                if j == first:
                    for i in range(n):
                        weight[i] *= (a + b * F32(real[i] == k)) / norm[i]
            if j == first:
                _pass_on(weights, reach_stay[j], reach_jump[j], normaliser)
            _draw_towards(weights, ahead, reach_stay[j], reach_jump[j], uniforms[j], knockoffs[j])
    return knockoffs


@kernel
def _reach(stay: np.ndarray, jump: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`stay` and `jump` for all the steps from each site to the first site of the next group."""
    reach_stay, reach_jump = np.zeros_like(stay), np.ones_like(jump)
    for g in range(len(bounds) - 2):
        last = bounds[g + 1] - 1
        for j in range(last, bounds[g] - 1, -1):
            later = F32(1) if j == last else reach_stay[j + 1]
            reach_stay[j] = later * stay[j + 1]
            for k in range(jump.shape[1]):
                reach_jump[j, k] = later * jump[j + 1, k] + (0 if j == last else reach_jump[j + 1, k])
    return reach_stay, reach_jump


@kernel
def _pass_on(weights: np.ndarray, stay: float, jump: np.ndarray, normaliser: np.ndarray) -> None:
    K, n = weights.shape
    totals = np.zeros(n, F32)
    for k in range(K):
        for i in range(n):
            totals[i] += weights[k, i]
    for k in range(K):
        for i in range(n):
            normaliser[k, i] = jump[k] + stay * weights[k, i] / totals[i]


@kernel
def _draw_towards(
    weights: np.ndarray,
    ahead: np.ndarray,
    stay: float,
    jump: np.ndarray,
    uniforms: np.ndarray,
    drawn: np.ndarray,
) -> None:
    """Draw a state in proportion to its weight times its chance of reaching the state `ahead`."""
    K, n = weights.shape
    by_jump, totals = np.empty(n, F32), np.zeros(n, F32)
    for i in range(n):
        by_jump[i] = jump[ahead[i]]
    for k in range(K):
        for i in range(n):
            totals[i] += weights[k, i] * (by_jump[i] + stay * F32(ahead[i] == k))
            weights[k, i] = totals[i]
    for k in range(K - 1):
        for i in range(n):
            drawn[i] += weights[k, i] <= uniforms[i] * totals[i]


@kernel
def emit(states: np.ndarray, theta: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """Fresh calls from both paths' states."""
    p, _, n = states.shape
    calls = np.empty((p, n), np.int8)
    for j in range(p):
        for i in range(n):
            first, second = theta[j, states[j, 0, i]], theta[j, states[j, 1, i]]
            calls[j, i] = (uniforms[j, i] < first * second) + (
                uniforms[j, i] < first + second - first * second
            )
    return calls


@kernel
def count(
    calls: np.ndarray, states: np.ndarray, jumped: np.ndarray, theta: np.ndarray, sums: np.ndarray
) -> None:
    """Add to `sums`, by site and state: the jumps into it, its visits with a call, and their alleles."""
    p, n = calls.shape
    for j in range(p):
        for i in range(n):
            k, m = states[j, 0, i], states[j, 1, i]
            sums[0, j, k] += jumped[j, 0, i]
            sums[0, j, m] += jumped[j, 1, i]
            if calls[j, i] >= 0:
                on_first, on_second = theta[j, k] * (1 - theta[j, m]), theta[j, m] * (1 - theta[j, k])
                share = on_first / (on_first + on_second) if calls[j, i] == 1 else calls[j, i] / 2
                sums[1, j, k] += 1
                sums[1, j, m] += 1
                sums[2, j, k] += share
                sums[2, j, m] += calls[j, i] - share
