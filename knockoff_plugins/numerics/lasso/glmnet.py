"""The lasso of any response kind, through glmnet.

The objective is minus the mean log-likelihood, plus λ‖β‖₁. glmnet cannot resume a path, so each stretch of
penalties is a new call. To keep that cheap it sees only a working set of columns, and the optimality
conditions of the others are checked here.
"""

from __future__ import annotations

import atexit
import os
import threading
import warnings
from typing import Any

import numpy as np
import pandas as pd
from glmnet import CoxNet, FishNet, GaussNet, LogNet, MultiClassNet
from glmnet.paths.fastnet import FastNetControl

from ..counts import PoissonStart
from ..families import FAMILIES
from ..linalg import cross, matmul

SOLVERS = {
    "continuous": GaussNet,
    "binary": LogNet,
    "multiclass": MultiClassNet,
    "count": FishNet,
    "survival": CoxNet,
}
# glmnet's convergence thresholds: its default, and one for the fit that is reported.
ROUGH, EXACT = 1e-7, 1e-12
# Passes over the data in one call. A path that needs more has nearly saturated, and ends there.
MOST_PASSES = 10_000
NO_ENTRY = 1e30
# glmnet keeps its control settings in global variables, as Python does its warning filters.
GLMNET = threading.Lock()
# After Ctrl-C other threads may still be at work, and one that Python ends inside glmnet aborts the process.
atexit.register(GLMNET.acquire)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=GLMNET.acquire, after_in_parent=GLMNET.release, after_in_child=GLMNET.release)


class GlmnetLasso:
    """The lasso of y on centred columns Z, and on unpenalised covariates. See `lasso.Model`."""

    def __init__(
        self,
        Z: np.ndarray,
        y: np.ndarray,
        response: str,
        intercept: bool = True,
        covariates: np.ndarray | None = None,
    ) -> None:
        self.Z, self.response = np.asfortranarray(Z), response
        self.intercept = intercept and response != "survival"
        self.covariates = np.zeros((len(Z), 0)) if covariates is None else covariates
        self.family = FAMILIES[response](y)
        self.strata = self.family.strata()
        self.failed_at = 0.0
        null = self.path()
        self.largest_penalty = float(null.pull.max())
        # The standard deviation of a null column's gradient. The best penalty is seldom far below it.
        self.noise = float(np.sqrt(np.square(null.null_residuals).mean() / len(Z)))

    def path(self, held: np.ndarray | None = None) -> GlmnetPath:
        """A path on all rows but those at the positions `held`."""
        return GlmnetPath(self, np.zeros(0, int) if held is None else held)

    def stride(self, penalties: np.ndarray, done: int) -> int:
        """Go down to the noise level at once, and then nearly halve the penalty at each call."""
        floor = min(0.55 * penalties[max(done - 1, 0)], 0.9 * self.noise)
        return max(1, int(np.sum(penalties[done:] >= floor)))


