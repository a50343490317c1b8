import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import knockoff_plugins as kp
from knockoff_plugins.checking.planting import SCENARIOS
from knockoff_plugins.datasets import load_hiv_mutations, simulate

SMALL = {"n": 200, "p": 40, "correlation": 0.0, "sampler": "gaussian", "runs": 4, "fdr": 0.2, "rng": 0}


def statistics(trial):
    return np.array([decision.W for decision in trial.decisions])


def covariance(X, X_tilde, y):
    y = y.reshape(len(y), -1)[:, 0]
    return np.abs(X.T @ y) - np.abs(X_tilde.T @ y)


def test_the_table_is_the_mean_over_runs_of_what_the_threshold_selects():
    found = kp.calibrate(statistic=covariance, responses="linear", amplitude=8, **SMALL | {"runs": 10})
    (trial,), (row,) = found.trials, found.to_frame().itertuples()
    fdp, power = [], []
    for W, truth in zip(statistics(trial), trial.truth, strict=True):
        selected, signals = set(np.flatnonzero(kp.threshold(W, 0.2) <= W)), set(np.flatnonzero(truth))
        fdp.append(len(selected - signals) / max(1, len(selected)))
        power.append(len(selected & signals) / found.signals)
    assert row.fdr == pytest.approx(np.mean(fdp))
    assert row.fdr_se == pytest.approx(np.std(fdp, ddof=1) / np.sqrt(10))
    assert row.power == pytest.approx(np.mean(power))
    assert row.power > 0.5
    assert len({truth.tobytes() for truth in trial.truth}) == 10
    assert found.to_frame(fdr=0.01)["selected"].item() == 0


def test_an_invalid_sampler_is_exposed_and_a_valid_one_is_not():
    def shuffled(X, rng):
        return rng.permuted(X, axis=0)

    settings = SMALL | {"correlation": 0.8, "sampler": ["gaussian", shuffled], "runs": 30}
    found = kp.calibrate(statistic=covariance, responses="linear", **settings)
    assert ["above target" in line for line in str(found).splitlines()[2:4]] == [False, True]


def test_the_default_responses_expose_gaussian_knockoffs_of_the_hiv_table(data_dir):
    table = kp.calibrate(load_hiv_mutations("PI"), sampler="gaussian", rng=0).to_frame()
    above = dict(zip(table["response"], table["fdr"] > 0.1 + 2 * table["fdr_se"], strict=True))
    assert (above["linear"], above["heteroscedastic"]) == (False, True)


@pytest.mark.parametrize("response", SCENARIOS)
def test_each_response_depends_on_the_planted_columns(response):
    (trial,) = kp.calibrate(responses=response, signals=2, **SMALL).trials
    size = statistics(trial)
    assert size[trial.truth].mean() > 2 * np.abs(size[~trial.truth]).mean()


def test_a_sampler_is_fitted_once_and_methods_share_each_response():
    fits, seen = [], []

    def fit(design):
        fits.append(design)
        return next(spec for spec in kp.list_samplers() if spec.name == "gaussian").load()(design)

    def spy(X, X_tilde, y):
        seen.append(y.tobytes())
        return covariance(X, X_tilde, y)

    found = kp.calibrate(statistic=[spy, spy], **SMALL | {"sampler": kp.SamplerSpec(name="own", target=fit)})
    assert len(fits) == 1
    assert (len(seen), len(set(seen))) == (24, 12)
    assert list(found.to_frame()["method"].unique()) == ["own + spy", "own + spy (2)"]


def test_the_seed_repeats_for_any_number_of_cores():
    first = kp.calibrate(statistic=covariance, n_jobs=1, **SMALL | {"rng": None})
    second = kp.calibrate(statistic=covariance, n_jobs=2, **SMALL | {"rng": first.seed})
    np.testing.assert_allclose(statistics(first.trials[1]), statistics(second.trials[1]))


def test_methods_may_differ_in_draws_and_copies():
    methods = {"draws": {"draws": 3}, "copies": {"copies": 2}, "fixed": {"sampler": "fixed"}}
    found = kp.calibrate(methods=methods, responses="linear", amplitude=15, **SMALL)
    assert [trial.decisions[0].e_values is not None for trial in found.trials] == [True, False, False]
    assert list(found.to_frame()["sampler"]) == ["gaussian", "gaussian", "fixed"]
    assert (found.to_frame()["power"] > 0.8).all()


def test_a_messy_frame_is_judged_by_the_units_that_are_tested():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(simulate(300, 12, signals=0, rng=0).X).add_prefix("v").mask(rng.random((300, 12)) < 0.05)
    X = X.assign(site=rng.choice(list("abcd"), 300), same=1.0, twin=X["v3"], age=rng.normal(size=300))
    found = kp.calibrate(X, covariates=["age"], responses="linear", signals=13, amplitude=15, runs=3, rng=0)
    assert found.names == ["v0", "v1", "v2", "v3 + twin", *(f"v{j}" for j in range(4, 12)), "site"]
    assert found.to_frame()["power"].item() > 0.9
    assert "'same'" in str(found)


def test_without_signals_there_is_no_power():
    found = kp.calibrate(statistic=covariance, signals=0, responses=list(SCENARIOS), **SMALL)
    assert found.to_frame()["power"].isna().all()
    assert "nan" not in str(found)
    assert found.to_html()


def test_the_plot_has_a_point_for_each_row():
    found = kp.calibrate(methods={r"$\bad$": {}, "b": {"offset": 0}}, statistic=covariance, **SMALL)
    ax = found.plot(Figure().subplots())
    ax.figure.draw_without_rendering()
    points = [bars.lines[0].get_xydata()[0] for bars in ax.containers]
    np.testing.assert_allclose(np.array(points, float), found.to_frame()[["fdr", "power"]])


def never(design):
    raise AssertionError("Settings are checked before any sampler is fitted.")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"runs": 1}, "runs must be"),
        ({"signals": 41}, "only 40"),
        ({"amplitude": float("nan")}, "amplitude"),
        ({"fdr": 10}, "fdr must be"),
        ({"responses": ["liner"]}, "Did you mean 'linear'"),
        ({"statistic": []}, "must not be empty"),
        ({"statistic": ["mlr", "mlrr"]}, "Did you mean 'mlr'"),
        ({"statistic": "ridge", "responses": ["linear", "survival"]}, "does not handle a survival"),
        ({"methods": ["mlr"]}, "methods must map"),
        ({"methods": {"a": {"statistics": "mlr"}}}, "Did you mean 'statistic'"),
        ({"runs": 10**12}, "GB of memory"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(kp.KnockoffError, match=message):
        kp.calibrate(**SMALL | {"sampler": kp.SamplerSpec(name="never", target=never)} | settings)
