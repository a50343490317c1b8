"""Tests of the hypothesis that swapping features with their knockoffs leaves the distribution unchanged.

With independent rows, true knockoffs may be swapped row by row at random. Each p-value below follows from
that alone, so it holds at any sample size and for any kind of column.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import linalg, special, stats

from ..numerics.linalg import chunks

Classifier = Callable[[np.ndarray], np.ndarray]
Learner = Callable[["Pairs", np.random.Generator], Classifier]

# A sum with random signs, divided by its norm, has at most this many times the normal tail
# (Bentkus and Dzindzalieva 2015).
SIGN_SUM_CONSTANT = 3.18
CUTS = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)
BLOCK_COLUMNS = 1000
CLASSIFIER_ROWS, CLASSIFIER_COLUMNS = 4000, 300
SWAPS_PER_ROW = 7


@dataclass(frozen=True)
class Pairs:
    """Real and knockoff columns, and for each a label 0, 1, ... that columns swapped together share."""

    real: np.ndarray
    knockoff: np.ndarray
    groups: np.ndarray

    def ranked(self) -> Pairs:
        """Each value as its quantile in its own column and that column's partner, pooled."""
        n, width = self.real.shape
        ranks = np.empty((2 * n, width), order="F")
        for columns in chunks(width, 2 * n):
            pooled = np.vstack([self.real[:, columns], self.knockoff[:, columns]])
            ranks[:, columns] = (stats.rankdata(pooled, axis=0) - 0.5) / len(pooled)
        real, knockoff = np.split(ranks, 2)
        return Pairs(real, knockoff, self.groups)

    def part(self, rows: np.ndarray | slice = slice(None), columns: slice = slice(None)) -> Pairs:
        return Pairs(self.real[rows, columns], self.knockoff[rows, columns], self.groups[columns])

    def joined(self) -> np.ndarray:
        return np.hstack([self.real, self.knockoff])

    def swapped(self, rng: np.random.Generator) -> np.ndarray:
        """Like `joined`, but each group changes sides in a random half of the rows."""
        labels = np.unique(self.groups, return_inverse=True)[1]
        swap = (rng.random((len(self.real), labels.max() + 1)) < 0.5)[:, labels]
        return np.hstack([np.where(swap, self.knockoff, self.real), np.where(swap, self.real, self.knockoff)])


def sign_sum_p_value(z: np.ndarray, tests: int) -> np.ndarray:
    """A bound on the chance that any of `tests` normalised sums with random signs reaches `z`."""
    return np.minimum(1.0, 2 * tests * SIGN_SUM_CONSTANT * special.ndtr(-z))


def _normalised(sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    return np.abs(sums) / np.sqrt(np.where(squares > 0, squares, np.inf))


def marginal_p_values(ranks: Pairs) -> np.ndarray:
    """Whether each column is distributed as its knockoff. Adjusted for the number of columns."""
    summaries = [
        lambda u: u,
        lambda u: np.abs(u - 0.5),
        *(lambda u, cut=cut: 1.0 * (u > cut) for cut in CUTS),
    ]
    gaps = (summary(ranks.real) - summary(ranks.knockoff) for summary in summaries)
    z = np.array([_normalised(gap.sum(axis=0), np.square(gap).sum(axis=0)) for gap in gaps])
    return sign_sum_p_value(z.max(axis=0), z.size)


def correlation_p_values(ranks: Pairs) -> tuple[np.ndarray, np.ndarray]:
    """Whether each column relates to the others as its knockoff does, and the column where it least does.

    Adjusted for the number of pairs. In a wide table, only columns in the same block are compared.
    """
    width = len(ranks.groups)
    blocks = [slice(start, start + BLOCK_COLUMNS) for start in range(0, width, BLOCK_COLUMNS)]
    z, partners = [], []
    for block in blocks:
        gaps = _correlation_gaps(ranks.part(columns=block))
        z.append(gaps.max(axis=1))
        partners.append(block.start + gaps.argmax(axis=1))
    tests = width * min(width, BLOCK_COLUMNS) * 3 // 2
    return sign_sum_p_value(np.concatenate(z), tests), np.concatenate(partners)


def _correlation_gaps(ranks: Pairs) -> np.ndarray:
    """A swap negates a pair's difference, and leaves its sum and other groups' differences alone."""
    difference, total = ranks.real - ranks.knockoff, ranks.real + ranks.knockoff - 1
    with_totals, with_differences = (
        _normalised(difference.T @ other, np.square(difference).T @ np.square(other))
        for other in (total, difference)
    )
    with_differences[ranks.groups[:, None] == ranks.groups] = 0
    np.fill_diagonal(with_totals, 0)
    return np.maximum(with_totals, with_differences)


def classifier_test(ranks: Pairs, learn: Learner, rng: np.random.Generator) -> tuple[float, float]:
    """How often a classifier prefers a held-out row to a randomly swapped one, and the exact p-value."""
    start = rng.integers(max(1, len(ranks.groups) - CLASSIFIER_COLUMNS + 1))
    columns = slice(start, start + CLASSIFIER_COLUMNS)
    halves = np.array_split(rng.permutation(len(ranks.real))[:CLASSIFIER_ROWS], 2)
    training, held_out = (ranks.part(rows, columns) for rows in halves)
    classify = learn(training, rng)
    versions = [held_out.joined(), *(held_out.swapped(rng) for _ in range(SWAPS_PER_ROW))]
    scores = np.column_stack([classify(version) for version in versions])
    # Two points for each version of its row that a version beats, and one for a tie.
    points = np.rint(2 * stats.rankdata(scores, axis=1) - 2).astype(int)
    chances = reduce(np.convolve, (np.bincount(row) / len(row) for row in points))
    accuracy = points[:, 0].mean() / (2 * SWAPS_PER_ROW)
    return float(accuracy), float(min(1.0, chances[points[:, 0].sum() :].sum()))


def learn_gaussian(training: Pairs, rng: np.random.Generator) -> Classifier:
    """Scores a row by a Gaussian fit to unswapped rows. It adds up many small gaps in correlation."""
    rows = training.joined()
    centre = rows.mean(axis=0)
    ridge = (0.05 + rows.shape[1] / len(rows)) / 12  # Ranks have variance 1/12.
    precision = linalg.inv(np.cov(rows, rowvar=False) + ridge * np.eye(len(centre)))
    return lambda new: -np.sum(((new - centre) @ precision) * (new - centre), axis=1).round(9)


def learn_trees(training: Pairs, rng: np.random.Generator) -> Classifier:
    """Scores a row by boosted trees that tell unswapped rows from swapped ones. It sees nonlinear gaps."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    rows = np.vstack([training.joined(), training.swapped(rng), training.swapped(rng)])
    model = HistGradientBoostingClassifier(
        max_iter=30, learning_rate=0.2, max_bins=16, early_stopping=False, random_state=rng.integers(2**31)
    )
    return model.fit(rows, np.arange(len(rows)) < len(training.real)).decision_function
