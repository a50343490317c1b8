"""Copies, groups, draws and covariates. benchmarks/options.py has the long simulations."""

import numpy as np
import pandas as pd
import pytest

import knockoff_plugins as kp
from knockoff_plugins.datasets import simulate


def test_copies_find_five_signals_where_one_copy_explains_why_it_cannot():
    data = simulate(400, 80, signals=5, amplitude=10, rng=0)
    one = kp.knockoff_filter(data.X, data.y, rule="threshold", rng=0)
    assert not len(one.selected)
    for part in ("fewer than 10", "copies=", "voids the guarantee"):
        assert part in one.explanation
    assert set(data.support) <= set(kp.knockoff_filter(data.X, data.y, copies=5, rng=0).selected)


def test_auto_groups_find_blocks_of_near_identical_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 40)).repeat(4, axis=1) + 0.03 * rng.normal(size=(400, 160))
    result = kp.knockoff_filter(X, X[:, :60:4].sum(axis=1) / 2 + rng.normal(size=400), groups="auto", rng=0)
    np.testing.assert_array_equal(result.groups, np.arange(160) // 4)
    assert set(range(60)) <= set(result.selected)
    assert len(result.selected) % 4 == 0
    assert "of 40 groups" in str(result)


def test_every_way_of_giving_groups_agrees():
    data = simulate(100, 6, signals=2, rng=0)
    frame = pd.DataFrame(data.X, columns=list("abcdef"))
    by_name = {"a": "u", "c": "u", "e": "v", "f": "v"}
    forms = [["u", None, "u", None, "v", "v"], by_name, pd.Series(by_name), {"u": ["a", "c"], "v": [4, 5]}]
    results = [kp.knockoff_filter(frame, data.y, groups=groups, rng=0) for groups in forms]
    for result in results:
        assert result.groups.tolist() == [0, 1, 0, 2, 3, 3]
        assert result.to_frame()["group"].tolist() == forms[0]
        np.testing.assert_array_equal(result.W, results[0].W)
    for groups, message in [
        ([1, 2], "6 columns"),
        ({"z": 1}, "Unknown column"),
        ({1: ["a"], 2: ["a"]}, "two groups"),
    ]:
        with pytest.raises(kp.KnockoffError, match=message):
            kp.knockoff_filter(frame, data.y, groups=groups)


def test_draws_give_a_stable_selection_with_e_values():
    data = simulate(400, 80, signals=25, amplitude=7, rng=0)
    first, second = (kp.knockoff_filter(data.X, data.y, fdr=0.2, draws=15, rng=seed) for seed in (0, 1))
    both = set(first.selected) & set(second.selected)
    assert len(both) / len(set(first.selected) | set(second.selected)) >= 0.9
    np.testing.assert_array_equal(first.selected, np.flatnonzero(first.e_values >= first.threshold))
    assert first.frequencies[data.support].mean() > 0.9
    assert {"e_value", "frequency"} <= set(first.to_frame())


@pytest.mark.parametrize("sampler", ["gaussian", "copula", "fixed", "conditional"])
def test_a_confounder_passed_as_a_covariate_causes_no_selections(sampler):
    rng = np.random.default_rng(0)
    age, X = rng.normal(size=500), rng.normal(size=(500, 60))
    X[:, :20] += 0.6 * age[:, None]
    y = 3 * age + X[:, 45:].sum(axis=1) / 2 + rng.normal(size=500)
    assert np.sum(kp.knockoff_filter(X, y, sampler=sampler, rng=0).selected < 20) >= 10
    apart = kp.knockoff_filter(X, y, sampler=sampler, covariates=age, rng=0)
    assert np.sum(apart.selected < 20) <= 2
    assert set(range(45, 60)) <= set(apart.selected)
    inside = kp.knockoff_filter(pd.DataFrame(X).assign(age=age), y, sampler=sampler, covariates="age", rng=0)
    np.testing.assert_allclose(inside.W, np.append(apart.W, 0), atol=1e-6)


def test_a_sampler_is_fitted_once_for_all_draws():
    fits = []

    class Independent:
        def __init__(self, design):
            fits.append(design.X.shape)

        def sample(self, rng):
            return rng.standard_normal(fits[0])

    data = simulate(50, 8, signals=2, rng=0)
    kp.knockoff_filter(data.X, data.y, sampler=kp.SamplerSpec(name="counted", target=Independent), draws=4)
    assert fits == [(50, 8)]
