"""The default rule, from a user's side."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.datasets import load_diabetes

import knockoff_plugins as kp
from knockoff_plugins.datasets import respond, simulate
from knockoff_plugins.datasets.simulated import autoregressive

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def rates(draw, runs, **keywords):
    """The FDR less two standard errors, and the power."""
    shares, powers = [], []
    for seed in range(runs):
        X, y, truth = draw(np.random.default_rng([14, seed]))
        chosen = set(kp.knockoff_filter(X, y, **keywords).selected)
        shares.append(len(chosen - set(truth)) / max(len(chosen), 1))
        powers.append(len(chosen & set(truth)) / max(len(truth), 1))
    return np.mean(shares) - 2 * stats.sem(shares), np.mean(powers)


def test_it_is_the_default_until_a_method_or_a_setting_of_the_filter_is_named():
    data = simulate(200, 12, signals=3, rng=0)
    assert kp.knockoff_filter(data.X, data.y, groups="auto", sampler_options={}).rule == "crt"
    named = {"sampler": "gaussian", "statistic": "ridge", "copies": 1, "draws": 1, "offset": 1, "pfer": 1}
    for keyword, value in named.items():
        result = kp.knockoff_filter(data.X, data.y, **{keyword: value})
        assert (result.rule, result.reasons["rule"]) == ("threshold", f"{keyword} was set")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"copies": 2}, "does not take copies. These do: threshold"),
        ({"statistic": "ridge"}, "does not take statistic"),
        ({"sampler": "fixed"}, "does not support the rule 'crt'"),
        ({"sampler_options": {"method": "sdp"}}, "option of sampler 'gaussian': 'method'"),
    ],
)
def test_what_it_cannot_honour_is_refused(keywords, message):
    data = simulate(100, 6, signals=2, rng=0)
    with pytest.raises(kp.InputError, match=message):
        kp.knockoff_filter(data.X, data.y, rule="crt", **keywords)


def test_the_known_factors_of_diabetes_for_any_seed():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    first, second = (kp.knockoff_filter(X, y, rng=seed) for seed in (0, 1))
    assert {"bmi", "bp", "s5", "sex"} <= set(first.selected_names)
    np.testing.assert_array_equal(first.W, second.W)
    assert first.p_values[first.selected].max() <= 0.1


def test_w_threshold_and_q_values_agree_at_every_target():
    data = simulate(300, 40, signals=8, amplitude=4, rng=1)
    base = kp.knockoff_filter(data.X, data.y)
    sizes = set()
    for fdr in (0.01, 0.1, 0.3):
        result = kp.knockoff_filter(data.X, data.y, fdr=fdr)
        assert list(result.selected) == list(np.flatnonzero(base.q_values <= fdr))
        assert list(result.selected) == list(np.flatnonzero(result.threshold <= result.W))
        sizes.add(len(result.selected))
    assert len(sizes) == 3


@pytest.mark.parametrize("kind", kp.RESPONSES)
def test_one_signal_is_enough(kind):
    data = simulate(400, 15, signals=1, amplitude=14, response=kind, rng=2)
    assert data.support[0] in kp.knockoff_filter(data.X, data.y, response=kind).selected


def test_an_effect_without_a_trend_is_found_and_named():
    rng = np.random.default_rng(3)
    X = pd.DataFrame(autoregressive(500, 20, 0.5, rng)).add_prefix("v")
    X.loc[250:, ["v2", "v9"]] = -X.loc[:249, ["v2", "v9"]].to_numpy()  # no trend by chance either
    result = kp.knockoff_filter(X, 0.4 * X["v2"] ** 2 - X["v9"].abs() + rng.normal(size=500))
    assert {"v2", "v9"} <= set(result.selected_names)
    assert any("curve" in note and "v2" in note for note in result.notes)


def test_columns_that_matter_together_are_named_apart_from_the_list():
    rng = np.random.default_rng(4)
    X = pd.DataFrame(rng.normal(size=(400, 10))).add_prefix("v")
    size = rng.normal(size=400)
    X["weight"], X["bmi"] = size + 0.02 * rng.normal(size=(2, 400))
    result = kp.knockoff_filter(X, size + X["v0"] + rng.normal(size=400))
    assert not {"weight", "bmi"} & set(result.selected_names)
    assert any("(weight, bmi)" in note for note in result.notes)


def test_renaming_levels_changes_nothing():
    rng = np.random.default_rng(5)
    X, codes = pd.DataFrame(rng.normal(size=(300, 5))), rng.choice(4, 300, p=[0.4, 0.3, 0.2, 0.1])
    y = 0.8 * (codes == 0) + rng.normal(size=300)
    first, second = (kp.knockoff_filter(X.assign(site=np.array(list(n))[codes]), y) for n in ("abcd", "dbac"))
    assert "site" in first.selected_names
    np.testing.assert_allclose(first.p_values, second.p_values, rtol=1e-6)


def five_signals(rng):
    X = autoregressive(300, 30, 0.5, rng)
    return X, X[:, :25:5].sum(axis=1) * 0.3 + rng.normal(size=300), range(0, 25, 5)


def rare_noise(rng):
    return 1.0 * (rng.random((300, 30)) < 0.05), rng.random(300) < 0.05, []


def uneven_noise(rng):
    X = np.exp(autoregressive(200, 20, 0.5, rng))
    return X, rng.normal(size=200) * X.mean(axis=1), []


def stand_ins(rng):
    """Null columns that are noisy squares and products of the signals, as y is."""
    A = rng.normal(size=(500, 6))
    bent = np.hstack([A**2, A * np.roll(A, 1, axis=1)])
    X = np.hstack([A, bent + 0.7 * rng.normal(size=bent.shape)])
    return X, 0.5 * A.sum(axis=1) + 0.3 * bent.sum(axis=1) + rng.normal(size=500), range(6)


def mostly_missing_panel(rng):
    X = rng.normal(size=(2000, 1)) + rng.normal(size=(2000, 40))
    y = 0.3 * X[:, :10].sum(axis=1) + rng.normal(size=2000)
    X[rng.random(2000) < 0.87, :14] = np.nan
    return X, y, range(10)


def nearly_empty_panel(rng):
    X = rng.normal(size=(2000, 1)) + rng.normal(size=(2000, 30))
    y = 0.3 * X[:, :10].sum(axis=1) + rng.normal(size=2000)
    X[100:, :12] = np.nan
    return X, y, range(10)


def missing_panel(rng):
    X = rng.normal(size=(600, 1)) + rng.normal(size=(600, 24))
    y = 0.4 * X[:, :6].sum(axis=1) + rng.normal(size=600)
    X[rng.random(600) < 0.75, :8] = np.nan
    return X, y, range(6)


@pytest.mark.parametrize(
    ("draw", "runs", "least_power"),
    [
        (five_signals, 40, 0.8),
        (rare_noise, 60, 0),
        (uneven_noise, 60, 0),
        (stand_ins, 15, 0.8),
        (missing_panel, 15, 0.8),
        (mostly_missing_panel, 15, 0.8),
        (nearly_empty_panel, 15, 0),
    ],
)
def test_fdr_and_power(draw, runs, least_power):
    fdr, power = rates(draw, runs)
    assert fdr <= 0.1
    assert power >= least_power


def test_a_nearly_empty_column_does_not_cost_the_others_their_rows():
    rng = np.random.default_rng(9)
    X = pd.DataFrame(rng.normal(size=(2000, 12))).add_prefix("x")
    y = 0.15 * X.iloc[:, :6].sum(axis=1) + 2 * X["x11"] * (X.index < 30) + rng.normal(size=2000)
    X.loc[30:, "x11"] = np.nan
    result = kp.knockoff_filter(X, y)
    assert set(range(6)) <= set(result.selected)
    assert any("Nearly empty" in text and "x11" in text for text in result.notes)


def test_a_stand_in_for_a_mostly_missing_signal_is_named_and_not_selected():
    results = []
    for rng in np.random.default_rng(0).spawn(10):
        X = pd.DataFrame(rng.normal(size=(3000, 4)), columns=["assay", "proxy", "dose", "noise"])
        X["proxy"] += X["assay"]
        y = 0.3 * X["assay"] + 0.2 * X["dose"] + rng.normal(size=3000)
        X.loc[60:, "assay"] = np.nan
        results.append(kp.knockoff_filter(X, y))
    assert sum("dose" in result.selected_names for result in results) >= 8
    assert sum("proxy" in result.selected_names for result in results) <= 1
    assert any("mostly missing columns: proxy." in text for result in results for text in result.notes)


def test_a_wide_table_needs_only_some_of_its_columns_examined():
    data = simulate(150, 2600, signals=4, amplitude=12, rng=6)
    result = kp.knockoff_filter(data.X, data.y)
    assert set(data.support) <= set(result.selected)
    assert len(result.selected) <= 7


def test_a_tall_table_in_single_precision():
    data = simulate(120_000, 90, signals=3, amplitude=9, rng=7)
    assert set(data.support) <= set(kp.knockoff_filter(data.X, data.y).selected)


def test_a_response_without_noise():
    X = autoregressive(200, 20, 0.5, np.random.default_rng(8))
    for y in (X[:, 3] - 2 * X[:, 11], X[:, 3] - 2 * X[:, 11] > 0):
        chosen = set(kp.knockoff_filter(X, y).selected)
        assert {3, 11} <= chosen
        assert len(chosen) <= 4


@settings(max_examples=120, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(4, 60), st.integers(1, 12), st.sampled_from(kp.RESPONSES))
def test_any_small_table_gives_a_coherent_result_or_an_input_error(seed, n, p, kind):
    rng = np.random.default_rng(seed)
    A = autoregressive(n, p, rng.choice([0, 0.99]), rng)
    shapes = [
        np.asarray,
        np.round,
        lambda a: np.exp(4 * a),
        lambda a: a > 1.5,
        lambda a: pd.cut(a, 3).astype(str),
    ]
    X = pd.DataFrame({j: shapes[rng.integers(5)](A[:, j]) for j in range(p)})
    X = X.mask(rng.random((n, p)) < rng.choice([0, 0.4]))
    try:
        result = kp.knockoff_filter(X, respond(rng.choice([0, 8]) * A[:, 0], kind, rng), response=kind)
    except kp.InputError:
        return
    assert np.isfinite(result.W).all()
    assert ((result.p_values >= 0) & (result.p_values <= 1)).all()
    assert (result.p_values[result.selected] <= 0.1).all()


@pytest.mark.parametrize("shape", [(200, 30), (40, 60)])
def test_the_exact_rule_says_which_guarantee_holds(shape):
    data = simulate(*shape, signals=2, amplitude=12, rng=9)
    known = {"covariance": 0.5 ** np.abs(np.subtract.outer(*[np.arange(shape[1])] * 2))}
    own, told = (
        kp.knockoff_filter(data.X, data.y, rule="crt_exact", sampler_options=o) for o in (None, known)
    )
    assert own.guarantee.startswith("Exact" if shape[0] > shape[1] else "Approximate")
    assert told.guarantee.startswith("Exact")
    assert set(data.support) <= set(told.selected)


def test_the_exact_rule_holds_the_fdr():
    fdr, power = rates(five_signals, 25, rule="crt_exact")
    assert fdr <= 0.1
    assert power >= 0.7


def test_a_huge_group_is_refused_at_once():
    data = simulate(30, 2400, signals=0, rng=10)
    with pytest.raises(kp.LimitError, match="1,200 columns"):
        kp.knockoff_filter(data.X, data.y, groups=np.arange(2400) // 1200)


def test_a_ceiling_on_y_does_not_hide_the_smaller_effects():
    """One column drives half the rows to the assay's ceiling, where they look free of noise."""
    rng = np.random.default_rng(11)
    X = 1.0 * (rng.random((600, 40)) < np.r_[0.5, np.full(39, 0.15)])
    y = np.minimum(8 * X[:, 0] + X[:, 1:6].sum(axis=1) + 0.7 * rng.normal(size=600), 5)
    assert set(range(6)) <= set(kp.knockoff_filter(X, y).selected)


def test_a_column_may_act_by_its_presence():
    rng = np.random.default_rng(12)
    X = np.clip(autoregressive(1000, 15, 0.5, rng) + 0.9, 0, None)
    present = 1.0 * (X[:, 4] > 0)
    y = 2 * (present - np.polyval(np.polyfit(X[:, 4], present, 1), X[:, 4])) + rng.normal(size=1000)
    assert kp.knockoff_filter(X, y).p_values[4] < 1e-50
