"""Gaussian model-X knockoffs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.numerics.centring import Centred
from knockoff_plugins.numerics.covariance import estimate
from knockoff_plugins.numerics.linalg import cholesky, inverse, matmul, standardise, to_correlation
from knockoff_plugins.numerics.s import METHODS, checked_covariance, require_dense
from knockoff_plugins.numerics.s.law import KnockoffLaw, knockoff_law
from knockoff_plugins.toolkit import require_choice, require_count

GIVEN = "Exact for any y, if the rows of X are independent and Gaussian with the given mean and covariance."
GIVEN_COVARIANCE = (
    "Exact up to the estimated mean, for any y, if the rows of X are independent and Gaussian with the given "
    "covariance."
)


@dataclass(frozen=True, eq=False)
class GaussianSampler:
    """Adds the law's displacement to X, a few rows at a time."""

    centred: Centred
    law: KnockoffLaw
    guarantee: str | None = None

    def noise(self, rng: np.random.Generator) -> np.ndarray:
        n, p = self.centred.X.shape
        return rng.standard_normal((n, p * self.law.copies))

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        knockoffs = self.noise(rng)
        for rows in self.centred.parts():
            self.law.displace(self.centred.rows(rows), knockoffs[rows])
            for block in np.hsplit(knockoffs[rows], self.law.copies):
                block *= self.centred.scales
                block += self.centred.X[rows]
        return knockoffs


def gaussian(
    design: kp.Design,
    *,
    covariance: Any = "autoregression",
    mean: Any = None,
    method: str = "maxent",
    factors: int | None = None,
    unlabelled: Any = None,
) -> GaussianSampler:
    """Fit the sampler.

    Parameters
    ----------
    covariance
        A matrix over the columns of X; or "autoregression", "ledoit_wolf", "graphical_lasso", "isee" or
        "sample"; or a scikit-learn covariance estimator. Estimators see standardised columns.
    mean
        The columns' means, beside a given covariance. By default the sample's.
    method
        How to solve for s: "maxent", "mvr", "sdp", "asdp" or "equi".
    factors
        The number of leading factors under "autoregression". By default it is chosen from X.
    unlabelled
        Further rows of X, without a response, to improve the estimate.
    """
    require_choice("s method", method, METHODS)
    if method == "sdp":
        require_dense(design.X.shape[1], method)
    if not isinstance(covariance, str) and not hasattr(covariance, "fit"):
        if factors is not None or unlabelled is not None:
            raise kp.InputError("factors and unlabelled serve an estimated covariance, but one was given.")
        return _given(design, covariance, mean, method)
    if mean is not None:
        raise kp.InputError("mean can only be given together with a covariance matrix.")
    if factors is not None:
        require_count("factors", factors, 0)
    centred = Centred(design.X, design.covariates)
    S = centred.rows() if unlabelled is None else _with_unlabelled(design, centred, unlabelled)
    model = estimate(S, covariance, factors, max(2, len(S) - centred.basis.shape[1]))
    return GaussianSampler(centred, knockoff_law(model, method, design.copies, design.groups))


def extra_rows(design: kp.Design, unlabelled: Any) -> np.ndarray:
    """Unlabelled rows in the design's columns."""
    if design.covariates is not None:
        raise kp.InputError("unlabelled rows cannot be combined with covariates.")
    return design.origin.encode(unlabelled)


def _with_unlabelled(design: kp.Design, centred: Centred, unlabelled: Any) -> np.ndarray:
    pooled = np.vstack([design.X, extra_rows(design, unlabelled)])
    if np.isnan(pooled.min()):
        raise kp.InputError('The unlabelled rows have missing cells. Use sampler="copula".')
    whole = Centred(pooled)
    centred.means, centred.scales = whole.means, whole.scales
    return standardise(pooled)


def _given(design: kp.Design, covariance: Any, mean: Any, method: str) -> GaussianSampler:
    centred, C = under_given_law(design, covariance, mean, method)
    law = knockoff_law(C, method, design.copies, design.groups)
    return GaussianSampler(centred, law, GIVEN_COVARIANCE if mean is None else GIVEN)


def under_given_law(design: kp.Design, covariance: Any, mean: Any, method: str) -> tuple[Centred, np.ndarray]:
    """X standardised by its given law, and its correlation matrix; both given any covariates."""
    origin, centred = design.origin, Centred(design.X)
    require_dense(origin.width, method)
    full, mean = (
        checked_covariance(origin.align(covariance, "covariance"), origin.width),
        origin.align(mean, "mean"),
    )
    Sigma = full[np.ix_(origin.columns, origin.columns)]
    if mean is not None:
        if np.shape(mean) not in ((), (origin.width,)) or not np.isfinite(mean).all():
            raise kp.InputError(f"mean must hold {origin.width} finite numbers, one for each column of X.")
        mean = np.broadcast_to(np.asarray(mean, dtype=np.float64), origin.width)
        centred.means = mean[origin.columns]
    if design.covariates is not None:
        if (values := origin.covariate_values) is None:
            raise kp.InputError(
                "With a given covariance, only numeric columns of X can be adjusted for as covariates."
            )
        shared = full[np.ix_(origin.covariates, origin.columns)]
        centred.slopes = matmul(inverse(full[np.ix_(origin.covariates, origin.covariates)]), shared)
        centred.basis = values - (values.mean(axis=0) if mean is None else mean[origin.covariates])
        Sigma = Sigma - matmul(shared.T, centred.slopes)
        cholesky(Sigma)
    C, centred.scales = to_correlation(Sigma)
    return centred, C
