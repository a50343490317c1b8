"""The tests of every unit: one for each shape that it has, pooled over its columns and over classes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from knockoff_plugins.numerics.crt.counting import Forecast
from knockoff_plugins.numerics.linalg import chunks, gram
from knockoff_plugins.toolkit import progress

from .examine import Examined, examine
from .screen import screen
from .tails import joint_z
from .terms import CURVE, VALUES, Terms
from .working import Working

TRENDS, RAW_VALUES, CURVES = SHAPES = range(3)
# A batch of units holds about this many cells of innovations, and at most this many units.
BATCH_CELLS, BATCH_UNITS = 6 * 2**20, 150
# Of the units that are no candidates, this many are examined all the same, and stand for the rest.
SAMPLED_UNITS = 32


@dataclass(frozen=True, eq=False)
class Tests:
    """For each test: its unit, its shape and its z-score.

    Those `examined` had a refit of their own. Each has a forecast, and stands for `weights` tests. One that
    stands for several, or was not examined, has only a rough z-score.
    """

    unit: np.ndarray
    shape: np.ndarray
    z: np.ndarray
    examined: np.ndarray
    forecast: Forecast
    weights: np.ndarray


def shapes_of(terms: Terms) -> np.ndarray:
    """The shape of each tested term."""
    kind = terms.kind[: terms.tested]
    return np.select([kind == VALUES, kind == CURVE], [RAW_VALUES, CURVES], TRENDS)


def run_tests(works: Sequence[Working], labels: np.ndarray) -> Tests:
    """`works` has a fit for each response, and `labels` gives the unit of each column of the laws."""
    terms, between = works[0].terms, class_correlation(works)
    unit_of, shapes = labels[terms.source[: terms.tested]], shapes_of(terms)
    _, first, test_of = np.unique(unit_of * len(SHAPES) + shapes, return_index=True, return_inverse=True)
    roughs = [screen(work, labels) for work in works]
    z = _rough_z([rough.z for rough in roughs], test_of)
    weights = _weights(np.bincount(unit_of, np.any([rough.candidate for rough in roughs], axis=0)) > 0)
    order, scored = np.argsort(unit_of, kind="stable"), np.flatnonzero(weights == 1)
    refitted = np.append(scored, np.flatnonzero(weights > 1))
    units = [
        order[start:stop]
        for start, stop in np.searchsorted(unit_of[order], refitted[:, None] + [0, 1]).tolist()
    ]
    examined, sides = [], []
    for k, (unit, found) in enumerate(zip(units, examine_all(works, units, len(scored)), strict=True)):
        tests = test_of[unit].tolist()
        for test in sorted(set(tests)):
            inside = [place for place, each in enumerate(tests) if each == test]
            alone = len(inside) * len(works) == 1
            examined.append(test)
            sides.append(found[0].sides[:, :, inside[0]] if alone else _pooled_sides(found, inside))
            if k < len(scored):
                z[test] = found[0].z[inside[0]] if alone else pooled_z(found, inside, between)
    forecast = Forecast.of(np.stack(sides, axis=2))
    return Tests(
        unit_of[first], shapes[first], z, np.array(examined), forecast, weights[unit_of[first[examined]]]
    )


def _rough_z(roughs: list[np.ndarray], test_of: np.ndarray) -> np.ndarray:
    """The size of each test's z-score. Several are taken as their best, with Bonferroni's correction."""
    best, sizes = np.zeros(test_of.max() + 1), np.bincount(test_of) * len(roughs)
    np.maximum.at(best, test_of, np.abs(roughs).max(axis=0))
    return -ndtri_exp(np.minimum(log_ndtr(-best) + np.log(sizes), np.log(0.5)))


def _weights(candidate: np.ndarray) -> np.ndarray:
    """How many units each stands for: a candidate for itself, and an even sample for the others."""
    weights, others = 1.0 * candidate, np.flatnonzero(~candidate)
    if count := min(len(others), SAMPLED_UNITS):
        weights[others[((np.arange(count) + 0.5) * len(others) / count).astype(int)]] = len(others) / count
    return weights


def examine_all(
    works: Sequence[Working], units: Sequence[np.ndarray], scored: int
) -> Iterator[tuple[Examined, ...]]:
    """Examine each unit, given as its terms, against each response. Only the first `scored` get z-scores."""
    terms, fitted = works[0].terms, [work.chosen for work in works]
    width = int(np.mean([len(unit) for unit in units] or [1]))
    batches = list(chunks(len(units), max(terms.n * width, BATCH_CELLS // BATCH_UNITS), BATCH_CELLS))
    for part in progress(batches, "Testing"):
        # Later units that get a z-score join the fit already, since they may be these units' rivals.
        ahead = max(part.stop, min(part.start + BATCH_UNITS, scored))
        batch, coming = np.concatenate(units[part]), np.concatenate(units[part.start : ahead])
        U = terms.innovations(
            batch, np.repeat(np.arange(len(units[part])), [len(unit) for unit in units[part]])
        )
        for work, chosen in zip(works, fitted, strict=True):
            if not np.isin(batch, work.chosen).all():
                work.use(np.union1d(chosen, coming))
        yield from zip(
            *(examine(work, units[part], U, max(scored - part.start, 0)) for work in works), strict=True
        )


def class_correlation(works: Sequence[Working]) -> np.ndarray:
    """Of one innovation's z-scores for the different responses."""
    scores = np.array([work.residual_score() for work in works])
    return gram(scores.T)


def pooled_z(found: Sequence[Examined], inside: list[int], between: np.ndarray) -> float:
    """One z-score for some of a unit's terms, over all responses."""
    z = np.concatenate([each.z[inside] for each in found])
    within = np.mean([each.correlation[np.ix_(inside, inside)] for each in found], axis=0)
    return joint_z(z, np.kron(between, within))


def _pooled_sides(found: Sequence[Examined], inside: list[int]) -> np.ndarray:
    """The forecast of a pooled z-score, whose sign means nothing: its terms' mean, on both sides alike."""
    chance, first, second = np.mean([each.sides[:, :, inside] for each in found], axis=(0, 3)).T
    return np.array([[chance.mean(), sign * np.abs(first).mean(), second.mean()] for sign in (1, -1)])
