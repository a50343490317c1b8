"""Stages of the statistics other than the lasso's, and of the whole filter.

Where the knockoff package has no such statistic, the reference is built from base R, lars or glmnet.
"""

from __future__ import annotations

import numpy as np

import knockoff_plugins as kp

from ..worker import call
from .case import Case
from .measures import in_distribution, largest_gap
from .sides import Options, ours, theirs
from .stage import Side, Stage

CORRELATION = "function(X, X_k, y, method) contrast(abs(cor(cbind(X, X_k), y, method = method)))"
LEAST_SQUARES = "function(X, X_k, y) contrast(abs(coef(lm(unit(y) ~ X + X_k))[-1]))"
RIDGE = """function(X, X_k, y, penalty) {
  Z <- cbind(X, X_k)
  contrast(abs(solve(crossprod(Z) + diag(nrow(Z) * penalty, ncol(Z)), crossprod(Z, unit(y)))))
}"""
# The package's own routine, on the columns of unit norm that its residual update assumes.
MATCHING_PURSUIT = """function(X, X_k, y) {
  path <- knockoff:::fs(knockoff:::normc(cbind(X, X_k)), y)
  signed_max(length(path) + 1 - order(path))
}"""
EXACT_ENTRY = """function(X, X_k, y, root) {
  fit <- lars::lars(cbind(X, X_k), y, normalize = FALSE)
  knots <- fit$lambda / if (root) sqrt(nrow(X) * head(fit$RSS, -1)) else 1
  signed_max(apply(fit$beta[-1, ] != 0, 2, function(present) max(0, knots[present])))
}"""
# The square-root lasso is the lasso whose penalty is the pivotal one times its own residual's size.
SQRT_LASSO = """function(X, X_k, y) {
  Z <- cbind(X, X_k)
  L <- uniroot(function(L) pnorm(-L) - (L^4 + 2 * L^2) / ncol(Z), c(0, 10), tol = 1e-12)$root
  residual <- y - mean(y)
  for (round in 1:40) {
    penalty <- L * sqrt(2 / nrow(Z) * mean(residual^2))
    fit <- glmnet::glmnet(Z, y, lambda = penalty, standardize = FALSE, control = list(thresh = 1e-14))
    residual <- y - predict(fit, Z)
  }
  contrast(summed(fit$beta))
}"""
FILTER = """function(X, y) {
  statistic <- function(X, X_k, y) knockoff::stat.glmnet_coefdiff(X, X_k, y, cores = 1, nlambda = 50)
  knockoff::knockoff.filter(X, y, statistic = statistic)$statistic
}"""
EXACT = [largest_gap(1e-8)]


def _as_shares(side: Side) -> Side:
    """W over its total size, where the two sides measure importance in different units."""

    def shares(case: Case, seed: int) -> np.ndarray:
        W = side(case, seed)
        return W / (np.abs(W).sum() or 1)

    return shares


def _random(name: str, options: Options | None = None) -> Stage:
    sides = _as_shares(ours(name, options=options)), _as_shares(theirs(f"knockoff::stat.{name}"))
    return Stage(name, *sides, in_distribution(), random=True)


def _our_filter(case: Case, seed: int) -> np.ndarray:
    return kp.knockoff_filter(
        case.X,
        case.y["continuous"],
        sampler="second_order",
        sampler_options={"method": "asdp"},
        statistic="lasso_coefdiff",
        statistic_options={"grid": 50},
        rng=seed,
    ).W


def _r_filter(case: Case, seed: int) -> np.ndarray:
    return call(FILTER, case.X, case.y["continuous"], seed=seed)


def _at_full_rank(name: str, our_side: Side, r_side: Side) -> Stage:
    return Stage(name, our_side, r_side, [largest_gap(1e-6)], obstacle=Case.not_tall)


STAGES = [
    *(
        Stage(name, ours(name), theirs(CORRELATION, options={"method": method}), EXACT)
        for name, method in {"correlation": "pearson", "spearman": "spearman", "kendall": "kendall"}.items()
    ),
    Stage("ridge", ours("ridge", options={"penalty": 0.1}), theirs(RIDGE, options={"penalty": 0.1}), EXACT),
    _at_full_rank("ols", ours("ols"), theirs(LEAST_SQUARES)),
    _at_full_rank("forward_selection", ours("forward_selection"), theirs(MATCHING_PURSUIT)),
    _at_full_rank(
        "forward_selection, omp",
        ours("forward_selection", options={"omp": True}),
        theirs("knockoff::stat.forward_selection", options={"omp": True}),
    ),
    _at_full_rank(
        "lasso_lambdasmax, exact path", ours("lasso_lambdasmax"), theirs(EXACT_ENTRY, options={"root": False})
    ),
    _at_full_rank("sqrt_lasso", ours("sqrt_lasso"), theirs(EXACT_ENTRY, options={"root": True})),
    Stage("sqrt_lasso_coefdiff", ours("sqrt_lasso_coefdiff"), theirs(SQRT_LASSO), [largest_gap(1e-3)]),
    _random("stability_selection"),
    # ranger bootstraps, sets no least size for a leaf, and splits between any two values.
    _random("random_forest", lambda case: {"leaf": 1, "bins": len(case.X), "bootstrap": True}),
    Stage("whole filter", _our_filter, _r_filter, in_distribution(), random=True, obstacle=Case.singular),
]
