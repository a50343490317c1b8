"""R's ``create.*`` functions as samplers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import knockoff_plugins as kp
from knockoff_plugins.numerics.s import checked_covariance
from knockoff_plugins.toolkit import require_choice

from .worker import call, r_seed

S_METHODS = ("asdp", "sdp", "equi")


@dataclass(frozen=True, eq=False)
class RSampler:
    """A call to R that lacks only its seed, and what turns R's answer into knockoffs."""

    create: Callable[..., Any]
    finish: Callable[[Any], Any] = np.asarray
    guarantee: str | None = None

    def sample(self, rng: np.random.Generator) -> Any:
        """One draw of knockoffs."""
        return self.finish(self.create(seed=r_seed(rng)))


def second_order(
    design: kp.Design, method: str = "asdp", shrink: bool = False, timeout: float | None = None
) -> RSampler:
    """R's ``create.second_order``.

    Parameters
    ----------
    method, shrink
        As in R.
    timeout
        Seconds after which R is stopped.
    """
    require_choice("method", method, S_METHODS)
    return RSampler(_bound("knockoff::create.second_order", design, timeout, design.X, method, shrink))


def gaussian(
    design: kp.Design,
    mean: ArrayLike | None = None,
    covariance: ArrayLike | None = None,
    method: str = "asdp",
    timeout: float | None = None,
) -> RSampler:
    """R's ``create.gaussian``, with s solved once for all draws.

    Parameters
    ----------
    mean, covariance
        R's mu and Sigma. The sample's own by default.
    method, timeout
        As for `second_order`.
    """
    require_choice("method", method, S_METHODS)
    mu, Sigma = _moments(design, mean, covariance)
    s = _bound(f"knockoff::create.solve_{method}", design, timeout, Sigma)(seed=r_seed(design.rng))
    create = _bound("knockoff::create.gaussian", design, timeout, design.X, mu, Sigma, method, s)
    exact = "Exact for any y, if the rows of X are independent and Gaussian with the given moments."
    return RSampler(create, guarantee=None if mean is None or covariance is None else exact)


def _moments(design: kp.Design, mean: Any, covariance: Any) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance of the design's columns. Given ones cover all the user's columns."""
    width, columns = design.origin.width, design.origin.columns
    mean, covariance = design.origin.align(mean, "mean"), design.origin.align(covariance, "covariance")
    if mean is not None and (np.shape(mean) != (width,) or not np.isfinite(mean).all()):
        raise kp.InputError(f"mean must hold {width} finite numbers, one for each column of X.")
    mu = design.X.mean(axis=0) if mean is None else np.asarray(mean)[columns]
    if covariance is not None:
        return mu, checked_covariance(covariance, width)[np.ix_(columns, columns)]
    if len(design.X) <= len(columns):
        raise kp.InputError("The sample covariance is singular. Give a covariance, or use r_second_order.")
    return mu, np.atleast_2d(np.cov(design.X, rowvar=False))


def fixed(
    design: kp.Design,
    method: str = "sdp",
    randomize: bool = True,
    intercept: bool = True,
    timeout: float | None = None,
) -> RSampler:
    """R's ``create.fixed``.

    Parameters
    ----------
    method, timeout
        As for `second_order`.
    randomize
        As in R, where it is off by default.
    intercept
        Whether to keep the knockoffs orthogonal to the intercept, which R does not do by itself.
    """
    require_choice("method", method, ("sdp", "equi"))
    n, p = design.X.shape
    if n <= p + intercept:
        raise kp.InputError(f"Fixed-X knockoffs of {p} columns need over {p + intercept} rows, not {n}.")
    X = design.X - design.X.mean(axis=0) if intercept else design.X
    X = np.pad(X, [(0, max(0, 2 * p + intercept - n)), (0, 0)])
    faults = {
        "rows were added, with a response drawn at an estimated noise level": len(X) > n,
        "the knockoffs are not orthogonal to the intercept that statistics fit": not intercept,
    }
    reasons = " and ".join(fault for fault, applies in faults.items() if applies)
    sent = _reflected(X)[1:] if intercept else X
    create = _bound("knockoff::create.fixed", design, timeout, sent, method, None, None, randomize)
    return RSampler(create, partial(_fixed_pair, intercept), f"Approximate: {reasons}." if reasons else None)


def _fixed_pair(intercept: bool, answer: dict[str, np.ndarray]) -> kp.Knockoffs:
    pair = [answer[name].reshape(len(answer[name]), -1) for name in ("X", "Xk")]
    return kp.Knockoffs(*(_reflected(np.pad(X, [(1, 0), (0, 0)])) if intercept else X for X in pair))


def _reflected(X: np.ndarray) -> np.ndarray:
    """X under the reflection that exchanges the intercept's direction with the first row's."""
    normal = np.full(len(X), len(X) ** -0.5)
    normal[0] -= 1
    return X - np.outer(normal, normal @ X * (2 / (normal @ normal)))


def _bound(function: str, design: kp.Design, timeout: float | None, *args: Any) -> Callable[..., Any]:
    return partial(call, function, *args, timeout=timeout, n_jobs=design.threads)
