import numpy as np
import pytest
from scipy import special, stats

import knockoff_plugins as kp
from knockoff_builtin.statistics.guards import scales
from knockoff_plugins.datasets.simulated import respond
from knockoff_plugins.numerics.linalg import standardise
from knockoff_plugins.numerics.ranks import normal_scores

SIGNALS = set(range(14))
ACTS = {"raw": lambda A: A, "log": np.log, "root": np.sqrt}


def log_normal(scale, response="continuous", n=700):
    rng = np.random.default_rng(0)
    X = np.exp(2 * rng.normal(size=(n, 50)))
    size = 0.25 if response == "continuous" else 0.45
    return X, respond(standardise(ACTS[scale](X[:, :14])) @ np.resize([size, -size], 14), response, rng)


def found(X, y, **settings):
    return len(SIGNALS & set(kp.knockoff_filter(X, y, fdr=0.2, rule="threshold", rng=0, **settings).selected))


def problem_of(scale, **size):
    X, y = log_normal(scale, **size)
    return kp.Problem(np.asfortranarray(standardise(X)), y, rng=np.random.default_rng(0))


@pytest.mark.parametrize("shape", [(1,), (40,), (40, 1), (40, 7)])
def test_normal_scores_are_quantiles_of_average_ranks(shape):
    A = np.random.default_rng(0).poisson(0.7, shape).astype(float)
    expected = standardise(special.ndtri((stats.rankdata(A, axis=0) - 0.5) / len(A)))
    np.testing.assert_allclose(normal_scores(A), expected, atol=1e-12)


def test_ties_do_not_run_from_one_column_into_the_next():
    assert normal_scores(np.array([[0.0, 1, 2], [1, 1, 1]])).round(9).tolist() == [[-1, 0, 1], [1, 0, -1]]


@pytest.mark.parametrize("scale", ACTS)
def test_skewed_signals_are_found_on_any_scale(scale):
    assert found(*log_normal(scale)) >= 13


@pytest.mark.parametrize("response", ["continuous", "binary", "count", "survival"])
def test_log_effects_need_the_search(response):
    X, y = log_normal("log", response)
    assert found(X, y, response=response) >= 13
    assert found(X, y, response=response, statistic_options={"straighten": False}) < 13


@pytest.mark.parametrize(
    "settings",
    [{"copies": 2}, {"groups": np.arange(50) // 2}, {"covariates": np.sin(np.arange(700))}],
    ids=["copies", "groups", "covariates"],
)
def test_log_effects_are_found_with_other_options(settings):
    assert found(*log_normal("log"), **settings) >= 13


def test_a_log_normal_response_on_logged_columns_is_found():
    X, y = log_normal("log")
    assert found(X, np.exp(y)) >= 13


def test_columns_that_act_as_they_are_stay_untouched():
    problem = problem_of("raw")
    assert scales.straightened(problem, "auto") is problem


def test_shapes_chosen_on_a_sample_apply_to_every_row(monkeypatch):
    monkeypatch.setattr(scales, "PILOT_CELLS", 40_000)
    problem = problem_of("log", n=2000)
    np.testing.assert_allclose(scales.straightened(problem).Z, normal_scores(problem.Z), atol=1e-9)


def test_a_table_too_large_to_reshape_says_so(monkeypatch):
    monkeypatch.setattr(scales, "MOST_CELLS", 1000)
    result = kp.knockoff_filter(*log_normal("log"), fdr=0.2, rule="threshold", rng=0)
    assert "too large to try skewed columns by their ranks" in " ".join(result.notes)
    assert len(SIGNALS & set(result.selected)) < 13


def test_gaussian_two_valued_and_genotype_columns_have_one_shape():
    rng = np.random.default_rng(0)
    kinds = [rng.normal(size=(500, 30)), rng.random((500, 30)) < 0.03, rng.binomial(2, 0.1, (500, 30))]
    Z = standardise(np.hstack([*kinds, rng.exponential(size=(500, 2))]))
    assert scales._skewed(kp.Problem(Z, Z[:, 0])).tolist() == [44, 45]


def test_units_do_not_change_the_selection():
    X, y = log_normal("root")
    first, second = (
        kp.knockoff_filter(*data, rule="threshold", rng=0) for data in ((X, y), (1e3 * X + 7, y / 50 - 2))
    )
    np.testing.assert_array_equal(first.selected, second.selected)


def test_fixed_x_refuses_the_search():
    with pytest.raises(kp.KnockoffError, match="fixed-X"):
        kp.knockoff_filter(*log_normal("log"), sampler="fixed", statistic_options={"straighten": True})
