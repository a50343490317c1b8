"""One model for many responses, rules as plugins, the choice of "auto", and notes."""

import inspect
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import knockoff_plugins as kp
from knockoff_plugins.contract.registry import registry
from knockoff_plugins.datasets import simulate

DATA = simulate(200, 20, signals=12, amplitude=9, rng=0)


@pytest.fixture(autouse=True)
def fresh_registry():
    yield
    registry.cache_clear()


def counted_sampler(calls):
    gaussian = next(spec for spec in kp.list_samplers() if spec.name == "gaussian")

    def fit(design):
        calls.append(len(design.X))
        kp.toolkit.note("Fitted by a stranger.")
        return gaussian.load()(design)

    return replace(gaussian, name="counted", target=fit, provider="")


def test_a_model_fits_once_and_agrees_with_the_filter():
    calls = []
    sampler = counted_sampler(calls)
    model = kp.fit_knockoffs(DATA.X, sampler=sampler, rng=3)
    results = [model.select(y, rng=3) for y in (DATA.y, DATA.y > 0)]
    drawn = model.sample(rng=3)
    assert calls == [200]
    assert all("Fitted by a stranger." in result.notes for result in results)
    np.testing.assert_array_equal(results[0].W, kp.knockoff_filter(DATA.X, DATA.y, sampler=sampler, rng=3).W)
    np.testing.assert_array_equal(drawn.X_tilde, kp.sample_knockoffs(DATA.X, sampler=sampler, rng=3).X_tilde)


def test_a_response_with_gaps_gets_a_fit_on_its_own_rows():
    calls = []
    model = kp.fit_knockoffs(DATA.X, sampler=counted_sampler(calls), rng=0)
    assert model.select(np.where(np.arange(200) < 20, np.nan, DATA.y)).rows == 180
    assert calls == [180]


def test_a_model_is_not_changed_by_a_later_change_to_the_table():
    X = DATA.X.copy()
    model = kp.fit_knockoffs(X)
    X[:] = 0
    np.testing.assert_array_equal(model.select(DATA.y).W, kp.knockoff_filter(DATA.X, DATA.y).W)


def test_every_entry_point_has_the_same_keywords():
    keywords = set(inspect.signature(kp.knockoff_filter).parameters) - {"X", "y"}
    assert set(kp.KnockoffSelector().get_params()) ^ keywords == {"rng", "random_state"}
    assert keywords - set(inspect.signature(kp.calibrate).parameters) == {"response"}
    with pytest.raises(TypeError, match="frd"):
        kp.knockoff_filter(DATA.X, DATA.y, frd=0.1)


def test_calibrate_takes_pfer_and_compares_rules():
    methods = {"default": {}, "few": {"pfer": 1}}
    table = kp.calibrate(
        DATA.X, methods=methods, responses="linear", runs=3, signals=3, amplitude=10, rng=0
    ).to_frame()
    assert list(table["rule"]) == ["crt", "threshold"]
    assert table["power"].min() > 0.6


def test_compute_statistic_adjusts_for_covariates():
    rng = np.random.default_rng(1)
    age = rng.normal(size=300)
    X, y = rng.normal(size=(300, 3)) + np.outer(age, [2, 0, 0]), 2 * age + rng.normal(size=300)
    plain, adjusted = (
        kp.compute_statistic(X, rng.normal(size=X.shape), y, statistic="correlation", covariates=c, rng=0)
        for c in (None, age[:, None])
    )
    assert abs(adjusted[0]) < plain[0] / 5


def test_a_users_function_is_run_again_from_the_settings_whatever_its_name():
    def ridge(X, X_tilde, y):
        return np.abs(y @ X) - np.abs(y @ X_tilde)

    first = kp.knockoff_filter(DATA.X, DATA.y, statistic=ridge)
    assert first.statistic == "ridge"
    np.testing.assert_array_equal(kp.knockoff_filter(DATA.X, DATA.y, **first.settings).W, first.W)


def test_a_third_party_can_be_chosen_by_auto():
    sampler = counted_sampler([])

    class Plugin:
        @kp.hookimpl
        def knockoff_choice(self, request):
            if request.role == "sampler" and request.design.X.shape[1] == 20:
                return kp.Choice(sampler, "it has twenty columns")
            return None

    kp.register(Plugin())
    result = kp.knockoff_filter(DATA.X, DATA.y, rule="threshold")
    assert (result.sampler, result.reasons["sampler"]) == ("counted", "it has twenty columns")
    assert kp.knockoff_filter(DATA.X[:, :15], DATA.y, rule="threshold").sampler == "conditional"


def test_a_note_made_during_several_draws_appears_once():
    def scores(problem):
        kp.toolkit.note("Scored by a stranger.")
        return np.abs(problem.y @ problem.Z)

    statistic = kp.StatisticSpec(name="noting", target=scores)
    notes = kp.knockoff_filter(DATA.X, DATA.y, statistic=statistic, draws=3, fdr=0.3).notes
    assert notes.count("Scored by a stranger.") == 1


@pytest.mark.filterwarnings("error")
def test_the_filter_says_before_any_work_that_it_can_select_nothing():
    calls = []
    with pytest.raises(kp.KnockoffWarning, match="only 8 were tested"):
        kp.knockoff_filter(DATA.X[:, :8], DATA.y, sampler=counted_sampler(calls))
    assert calls == []


def keep_the_best(study, share=0.5):
    W = study.score(1)[0].W
    return kp.Decision(
        evidence=W,
        threshold=np.quantile(W, share),
        q_values=W * np.nan,
        error_rate="none",
        guarantee="Approximate.",
    )


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (lambda study: [0, 1], "must return a Decision"),
        (lambda study: replace(keep_the_best(study), q_values=np.ones(3)), "q_values as an array of 20"),
        (lambda study: replace(keep_the_best(study), threshold=np.nan), "NaN"),
    ],
)
def test_a_rule_that_breaks_the_contract_is_named(target, message):
    with pytest.raises(kp.PluginError, match=f"rule 'broken'.*{message}"):
        kp.knockoff_filter(DATA.X, DATA.y, rule=kp.RuleSpec(name="broken", target=target))


def test_the_kit_rejects_a_rule_that_controls_nothing():
    rule = kp.RuleSpec(name="greedy", target=keep_the_best, responses={"continuous"}, groups=False)
    assert list(kp.testing.check(rule).failures) == ["pure noise"]


@pytest.mark.parametrize("name", ["record-1.json", "record-1.csv"])
def test_a_released_record_repeats_its_selection(name, data_dir):
    folder = data_dir.parent / "released"
    if not folder.is_dir():
        pytest.skip("no released records beside the data")
    if name.endswith("json"):
        record = json.loads((folder / name).read_text("utf-8"))
        rows = pd.DataFrame(record["table"])
    else:
        rows = pd.read_csv(folder / name)
        record = json.loads(rows["run"][0])
    study = pd.read_csv(folder / "study.csv")
    result = kp.knockoff_filter(study.drop(columns="y"), study["y"], **record["settings"])
    assert result.selected_names == list(rows["feature"][rows["selected"]])
    np.testing.assert_allclose(result.W, rows["W"], rtol=1e-6)
