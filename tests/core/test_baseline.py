import numpy as np
import pandas as pd
import pytest
from scipy import stats

import knockoff_plugins as kp


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(60, 5)) + rng.normal(size=(60, 1)), columns=list("abcde"))
    return X, 4 + X.a - X.d + rng.normal(size=60)


def test_p_values_are_those_of_the_partial_f_test(table):
    X, y = table

    def squares(columns):
        return np.linalg.lstsq(np.column_stack([np.ones(60), columns]), y)[1][0]

    F = [54 * (squares(X.drop(columns=name)) / squares(X) - 1) for name in X]
    result = kp.benjamini_hochberg(X * [1e-9, 1, 1, 1e9, 1], y, fdr=0.01)
    np.testing.assert_allclose(result.p_values, stats.f.sf(F, 1, 54))
    assert result.selected_names == ["a", "d"]
    assert result.z_scores[0] > 0 > result.z_scores[3]


def test_fdr_is_the_share_of_nulls_times_the_target():
    rng, proportions = np.random.default_rng(0), []
    for _ in range(200):
        X = rng.normal(size=(100, 20))
        selected = kp.benjamini_hochberg(X, X[:, :5].sum(axis=1) + rng.normal(size=100), fdr=0.2).selected
        proportions.append((selected >= 5).mean())
    assert np.mean(proportions) == pytest.approx(0.2 * 15 / 20, abs=3 * stats.sem(proportions))


def test_a_constant_column_keeps_its_place_and_an_exact_fit_adds_nothing(table):
    X, _ = table
    result = kp.benjamini_hochberg(X.assign(a=1.0), X.b + X.e)
    assert result.selected.tolist() == [1, 4]
    assert result.q_values[0] == 1


def test_categories_gaps_and_collinear_columns_are_tested(table):
    X, y = table
    site = np.array(list("xyz") * 20)
    X = X.assign(site=site, twin=2 * X.a, d=X.d.mask(np.arange(60) % 9 == 0))
    result = kp.benjamini_hochberg(X, y + 3 * (site == "z"), fdr=0.01)
    assert result.selected_names == ["a", "d", "site", "twin"]


def test_too_few_rows_are_refused(table):
    with pytest.raises(kp.InputError, match="needs 61 rows"):
        kp.benjamini_hochberg(np.random.default_rng(1).normal(size=(60, 59)), table[1])


@pytest.mark.parametrize("response", kp.RESPONSES)
def test_every_kind_of_response(response):
    data = kp.datasets.simulate(400, 12, signals=3, amplitude=12, response=response, rng=0)
    result = kp.benjamini_hochberg(data.X, data.y, response=response, fdr=0.01)
    assert set(np.argsort(result.p_values)[:3]) == set(data.support) <= set(result.selected)


def test_the_target_is_checked(table):
    with pytest.raises(kp.InputError, match="fdr must be"):
        kp.benjamini_hochberg(*table, fdr=10)
