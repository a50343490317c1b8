"""What a rule receives: the data, the target, and two ways to use the model of X."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..numerics.precision import SparsePrecision
from .problem import Design


@dataclass(frozen=True, eq=False)
class Scores:
    """One draw of knockoffs, scored. For each unit: W, its own score and its best knockoff's.

    `separation` is the distance from its standardised column to a knockoff; in a group, the largest.
    """

    W: np.ndarray
    real: np.ndarray
    knockoff: np.ndarray
    separation: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class ColumnLaws:
    """Each column's law given the others, on one scale: its mean is linear in them.

    Column j less that mean is ``values @ precision[:, j] / precision[j, j]``.

    Attributes
    ----------
    values
        Centred columns of variance about 1, with each missing cell at its expected value. A
        categorical column is an indicator for each level but one.
    owners
        For each of them, its column of `Design.X`, in ascending order.
    precision
        The inverse of their covariance given any covariates: a matrix, or a `SparsePrecision`.
    scale
        What the values are, such as "values" or "normal scores".
    source
        "given" if the law is known and Gaussian, and otherwise "estimated".
    """

    values: np.ndarray
    owners: np.ndarray
    precision: np.ndarray | SparsePrecision
    scale: str = "values"
    source: str = "estimated"


@dataclass(frozen=True, eq=False, kw_only=True)
class Study:
    """The input of a rule. Its arrays are read-only, and the model of X is fitted when first needed.

    Attributes
    ----------
    design
        The features, their groups and the covariates, as a sampler gets them.
    y, response
        As in a `Problem`, but not adjusted for the covariates.
    units
        For each column of ``design.X``, the hypothesis that it belongs to: 0, 1, ...
    names
        The name of each unit.
    fdr
        The target.
    settings
        The user's values of the keywords that the rule's spec `takes`, for those that were set.
    clusters, weights, exposure
        For each row: its cluster 0, 1, ...; its sampling weight; the exposure of its count. Or None.
    statistic
        The name of the statistic that `score` calls, if the rule uses scores.
    score
        ``score(draws)`` samples knockoffs that many times, and gives the `Scores` of each draw.
    laws
        ``laws()`` gives the `ColumnLaws` of the features' own values, then of any other scales.
    guarantee
        ``guarantee()`` says when the knockoffs are valid.
    rng, threads
        The only source of randomness, and how many cores the rule may use.
    """

    design: Design
    y: np.ndarray
    response: str
    units: np.ndarray
    names: list[str]
    fdr: float
    settings: Mapping[str, Any]
    clusters: np.ndarray | None = None
    weights: np.ndarray | None = None
    exposure: np.ndarray | None = None
    statistic: str | None
    score: Callable[[int], list[Scores]]
    laws: Callable[[], list[ColumnLaws]]
    guarantee: Callable[[], str]
    rng: np.random.Generator
    threads: int
