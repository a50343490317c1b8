"""The default methods: the sampler from X alone, the statistic from the kind of y, and never by results."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import ndtri

from .inputs.dataset import Dataset
from .methods import Method, check_sampler_fits, resolve, sampler_needs
from .numerics.linalg import chunks, cross, standardise
from .specs import SamplerSpec, StatisticSpec

# From this many rows a column, the exact construction costs little power.
ROWS_PER_COLUMN_FOR_EXACT = 10
ROWS_EXAMINED = 2000


def choose_sampler(
    choice: Any, options: Mapping[str, Any] | None, data: Dataset, copies: int
) -> Method[SamplerSpec]:
    """The user's sampler, or for "auto" the one that suits X."""
    needs, reason = sampler_needs(data, copies), ""
    if choice == "auto":
        name, reason = _sampler_for(data, needs, copies, bool(options))
        choice = f"builtin:{name}"
    method = resolve(SamplerSpec, choice, options, reason)
    check_sampler_fits(method.spec, needs)
    return method


def _sampler_for(data: Dataset, needs: Mapping[str, str], copies: int, has_options: bool) -> tuple[str, str]:
    n, p = data.X.shape
    if cause := needs.get("categorical") or needs.get("missing"):
        return "copula", f"X has {cause}"
    if unusual := np.count_nonzero(not_gaussian(data.X)):
        return "copula", f"{unusual} of {p} columns are not Gaussian"
    p += 0 if data.covariates is None else data.covariates.shape[1]
    if n >= ROWS_PER_COLUMN_FOR_EXACT * p * copies and not has_options:
        return "conditional", "the columns look Gaussian, and there are enough rows for an exact construction"
    return "gaussian", "the columns look Gaussian"


def not_gaussian(X: np.ndarray) -> np.ndarray:
    """Which columns clearly fail the Shapiro-Francia test of normality."""
    step = -(-len(X) // ROWS_EXAMINED)
    rows = X[::step]
    n, p = rows.shape
    expected = standardise(ndtri((np.arange(n) + 0.625) / (n + 0.25)))
    fits = [cross(standardise(np.sort(rows[:, part].T.copy()).T), expected) / n for part in chunks(p, n)]
    # Royston's normal approximation to log(1 − r²), cut so that Gaussian tables rarely fail anywhere.
    u, v = np.log(max(n, 5)), np.log(np.log(max(n, 5)))
    mean, deviation = -1.2725 + 1.0521 * (v - u), 1.0308 - 0.26758 * (v + 2 / u)
    return 1 - np.concatenate(fits) ** 2 > np.exp(mean - deviation * (ndtri(0.001 / p) - 0.5))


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
    name = "mlr" if response in ("continuous", "binary") else "lasso_coefdiff"
    return resolve(StatisticSpec, f"builtin:{name}", options, reason)
