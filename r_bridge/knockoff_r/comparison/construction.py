"""Stages that do not score features: the threshold, the s vector and the samplers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np

import knockoff_plugins as kp

from ..worker import call
from .case import Case
from .measures import in_distribution, largest_gap, unequal
from .stage import Stage

Threshold = Callable[[np.ndarray, float, int], float]
Summary = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _thresholds(threshold: Threshold, case: Case, seed: int) -> np.ndarray:
    """At several targets and both offsets, for W with and without ties."""
    W = np.abs(case.y["continuous"] @ case.X) - np.abs(case.y["continuous"] @ case.X_tilde)
    tied = np.sign(W) * np.ceil(10 * np.abs(W) / np.abs(W).max())
    settings = product((W, tied), (0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.8), (0, 1))
    # No entry is 0, so R's threshold of 0 selects the same features as one at the least |W|.
    return np.array([max(threshold(w, fdr, offset), np.abs(w).min()) for w, fdr, offset in settings])


def _s_stage(method: str, name: str, summary: Callable[[np.ndarray], np.ndarray], tolerance: float) -> Stage:
    return Stage(
        f"s by {method}",
        lambda case, seed: summary(kp.solve_s(case.correlation, method=method)),
        lambda case, seed: summary(call(f"knockoff::create.solve_{method}", case.correlation)),
        [largest_gap(tolerance, name)],
    )


def _gram(X: np.ndarray, X_tilde: np.ndarray) -> np.ndarray:
    Z = np.hstack([X, X_tilde])
    return Z.T @ Z


def _our_fixed(case: Case, seed: int) -> np.ndarray:
    drawn = kp.sample_knockoffs(case.X, sampler="fixed", sampler_options={"method": "equi"}, rng=seed)
    return _gram(drawn.X, drawn.X_tilde)


def _r_fixed(case: Case, seed: int) -> np.ndarray:
    drawn = call("knockoff::create.fixed", case.X, "equi")
    return _gram(drawn["X"], drawn["Xk"])


def _joint_moments(X: np.ndarray, X_tilde: np.ndarray) -> np.ndarray:
    """The knockoffs' means, and their products with the features and with each other."""
    return X_tilde.T @ np.column_stack([np.ones(len(X)), X, X_tilde]) / len(X)


def _distances(X: np.ndarray, X_tilde: np.ndarray) -> np.ndarray:
    """Each feature's mean squared distance from its knockoff, which estimates 2s."""
    return np.square(X - X_tilde).mean(axis=0)


def _sampler_stages(name: str, moments: Callable[[Case], dict[str, np.ndarray]]) -> list[Stage]:
    """Both sides use equi, since the SDP's solution need not be unique."""

    def ours(summary: Summary, case: Case, seed: int) -> np.ndarray:
        options = {**moments(case), "method": "equi"}
        return summary(
            case.X, kp.sample_knockoffs(case.X, sampler=name, sampler_options=options, rng=seed).X_tilde
        )

    def theirs(summary: Summary, case: Case, seed: int) -> np.ndarray:
        return summary(
            case.X, call(f"knockoff::create.{name}", case.X, *moments(case).values(), "equi", seed=seed)
        )

    def obstacle(case: Case) -> str | None:
        # The two sides shrink a singular covariance differently.
        return None if moments(case) else case.singular()

    return [
        Stage(
            f"{name} sampler, {of}", partial(ours, f), partial(theirs, f), in_distribution(), True, obstacle
        )
        for of, f in {"joint moments": _joint_moments, "distance to X": _distances}.items()
    ]


STAGES = [
    Stage(
        "threshold",
        partial(_thresholds, lambda W, fdr, offset: kp.threshold(W, fdr=fdr, offset=offset)),
        partial(_thresholds, lambda *args: call("knockoff::knockoff.threshold", *args)[0]),
        [unequal("thresholds")],
    ),
    _s_stage("equi", "s", np.asarray, 1e-4),
    _s_stage("sdp", "the sum of s", np.sum, 1e-4),
    Stage(
        "fixed sampler", _our_fixed, _r_fixed, [largest_gap(1e-5, "the Gram matrix")], obstacle=Case.not_tall
    ),
    *_sampler_stages(
        "gaussian", lambda case: {"mean": np.zeros(case.X.shape[1]), "covariance": case.correlation}
    ),
    *_sampler_stages("second_order", lambda case: {}),
]
