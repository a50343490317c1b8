"""One regression of any kind of response on complete columns."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from statsmodels.genmod import families

from ...inputs.dataset import Dataset
from ...numerics.linalg import basis, cross, gram, matmul, minus_diagonal, standardise, sums_by
from .likelihoods import Cox, Multinomial, ProportionalOdds

GLM_FAMILIES = {"continuous": families.Gaussian, "binary": families.Binomial, "count": families.Poisson}
LIKELIHOODS = {"multiclass": Multinomial, "ordinal": ProportionalOdds, "survival": Cox}
# A standardised coefficient with this variance has run off to infinity, as when a level has no events.
UNBOUNDED = 100.0
# A fit ends when its deviance changes by SETTLED or less.
MOST_STEPS, SETTLED = 40, 1e-8


@dataclass(frozen=True, eq=False)
class Fit:
    """Coefficients (for a multiclass y, class by class for each column), with their degrees of freedom."""

    coefficients: np.ndarray
    covariance: np.ndarray
    freedom: np.ndarray


def fit(S: np.ndarray, data: Dataset, cautious: bool) -> Fit:
    """Regress y on independent standardised columns. A continuous y is standardised too.

    The covariance is the sandwich with clusters, weights or counts, and otherwise the model's own. `cautious`
    takes the larger of the two for independent rows, as neither is safe alone: the model's variance may be
    wrong, and the sandwich is too small for a rare level.
    """
    (n, width), kind = S.shape, data.outcome.kind
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        params, information, scores, curvatures = _maximised(S, data)
    wanted = slice(width * (len(data.outcome.classes) - 1 if kind == "multiclass" else 1))
    values, vectors = linalg.eigh(information, driver="evd")
    floor = 1e-12 * max(values[-1], 1.0)  # keeps the inverse finite if classes separate
    inverse = matmul(vectors / np.maximum(values, floor), vectors.T)
    by_model, freedom = inverse[wanted, wanted], float(n - width - 1)
    if data.clusters is None and data.weights is None and kind != "count" and not cautious:
        return Fit(params[wanted], by_model, np.full(len(by_model), freedom))
    # A fit draws the residuals towards zero, and most of all in the rows that weigh most in it.
    if data.clusters is not None:
        freedom = max(data.clusters.max() - spent_between(S, data.clusters), 1.0)
        scores = sums_by(data.clusters, scores) * np.sqrt((data.clusters.max() + 1) / freedom)
    elif curvatures is None:
        scores *= np.sqrt(n / freedom)
    else:
        exog = np.column_stack([S, np.ones(n)])
        leverages = curvatures * np.einsum("ij,ij->i", matmul(inverse, exog.T).T, exog)
        scores /= np.maximum(1 - leverages, 0.1)[:, None]
    influence = matmul(scores, inverse[:, wanted])
    sandwich = gram(influence)
    trusted = (by_model.diagonal() < UNBOUNDED) & (data.clusters is not None)
    shortfall = np.where(trusted, 0.0, (by_model - sandwich).diagonal().clip(0))
    covariance = sandwich + np.diag(shortfall)
    # Satterthwaite's degrees of freedom: few, if a few rows or clusters make up the variance.
    effective = 3 * covariance.diagonal() ** 2 / np.maximum(np.sum(np.square(influence**2), axis=0), 1e-300)
    return Fit(params[wanted], covariance, np.minimum(freedom, effective))


def _maximised(S: np.ndarray, data: Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]:
    """The estimates, the information matrix, each row's score, and in a GLM its weight in the information."""
    y, kind = data.outcome.values, data.outcome.kind
    weights = np.ones(len(S)) if data.weights is None else data.weights
    if kind in LIKELIHOODS:
        model = LIKELIHOODS[kind](y, S, weights)
        options = {"method": "minimize", "min_method": "trust-exact", "gtol": 1e-8, "maxiter": 100}
        params = model.fit(model.start(), disp=False, skip_hessian=True, **options).params
        return params, -model.hessian(params), model.score_obs(params), None
    y = standardise(y) if kind == "continuous" else y
    exog = np.column_stack([S, np.ones(len(S))])
    family, offset = GLM_FAMILIES[kind](), 0.0 if data.exposure is None else np.log(data.exposure)
    params, mean = _reweighted_least_squares(family, y, exog, weights, offset)
    # Without a floor, the rounding errors of an exact fit would be tested against each other.
    spare = max(len(y) - len(params), 1)
    scale = max(family.deviance(y, mean, weights) / spare, 1e-16) if kind == "continuous" else 1.0
    curvatures, residuals = weights * family.variance(mean) / scale, weights * (y - mean) / scale
    return params, gram(exog * np.sqrt(curvatures)[:, None]), exog * residuals[:, None], curvatures


def _reweighted_least_squares(
    family: families.Family, y: np.ndarray, X: np.ndarray, weights: np.ndarray, offset: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """The estimates and the means, under the canonical link.

    statsmodels' own fit is slow, since it decomposes the whole table at each step.
    """
    params, mean, deviance = np.zeros(X.shape[1]), family.starting_mu(y), np.inf
    unfitted = family.predict(mean) - offset  # the start is no combination of the columns
    for _ in range(MOST_STEPS):
        curvatures = weights * family.variance(mean)
        information = gram(X * np.sqrt(curvatures)[:, None])
        factor = linalg.cho_factor(minus_diagonal(information, -1e-13 * information.trace()))
        params += linalg.cho_solve(factor, cross(X, weights * (y - mean) + curvatures * unfitted))
        mean, unfitted = family.fitted(matmul(X, params) + offset), 0.0
        before, deviance = deviance, family.deviance(y, mean, weights)
        if abs(before - deviance) <= SETTLED:
            break
    return params, mean


def spent_between(S: np.ndarray, clusters: np.ndarray) -> float:
    """The degrees of freedom that a fit takes from the clusters: 1 for a column constant in each."""
    sums = sums_by(clusters, basis(S)) / np.sqrt(len(S) * np.bincount(clusters))[:, None]
    between = gram(sums)
    return float(2 * np.trace(between) - np.square(between).sum())
