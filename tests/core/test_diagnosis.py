from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import knockoff_plugins as kp
from knockoff_plugins.checking import diagnosis, swap_tests
from knockoff_plugins.datasets import load_hiv_mutations


def true_pair(n, p, rng, correlation=0.6):
    """Draws from the joint law of Gaussian features and their knockoffs."""
    C = correlation ** np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
    crossed = C - np.linalg.eigvalsh(C)[0] * np.eye(p)
    return np.hsplit(rng.multivariate_normal(np.zeros(2 * p), np.block([[C, crossed], [crossed, C]]), n), 2)


def failed(found):
    return {check.name for check in found.checks if not check.passed}


def test_true_knockoffs_fail_no_more_often_than_the_level():
    level, runs, rng = 0.3, 60, np.random.default_rng(0)
    alarms = 0
    for run in range(runs):
        X, X_tilde = (np.where(np.arange(4) < 2, each > 1, np.exp(each)) for each in true_pair(80, 4, rng))
        alarms += not kp.diagnose(X, X_tilde, level=level, rng=run).passed
    assert stats.binomtest(alarms, runs, level, alternative="greater").pvalue > 0.01


def test_the_classifier_p_value_is_uniform_for_true_knockoffs():
    rng = np.random.default_rng(1)
    pairs = (swap_tests.Pairs(*true_pair(100, 5, rng), np.arange(5)).ranked() for _ in range(200))
    p_values = [swap_tests.classifier_test(each, swap_tests.learn_gaussian, rng)[1] for each in pairs]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_gaussian_knockoffs_of_the_hiv_table_are_flagged(data_dir):
    X = load_hiv_mutations("PI")
    found = kp.diagnose(X, kp.sample_knockoffs(X, sampler="gaussian", rng=0).X_tilde, rng=0)
    assert {"marginals", "tree classifier"} <= failed(found)
    assert str(found).startswith("Failed")


def test_the_one_shifted_column_is_named():
    X, X_tilde = true_pair(800, 6, np.random.default_rng(2), correlation=0)
    X_tilde[:, 4] += 0.5
    found = kp.diagnose(pd.DataFrame(X, columns=list("abcdef")), X_tilde, rng=0)
    assert list(found.to_frame().query("marginal_p_value <= 0.05")["feature"]) == ["e"]
    assert "1 of 6 columns differ from their knockoffs: 'e'" in str(found)


@pytest.mark.parametrize("axis_of_independence", ["columns", "rows"])
def test_permutations_have_the_right_marginals_and_the_wrong_correlations(axis_of_independence):
    rng = np.random.default_rng(3)
    X, _ = true_pair(400, 6, rng)
    permuted = rng.permuted(X, axis=0) if axis_of_independence == "columns" else rng.permutation(X)
    assert failed(kp.diagnose(X, permuted, rng=0)) & {"marginals", "correlations"} == {"correlations"}


def test_only_the_trees_see_a_dependence_without_correlation():
    X, X_tilde = np.random.default_rng(4).uniform(-1, 1, (2, 3000, 3))
    X[:, 1], X_tilde[:, 1] = X[:, 0] ** 2, X_tilde[:, 1] ** 2
    assert failed(kp.diagnose(X, X_tilde, rng=0)) == {"tree classifier"}


def test_group_knockoffs_pass_only_as_groups():
    noise = np.random.default_rng(5).normal(size=(2, 500, 6))
    X, X_tilde = noise + np.repeat(noise[..., ::2], 2, axis=-1)
    assert kp.diagnose(X, X_tilde, groups=[0, 0, 1, 1, 2, 2], rng=0).passed
    assert not kp.diagnose(X, X_tilde, rng=0).passed


def test_close_knockoffs_are_listed_but_are_no_failure():
    rng = np.random.default_rng(6)
    X, X_tilde = rng.normal(size=(300, 4)) * [0, 9, 0, 0] + rng.normal(size=(2, 300, 4)) * [1, 1, 0, 1]
    found = kp.diagnose(X, X_tilde, rng=0)
    assert found.passed
    assert found.too_close == ["x1", "x2"]


