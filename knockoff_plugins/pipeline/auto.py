"""The default methods: the sampler from X alone, the statistic from the kind of y, and never by results."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..contract.specs import SamplerSpec, StatisticSpec
from ..inputs.dataset import Dataset
from ..numerics.linalg import chunks, cross, standardise
from .methods import Method, check_sampler_fits, resolve, sampler_needs

# From this many rows a column, the exact construction costs little power.
ROWS_PER_COLUMN_FOR_EXACT = 10
ROWS_EXAMINED = 2000
FEW_VALUES = 20


def choose_sampler(
    choice: Any, options: Mapping[str, Any] | None, data: Dataset, copies: int
) -> Method[SamplerSpec]:
    """The user's sampler, or for "auto" the one that suits X."""
    needs, reason = sampler_needs(data, copies), ""
    if choice == "auto":
        name, reason = _sampler_for(data, needs, copies, set(options or ()))
        choice = f"builtin:{name}"
    method = resolve(SamplerSpec, choice, options, reason)
    check_sampler_fits(method.spec, needs)
    return method


def _sampler_for(data: Dataset, needs: Mapping[str, str], copies: int, options: set[str]) -> tuple[str, str]:
    n, p = data.X.shape
    if "covariance" in options:
        return "gaussian", "a covariance was specified"
    if cause := needs.get("categorical") or needs.get("missing"):
        return "copula", f"X has {cause}"
    if unusual := np.count_nonzero(not_gaussian(data.X)):
        return "copula", f"{unusual} of {p} columns are not Gaussian"
    p += 0 if data.covariates is None else data.covariates.shape[1]
    if n >= ROWS_PER_COLUMN_FOR_EXACT * p * copies and options <= {"method"}:
        return "conditional", "the columns look Gaussian, and there are enough rows for an exact construction"
    return "gaussian", "the columns look Gaussian"


def not_gaussian(X: np.ndarray) -> np.ndarray:
    """Which columns take few values, or clearly fail the Shapiro-Francia test of normality."""
    rows = X[:: -(-len(X) // ROWS_EXAMINED)]
    n, p = rows.shape
    expected = standardise(ndtri((np.arange(n) + 0.625) / (n + 0.25)))
    # Royston's normal approximation to log(1 − r²), cut so that Gaussian tables rarely fail anywhere.
    u, v = np.log(max(n, 5)), np.log(np.log(max(n, 5)))
    mean, deviation = -1.2725 + 1.0521 * (v - u), 1.0308 - 0.26758 * (v + 2 / u)
    largest_misfit = np.exp(mean - deviation * (ndtri(0.001 / p) - 0.5))
    failed = np.empty(p, bool)
    for part in chunks(p, n):
        ordered = np.sort(rows[:, part].T.copy())
        few_values = np.count_nonzero(np.diff(ordered), axis=1) < min(n / 2, FEW_VALUES)
        failed[part] = few_values | (1 - (cross(standardise(ordered.T), expected) / n) ** 2 > largest_misfit)
    return failed


def choose_statistic(
    choice: Any, options: Mapping[str, Any] | None, response: str, fixed_x: bool
) -> Method[StatisticSpec]:
    """The user's statistic, or for "auto" the one that suits the kind of response."""
    if choice != "auto":
        return resolve(StatisticSpec, choice, options)
    reason = f"y is {response}"
    if fixed_x:
        options = {"transform": "none", **(options or {})}
        return resolve(StatisticSpec, "builtin:mlr", options, "on untransformed y it is valid for fixed-X")
    if response in ("continuous", "binary"):
        return resolve(StatisticSpec, "builtin:mlr", options, reason)
    options = {"straighten": True, "curvature": True, **(options or {})}
    return resolve(StatisticSpec, "builtin:lasso_coefdiff", options, reason)
