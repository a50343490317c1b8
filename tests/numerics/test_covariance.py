import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import toeplitz
from sklearn import covariance

from knockoff_plugins.datasets.simulated import autoregressive
from knockoff_plugins.numerics.covariance import DENSE, estimate, ledoit_wolf
from knockoff_plugins.numerics.covariance import autoregression as module
from knockoff_plugins.numerics.linalg import standardise
from knockoff_plugins.numerics.precision import SparsePrecision
from knockoff_plugins.numerics.s.law import sparse_law


def divergence(precision, truth):
    """Kullback-Leibler, per column."""
    values = np.linalg.eigvals(precision @ truth).real
    return np.mean(values - 1 - np.log(values)) / 2


@pytest.mark.parametrize("widest", [2500, 10], ids=["dense", "screened"])
@pytest.mark.parametrize("factors", [0, 3])
def test_autoregression_finds_the_factors_and_a_shuffled_chain(monkeypatch, widest, factors):
    monkeypatch.setattr(module, "WIDEST_DENSE", widest)
    rng = np.random.default_rng(0)
    loadings, order = rng.normal(size=(factors, 150)), rng.permutation(150)
    X = (autoregressive(400, 150, 0.7, rng) + rng.normal(size=(400, factors)) @ loadings)[:, order]
    truth = (toeplitz(0.7 ** np.arange(150)) + loadings.T @ loadings)[np.ix_(order, order)]
    truth /= np.outer(X.std(axis=0), X.std(axis=0))
    model = module.fit_autoregression(standardise(X))
    assert model.loadings.shape[1] == factors
    shrunk = np.linalg.inv(ledoit_wolf(standardise(X)))
    assert divergence(model.precision().dense(), truth) < divergence(shrunk, truth) / 3


@pytest.mark.parametrize("estimator", [*DENSE, covariance.OAS()], ids=str)
def test_each_estimator_is_positive_definite_when_wide_and_beats_the_identity(estimator):
    S, truth = (
        standardise(autoregressive(70, 80, 0.8, np.random.default_rng(0))),
        toeplitz(0.8 ** np.arange(80)),
    )
    estimated = estimate(S, estimator, None, 70)
    assert np.linalg.eigvalsh(estimated)[0] > 0
    assert divergence(np.linalg.inv(estimated), truth) < divergence(np.eye(80), truth)


@pytest.mark.parametrize(("copies", "groups"), [(1, None), (2, np.arange(450) // 3)])
def test_the_sparse_law_has_the_knockoff_covariance(copies, groups):
    chain = np.linalg.inv(toeplitz(0.8 ** np.arange(450))).round(10)
    model = SparsePrecision.with_factors(
        sparse.csr_array(chain), np.random.default_rng(0).normal(size=(450, 2))
    )
    law, precision = sparse_law(model, "maxent", copies, groups), model.dense()
    D, root = (law.H @ law.H).toarray(), law.spread(np.eye(450))
    np.testing.assert_allclose(law.pull(np.eye(450)), precision @ D, atol=1e-10)
    np.testing.assert_allclose(root.T @ root, (1 + 1 / copies) * D - D @ precision @ D, atol=2e-4 * D.max())
    assert D.diagonal().min() > 0.05
