import re

import numpy as np
import pytest
from scipy.linalg import toeplitz

import knockoff_plugins as kp
from knockoff_builtin.samplers import copula
from knockoff_builtin.samplers.copula import strips
from knockoff_plugins.datasets import simulate
from knockoff_plugins.numerics.linalg import standardise
from knockoff_plugins.numerics.s import METHODS


def assert_exchangeable(joint, copies, groups, atol):
    """Every diagonal block is the same, and so is every other block, which differs only within groups."""
    p = len(groups)
    blocks = joint.reshape(copies + 1, p, copies + 1, p).swapaxes(1, 2)
    for a, b in np.ndindex(copies + 1, copies + 1):
        np.testing.assert_allclose(blocks[a, b], blocks[0, 0] if a == b else blocks[0, 1], atol=atol)
    D = blocks[0, 0] - blocks[0, 1]
    np.testing.assert_allclose(D[groups[:, None] != groups], 0, atol=atol)
    return D


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rows", [200, 41, 30, 22])
def test_fixed_x_gram_identities(method, rows):
    X = simulate(rows, 20, signals=0, rng=0).X * np.arange(1, 21) + 100
    k = kp.sample_knockoffs(X, sampler="fixed", sampler_options={"method": method}, rng=0)
    Z = np.hstack([k.X, k.X_tilde])
    D = assert_exchangeable(Z.T @ Z, 1, np.arange(20), 1e-8)
    np.testing.assert_allclose(k.X.T @ k.X, np.corrcoef(X.T), atol=1e-8)
    np.testing.assert_allclose([Z.sum(axis=0), Z[:rows].sum(axis=0)], 0, atol=1e-8)
    assert D.trace() > 0.02


@pytest.mark.parametrize("sampler", ["fixed", "conditional"])
@pytest.mark.parametrize("rows", [200, 50])
def test_gram_identities_with_copies_groups_and_covariates(sampler, rows):
    data, groups = simulate(rows, 14, signals=0, rng=0).X, np.arange(12) // 3
    X, covariates = data[:, :12], data[:, 12:]
    k = kp.sample_knockoffs(X, sampler=sampler, groups=groups, covariates=covariates, copies=2, rng=0)
    Z = np.hstack([k.X, k.X_tilde])
    assert_exchangeable(Z.T @ Z, 2, groups, 1e-8)
    nuisance = np.column_stack([np.ones(rows), covariates])
    np.testing.assert_allclose(nuisance.T @ k.X_tilde, np.tile(nuisance.T @ k.X, 2), atol=1e-8)


