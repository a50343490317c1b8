"""Regression with Benjamini-Hochberg: the classical method that knockoffs are compared with."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from ..pipeline.settings import OF_DATA, Settings, takes_settings


@dataclass(frozen=True, eq=False)
class BaselineResult:
    """What `benjamini_hochberg` found.

    Attributes
    ----------
    selected, selected_names
        The positions, ascending, and the names of the selected columns.
    z_scores, p_values, q_values
        One for each of the user's columns. A column that is not tested has 0, 1 and 1. Where several
        coefficients are tested together, z is the positive normal deviate with their p-value.
    """

    selected: np.ndarray
    selected_names: list[Hashable]
    z_scores: np.ndarray
    p_values: np.ndarray
    q_values: np.ndarray


@takes_settings(only=("fdr", "response", *OF_DATA))
def benjamini_hochberg(X: Any, y: Any, **settings: Any) -> BaselineResult:
    """Select by the Benjamini-Hochberg procedure on the Wald tests of one regression on all the columns.

    The regression is that of `Result.effects`: least squares, or a logistic, multinomial, proportional-odds,
    Poisson or Cox model. It needs more rows than terms. The procedure has no proof of FDR control here,
    because the tests of correlated columns are dependent. The keywords are those of `knockoff_filter`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 6))
    >>> benjamini_hochberg(X[:, :5], X[:, 2] + X[:, 5], fdr=0.01).selected
    array([2])
    """
    from ..results.refit import refit

    given = Settings(**settings)
    data = given.dataset(X, y)
    fitted = refit(data, data.columns, cautious=False)
    owners = data.units[[term.column for term in fitted.terms]]
    # The last entries serve the columns that are not tested, whose unit is -1.
    z, p_values, q_values = (np.full(data.units.max() + 2, untested) for untested in (0.0, 1.0, 1.0))
    for unit in np.unique(owners):
        places = np.flatnonzero(owners == unit)
        p_values[unit] = fitted.test(places)
        t = fitted.coefficients[places] / np.sqrt(fitted.covariance.diagonal()[places])
        z[unit] = t[0] if len(places) == 1 else stats.norm.isf(p_values[unit] / 2)
    q_values[:-1] = stats.false_discovery_control(p_values[:-1])
    selected = np.flatnonzero(q_values[data.units] <= given.fdr)
    names = [data.table.names[j] for j in selected]
    return BaselineResult(selected, names, z[data.units], p_values[data.units], q_values[data.units])
