import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import knockoff_plugins as kp
from knockoff_builtin.rules.error_rates import error_rate
from knockoff_plugins.pipeline.thresholds import e_bh_levels, e_values, threshold_before

statistics = st.lists(st.integers(-6, 20), max_size=60).map(lambda W: np.array(W, float))
levels = st.sampled_from([0.05, 0.1, 0.2, 0.5])
seeded = settings(derandomize=True, deadline=None, database=None)


def chosen(cut):
    return cut.evidence >= cut.threshold


@seeded
@given(statistics, levels, st.sampled_from([0, 1]), st.integers(1, 4))
def test_threshold_follows_its_definition_and_agrees_with_q_values(W, fdr, offset, copies):
    passing = [
        t
        for t in np.abs(W[W != 0])
        if np.any(t <= W) and (offset + np.sum(-t >= W)) / (copies * np.sum(t <= W)) <= fdr + 1e-12
    ]
    cut = kp.threshold(W, fdr, offset, copies)
    assert cut == min(passing, default=np.inf)
    np.testing.assert_array_equal(kp.q_values(W, offset, copies) <= fdr + 1e-12, cut <= W)


@pytest.mark.parametrize("offset", [0, 1])
def test_balanced_ties_select_nothing_in_any_order(offset):
    W = np.repeat([1.0, -1.0], 10)
    for order in (W, W[::-1], np.random.default_rng(0).permutation(W)):
        assert kp.threshold(order, 0.2, offset) == np.inf


def test_zero_is_never_selected():
    W = np.append(np.arange(1.0, 21), 0.0)
    assert kp.threshold(W, 0.1) == 1
    assert kp.q_values(W)[-1] == 1
    assert kp.threshold(np.zeros(30), 0.5, 0) == np.inf


def test_a_ratio_exactly_at_the_level_passes():
    assert kp.threshold(np.ones(10), 0.1) == 1
    assert kp.threshold(np.ones(9), 0.1) == np.inf


@pytest.mark.parametrize(
    "arguments", [([1, np.nan],), ([[1.0]],), (["a"],), ([1], 0), ([1], 1), ([1], 0.1, 2)]
)
def test_bad_arguments(arguments):
    with pytest.raises(kp.KnockoffError):
        kp.threshold(*arguments)


@seeded
@given(statistics, levels)
def test_e_values_of_one_draw_give_back_its_selection(W, fdr):
    selected = e_bh_levels(e_values(W, fdr, 1)) <= fdr + 1e-12
    np.testing.assert_array_equal(selected, kp.threshold(W, fdr) <= W)


def test_e_bh_selects_nothing_when_no_count_passes():
    assert (e_bh_levels(np.array([3.0, 2.0, 0.0, 0.0])) > 0.5).all()


def test_a_positive_tied_with_the_stopping_negative_is_left_out():
    assert threshold_before(np.array([5.0, 4, -4, 3, -2, 1]), 1) == 5
    assert threshold_before(np.array([5.0, 4, -4, 3, -2, 1]), 2) == 3


def null_counts(rule, copies, draws=1, runs=3000):
    """False selections among 60 null features, below 20 signals. The draws are identical, the worst case."""
    rng = np.random.default_rng(0)
    signs = np.where(rng.random((runs, 60)) < 1 / (copies + 1), 1, -1)
    nulls = signs * np.arange(60, 0, -1)
    return np.array(
        [chosen(rule.decide(np.tile(np.r_[W, np.full(20, 99)], (draws, 1))))[:60].sum() for W in nulls]
    )


@pytest.mark.parametrize(("copies", "draws"), [(1, 1), (3, 1), (1, 2)])
def test_each_error_rate_holds_for_coin_flip_signs(copies, draws):
    false = null_counts(error_rate(0.1, 2, None, 1, copies, draws), copies, draws, 1500)
    assert 0.5 < false.mean() <= 2 + 2 * false.std() / np.sqrt(len(false))
    false = null_counts(error_rate(0.2, None, None, 1, copies, draws), copies, draws, 1500)
    assert 0.05 < np.mean(false / (20 + false)) <= 0.2


@pytest.mark.parametrize("copies", [1, 3])
def test_kfwer_holds_for_coin_flip_signs(copies):
    rate = np.mean(null_counts(error_rate(0.1, None, (5, 0.15), 1, copies, 1), copies) >= 5)
    assert 0.07 < rate <= 0.15 + 2 * np.sqrt(0.15 * 0.85 / 3000)


@pytest.mark.parametrize(
    ("pfer", "kfwer", "message"),
    [
        (0.5, None, "least is 1"),
        (None, (1, 0.05), "too strict"),
        (1, (5, 0.1), "not both"),
        (None, 3, "pair"),
    ],
)
def test_impossible_error_rates_are_refused(pfer, kfwer, message):
    with pytest.raises(kp.KnockoffError, match=message):
        error_rate(0.1, pfer, kfwer, 1, 1, 1)
