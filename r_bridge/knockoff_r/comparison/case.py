"""The matrices that both sides are given."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

import knockoff_plugins as kp
from knockoff_plugins.numerics.linalg import standardise
from knockoff_plugins.toolkit import make_dataset, stream

FOLDS = 5
# The least eigenvalue of a correlation matrix that both sides take as not singular.
REGULAR = 1e-4


@dataclass(frozen=True, eq=False)
class Case:
    """Standardised features with one draw of knockoffs, and a response of each kind.

    Attributes
    ----------
    correlation
        That of X, shrunk if it is singular.
    y
        The user's response under its own `kind`, and ones made from its ranks under the others.
    folds
        A fold 1, 2, ... for each row.
    """

    X: np.ndarray
    X_tilde: np.ndarray
    correlation: np.ndarray
    y: dict[str, np.ndarray]
    kind: str
    folds: np.ndarray

    @property
    def Z(self) -> np.ndarray:
        """The features, then their knockoffs."""
        return np.hstack([self.X, self.X_tilde])

    def singular(self) -> str | None:
        """Why the stages that use the sample covariance as it is cannot run."""
        regular = _is_regular(self.X.T @ self.X / len(self.X))
        return None if regular else "the sample covariance is singular or nearly so"

    def not_tall(self) -> str | None:
        """Why the stages that need X and its knockoffs at full rank cannot run."""
        n, p = self.X.shape
        return "needs n > 2p + 1" if n <= 2 * p + 1 else self.singular()


def make_case(X: Any, y: Any, response: str, seed: int) -> Case:
    """Check the user's data, and add what the comparisons need."""
    data, rng = make_dataset(X, y, response=response), stream(seed, "simulate")
    if len(unfit := data.columns[(data.levels > 2) | data.incomplete]):
        raise kp.InputError(
            f"R's knockoff package takes only complete numeric columns. Leave out {data.table.quote(unfit)}."
        )
    n, p = data.X.shape
    if p < 5 or n < 10 * FOLDS:
        raise kp.InputError(f"Parity needs at least {10 * FOLDS} rows and 5 usable columns, not {n} and {p}.")
    S = standardise(data.X)
    sample = S.T @ S / n
    shrunk = 0.9 * sample + 0.1 * np.eye(p)
    drawn = kp.sample_knockoffs(S, sampler="gaussian", sampler_options={"covariance": shrunk}, rng=seed)
    own = data.outcome
    responses = {**_responses(own.values, rng), own.kind: own.values.astype(float)}
    correlation = sample if _is_regular(sample) else shrunk
    return Case(
        S, standardise(drawn.X_tilde), correlation, responses, own.kind, rng.permutation(n) % FOLDS + 1
    )


def _is_regular(correlation: np.ndarray) -> bool:
    return bool(np.linalg.eigvalsh(correlation)[0] > REGULAR)


def _responses(y: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """A response of each kind that depends on X much as y does. Ties in y are broken at random."""
    n = len(y)
    level = (rankdata(rankdata(y.reshape(n, -1)[:, 0], "dense") + rng.random(n) / 2) - 0.5) / n
    score = ndtri(level)
    return {
        "continuous": score,
        "binary": np.floor(2 * level),
        "multiclass": np.floor(3 * level),
        "count": rng.poisson(np.exp(1 + score / 2)).astype(float),
        # Times are rounded, so that the rule for ties is compared too.
        "survival": np.column_stack([np.ceil(20 * np.exp(score / 2)), rng.random(n) < 0.8]),
    }