@pytest.mark.parametrize(("copies", "groups"), [(1, np.arange(6)), (3, np.arange(6)), (2, np.arange(6) // 2)])
@pytest.mark.parametrize("sampler", ["gaussian", "second_order", "copula"])
def test_joint_covariance(sampler, copies, groups):
    scales, C = np.geomspace(0.1, 10, 6), toeplitz([1, 0.7, 0.2, -0.1, 0, 0.1])
    Sigma = C * np.outer(scales, scales)
    X = np.random.default_rng(0).multivariate_normal(np.arange(6), Sigma, 60_000)
    options = {"mean": np.arange(6), "covariance": Sigma} if sampler == "gaussian" else {}
    k = kp.sample_knockoffs(X, sampler=sampler, sampler_options=options, copies=copies, groups=groups, rng=0)
    Z = (np.hstack([X, k.X_tilde]) - np.tile(np.arange(6), copies + 1)) / np.tile(scales, copies + 1)
    D = assert_exchangeable(Z.T @ Z / len(Z), copies, groups, 0.02)
    if groups.max() == 5:
        np.testing.assert_allclose(D.diagonal(), kp.solve_s(C, copies=copies), atol=0.02)


def test_a_given_covariance_conditions_on_covariates():
    Sigma = toeplitz(0.7 ** np.arange(5))
    X = np.random.default_rng(0).multivariate_normal(np.zeros(5), Sigma, 60_000)
    K = kp.sample_knockoffs(X, sampler_options={"covariance": Sigma}, covariates=[2], rng=0).X_tilde
    np.testing.assert_array_equal(K[:, 2], X[:, 2])
    assert_exchangeable(np.cov(np.hstack([X, K]).T), 1, np.arange(5), 0.02)


@pytest.mark.parametrize("sampler", ["gaussian", "copula"])
def test_unlabelled_rows_reveal_correlations_that_few_rows_hide(sampler):
    X = simulate(3030, 200, correlation=0.3, rng=0).X

    def neighbours(options):
        K = kp.sample_knockoffs(X[:30], sampler=sampler, sampler_options=options, rng=0).X_tilde
        return np.mean(K[:, 1:] * K[:, :-1])

    assert abs(neighbours({"unlabelled": X[30:]}) - 0.3) < 0.05 < abs(neighbours({}) - 0.3)


def test_copula_knockoffs_keep_rare_values_together():
    rng = np.random.default_rng(0)
    X = 1.0 * (rng.normal(size=(1000, 40)).repeat(2, axis=1) + 0.4 * rng.normal(size=(1000, 80)) > 2.5)
    K = kp.sample_knockoffs(X, rng=0).X_tilde
    np.testing.assert_array_equal(np.sort(K, axis=0), np.sort(X, axis=0))
    together = [np.sum(A[:, ::2] * B[:, 1::2]) for A, B in [(X, X), (X, K), (K, X), (K, K)]]
    np.testing.assert_allclose(together, together[0], rtol=0.15)


def test_a_tall_table_is_sampled_in_strips(monkeypatch):
    monkeypatch.setattr(strips, "MOST_CELLS", 0)
    monkeypatch.setattr(strips, "LEAST_ROWS", 2000)
    latent = simulate(12_000, 6, signals=0, correlation=0.7, rng=0).X
    X = np.column_stack([np.exp(latent[:, :3] / 2), latent[:, 3:] > 0.5, np.zeros((12_000, 3))])
    X[:2, 6] = X[[0, 2], 7] = X[3, 8] = 1  # absent from most strips, and duplicates in one
    X[::6, 8] = X[::50, 0] = np.nan
    k = kp.sample_knockoffs(X, copies=2, rng=0)
    np.testing.assert_array_equal(k.X[~np.isnan(X)], X[~np.isnan(X)])
    assert all(np.isin(k.X_tilde[:, j], X[:, j % 9]).all() for j in range(18) if j % 9 not in (6, 7))
    np.testing.assert_allclose(k.X_tilde[::6, 6:8], X[::6, 6:8], atol=1e-3)  # where they are duplicates
    common = np.hstack([block[:, :6] for block in (k.X, *np.hsplit(k.X_tilde, 2))])
    assert assert_exchangeable(np.corrcoef(common.T), 2, np.arange(6), 0.04).diagonal().min() > 0.1


def test_strips_are_fitted_once_and_size_is_noted(monkeypatch):
    monkeypatch.setattr(strips, "MOST_CELLS", 0)
    monkeypatch.setattr(strips, "LEAST_ROWS", 500)
    monkeypatch.setattr(copula, "LARGE", 0)
    fits, fit_latent = [], copula.sampler.fit_latent
    monkeypatch.setattr(copula.sampler, "fit_latent", lambda *given: fits.append(1) or fit_latent(*given))
    data = simulate(1500, 5, signals=5, amplitude=10, rng=0)
    result = kp.knockoff_filter(data.X.round(), data.y, fdr=0.5, statistic="ols", draws=4, rng=0)
    assert len(fits) == 3
    assert len(result.selected) == 5
    assert "3 strips" in " ".join(result.notes)
    assert "1 round of EM" in " ".join(result.notes)


def genotypes_of_few_haplotypes(n, rng):
    """Ten loci of 12 SNPs, from six founders. A few calls are wrong, so no SNP is an exact sum of others."""
    loci = [(rng.random((6, 12)) < 0.5)[rng.integers(6, size=(2, n))] for _ in range(10)]
    return (np.concatenate(loci, axis=2) ^ (rng.random((2, n, 120)) < 0.002)).sum(axis=0)


def test_copula_knockoffs_of_linked_genotypes_are_as_correlated_as_the_genotypes():
    X = genotypes_of_few_haplotypes(1000, np.random.default_rng(0))
    model = kp.fit_knockoffs(X, rng=0)
    S, K = standardise(X), standardise(model.sample(rng=0).X_tilde)
    C = S.T @ S / len(S)
    z = (S - K).T @ S * np.sign(C) / np.sqrt(len(S)) / (S - K).std(axis=0).clip(1e-9)[:, None]
    assert z[np.triu(np.abs(C) > 0.3, 1)].mean() < 0.5
    result = model.select(S[:, ::6].sum(axis=1), rule="threshold", rng=0)
    assert "match only means and correlations" in result.guarantee


def test_features_that_equal_their_knockoffs_are_named():
    data = simulate(300, 30, signals=0, rng=0)
    X = data.X.copy()
    X[:, 7] = X[:, 3] + X[:, 5] + 1e-3 * X[:, 7]
    (note,) = kp.knockoff_filter(X, data.y, sampler="gaussian", rng=0).notes
    assert sorted(re.findall(r"'\D*(\d+)'", note)) == ["3", "5", "7"]
    assert not kp.knockoff_filter(data.X, data.y, sampler="gaussian", rng=0).notes


@pytest.mark.parametrize("sampler", ["fixed", "conditional", "gaussian", "copula"])
def test_the_guarantee_says_what_it_assumes_of_covariates(sampler):
    data = simulate(200, 12, signals=3, rng=0)
    plain, adjusted = (
        kp.knockoff_filter(data.X, data.y, sampler=sampler, covariates=covariates, rng=0).guarantee
        for covariates in (None, [0])
    )
    assert "covariates" not in plain
    assert f"must only shift {'y' if sampler == 'fixed' else 'X'}" in adjusted


def false_share(result, support):
    return len(set(result.selected) - set(support)) / max(1, len(result.selected))


def skewed_and_discrete(data, rng):
    """Log-normal, count and 0/1 columns, and a y with the same effects on those columns."""
    kinds = [np.exp(data.X), np.exp(data.X / 2).round(), data.X > 0.5]
    X = np.choose(np.arange(data.X.shape[1]) % 3, kinds)
    effects = rng.choice([-8, 8], len(data.support)) / np.sqrt(len(X))
    return X, standardise(X)[:, data.support] @ effects + rng.normal(size=len(X))


@pytest.mark.parametrize("signals", [0, 10])
@pytest.mark.parametrize(
    ("sampler", "rows"),
    [
        ("fixed", 120),
        ("fixed", 60),
        ("conditional", 120),
        ("gaussian", 40),
        ("second_order", 120),
        ("copula", 120),
    ],
)
def test_fdr(sampler, rows, signals):
    shares, found = [], 0
    for seed in range(60):
        data = simulate(rows, 40, signals=signals, amplitude=8, rng=seed)
        X, y = data.X, data.y
        if sampler == "copula":
            X, y = skewed_and_discrete(data, np.random.default_rng(seed))
        result = kp.knockoff_filter(
            X, y, fdr=0.2, sampler=sampler, statistic_options={"sweeps": 100}, rng=seed
        )
        shares.append(false_share(result, data.support))
        found += len(set(result.selected) & set(data.support))
    assert np.mean(shares) <= 0.2 + 2 * np.std(shares) / np.sqrt(60)
    assert found >= 0.25 * 60 * signals
