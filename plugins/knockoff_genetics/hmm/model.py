"""Fits the model to unphased calls, and draws knockoffs from it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from . import paths

STATES, ROUNDS, FITTED_ROWS = 16, 40, 1000
# People whose forward tables are held at once.
BATCH = 128
# Bounds that keep every call and every jump possible, as in fastPHASE.
LEAST_THETA, LEAST_JUMP = 1e-3, 1e-4
FIRST_JUMP = 0.05
# Added to each count: a state that nobody visits at a site keeps the SNP's own frequency.
PSEUDOCOUNT = 0.1


@dataclass(frozen=True, eq=False)
class Model:
    """The parameters that `paths` describes, as float32. The first site's `stay` is 0."""

    stay: np.ndarray
    jump: np.ndarray
    theta: np.ndarray

    def posterior(self, calls: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A draw of each person's two paths, and of their jumps."""
        uniforms = rng.random((len(calls), 3, calls.shape[1]), dtype=np.float32)
        return paths.posterior_paths(calls, self.stay, self.jump, self.theta, uniforms)

    def emit(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Calls, from paths."""
        return paths.emit(states, self.theta, rng.random(states.shape[::2], dtype=np.float32))

    def knockoffs(
        self, calls: np.ndarray, bounds: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The calls with their gaps filled from the model, and knockoffs for the groups between `bounds`."""
        filled, knockoffs = calls.copy(), np.empty_like(calls)
        for people, batch in _batches(calls):
            states, _ = self.posterior(batch, rng)
            if batch.min() < 0:
                filled[:, people] = np.where(batch < 0, self.emit(states, rng), batch)
            flat = states.reshape(len(calls), -1)
            uniforms = rng.random(flat.shape, dtype=np.float32)
            copies = paths.knockoff_paths(flat, self.stay, self.jump, bounds, uniforms)
            knockoffs[:, people] = self.emit(copies.reshape(states.shape), rng)
        return filled, knockoffs


def fitted_rows(n: int, rng: np.random.Generator) -> np.ndarray:
    """The people to fit on."""
    return np.sort(rng.permutation(n)[:FITTED_ROWS])


def fit(calls: np.ndarray, rng: np.random.Generator, states: int = STATES, rounds: int = ROUNDS) -> Model:
    """Stochastic EM on a row of calls for each site: draw the paths, count, and estimate again."""
    p, n = calls.shape
    frequency = (np.maximum(calls, 0).sum(axis=1) / (2 * np.maximum((calls >= 0).sum(axis=1), 1)))[:, None]
    theta = (frequency + rng.random((p, states))) / 2
    model = _bounded(np.full(p, FIRST_JUMP), np.ones((p, states)), theta)
    sums = np.zeros((3, p, states))
    for step in range(rounds):
        # The last quarter of the rounds are averaged, which quietens the draws.
        draws = max(1, step + 1 - 3 * rounds // 4)
        sums *= draws > 1
        for _, batch in _batches(calls):
            paths.count(batch, *model.posterior(batch, rng), model.theta, sums)
        jumps, visits, alleles = sums / draws
        theta = (alleles + PSEUDOCOUNT * frequency) / (visits + PSEUDOCOUNT)
        model = _bounded(jumps.sum(axis=1) / (2 * n), jumps + PSEUDOCOUNT, theta)
    return model


def _bounded(jump_rate: np.ndarray, targets: np.ndarray, theta: np.ndarray) -> Model:
    rate = np.clip(jump_rate, LEAST_JUMP, 1)
    rate[0] = 1
    jump = rate[:, None] * targets / targets.sum(axis=1, keepdims=True)
    parts = 1 - rate, jump, np.clip(theta, LEAST_THETA, 1 - LEAST_THETA)
    return Model(*(part.astype(np.float32) for part in parts))


def _batches(calls: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    for start in range(0, calls.shape[1], BATCH):
        people = slice(start, start + BATCH)
        yield people, np.ascontiguousarray(calls[:, people])
