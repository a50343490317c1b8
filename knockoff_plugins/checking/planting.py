"""Plants a response with known causes in a given table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..datasets.simulated import respond
from ..inputs.dataset import Dataset
from ..inputs.response import Response, read_response
from ..numerics.linalg import standardise


def _unchanged(values: np.ndarray) -> np.ndarray:
    return values


def _doubled(m: np.ndarray) -> np.ndarray:
    """A yes or no carries a quarter of the information of a measurement with unit noise."""
    return 2 * m


def _bent(values: np.ndarray) -> np.ndarray:
    return standardise(values + values**2)


def _cubic(m: np.ndarray) -> np.ndarray:
    u = standardise(m)
    return m.std() * standardise(u + u**3 / 3)


@dataclass(frozen=True)
class Scenario:
    """How y arises: each signal passes through `term` and their weighted sum through `link`, before noise."""

    kind: str = "continuous"
    term: Callable[[np.ndarray], np.ndarray] = _unchanged
    link: Callable[[np.ndarray], np.ndarray] = _unchanged
    noisy: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None

    def response(
        self, signals: np.ndarray, weights: np.ndarray, shifts: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        m = self.link(self.term(signals) @ weights) + shifts
        return self.noisy(m, rng.standard_normal(len(m))) if self.noisy else respond(m, self.kind, rng)


SCENARIOS = {
    "linear": Scenario(),
    "nonlinear": Scenario(link=_cubic),
    "curved": Scenario(term=_bent),
    "skewed": Scenario(noisy=lambda m, noise: np.exp(standardise(m + noise))),
    "heteroscedastic": Scenario(noisy=lambda m, noise: m + noise * np.abs(m if m.any() else 1)),
    "binary": Scenario("binary", link=_doubled),
    "ordinal": Scenario("ordinal", noisy=lambda m, noise: np.digitize(standardise(m + noise), [-1, 0, 0.7])),
    **{kind: Scenario(kind) for kind in ("multiclass", "count", "survival")},
}


def plant(
    data: Dataset, scenario: Scenario, signals: int, amplitude: float, rng: np.random.Generator
) -> tuple[Response, np.ndarray]:
    """A response that depends on one column in each of `signals` units, and which units those are."""
    units, levels, n = data.units[data.columns], data.levels, len(data.X)
    order = rng.permutation(len(units))
    representatives = order[np.unique(units[order], return_index=True)[1]]
    chosen = rng.choice(representatives, signals, replace=False)
    columns = np.empty((n, signals))
    for k, j in enumerate(chosen):
        columns[:, k] = _as_signal(data.X[:, j], levels[j], rng)
    weights = rng.choice([-1.0, 1.0], signals) * amplitude / np.sqrt(n)
    shifts = _shifts(data, scenario.kind, rng)
    y = read_response(scenario.response(columns, weights, shifts, rng), scenario.kind, data.table)
    return y, np.isin(np.arange(len(representatives)), units[chosen])


def _shifts(data: Dataset, kind: str, rng: np.random.Generator) -> np.ndarray:
    """What the study's design adds to the linear predictor: each cluster's effect, and a count's exposure."""
    shifts = np.zeros(len(data.X))
    if data.clusters is not None:  # as large as the noise
        shifts += rng.standard_normal(data.clusters.max() + 1)[data.clusters]
    if data.exposure is not None and kind == "count":  # whose log mean is half the predictor
        shifts += 2 * np.log(data.exposure / data.exposure.mean())
    return shifts


def _as_signal(column: np.ndarray, levels: int, rng: np.random.Generator) -> np.ndarray:
    """Standardised values, or a random effect for each level. A missing cell adds nothing."""
    seen, signal = ~np.isnan(column), np.zeros(len(column))
    signal[seen] = standardise(rng.normal(size=levels)[column[seen].astype(int)] if levels else column[seen])
    return signal
