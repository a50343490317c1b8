"""The maxent and mvr s vectors, by damped Newton steps.

`bound` is the matrix that diag(s) must stay below: 2C for one copy. M is bound − diag(s).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, cg

from ..linalg import (
    cholesky,
    gram,
    inverse,
    inverse_from,
    largest_eigenvalue,
    log_det,
    matmul,
    minus_diagonal,
    try_cholesky,
)

State = TypeVar("State")
MOST_STEPS = 200


def minimise(
    x: np.ndarray,
    evaluate: Callable[[np.ndarray], tuple[float, State] | None],
    newton_step: Callable[[np.ndarray, State], tuple[np.ndarray, float]],
    tolerance: float,
) -> np.ndarray:
    """Damped Newton descent on a convex barrier.

    `evaluate` gives the value and what the step needs, or None outside the domain. `newton_step` gives the
    step and the decrease that it predicts. The last step is the first to predict less than `tolerance`.
    """
    while (current := evaluate(x)) is None:
        x = 0.8 * x
    for _ in range(MOST_STEPS):
        step, decrease = newton_step(x, current[1])
        for length in 0.6 ** np.arange(30):
            trial = evaluate(x + length * step)
            # The allowance lets a last step pass whose gain is lost in the rounding of the value.
            if trial is not None and trial[0] <= current[0] - 0.1 * length * decrease + tolerance / 100:
                break
        else:  # rounding hides any further gain
            return x
        x, current = x + length * step, trial
        if decrease < tolerance:
            break
    return x


def start(bound: np.ndarray, copies: int, precision: np.ndarray | None = None) -> np.ndarray:
    """A point near the optimum: each conditional variance, shared among the columns that are tied to it."""
    P = inverse(bound) if precision is None else precision
    pivots = P.diagonal()
    s = 1 / matmul(P * P, 1 / pivots)
    roots = np.sqrt(s)
    largest = largest_eigenvalue(lambda v: roots * matmul(P, roots * v), len(s))
    share = copies / (copies + 1)
    return s * min(share, (1 + share) / 2 / largest)


def _solve(hessian: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """Conjugate gradients, preconditioned by the diagonal; Cholesky where that would be slower."""
    p, roots = len(gradient), np.sqrt(hessian.diagonal())
    if most := p // 20:
        scaled = LinearOperator((p, p), lambda v: matmul(hessian, v / roots) / roots, dtype=float)
        step, unfinished = cg(scaled, -gradient / roots, rtol=np.sqrt(1e-7), maxiter=most)
        if not unfinished:
            return step / roots
    return lapack.dpotrs(cholesky(hessian), -gradient, lower=True)[0]


def _newton(gradient: np.ndarray, coupling: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, float]:
    """The Newton step for the Hessian coupling + diag(own). It overwrites `coupling`."""
    np.einsum("ii->i", coupling)[:] += own
    step = _solve(coupling, gradient)
    return step, -float(np.sum(gradient * step))


def maxent(
    bound: np.ndarray, copies: int, tolerance: float, precision: np.ndarray | None = None
) -> np.ndarray:
    """Maximise copies · Σ log s + log det M. `precision` is the inverse of `bound`, if known."""

    def evaluate(s: np.ndarray) -> tuple[float, np.ndarray] | None:
        factor = try_cholesky(minus_diagonal(bound, s)) if s.min() > 0 else None
        return None if factor is None else (-copies * np.log(s).sum() - log_det(factor), factor)

    def newton_step(s: np.ndarray, factor: np.ndarray) -> tuple[np.ndarray, float]:
        N = inverse_from(factor)
        gradient = N.diagonal() - copies / s
        return _newton(gradient, np.square(N, out=N), copies / s**2)

    return minimise(start(bound, copies, precision), evaluate, newton_step, tolerance * len(bound))


def mvr(bound: np.ndarray, copies: int, tolerance: float, precision: np.ndarray | None = None) -> np.ndarray:
    """Minimise copies² · Σ 1/s + tr M⁻¹."""
    first = 0.9 * start(bound, copies, precision)

    def evaluate(s: np.ndarray) -> tuple[float, np.ndarray] | None:
        factor = try_cholesky(minus_diagonal(bound, s)) if s.min() > 0 else None
        if factor is None:
            return None
        N = inverse_from(factor)
        return copies**2 * np.sum(1 / s) + np.trace(N), N

    def newton_step(s: np.ndarray, N: np.ndarray) -> tuple[np.ndarray, float]:
        coupling = gram(N, 2.0)
        gradient = coupling.diagonal() / 2 - copies**2 / s**2
        return _newton(gradient, np.multiply(coupling, N, out=coupling), 2 * copies**2 / s**3)

    return minimise(first, evaluate, newton_step, tolerance * len(bound) / first.max())
