"""Benjamini-Hochberg on least-squares z-scores: the classical method that knockoffs are compared with."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special, stats

from ..errors import InputError, require_level
from ..inputs.dataset import Dataset, make_dataset
from ..numerics.linalg import cross, gram, inverse, matmul, standardise
from ..parallel.limits import require_memory


@dataclass(frozen=True, eq=False)
class BaselineResult:
    """What `benjamini_hochberg` found.

    Attributes
    ----------
    selected, selected_names
        The positions, ascending, and the names of the selected columns.
    z_scores, p_values, q_values
        One for each of the user's columns. A constant column has 0, 1 and 1.
    """

    selected: np.ndarray
    selected_names: list[Hashable]
    z_scores: np.ndarray
    p_values: np.ndarray
    q_values: np.ndarray


def benjamini_hochberg(X: Any, y: Any, *, fdr: float = 0.1) -> BaselineResult:
    """Select by the Benjamini-Hochberg procedure on the coefficients of a least-squares fit.

    The fit has an intercept, and the two-sided p-values come from Student's t. The procedure has no proof
    of FDR control here, because the z-scores of correlated columns are dependent.

    Parameters
    ----------
    X, y
        Complete numeric features, with at least two more rows than columns, and a numeric response.
    fdr
        The target false discovery rate.

    Returns
    -------
    BaselineResult

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 6))
    >>> benjamini_hochberg(X[:, :5], X[:, 2] + X[:, 5], fdr=0.01).selected
    array([2])
    """
    require_level("fdr", fdr)
    data = make_dataset(X, y, response="continuous")
    _require_least_squares(data)
    z, p_values, q_values = np.zeros(len(data.units)), np.ones(len(data.units)), np.ones(len(data.units))
    freedom = len(data.X) - len(data.columns) - 1
    z[data.columns] = _z_scores(standardise(data.X), standardise(data.outcome.values), freedom)
    p_values[data.columns] = 2 * special.stdtr(freedom, -np.abs(z[data.columns]))
    q_values[data.columns] = stats.false_discovery_control(p_values[data.columns])
    selected = np.flatnonzero(q_values <= fdr)
    return BaselineResult(selected, [data.table.names[j] for j in selected], z, p_values, q_values)


def _require_least_squares(data: Dataset) -> None:
    n, p = data.X.shape
    if n < p + 2:
        raise InputError(f"Least squares on {p} columns needs {p + 2} rows or more, but there are {n}.")
    faults = {
        "categorical": data.columns[data.levels > 0],
        "incomplete": data.columns[data.incomplete],
        "duplicated or collinear": np.array(list(data.redundant)),
    }
    for fault, columns in faults.items():
        if len(columns):
            names = data.table.quote(columns)
            raise InputError(f"Least squares cannot test {fault} columns: {names}. knockoff_filter can.")
    require_memory(2 * n * p + 3 * p**2, f"Least squares on {p} columns", "Use fewer columns.")


def _z_scores(X: np.ndarray, y: np.ndarray, freedom: int) -> np.ndarray:
    unscaled = inverse(gram(X), "The correlation matrix of X")
    coefficients = matmul(unscaled, cross(X, y))
    # Without a floor, the rounding errors of an exact fit would be tested against each other.
    variance = max(float(np.sum((y - matmul(X, coefficients)) ** 2)) / freedom, 1e-16)
    return coefficients / np.sqrt(variance * unscaled.diagonal())
