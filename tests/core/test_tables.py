import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import sparse

import knockoff_plugins as kp
from knockoff_plugins.datasets import simulate

DATA = simulate(300, 30, signals=14, amplitude=10, rng=0)
FRAME, y = pd.DataFrame(DATA.X).add_prefix("v"), DATA.y
COUNTS = pd.DataFrame(np.digitize(DATA.X, [0, 1, 2])).add_prefix("v")


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda frame: sparse.csr_array(frame.to_numpy()),
        lambda frame: frame.to_numpy(np.float32),
        lambda frame: frame.to_numpy().tolist(),
        lambda frame: frame.astype("Int64"),
        lambda frame: frame.astype(object),
        lambda frame: frame.astype(pd.SparseDtype(int, 0)),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    ],
)
def test_every_container_gives_the_same_result(convert):
    np.testing.assert_allclose(
        kp.knockoff_filter(convert(COUNTS), y, rng=0).W, kp.knockoff_filter(COUNTS, y, rng=0).W, atol=1e-6
    )


def mixed():
    rng = np.random.default_rng(1)
    frame = FRAME.mask(rng.random(FRAME.shape) < 0.05).assign(
        site=rng.choice(["north", "south", "None", "east"], 300), smoker=rng.choice(["yes", "no"], 300)
    )
    frame.loc[0, "site"], frame.loc[1:9, "site"] = "rare", None
    return frame, y + 3 * (frame["site"] == "None") + 2 * (frame["smoker"] == "yes")


def test_a_categorical_column_is_one_feature():
    frame, response = mixed()
    result = kp.knockoff_filter(frame, response, rng=0)
    assert len(result.W) == 32
    assert {"site", "smoker"} <= set(result.selected_names)
    assert "+ (yes)" in str(result)


def test_knockoffs_take_only_their_columns_values():
    frame, response = mixed()
    k = kp.sample_knockoffs(frame, copies=2, rng=0)
    assert k.X_tilde.shape == (300, 64)
    for name, column in frame.items():
        assert set(k.X_tilde[name].to_numpy().ravel()) <= set(column.dropna())
        assert (k.X[name][column.notna()] == column.dropna()).all()
    W = kp.compute_statistic(k.X, k.X_tilde, response, rng=0)
    np.testing.assert_allclose(W, kp.knockoff_filter(frame, response, copies=2, rng=0).W, atol=1e-6)


def test_rows_without_a_response_are_left_out_and_counted():
    result = kp.knockoff_filter(FRAME, np.where(np.arange(300) < 7, np.nan, y), rng=0)
    np.testing.assert_allclose(result.W, kp.knockoff_filter(FRAME[7:], y[7:], rng=0).W, atol=1e-6)
    assert "Left out 7 row" in str(result)


@pytest.mark.parametrize("sampler", ["auto", "fixed", "copula"])
def test_constant_duplicated_and_collinear_columns(sampler):
    signal, (a, b) = FRAME.columns[DATA.support[0]], FRAME.columns.delete(DATA.support)[:2]
    frame = pd.DataFrame({"one": 1.0, "empty": np.nan}, index=FRAME.index).join(FRAME)
    frame = frame.assign(twin=5 - 2 * FRAME[signal], total=FRAME[a] + FRAME[b])
    result = kp.knockoff_filter(frame, y, sampler=sampler, rng=0)
    groups = dict(zip(frame, result.groups, strict=True))
    assert groups["one"] == groups["empty"] == -1
    assert groups["twin"] == groups[signal] != groups["total"] == groups[a] == groups[b]
    assert {"twin", *FRAME.columns[DATA.support]} <= set(result.selected_names)
    assert "'one', 'empty'" in result.notes[0]
    assert "'twin' with" in result.notes[1]


