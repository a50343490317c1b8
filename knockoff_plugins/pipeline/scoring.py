"""The scoring stage: hide which columns are real, call the statistic, and contrast the scores."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..contract.problem import Knockoffs, Problem
from ..contract.specs import StatisticSpec
from ..contract.study import Scores
from ..inputs.columns import indicators
from ..inputs.table import read_only
from ..numerics.linalg import adjust_in_place, basis, chunks, project_out, standardise_in_place
from ..numerics.ranks import normal_scores
from .methods import Method
from .seeds import stream


@dataclass(frozen=True, eq=False)
class Scorer:
    """A statistic, with the layout of the columns that it will score.

    `levels` and `units` have an entry for each column of X.
    """

    method: Method[StatisticSpec]
    response: str
    levels: np.ndarray
    units: np.ndarray
    seed: int

    def __call__(
        self, knockoffs: Knockoffs, y: np.ndarray, covariates: np.ndarray | None, draw: int, threads: int
    ) -> Scores:
        if self.response == "ordinal":
            return replace(self, response="continuous")(
                knockoffs, normal_scores(1.0 * y), covariates, draw, threads
            )
        copies = knockoffs.X_tilde.shape[1] // len(self.units)
        members = [self._expanded(X) for X in (knockoffs.X, *np.hsplit(knockoffs.X_tilde, copies))]
        units = np.repeat(self.units, np.maximum(self.levels - 1, 1))
        count = units.max() + 1
        # Member k of unit u goes to block places[k, u].
        ordered = np.repeat(np.arange(copies + 1)[:, None], count, axis=1)
        places = stream(self.seed, "shuffle", draw).permuted(ordered, axis=0)
        Z = _shuffled(members, places[:, units])
        if covariates is not None:
            covariates = read_only(basis(covariates))
            y = _adjust(Z, y, covariates, self.response)
        groups = read_only(units) if count < len(units) else None
        rng = stream(self.seed, "statistic", draw)
        problem = Problem(read_only(Z), read_only(y), self.response, rng, copies, groups, covariates, threads)
        scores = self.method.checked(self.method(problem), (Z.shape[1],), "scores")
        by_block = np.array([np.bincount(units, block) for block in np.split(scores, copies + 1)])
        contrasted = contrast(np.take_along_axis(by_block, places, axis=0), self.method.spec.contrast)
        return replace(contrasted, separation=_separation(Z, units))

    def _expanded(self, X: np.ndarray) -> np.ndarray:
        if not self.levels.any():
            return X
        pairs = zip(X.T, self.levels, strict=True)
        return np.hstack([indicators(x, levels) if levels else x[:, None] for x, levels in pairs])


def _shuffled(members: list[np.ndarray], places: np.ndarray) -> np.ndarray:
    n, p = members[0].shape
    Z = np.empty((n, p * len(members)), order="F")
    for member, blocks in zip(members, places, strict=True):
        targets = blocks * p + np.arange(p)
        for rows in chunks(n, p, max(2**16, 128 * p)):  # small enough to transpose within the cache
            Z[rows, targets] = member[rows]
    for columns in chunks(Z.shape[1], n, 2**16):
        standardise_in_place(Z[:, columns])
    return Z


def _separation(Z: np.ndarray, units: np.ndarray) -> np.ndarray:
    """For each unit, the largest distance between a column of the first block and its partner."""
    first, second = Z[:, : len(units)], Z[:, len(units) : 2 * len(units)]
    squares = np.zeros(units.max() + 1)
    np.maximum.at(squares, units, 2 * (len(Z) - np.einsum("ij,ij->j", first, second)))
    return np.sqrt(squares)


def _adjust(Z: np.ndarray, y: np.ndarray, covariates: np.ndarray, response: str) -> np.ndarray:
    """Take the covariates out of Z in place, and give y, without them too if it is continuous."""
    adjust_in_place(Z, covariates)
    if response == "continuous":
        y = y.copy()
        project_out(y, covariates)
    return y


def contrast(scores: np.ndarray, rule: str) -> Scores:
    """W from a row of scores per member, the real one first.

    |W| is the winner's lead over the runner-up, or for "signed_max" its own score. W is positive where the
    real feature wins, and 0 at a tie.
    """
    real, knockoff = scores[0], scores[1:].max(axis=0)
    runner_up, winner = np.sort(scores, axis=0)[-2:]
    size = (
        winner - runner_up
        if rule == "difference"
        else (winner - min(0.0, scores.min())) * (winner > runner_up)
    )
    return Scores(np.sign(real - knockoff) * size + 0.0, real, knockoff)
