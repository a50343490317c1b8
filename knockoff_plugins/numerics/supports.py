"""Which columns carry the effects, when columns are so correlated that one can stand in for another.

The model is z ~ N(Rb, R), for z-scores z and correlations R. A *support* is the set of columns whose b is not
zero. It is held in slots, each empty or on one column. A Gibbs step lifts one slot's effect and puts it down
on any column, with all sizes integrated out, so it crosses between near copies, as no single-site step can.
"""

from __future__ import annotations

import numpy as np

from .jit import kernel

EMPTY = -1
# Prior variances of an effect in z units, equally likely: from one that is barely seen to a z near 50.
SLABS = np.array([16.0, 64.0, 256.0, 2048.0])
# A column of which the support leaves less than this share unexplained cannot join it in a stepwise search.
LEAST_NEW_VARIANCE = 0.01
# Each chain starts with every slot filled, so that two effects are not mistaken for one that lies between.
CROWDED_SWEEPS, SETTLING_SWEEPS, KEPT_SWEEPS = 5, 15, 100


def sample_supports(
    z: np.ndarray, R: np.ndarray, slots: int, rng: np.random.Generator, chains: int = 8
) -> np.ndarray:
    """Posterior draws of the support: a row for each, holding every slot's column or `EMPTY`."""
    z, R = np.ascontiguousarray(z, dtype=float), np.ascontiguousarray(R, dtype=float)
    sweeps = CROWDED_SWEEPS + SETTLING_SWEEPS + KEPT_SWEEPS
    draws = [_chain(z, R, rng.random((sweeps, slots, 2)))[-KEPT_SWEEPS:] for _ in range(chains)]
    return np.concatenate(draws)


