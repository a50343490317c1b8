from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag

import knockoff_plugins as kp
from knockoff_plugins.datasets.simulated import autoregressive
from knockoff_plugins.numerics import supports
from knockoff_plugins.numerics.ghost import Ghosts


def moments(X, y):
    R = np.corrcoef(X.T, y)
    r = R[-1, :-1]
    return r * np.sqrt((len(y) - 2) / (1 - r**2)), R[:-1, :-1]


def planted(seed, n=1000, p=60, rho=0.5, signals=6, size=7):
    rng = np.random.default_rng(seed)
    X, causal = autoregressive(n, p, rho, rng), rng.choice(p, signals, replace=False)
    return X, X[:, causal] @ rng.choice([-size, size], signals) / np.sqrt(n) + rng.normal(size=n), causal


def false_share(result, causal):
    chosen = np.unique(result.groups[result.selected])
    return np.sum(~np.isin(chosen, result.groups[causal])) / max(len(chosen), 1)


def test_the_sampler_of_supports_has_the_exact_posterior():
    R, z = np.array([[1, 0.9, 0.3], [0.9, 1, 0.2], [0.3, 0.2, 1]]), np.array([4.0, 3.7, 2.8])
    exact, total = np.zeros(3), 0.0
    slot = [(None, 0), *product(range(3), supports.SLABS)]
    for held in product(slot, repeat=2):
        filled = [(j, slab) for j, slab in held if j is not None]
        covariance = R + sum(slab * np.outer(R[j], R[j]) for j, slab in filled)
        prior = [3, 1, 1][len(filled)] / (3 * len(supports.SLABS)) ** len(filled)
        weight = prior * np.exp(-z @ np.linalg.solve(covariance, z) / 2) / np.sqrt(np.linalg.det(covariance))
        exact[list({j for j, _ in filled})] += weight
        total += weight
    draws = supports.sample_supports(z, R, 2, np.random.default_rng(0), chains=200)
    np.testing.assert_allclose([(draws == j).any(axis=1).mean() for j in range(3)], exact / total, atol=0.02)


def test_ghosts_have_the_law_of_knockoffs():
    R, rng = 0.6 ** np.abs(np.subtract.outer(np.arange(5), np.arange(5))), np.random.default_rng(0)
    ghosts = Ghosts.fit(R, np.array([0, 0, 1, 2, 2]), 2)
    Z = np.array([ghosts.sample(z, rng).ravel() for z in rng.multivariate_normal(np.zeros(5), R, 10_000)])
    np.testing.assert_allclose(np.cov(Z.T), ghosts.gram(), atol=0.06)
    b = ghosts.pseudo_lasso(3 * Z[0].reshape(3, 5), 1.0).ravel()
    pull = 3 * Z[0] - (ghosts.gram() + 0.01 * np.eye(15)) @ b
    np.testing.assert_allclose(pull[b != 0], np.sign(b[b != 0]), atol=1e-3)
    assert np.abs(pull).max() < 1.001


def test_own_moments_match_the_run_on_the_rows():
    shared = either = 0
    for seed in range(6):
        X, y, _ = planted(seed, size=5)
        on_rows = kp.knockoff_filter(X, y, rng=0)
        result = kp.summary_filter(*moments(X, y), n=len(y), reference_rows=None, groups=None, rng=0)
        both = np.intersect1d(result.selected, on_rows.selected)
        shared, either = shared + len(both), either + len(np.union1d(result.selected, on_rows.selected))
        assert (result.direction[both] == on_rows.direction[both]).all()
    assert shared / either >= 0.9


@pytest.mark.filterwarnings("ignore::knockoff_plugins.KnockoffWarning")
@pytest.mark.parametrize("settings", [{}, {"rule": "threshold"}], ids=["crt", "ghost"])
def test_a_small_panel_beside_strong_effects_keeps_the_fdr(settings):
    shares, found = [], []
    for seed in range(20):
        X, y, causal = planted(seed, n=4000, rho=0.6, size=20)
        panel = autoregressive(400, 60, 0.6, np.random.default_rng(100 + seed))
        result = kp.summary_filter(
            moments(X, y)[0], np.corrcoef(panel.T), n=4000, reference_rows=400, rng=seed, **settings
        )
        shares.append(false_share(result, causal))
        found.append(np.isin(causal, result.selected).mean())
    assert np.mean(shares) <= 0.1 + 2 * np.std(shares) / np.sqrt(20)
    assert np.mean(found) > 0.5