def messy(rng, chances=(0.6, 0.3, 0.1)):
    return pd.DataFrame(
        {
            "site": rng.choice(["a", "b", "c"], 600, p=chances),
            "age": np.where(rng.random(600) < 0.2, np.nan, rng.exponential(size=600)),
            "smokes": rng.choice(["yes", "no"], 600),
            "empty": np.nan,
        }
    )


def test_categories_and_missing_cells():
    rng = np.random.default_rng(7)
    assert kp.diagnose(messy(rng), messy(rng), rng=0).passed
    found = kp.diagnose(messy(rng), messy(rng, (0.3, 0.6, 0.1)), rng=0)
    assert list(found.marginal_p_values <= 0.05) == [True, False, False, False]


def test_every_copy_is_examined():
    X, good, bad = np.random.default_rng(8).normal(size=(3, 600, 3))
    assert kp.diagnose(X, np.hstack([good, bad]), rng=0).passed
    assert not kp.diagnose(X, np.hstack([good, bad + 1]), rng=0).passed


def test_a_large_table_is_examined_in_parts_and_says_so(monkeypatch):
    monkeypatch.setattr(swap_tests, "BLOCK_COLUMNS", 4)
    monkeypatch.setattr(swap_tests, "CLASSIFIER_COLUMNS", 3)
    monkeypatch.setattr(diagnosis, "MOST_ROWS", 300)
    X, X_tilde = np.random.default_rng(9).normal(size=(2, 400, 9))
    X[:, 6] = X[:, 5]
    found = kp.diagnose(X, X_tilde, rng=0)
    assert list(np.flatnonzero(found.correlation_p_values <= 0.05)) == [5, 6]
    assert len(found.notes) == 3


def test_units_do_not_matter_and_the_seed_repeats():
    X, X_tilde = true_pair(100, 1, np.random.default_rng(10))
    first = kp.diagnose(X, X_tilde)
    assert kp.diagnose(X * 1e150, X_tilde * 1e150, rng=first.seed).checks == first.checks


@pytest.mark.parametrize(
    ("rows", "columns", "settings", "message"),
    [
        (20, 2, {}, "X has 3 columns"),
        (19, 3, {}, "X has 20 rows"),
        (20, 3, {"level": 5}, "level must be"),
        (20, 3, {"groups": "auto"}, "labels of the groups"),
    ],
)
def test_bad_input(rows, columns, settings, message):
    X = np.random.default_rng(0).normal(size=(20, 3))
    with pytest.raises(kp.InputError, match=message):
        kp.diagnose(X, X[:rows, :columns], **settings)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(25))
def test_odd_tables_give_a_verdict_or_our_error(seed):
    rng = np.random.default_rng(seed)
    n, width = rng.choice([3, 10, 11, 40]), rng.integers(1, 5)
    kinds = [
        lambda: rng.normal(size=n) * 10.0 ** rng.choice([-300, 0, 300]),
        lambda: np.arange(n) == 0,
        lambda: np.full(n, rng.choice([1.0, np.nan])),
        lambda: np.where(rng.random(n) < 0.8, np.nan, rng.random(n)),
        lambda: rng.choice(["a", "b", "c", None], n),
    ]
    X = pd.DataFrame({f"c{j}": kinds[rng.integers(len(kinds))]() for j in range(width)})
    with suppress(kp.InputError):
        found = kp.diagnose(X, X.sample(frac=1, random_state=seed), rng=0)
        assert 0 <= found.p_value <= 1
        assert np.isfinite(found.similarity).all()
        assert "nan" not in str(found)
    with suppress(kp.InputError):
        assert kp.calibrate(X, runs=2, rng=0).to_frame()["fdr"].between(0, 1).all()