def given(z: np.ndarray, R: np.ndarray, support: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What is left of each z once the support is regressed out, and the variance of that."""
    slopes = np.linalg.solve(R[np.ix_(support, support)], R[support])
    return z - z[support] @ slopes, np.diag(R) - np.einsum("kj,kj->j", R[support], slopes)


def explained(z: np.ndarray, R: np.ndarray, support: np.ndarray) -> float:
    """The chi-square of the support's joint fit, b'Rb."""
    return float(z[support] @ np.linalg.solve(R[np.ix_(support, support)], z[support]))


def stepwise(
    z: np.ndarray,
    R: np.ndarray,
    cut: float,
    start: np.ndarray | None = None,
    barred: np.ndarray | None = None,
    most: int | None = None,
) -> np.ndarray:
    """A support in which each column has a conditional |z| above `cut`, and no other would.

    It begins at `start`, never takes a `barred` column, and stops growing at `most` columns.
    """
    allowed = np.ones(len(z), dtype=bool)
    if barred is not None:
        allowed[barred] = False
    support = [] if start is None else [int(j) for j in start if allowed[j]]
    for _ in range(4 * len(z)):  # Each step raises the penalised fit, so this only bounds rounding.
        chosen = np.array(support, dtype=int)
        inverse = np.linalg.inv(R[np.ix_(chosen, chosen)])
        losses = (inverse @ z[chosen]) ** 2 / np.diag(inverse)
        if support and losses.min() < cut**2:
            support.pop(int(losses.argmin()))
            continue
        left, variance = given(z, R, chosen)
        usable = allowed & (variance > LEAST_NEW_VARIANCE * np.diag(R))
        gains = np.where(usable, left**2 / np.where(usable, variance, 1), 0)
        if gains.max() <= cut**2 or len(support) >= (most or len(z)):
            break
        support.append(int(gains.argmax()))
    return np.array(support, dtype=int)


@kernel
def _chain(z: np.ndarray, R: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """With S the support and A = R_SS + diag(1/slab): `inverse` is A⁻¹, and `slopes` is A⁻¹ R_S."""
    sweeps, slots, _ = uniforms.shape
    p = len(z)
    column, slab = np.full(slots, EMPTY), np.full(slots, SLABS[0])
    inverse, slopes = np.zeros((slots, slots)), np.zeros((slots, p))
    left, variance = z.copy(), np.diag(R).copy()
    freed_left, freed_variance, weights = np.empty(p), np.empty(p), np.empty(p)
    draws = np.empty((sweeps, slots), dtype=np.int32)
    for sweep in range(sweeps):
        for s in range(slots):
            old = column[s]
            size = 0.0
            for t in range(slots):
                if column[t] != EMPTY:
                    size += inverse[s, t] * z[column[t]]
            spread = 0.0 if old == EMPTY else 1 / inverse[s, s]
            for j in range(p):
                freed_left[j] = left[j] + slopes[s, j] * size * spread
                freed_variance[j] = max(variance[j] + slopes[s, j] ** 2 * spread, 0.0)
            new_slab = _draw_slab(old, freed_left, freed_variance, uniforms[sweep, s, 0])
            others = np.sum(column != EMPTY) - (old != EMPTY)
            # The share of filled slots has a Beta(1, 2) prior, which is integrated out.
            odds = 1e6 if sweep < CROWDED_SWEEPS else (others + 1) / (slots - others + 1)
            new = _draw_column(freed_left, freed_variance, new_slab, odds, uniforms[sweep, s, 1], weights)
            if new == old and (new == EMPTY or new_slab == slab[s]):
                continue
            left[:], variance[:] = freed_left, freed_variance
            if old != EMPTY:
                _lift(s, inverse, slopes)
            column[s] = EMPTY
            if new != EMPTY:
                _put(s, new, new_slab, R, column, inverse, slopes, left, variance)
            column[s], slab[s] = new, new_slab
        draws[sweep] = column
    return draws


@kernel
def _draw_slab(column: int, left: np.ndarray, variance: np.ndarray, uniform: float) -> float:
    log_weights = np.zeros(len(SLABS))
    if column != EMPTY:
        log_weights = 0.5 * left[column] ** 2 / (variance[column] + 1 / SLABS)
        log_weights -= 0.5 * np.log1p(SLABS * variance[column])
    totals = np.cumsum(np.exp(log_weights - log_weights.max()))
    return SLABS[np.searchsorted(totals, uniform * totals[-1])]


@kernel
def _draw_column(
    left: np.ndarray, variance: np.ndarray, slab: float, odds: float, uniform: float, weights: np.ndarray
) -> int:
    """A column in proportion to its Bayes factor, or none."""
    p = len(left)
    top = 0.0
    for j in range(p):
        weights[j] = 0.5 * left[j] ** 2 / (variance[j] + 1 / slab)
        top = max(top, weights[j])
    total = 0.0
    for j in range(p):
        if weights[j] > top - 20:  # Smaller terms change no draw.
            total += np.exp(weights[j] - top) / np.sqrt(1 + slab * variance[j])
        weights[j] = total
    target = uniform * (total + np.exp(-top) * p / odds)
    return np.searchsorted(weights, target, side="right") if target < total else EMPTY


@kernel
def _lift(s: int, inverse: np.ndarray, slopes: np.ndarray) -> None:
    for t in range(len(inverse)):
        if t != s and inverse[t, s] != 0:
            share = inverse[t, s] / inverse[s, s]
            for j in range(slopes.shape[1]):
                slopes[t, j] -= share * slopes[s, j]
            for u in range(len(inverse)):
                inverse[t, u] -= share * inverse[s, u]
    inverse[s, :], inverse[:, s], slopes[s, :] = 0.0, 0.0, 0.0


@kernel
def _put(
    s: int,
    new: int,
    slab: float,
    R: np.ndarray,
    column: np.ndarray,
    inverse: np.ndarray,
    slopes: np.ndarray,
    left: np.ndarray,
    variance: np.ndarray,
) -> None:
    p, slots = len(left), len(column)
    fresh = R[new].copy()  # Covariances with the part of the new column that the support does not explain.
    for t in range(slots):
        if column[t] != EMPTY:
            link = R[new, column[t]]
            for j in range(p):
                fresh[j] -= link * slopes[t, j]
    spread = variance[new] + 1 / slab
    size = left[new] / spread
    for j in range(p):
        left[j] -= fresh[j] * size
        variance[j] -= fresh[j] ** 2 / spread
    shares = slopes[:, new].copy()
    shares[s] = -1.0
    for t in range(slots):
        if shares[t] != 0:
            for j in range(p):
                slopes[t, j] -= shares[t] / spread * fresh[j]
            for u in range(slots):
                inverse[t, u] += shares[t] * shares[u] / spread
