"""What the core hands to plugins, and what samplers hand back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Problem:
    """The input of a statistic. Its arrays are read-only.

    Attributes
    ----------
    Z
        p columns, then p partners for each copy, in Fortran order. Each has mean 0 and variance 1, or is
        all zero. Which member of a set is the real feature is hidden.
    y
        Floats in the user's units for a continuous or count response, codes 0, 1, ... for classes, and the
        two columns time and event for survival.
    response
        continuous, binary, multiclass, count or survival.
    rng
        The only source of randomness that a statistic may use.
    copies
        The number of knockoffs of each feature.
    groups
        A label 0, 1, ... for each of the p columns, or None. A group's scores are summed.
    covariates
        Centred, orthogonal columns of variance 1, or None. Z, and a continuous y, are already adjusted for
        them; a model of another response gains power by including them unpenalised.
    threads
        How many cores the statistic may use.
    """

    Z: np.ndarray
    y: np.ndarray
    response: str = "continuous"
    rng: np.random.Generator = field(default_factory=np.random.default_rng)
    copies: int = 1
    groups: np.ndarray | None = None
    covariates: np.ndarray | None = None
    threads: int = 1

    @property
    def n(self) -> int:
        """The number of rows."""
        return self.Z.shape[0]

    @property
    def p(self) -> int:
        """The number of columns in one block of Z."""
        return self.Z.shape[1] // (self.copies + 1)


@dataclass(frozen=True, eq=False)
class Origin:
    """Where a design's columns stand in the user's table, for options that refer to that table.

    Attributes
    ----------
    width
        The number of columns in the user's table.
    columns, covariates
        The positions there of the design's columns, and of covariates taken from it.
    encode
        Turns further rows, laid out like the user's table, into a matrix like ``Design.X``.
    align
        ``align(given, what)`` puts a labelled vector or matrix over the user's columns in their order, by
        name. `what` names it in errors.
    covariate_values
        The covariates as they stand in the user's table, if all are numeric columns of it. Otherwise None.
    labels
        Whether each of the design's columns holds labels. One with two of them has `Design.levels` of 0.
    """

    width: int
    columns: np.ndarray
    covariates: np.ndarray
    encode: Callable[[Any], np.ndarray]
    align: Callable[[Any, str], Any]
    covariate_values: np.ndarray | None
    labels: np.ndarray


@dataclass(frozen=True, eq=False)
class Design:
    """The input of a sampler. It never holds y, and its arrays are read-only.

    Attributes
    ----------
    X
        The features, in the user's units, without constant or redundant columns. NaN is a missing cell.
    levels
        For each column, 0 if it is numeric, or its number of levels if it holds category codes.
    origin
        The link to the user's table.
    rng
        Randomness for fitting.
    copies
        How many simultaneous knockoffs ``sample`` must return.
    groups
        A label 0, 1, ... for each column, or None. A group's columns are swapped together.
    covariates
        Numeric columns to condition on, or None: each covariate's levels, or the terms of its curve.
    threads
        How many cores the sampler may use.
    """

    X: np.ndarray
    levels: np.ndarray
    origin: Origin
    rng: np.random.Generator
    copies: int = 1
    groups: np.ndarray | None = None
    covariates: np.ndarray | None = None
    threads: int = 1

    @cached_property
    def incomplete(self) -> bool:
        """Whether X has missing cells."""
        return bool(np.isnan(self.X.min()))


@dataclass(frozen=True, eq=False)
class Knockoffs:
    """Knockoffs, with the matrix that they belong to.

    Attributes
    ----------
    X
        The features: with missing cells filled in, and for fixed-X centred, scaled and perhaps with added
        rows.
    X_tilde
        One block of knockoffs per copy, side by side. For a user, both are data frames if the table was
        one, or has a categorical column.
    """

    X: Any
    X_tilde: Any
