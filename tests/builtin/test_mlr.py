from itertools import product

import numpy as np
import pytest
from scipy.stats import multivariate_normal

import knockoff_plugins as kp
from knockoff_builtin.statistics import mlr
from knockoff_plugins.datasets import simulate
from knockoff_plugins.numerics.spike_slab import sweep


@pytest.mark.parametrize("on_gram", [True, False])
def test_sweeps_reach_the_exact_posterior(on_gram):
    """One feature and one group of two, three members each, against enumeration."""
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(12, 9)) + rng.normal(size=(12, 1))
    for k in range(3):
        Z[:, 3 * k + 1 : 3 * k + 3] = 3 * np.linalg.qr(Z[:, 3 * k + 1 : 3 * k + 3])[0]
    y, (share, slab, noise, mean) = Z[:, 0] + Z[:, 4] + rng.normal(size=12), (0.4, 0.8, 1.5, 0.3)
    exact = np.zeros((3, 3))
    for a, b, first, second in product(range(3), range(3), (0, 1), (0, 1)):
        single, pair = first * Z[:, 3 * a], second * Z[:, 3 * b + 1 : 3 * b + 3]
        spread = noise * np.eye(12) + slab * (np.outer(single, single) + pair @ pair.T / 2)
        prior = share ** (first + second) * (1 - share) ** (2 - first - second)
        exact[a, b] += prior * multivariate_normal(mean * single, spread).pdf(y)
    rows, state = (Z.T @ Z, Z.T @ y) if on_gram else (Z.T.astype(np.float32, order="C"), y.astype(np.float32))
    chain = np.sum(Z**2, axis=0), np.array([0, 1, 3]), np.zeros(2, int), np.zeros(3)
    odds = np.zeros((2, 3))
    for _ in range(10_000):
        sweep(rows, on_gram, state, *chain, np.array([share, slab, noise, mean]), odds, rng)
    np.testing.assert_allclose(
        odds / 10_000, np.array([exact.sum(axis=1), exact.sum(axis=0)]) / exact.sum(), atol=0.02
    )


@pytest.mark.parametrize(
    "distort",
    [np.exp, lambda y: y + 200 * (np.arange(len(y)) % 100 == 0), lambda y: y > 0],
    ids=["skewed", "outliers", "binary"],
)
def test_power_survives_a_distorted_response(distort):
    data = simulate(600, 80, signals=15, amplitude=11, rng=0)
    assert set(data.support) <= set(
        kp.knockoff_filter(data.X, distort(data.y), fdr=0.2, statistic="mlr", rng=0).selected
    )


def test_a_large_binary_problem_gets_the_linear_model_and_says_so(monkeypatch):
    monkeypatch.setattr(mlr, "PROBIT_CELLS", 1000)
    monkeypatch.setattr(mlr, "ProbitChain", None)
    data = simulate(600, 80, signals=15, amplitude=11, rng=0)
    result = kp.knockoff_filter(data.X, data.y > 0, fdr=0.2, statistic="mlr", rng=0)
    assert set(data.support) <= set(result.selected)
    assert "by a linear model" in " ".join(result.notes)
