import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import knockoff_plugins as kp


@pytest.fixture(scope="module")
def data():
    return kp.datasets.simulate(300, 30, signals=12, amplitude=12, rng=0)


@pytest.fixture(scope="module")
def messy(data):
    X = pd.DataFrame(data.X, columns=[f"f{j}" for j in range(30)], index=np.arange(300) * 2)
    X["site"] = np.resize(["north", "south", "None"], 300)
    X["visits"] = pd.array([None if row % 17 == 0 else row % 5 for row in range(300)], dtype="Int64")
    X["constant"] = 1.0
    return X, pd.Series(data.y + 3 * (X["site"] == "south"), index=X.index)


# The checks' tables are too narrow for knockoff+ to select anything, which the second selector can.
@parametrize_with_checks([kp.KnockoffSelector(), kp.KnockoffSelector(pfer=2, statistic="correlation")])
@pytest.mark.filterwarnings("ignore:No features were selected")
def test_estimator_checks(estimator, check):
    check(estimator)


def test_it_takes_every_setting_of_the_function():
    wanted = {name: each.default for name, each in inspect.signature(kp.knockoff_filter).parameters.items()}
    wanted["random_state"] = wanted.pop("rng")
    del wanted["X"], wanted["y"]
    assert kp.KnockoffSelector().get_params() == wanted


def test_it_selects_what_the_function_selects(data):
    selector = kp.KnockoffSelector(0.2, random_state=3).fit(data.X, data.y)
    result = kp.knockoff_filter(data.X, data.y, fdr=0.2, rng=3)
    assert len(result.selected) >= 12
    np.testing.assert_array_equal(selector.W_, result.W)
    np.testing.assert_array_equal(selector.transform(data.X), data.X[:, result.selected])
    assert selector.transform(sparse.csr_array(data.X)).shape == (300, len(result.selected))


def test_a_messy_frame_keeps_its_names_types_and_index(messy):
    X, y = messy
    selector = kp.KnockoffSelector(0.2, random_state=0).fit(X, y)
    names = list(selector.get_feature_names_out())
    assert "site" in names
    assert names == selector.result_.selected_names
    assert selector.transform(X).shape == (300, len(names))
    pd.testing.assert_frame_equal(selector.set_output(transform="pandas").transform(X), X[names])


def test_a_polars_frame_stays_one(messy):
    X, y = pl.from_pandas(messy[0]), messy[1].to_numpy()
    kept = kp.KnockoffSelector(0.2, random_state=0).set_output(transform="polars").fit_transform(X, y)
    assert kept["site"].equals(X["site"])


def test_pipeline_search_clone_and_pickle(data):
    pipeline = make_pipeline(kp.KnockoffSelector(random_state=0), LinearRegression())
    search = GridSearchCV(pipeline, {"knockoffselector__fdr": [0.1, 0.3]}, cv=2).fit(data.X, data.y)
    assert search.best_score_ > 0.6
    best = search.best_estimator_
    for twin in (pickle.loads(pickle.dumps(best)), clone(best).fit(data.X, data.y)):
        np.testing.assert_allclose(twin.predict(data.X), best.predict(data.X))


def test_a_second_fit_remembers_nothing(data, messy):
    used = kp.KnockoffSelector(random_state=0).fit(*messy).fit(data.X, data.y)
    fresh = kp.KnockoffSelector(random_state=0).fit(data.X, data.y)
    assert vars(used).keys() == vars(fresh).keys()
    np.testing.assert_array_equal(used.W_, fresh.W_)


def test_a_failed_fit_leaves_it_unfitted(data):
    selector = kp.KnockoffSelector(random_state=0).fit(data.X, data.y)
    with pytest.raises(kp.KnockoffError, match="constant"):
        selector.fit(data.X, np.ones(300))
    with pytest.raises(NotFittedError):
        selector.transform(data.X)