def test_a_redundant_columns_knockoff_keeps_the_relation():
    X = np.column_stack([DATA.X[:, :5], 5 - 2 * DATA.X[:, 0], DATA.X[:, 1] + DATA.X[:, 2], np.ones(300)])
    K = kp.sample_knockoffs(X, rng=0).X_tilde
    np.testing.assert_allclose(K[:, 5:], np.column_stack([5 - 2 * K[:, 0], K[:, 1] + K[:, 2], np.ones(300)]))
    binary = 0.1 + 0.7 * (X[:, [0, 1, 2, 0]] > 1)
    K = kp.sample_knockoffs(binary, rng=0).X_tilde
    np.testing.assert_array_equal(K[:, 3], K[:, 0])
    k = kp.sample_knockoffs(X[:, :6], sampler="fixed", rng=0)
    np.testing.assert_allclose(k.X_tilde.T @ k.X_tilde, k.X.T @ k.X, atol=1e-8)
    np.testing.assert_allclose(k.X[:, 5], -k.X[:, 0], atol=1e-12)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (np.arange(300) + 1000, "an id"),
        ([f"P{i}" for i in range(300)], "id or free text"),
        (pd.date_range("2020-01-01", periods=300), "dates"),
        (["2021-03-04", "2021-03-05"] * 150, "dates"),
        ([*map(str, range(299)), "<5"], "text such as '<5'"),
        (32 + 1.8 * y, "y itself"),
    ],
)
def test_a_column_that_is_no_feature_is_named(column, message):
    with pytest.raises(kp.KnockoffError, match=f"'odd'.*{message}"):
        kp.knockoff_filter(FRAME.assign(odd=column), y)


def test_relabelled_classes_among_the_features_are_y_itself():
    classes = np.digitize(y, [-1, 1])
    with pytest.raises(kp.KnockoffError, match="y itself"):
        kp.knockoff_filter(FRAME.assign(odd=np.array(list("zxy"))[classes]), np.array(list("abc"))[classes])


def test_repeated_names_and_disagreeing_indexes_are_refused():
    with pytest.raises(kp.KnockoffError, match="repeated column names: 'v0'"):
        kp.knockoff_filter(FRAME.rename(columns={"v1": "v0"}), y)
    with pytest.raises(kp.KnockoffError, match="indexes of X and y disagree"):
        kp.knockoff_filter(FRAME, pd.Series(y, index=FRAME.index + 1))


def test_a_sampler_that_cannot_take_the_table_names_one_that_can():
    with pytest.raises(kp.KnockoffError, match=r"categorical columns \('site'\).*copula"):
        kp.knockoff_filter(*mixed(), sampler="gaussian")


ODD_COLUMNS = {
    "normal": lambda n, rng: rng.normal(size=n),
    "huge": lambda n, rng: rng.normal(size=n) * 1e300,
    "tiny": lambda n, rng: rng.normal(size=n) * 1e-300,
    "offset": lambda n, rng: rng.normal(size=n) + 1e12,
    "constant": lambda n, rng: np.ones(n),
    "empty": lambda n, rng: np.full(n, np.nan),
    "gappy": lambda n, rng: np.where(rng.random(n) < 0.6, np.nan, rng.normal(size=n)),
    "single": lambda n, rng: np.arange(n) == 0,
    "count": lambda n, rng: rng.poisson(1, n),
    "text": lambda n, rng: rng.choice(np.array(["a", "b", "c", None]), n),
    "lonely": lambda n, rng: ["rare", *rng.choice(["u", "v"], n - 1)],
}
kinds = st.sampled_from(sorted(ODD_COLUMNS))
extras = st.sampled_from([{}, {}, {"copies": 2}, {"groups": "auto"}, {"covariates": [0]}, {"draws": 2}])


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(st.sampled_from([1, 3, 4, 8, 25, 60]), st.lists(kinds, min_size=1, max_size=8), kinds, extras)
@example(8, ["count", "count", "lonely", "single", "gappy", "lonely", "lonely"], "huge", {"covariates": [0]})
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_odd_tables_get_a_result_or_an_input_error(n, columns, response, options):
    rng = np.random.default_rng(n)
    frame = pd.DataFrame({f"c{j}": ODD_COLUMNS[kind](n, rng) for j, kind in enumerate(columns)})
    try:
        result = kp.knockoff_filter(frame, ODD_COLUMNS[response](n, rng), rng=0, **options)
    except kp.InputError:
        return
    assert np.isfinite(result.W).all()
    assert len(result.to_frame()) == len(columns)
    assert str(result).startswith("Selected")
