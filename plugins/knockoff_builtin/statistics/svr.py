"""Weights of a linear support vector machine."""

from __future__ import annotations

import threading
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC, LinearSVR

import knockoff_plugins as kp
from knockoff_plugins.numerics.linalg import standardise
from knockoff_plugins.toolkit import require_positive

from .options import has_classes, sklearn_seed, with_covariates

# liblinear keeps one random generator for the whole process, so fits in parallel would not be repeatable.
LIBLINEAR = threading.Lock()


def svr(problem: kp.Problem, penalty: float = 0.1, epsilon: float = 0.1) -> np.ndarray:
    """Absolute weights of a linear-kernel support vector regression, or classifier for classes.

    Parameters
    ----------
    penalty
        The objective is the mean loss plus ``penalty`` · ‖w‖²/2, so the usual cost C is 1/(n · penalty).
    epsilon
        Errors below this many standard deviations of y cost nothing.
    """
    require_positive("penalty", penalty)
    if epsilon != 0:
        require_positive("epsilon", epsilon)
    settings = {"C": 1 / (problem.n * penalty), "random_state": sklearn_seed(problem)}
    if has_classes(problem):
        machine, y = LinearSVC(**settings), problem.y
    else:
        machine, y = LinearSVR(epsilon=epsilon, **settings), standardise(problem.y)
    # An unfinished fit costs some power and no validity.
    with LIBLINEAR, warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        machine.fit(with_covariates(problem), y)
    return np.abs(np.atleast_2d(machine.coef_)).sum(axis=0)[: problem.Z.shape[1]]
