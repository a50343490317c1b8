import numpy as np
import pytest
from scipy import linalg

import knockoff_plugins as kp
from knockoff_plugins.numerics.covariance.isee import diagonal_shift, isee, lasso_penalty
from knockoff_plugins.numerics.linalg import standardise


def autoregressive(n, p, seed=0):
    C = linalg.toeplitz(0.6 ** np.arange(p))
    return standardise(np.random.default_rng(seed).normal(size=(n, p)) @ linalg.cholesky(C)), linalg.inv(C)


@pytest.mark.parametrize("p", [1, 2, 3, 7, 60])
def test_recovers_a_sparse_precision(p):
    X, precision = autoregressive(4000, p)
    np.testing.assert_allclose(isee(X), precision, atol=0.25)


def test_finds_the_graph_with_more_columns_than_rows():
    X, precision = autoregressive(200, 301)
    found, edges = isee(X) != 0, np.abs(precision) > 1e-8
    assert found[edges].mean() > 0.95
    assert found[~edges].mean() < 0.005


@pytest.mark.parametrize("seed", range(12))
def test_is_positive_definite_on_nearly_singular_tables(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(10, 60), rng.integers(2, 80)
    X = rng.normal(size=(n, 2)) @ rng.normal(size=(2, p)) + 10.0 ** -rng.integers(5) * rng.normal(size=(n, p))
    precision = isee(standardise(X))
    np.testing.assert_allclose(precision, precision.T, rtol=1e-12)
    assert linalg.eigvalsh(precision)[0] > 0


def test_the_shift_repairs_and_matches_the_total_variance():
    indefinite = linalg.toeplitz([1, 0.9, 0])
    repaired = indefinite + diagonal_shift(indefinite, 7.0) * np.eye(3)
    assert linalg.eigvalsh(indefinite)[0] < 0 < linalg.eigvalsh(repaired)[0]
    assert np.trace(linalg.inv(repaired)) == pytest.approx(7.0)


def test_the_penalty_stays_positive_for_a_tiny_p():
    assert 0 < lasso_penalty(10_000, 2) < lasso_penalty(10_000, 1000)


def test_too_few_rows():
    with pytest.raises(kp.InputError, match="at least 10 rows"):
        isee(autoregressive(6, 4)[0])


def test_its_knockoffs_have_the_correlations_of_x():
    X, precision = autoregressive(5000, 9)
    pair = kp.sample_knockoffs(X, sampler="gaussian", sampler_options={"covariance": "isee"}, rng=0)
    joint, C, apart = np.cov(np.hstack([X, pair.X_tilde]).T), linalg.inv(precision), ~np.eye(9, dtype=bool)
    np.testing.assert_allclose(joint[9:, 9:], C, atol=0.08)
    np.testing.assert_allclose(joint[:9, 9:][apart], C[apart], atol=0.08)