class GlmnetPath:
    """One training set's solutions. See `lasso.Path`."""

    def __init__(self, model: GlmnetLasso, held: np.ndarray) -> None:
        self.model, self.held = model, held
        self.rows = np.delete(np.arange(len(model.Z)), held)
        self.family = FAMILIES[model.response](model.family.y[self.rows])
        self.start = None
        if model.response == "count" and model.covariates.size and self.family.y.any():
            self.start = PoissonStart(model.family.y, model.covariates, self.rows, model.intercept)
        self.offset = np.zeros(len(model.Z)) if self.start is None else self.start.offset
        # The working set, the penalty of the first entry, and whether glmnet has given up.
        self.columns, self.top, self.ended = np.zeros(0, int), 0.0, False
        self.eta = np.zeros((1, len(model.Z), self.family.classes))
        self.eta += self.family.null_intercept() if model.intercept else 0
        self.beta = np.zeros((1, model.Z.shape[1], self.family.classes))
        if model.covariates.shape[1]:
            self.eta = self._fit(np.array([NO_ENTRY]), EXACT)[1]
        self.null_residuals = self.family.residuals(self.eta[:, self.rows])
        self.pull = self._pulls(self.eta)[0]
        self.top, self.ended = self.pull.max(), False

    def solve(self, penalties: np.ndarray, exact: bool = False) -> np.ndarray:
        """Coefficients, a row for each penalty. A multiclass response adds an axis of classes."""
        beta = self._advance(penalties, EXACT if exact else ROUGH)[0]
        return beta if self.family.classes > 1 else beta[:, :, 0]

    def losses(self, penalties: np.ndarray) -> np.ndarray:
        """Minus the held-out rows' log-likelihood at each penalty."""
        return self.model.family.loss(self._advance(penalties, ROUGH)[1], self.held)

    def _advance(self, penalties: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        """Solve on the working set. Where another column wants to enter, widen it and solve again."""
        betas, etas = [], []
        ratios = self.pull / penalties[-1]
        while len(penalties):
            self.columns = np.union1d(self.columns, np.flatnonzero(ratios > 0.6))
            if 2 * len(self.columns) > len(ratios):
                # Screening now saves less than a second call would cost.
                self.columns = np.arange(len(ratios))
            idle = self.ended or not len(self.columns)
            beta, eta = self._repeat(len(penalties)) if idle else self._fit(penalties, tolerance)
            pulls = self._pulls(eta)
            self.pull = pulls[-1].copy()
            pulls[:, self.columns] = 0
            pulls /= penalties[:, None]
            right = len(penalties) if self.ended else int(np.cumprod(pulls.max(axis=1) <= 1).sum())
            betas.append(beta[:right])
            etas.append(eta[:right])
            penalties, ratios = penalties[right:], pulls.max(axis=0)
        self.beta, self.eta = beta[-1:], eta[-1:]
        return np.concatenate(betas), np.concatenate(etas)

    def _pulls(self, eta: np.ndarray) -> np.ndarray:
        """The size of each column's gradient, for each fit."""
        fits, n, classes = eta.shape
        residuals = np.zeros((fits, classes, n))
        residuals[:, :, self.rows] = self.family.residuals(eta[:, self.rows]).transpose(0, 2, 1)
        gradients = cross(self.model.Z, residuals.reshape(-1, n).T).T.reshape(fits, classes, -1)
        return np.abs(gradients).max(axis=1) / len(self.rows)

    def _repeat(self, times: int) -> tuple[np.ndarray, np.ndarray]:
        return self.beta.repeat(times, axis=0), self.eta.repeat(times, axis=0)

    def _fit(self, penalties: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients and linear predictors. Past the point where glmnet gives up, its last fit stands."""
        model, classes, width = self.model, self.family.classes, len(self.columns)
        # glmnet needs a penalised column, so the fit of the covariates alone gets one that cannot enter.
        X = model.Z if width == model.Z.shape[1] else model.Z[:, self.columns if width else [0]]
        if model.covariates.size:
            X = np.hstack([X, model.covariates]) if self.start is None else self.start.columns(X)
        penalised = np.arange(X.shape[1]) < max(width, 1)
        training = X.T.take(self.rows, axis=1).T
        # A few larger penalties lead in: from a cold start, a small one converges very slowly.
        lead = penalties[0] * 1.5 ** np.arange(20, 0, -1)
        lead = lead[lead < self.top]
        fit = self._call_glmnet(training, np.append(lead, penalties), penalised, tolerance)
        solved = 0 if fit is None else _solutions(fit) - len(lead)
        self.ended = solved < len(penalties)
        if self.ended and width and fit is not None and fit._fit["jerr"]:
            model.failed_at = max(model.failed_at, penalties[max(solved, 0)])
        if solved < 1:
            return self._repeat(len(penalties))
        steps = len(lead) + np.minimum(np.arange(len(penalties)), solved - 1)
        found = fit.coefs_.reshape(-1, X.shape[1], classes)[steps]
        eta = matmul(X, found.transpose(1, 0, 2).reshape(X.shape[1], -1))
        eta = eta.reshape(len(X), -1, classes).transpose(1, 0, 2)
        beta = np.zeros((len(steps), model.Z.shape[1], classes))
        beta[:, self.columns] = found[:, :width]
        intercepts = model.intercept * fit.intercepts_.reshape(-1, 1, classes)[steps]
        return beta, eta + intercepts + self.offset[:, None]

    def _call_glmnet(
        self, X: np.ndarray, penalties: np.ndarray, penalised: np.ndarray, tolerance: float
    ) -> Any:
        """glmnet's fitted estimator, or None if the training rows' y holds nothing to fit."""
        model, y = self.model, self.family.y
        if not (np.ptp(y) if y.ndim == 1 else y[:, 1].any()):
            return None
        target, columns = y, {}
        if model.response == "survival":  # only the order of times matters, and glmnet refuses a time of 0
            target = pd.DataFrame({"event": pd.Series(y[:, 0]).rank(), "status": y[:, 1]})
        elif self.offset.any():
            target, columns = (
                np.column_stack([y, self.offset[self.rows]]),
                {"response_id": 0, "offset_id": 1},
            )
        solver = SOLVERS[model.response](
            # glmnet scales the penalty factors to a mean of 1.
            lambda_values=penalties * penalised.mean(),
            penalty_factor=penalised.astype(float),
            standardize=False,
            fit_intercept=model.intercept,
            control=FastNetControl(thresh=tolerance, fdev=0, maxit=MOST_PASSES),
            **columns,
        )
        # Its warnings repeat its status, which the caller reads.
        with GLMNET, warnings.catch_warnings(action="ignore"):
            return solver.fit(X, target)


def _solutions(fit: Any) -> int:
    """How many penalties it solved. A status of −k is a failure at the k-th, and one above 0 at all."""
    status = fit._fit["jerr"]
    if status > 0 or not np.isfinite(fit.coefs_).all():
        return 0
    return len(fit.coefs_) if status == 0 else min(len(fit.coefs_), -status % 10_000 - 1)
