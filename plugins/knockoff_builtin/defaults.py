"""What "auto" chooses: the sampler from X alone, the statistic from the kind of y, and never by results."""

from __future__ import annotations

from importlib.util import find_spec

import numpy as np
from scipy.special import ndtri

import knockoff_plugins as kp
from knockoff_plugins.numerics.linalg import chunks, cross, standardise

# Setting any of these asks for the knockoff filter.
OF_THE_FILTER = (
    "sampler",
    "statistic",
    "sampler_options",
    "statistic_options",
    "offset",
    "draws",
    "copies",
    "pfer",
    "kfwer",
)
# From this many rows a column, the exact construction costs little power.
ROWS_PER_COLUMN_FOR_EXACT = 10
ROWS_EXAMINED = 2000
FEW_VALUES = 20


def choose(request: kp.Request) -> kp.Choice:
    """The built-in method that suits the request."""
    return {"rule": _rule, "sampler": _sampler, "statistic": _statistic}[request.role](request)


def _rule(request: kp.Request) -> kp.Choice:
    if named := [keyword for keyword in OF_THE_FILTER if keyword in request.given]:
        return kp.Choice("builtin:threshold", f"{named[0]} was set")
    return kp.Choice("builtin:crt", "no method was named")


def _sampler(request: kp.Request) -> kp.Choice:
    design, needs, options = request.design, request.needs, set(request.options)
    assert design is not None
    n, p = design.X.shape
    if "covariance" in options:
        return kp.Choice("builtin:gaussian", "a covariance was specified")
    if cause := needs.get("categorical") or needs.get("missing"):
        return kp.Choice("builtin:copula", f"X has {cause}")
    if unusual := np.count_nonzero(not_gaussian(design.X)):
        return kp.Choice("builtin:copula", f"{unusual} of {p} columns are not Gaussian")
    if "laws" in needs:
        return kp.Choice("builtin:gaussian", "the columns look Gaussian")
    p += 0 if design.covariates is None else design.covariates.shape[1]
    if n >= ROWS_PER_COLUMN_FOR_EXACT * p * design.copies and options <= {"method"}:
        reason = "the columns look Gaussian, and there are enough rows for an exact construction"
        return kp.Choice("builtin:conditional", reason)
    return kp.Choice("builtin:gaussian", "the columns look Gaussian")


def _statistic(request: kp.Request) -> kp.Choice:
    reason = f"y is {request.response}"
    if request.fixed_x:
        return kp.Choice("builtin:mlr", "on untransformed y it is valid for fixed-X", {"transform": "none"})
    if request.response in ("continuous", "binary"):
        return kp.Choice("builtin:mlr", reason)
    if request.response == "count" and request.adjusted and not request.options:
        return kp.Choice(
            "builtin:mlr", "y is a count with covariates, under which a few rows can rule a Poisson fit"
        )
    if find_spec("glmnet") is None:
        return kp.Choice("builtin:mlr", f"{reason}, and glmstar is not installed")
    return kp.Choice("builtin:lasso_coefdiff", reason, {"straighten": True, "curvature": True})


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