def test_a_sufficient_statistic_scores_ghosts_and_another_is_refused():
    X, y, causal = planted(0, signals=15, size=9)
    z, R = moments(X, y)
    sizes = {"n": 1000, "reference_rows": None, "rng": 0}
    result = kp.summary_filter(z, R, **sizes, statistic="mlr", statistic_options={"transform": "none"})
    assert (result.rule, result.sampler, result.statistic) == ("threshold", "ghost", "mlr")
    assert np.isin(causal, result.selected).mean() > 0.8
    np.testing.assert_array_equal(kp.summary_filter(z, R, **result.settings).W, result.W)
    with pytest.raises(kp.InputError, match="not sufficient"):
        kp.summary_filter(z, R, **sizes, statistic="random_forest")
    with pytest.raises(kp.InputError, match="needs the rows"):
        kp.summary_filter(z, R, **sizes, rule="crt_exact")


def test_names_line_z_up_with_r_and_the_result_is_the_usual_one():
    X, y, causal = planted(1)
    (z, R), names = moments(X, y), [f"v{j}" for j in range(60)]
    result = kp.summary_filter(
        pd.Series(z, names)[::-1], pd.DataFrame(R, names, names), n=1000.0, reference_rows=5000, rng=0
    )
    assert {names[j] for j in causal} <= set(result.selected_names)
    assert "panel of 5,000" in str(result)
    assert "need the rows" in result.to_html()


def test_a_flipped_sign_is_found_and_turned():
    X, y, causal = planted(2, rho=0.9, signals=2, size=10)
    z, R = moments(X, y)
    clean = kp.summary_filter(z, R, n=1000, reference_rows=5000, rng=0)
    z[causal[0] - 1] *= -1
    with pytest.warns(kp.KnockoffWarning, match=f"flipped for x{causal[0] - 1},"):
        result = kp.summary_filter(z, R, n=1000, reference_rows=5000, rng=0)
    np.testing.assert_array_equal(result.selected, clean.selected)


def test_a_mismatched_block_is_left_out_and_a_mismatched_run_refused():
    (X, y, causal), (other, noise, _) = planted(3, rho=0.95, signals=1), planted(4, rho=0.95, signals=0)
    (z, R), (wrong, S) = moments(X, y), moments(other, noise)
    wrong = np.random.default_rng(0).permutation(wrong)
    with pytest.warns(kp.KnockoffWarning, match=r"from 'x60' to 'x119'.*left out"):
        result = kp.summary_filter(np.append(z, wrong), [R, S], n=1000, reference_rows=1000, rng=0)
    assert causal[0] in result.selected
    assert (result.groups[60:] == -1).all()
    with pytest.raises(kp.InputError, match=r"mismatched.*another order"):
        kp.summary_filter(wrong, S, n=1000, reference_rows=1000)


def test_blocks_that_are_dependent_are_refused():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 200)) + rng.normal(size=(3000, 6)) @ rng.normal(0, 0.2, (6, 200))
    z, R = moments(X, X[:, :100:20].sum(axis=1) + rng.normal(size=3000))
    with pytest.raises(kp.InputError, match="blocks of R look dependent"):
        kp.summary_filter(
            z,
            block_diag(*(R[k : k + 20, k : k + 20] for k in range(0, 200, 20))),
            n=3000,
            reference_rows=None,
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"z": [1.0, 2.0]}, "2 entries, but R has 3"),
        ({"z": [1, np.nan, 2]}, "missing or infinite for 'x1'"),
        ({"R": 2 * np.eye(3)}, "diagonal has 2"),
        ({"R": np.triu(np.ones((3, 3)))}, "not symmetric"),
        ({"R": [[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]]}, "negative eigenvalue"),
        ({"R": np.full((3, 3), np.nan)}, "R has missing"),
        (
            {"z": pd.Series([1, 2, 3], list("abc")), "R": pd.DataFrame(np.eye(3), columns=list("abd"))},
            "lacks d",
        ),
        ({"reference_rows": 30}, "too small to be safe"),
        ({"n": None}, "n must be a whole number"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(kp.InputError, match=message):
        kp.summary_filter(**{"z": [1, 2, 3], "R": np.eye(3), "n": 500, "reference_rows": 500} | change)


def test_susiers_examples_are_flagged(data_dir):
    flipped, unlike = (
        np.load(data_dir / f"genetics/susie/{name}.npz")
        for name in ("SummaryConsistency", "rss_mismatch_example")
    )
    with pytest.warns(kp.KnockoffWarning, match="flipped for x157,"):
        assert (
            50
            in kp.summary_filter(
                flipped["z"], flipped["ldref"], n=10_000, reference_rows=1000, rng=0
            ).selected
        )
    with pytest.warns(kp.KnockoffWarning, match="mismatched"):
        kp.summary_filter(unlike["z"], unlike["R"], n=unlike["n"], reference_rows=500, rng=0)
