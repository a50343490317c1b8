import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

import knockoff_plugins as kp
from knockoff_plugins.datasets.simulated import respond
from knockoff_plugins.inputs.dataset import make_dataset
from knockoff_plugins.results.effects import effects
from knockoff_plugins.results.refit import refit

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(300, 4)) * [1, 10, 0.1, 1] + 5, columns=list("abcd"))
M = (X.a - 5 - 0.1 * (X.b - 5)).to_numpy()
Y = {kind: respond(M, kind, RNG) for kind in kp.RESPONSES}
Y["ordinal"] = np.digitize(M + RNG.logistic(size=300), [-1, 0, 2])
Y["survival"][:, 0] = Y["survival"][:, 0].round(1)
EXOG = sm.add_constant(X, prepend=False)
PEERS = {
    "continuous": lambda y: sm.OLS(y, EXOG).fit(),
    "binary": lambda y: sm.Logit(y, EXOG).fit(disp=False),
    "count": lambda y: sm.Poisson(y, EXOG).fit(disp=False),
    "multiclass": lambda y: sm.MNLogit(np.unique(y, return_inverse=True)[1], EXOG).fit(disp=False),
    "ordinal": lambda y: OrderedModel(y, X, distr="logit").fit(method="newton", disp=False),
    "survival": lambda y: sm.PHReg(y[:, 0], X, y[:, 1]).fit(),
}


def regression(X, y, **keywords):
    data = make_dataset(X, y, **{"response": "auto", **keywords})
    fitted = refit(data, data.columns, cautious=False)
    return fitted.coefficients * fitted.units, np.sqrt(fitted.covariance.diagonal()) * fitted.units


@pytest.mark.parametrize("kind", PEERS)
def test_estimates_and_errors_are_those_of_the_usual_models(kind):
    peer, (estimates, errors) = PEERS[kind](Y[kind]), regression(X, Y[kind], response=kind)
    np.testing.assert_allclose(estimates, np.ravel(np.asarray(peer.params)[:4]), rtol=1e-3, atol=1e-5)
    if kind != "count":  # whose errors allow for overdispersion
        np.testing.assert_allclose(errors, np.ravel(np.asarray(peer.bse)[:4]), rtol=1e-2)


@pytest.mark.parametrize("kind", PEERS)
def test_a_weight_counts_a_row_that_often_and_a_cluster_counts_it_once(kind):
    weights = np.arange(300) % 3 + 1
    rows = np.repeat(np.arange(300), weights)
    weighted = regression(X, Y[kind], response=kind, weights=weights, clusters=np.arange(300) // 2)
    # A little jitter keeps the repeats from being taken for copies.
    repeated = X.to_numpy()[rows] + 1e-9 * RNG.normal(size=(len(rows), 4))
    expected = regression(repeated, Y[kind][rows], response=kind, clusters=rows // 2)
    np.testing.assert_allclose(weighted, expected, rtol=0.01, atol=1e-5)


def test_an_exposure_is_an_offset():
    years = RNG.uniform(0.2, 5, 300)
    y = RNG.poisson(years * np.exp(0.3 * M))
    peer = sm.Poisson(y, EXOG, exposure=years).fit(disp=False)
    np.testing.assert_allclose(regression(X, y, exposure=years)[0], peer.params[:4], rtol=1e-4)


def test_levels_are_compared_with_the_first_and_intervals_widen_with_the_selection():
    site = pd.Categorical(RNG.choice(["north", "east", "west"], 300), ["north", "east", "west"])
    frame = X.assign(site=site, sex=RNG.choice(["f", "m"], 300), twin=2 * X.a)
    y = Y["continuous"] + 2 * (site == "west") - (frame.sex == "m")
    data = make_dataset(frame, y, response="auto")
    found = effects(data, np.array([0, 4, 5, 6]), 0.95)
    assert list(found) == ["feature", "level", "estimate", "low", "high", "scale"]
    assert found.level.tolist() == [None, "east", "west", "m", None]
    assert found.attrs["reference"] == {"site": "north", "sex": "f"}
    assert (found.low[:4] < [1, 0, 2, -1]).all()
    assert (found.high[:4] > [1, 0, 2, -1]).all()
    assert found.estimate.isna().tolist() == [False] * 4 + [True]
    alone = effects(data, np.array([0]), 0.95)
    freedom = refit(data, data.columns, cautious=True).freedom[0]
    ratio = stats.t.isf(0.025 / 7, freedom) / stats.t.isf(0.025 * 4 / 7, freedom)
    assert (alone.high - alone.low)[0] == pytest.approx(ratio * (found.high - found.low)[0])


def test_a_gap_in_one_column_does_not_lend_its_effect_to_another():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(600, 6))).add_prefix("v")
    frame["v1"] = 0.9 * frame.v0 + 0.44 * frame.v1
    y = 4 * frame.v0 - frame.v1 + rng.normal(size=600)
    result = kp.knockoff_filter(frame.assign(v0=frame.v0.mask(rng.random(600) < 0.25)), y, copies=5, rng=0)
    assert result.direction[:2].tolist() == [1, -1]
    found = result.effects().set_index("feature")
    assert found.low.v0 < 4 < found.high.v0
    assert found.low.v1 < -1 < found.high.v1 < 0


def test_a_level_without_events_gets_an_interval_that_says_so():
    site = np.where((Y["binary"] == 0) & (np.arange(300) < 30), "rare", RNG.choice(["a", "b"], 300))
    found = effects(make_dataset(X.assign(site=site), Y["binary"], response="auto"), np.array([0, 4]), 0.95)
    assert found.scale.tolist() == ["odds ratio"] * 3
    assert found.low[0] < np.e < found.high[0] < 10
    assert found.low[2] < 1e-6 < 1 < found.high[2]


def test_a_result_keeps_its_effects_but_not_its_data_when_saved():
    values = X.to_numpy().copy()
    result = kp.knockoff_filter(values, Y["continuous"], copies=5, rng=0)
    assert values[7].tobytes() not in pickle.dumps(result)
    with pytest.raises(kp.InputError, match="holds no data"):
        pickle.loads(pickle.dumps(result)).effects()
    found = result.effects()
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result)).effects(), found)
    values *= 2
    with pytest.raises(kp.InputError, match="changed in place"):
        result.effects(0.9)


def test_an_empty_selection_has_no_effects():
    assert effects(make_dataset(X, Y["binary"], response="auto"), np.empty(0, int), 0.95).shape == (0, 6)
