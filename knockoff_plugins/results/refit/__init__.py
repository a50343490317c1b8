"""The ordinary regression that matches a run: its response, covariates, clusters, weights and exposure.

Importing this imports statsmodels, which is slow, so callers do it at first use.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, stats

from ...errors import InputError
from ...inputs.dataset import Dataset
from ...numerics.linalg import basis, gram, standardise_in_place
from ...parallel.limits import require_memory
from ...pipeline.imputation import imputations, response_terms, standardised_with_gaps
from .models import Fit, fit

IMPUTATIONS = 20


@dataclass(frozen=True)
class Term:
    """A column of the user's table, the level that is compared with its first, and the class of y."""

    column: int
    level: Any = None
    outcome: Any = None


@dataclass(frozen=True, eq=False)
class Refit:
    """Standardised coefficients, and the `units` that turn each into the user's. They follow Student's t."""

    terms: list[Term]
    coefficients: np.ndarray
    covariance: np.ndarray
    freedom: np.ndarray
    units: np.ndarray

    def test(self, places: np.ndarray) -> float:
        """The p-value of Wald's test that these coefficients are all zero."""
        values, freedom = self.coefficients[places], self.freedom[places].min()
        errors = np.sqrt(self.covariance.diagonal()[places])
        precision, rank = linalg.pinvh(
            self.covariance[np.ix_(places, places)] / np.outer(errors, errors), return_rank=True
        )
        wald = (values / errors) @ precision @ (values / errors)
        spare = max(freedom - rank + 1, 1)  # as in Hotelling's test, since the covariance is estimated
        return float(stats.f.sf(wald / rank * spare / freedom, rank, spare))


def refit(data: Dataset, columns: np.ndarray, cautious: bool) -> Refit:
    """Regress y on these columns of the table. A term that earlier ones determine is left out."""
    n, outcome = len(data.X), data.outcome
    classes = outcome.classes[1:] if outcome.kind == "multiclass" else [None]
    adjusted, width = adjusting_terms(data), int(term_counts(data)[columns].sum())
    width += int(np.sum(data.table.incomplete[columns] & (data.table.level_counts()[columns] > 0)))
    size = (width + adjusted.shape[1] + 1) * len(classes)
    if n <= size:
        raise InputError(
            f"A regression with {size} coefficients needs {size + 1} rows or more, but there are {n}."
        )
    require_memory(8.0 * (n + size) * size, f"A regression with {size} coefficients", "Use fewer columns.")
    terms, values = _terms(data, columns)
    S, deviations = standardised_with_gaps(values)
    free = _independent(np.hstack([adjusted, np.nan_to_num(S)]))[adjusted.shape[1] :]
    known, rng = np.hstack([response_terms(outcome), adjusted]), np.random.default_rng(0)
    completed = imputations(S[:, free], known, IMPUTATIONS, rng)
    fits = [fit(np.hstack([each, adjusted]), data, cautious) for each in completed]
    kept = [term for term, is_free in zip(terms, free, strict=True) if is_free]
    shown = np.flatnonzero(np.repeat([term is not None for term in kept], len(classes)))
    scale = standardise_in_place(outcome.values[:, None].copy())[1] if outcome.kind == "continuous" else 1.0
    with np.errstate(over="ignore"):
        units = np.repeat(scale / deviations[free], len(classes))[shown]
    return Refit(
        [Term(term.column, term.level, each) for term in kept if term is not None for each in classes],
        *_pooled(fits, shown),
        units,
    )


def term_counts(data: Dataset) -> np.ndarray:
    """How many terms each of the user's columns makes."""
    return np.maximum(data.table.level_counts() - 1, 1)


def adjusting_terms(data: Dataset) -> np.ndarray:
    """A basis of the covariates. The exposure is an offset here, and not one of them."""
    sources = np.repeat(list(data.terms), list(data.terms.values()))
    if data.covariates is None or set(sources) == {"exposure"}:
        return np.empty((len(data.X), 0))
    return basis(data.covariates[:, sources != "exposure"])


def _terms(data: Dataset, columns: np.ndarray) -> tuple[list[Term | None], np.ndarray]:
    """The terms and their values. The missing cells of a category are a level, which has no `Term`."""
    terms: list[Term | None] = []
    blocks = []
    for j in columns.tolist():
        column, levels = data.table.values[:, [j]], data.table.levels.get(j)
        if levels is None or len(levels) == 2:
            terms.append(Term(j, None if levels is None else levels[1]))
            blocks.append(column)
        else:
            terms += [None, *(Term(j, level) for level in levels[1:])]
            blocks += [np.isnan(column), column == np.arange(1, len(levels))]
    return terms, np.hstack(blocks, dtype=np.float64)


def _independent(S: np.ndarray) -> np.ndarray:
    """Whether each column adds something to those before it."""
    factor = linalg.cholesky(gram(S, 1 / len(S)) + 1e-12 * np.eye(S.shape[1]))
    return factor.diagonal() ** 2 > 1e-8


def _pooled(fits: list[Fit], shown: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Coefficients, covariance and degrees of freedom by Rubin's rules, as in Barnard and Rubin (1999)."""
    estimates, count = np.array([each.coefficients[shown] for each in fits]), len(fits)
    within = np.mean([each.covariance[np.ix_(shown, shown)] for each in fits], axis=0)
    freedom = np.mean([each.freedom[shown] for each in fits], axis=0)
    if count == 1:
        return estimates[0], within, freedom
    between = (1 + 1 / count) * np.atleast_2d(np.cov(estimates.T))
    lost = np.minimum(between.diagonal() / (within + between).diagonal(), 0.999)
    freedom = 1 / (lost**2 / (count - 1) + 1 / (freedom * (1 - lost)))
    return estimates.mean(axis=0), within + between, np.maximum(freedom, 1.0)
