"""Simulated data whose truth is known."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError, require_choice, require_count
from ..pipeline.seeds import stream, to_seed


@dataclass(frozen=True, eq=False)
class Simulation:
    """Features, a response, and the positions of the columns that y depends on."""

    X: np.ndarray
    y: np.ndarray
    support: np.ndarray


def _classes(m: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    utilities = np.outer(m, [-1, 0, 1]) + rng.gumbel(size=(len(m), 3))
    return np.array(["low", "middle", "high"])[utilities.argmax(axis=1)]


def _survival(m: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    event, censoring = rng.exponential(np.exp(-m)), rng.exponential(4.0, len(m))
    return np.column_stack([np.minimum(event, censoring), event <= censoring])


RESPONDERS: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "continuous": lambda m, rng: m + rng.standard_normal(len(m)),
    "binary": lambda m, rng: (m + rng.logistic(size=len(m)) > 0).astype(int),
    "multiclass": _classes,
    "count": lambda m, rng: rng.poisson(np.exp((m / 2 + 1).clip(max=10))),
    "survival": _survival,
}


def respond(m: np.ndarray, kind: str, rng: np.random.Generator) -> np.ndarray:
    """A response of the given kind from the linear predictor m."""
    require_choice("response", kind, RESPONDERS)
    return RESPONDERS[kind](m, rng)


def autoregressive(n: int, p: int, correlation: float, rng: np.random.Generator) -> np.ndarray:
    """Standard Gaussian columns, with correlation ``correlation ** abs(j - k)``."""
    X = rng.standard_normal((p, n))
    for j in range(1, p):
        X[j] = correlation * X[j - 1] + np.sqrt(1 - correlation**2) * X[j]
    return X.T


def simulate(
    n: int = 600,
    p: int = 200,
    *,
    signals: int = 30,
    amplitude: float = 5.0,
    correlation: float = 0.5,
    response: str = "continuous",
    rng: Any = None,
) -> Simulation:
    """AR(1) Gaussian features, with coefficients ±amplitude/√n at random positions.

    Examples
    --------
    >>> simulate(100, 20, signals=3, rng=0).X.shape
    (100, 20)
    """
    require_count("n", n)
    require_count("p", p)
    require_count("signals", signals, 0)
    if signals > p or not -1 < correlation < 1:
        raise InputError("simulate needs signals ≤ p, and a correlation strictly between -1 and 1.")
    generator = stream(to_seed(rng), "simulate")
    X = autoregressive(n, p, correlation, generator)
    support = np.sort(generator.choice(p, signals, replace=False))
    m = X[:, support] @ (generator.choice([-1.0, 1.0], signals) * amplitude / np.sqrt(n))
    return Simulation(X, respond(m, response, generator), support)
