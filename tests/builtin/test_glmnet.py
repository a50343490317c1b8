"""Counts that defeat a plain Poisson fit, glmnet's failures, and its absence."""

import sys

import numpy as np
import pytest

import knockoff_plugins as kp
from knockoff_plugins.datasets import simulate
from knockoff_plugins.numerics.counts import without_wild_counts
from knockoff_plugins.numerics.lasso import glmnet
from knockoff_plugins.numerics.linalg import basis


def counts(exposure):
    rng = np.random.default_rng(0)
    X, log_exposure = rng.normal(size=(400, 40)), exposure * rng.normal(size=400)
    return X, rng.poisson(np.exp(1 + log_exposure + X[:, :15] @ np.resize([0.2, -0.2], 15))), log_exposure


def run(X, y, **settings):
    return kp.knockoff_filter(X, y, response="count", rule="threshold", rng=0, **settings)


@pytest.mark.parametrize("statistic", ["auto", "lasso_coefdiff"])
def test_a_wide_range_of_exposures_keeps_the_power(statistic):
    X, y, log_exposure = counts(2.5)
    assert np.sum(run(X, y, covariates=log_exposure, statistic=statistic).selected < 15) >= 13


@pytest.mark.parametrize("statistic", ["auto", "lasso_lambdasmax"])
def test_a_wild_count_keeps_the_power(statistic):
    X, y, _ = counts(0)
    clean = run(X, y, statistic=statistic)
    y[7] = 9999
    result = run(X, y, statistic=statistic)
    assert np.sum(result.selected < 15) >= np.sum(clean.selected < 15) - 1 >= 10
    assert "1 count(s) of y lie far above" in " ".join(result.notes)


def test_ordinary_counts_are_not_wild():
    rng, (_, y, log_exposure) = np.random.default_rng(0), counts(2.5)
    np.testing.assert_array_equal(without_wild_counts(y, basis(log_exposure[:, None])), y)
    for y in (rng.poisson(0.02, 2000), rng.negative_binomial(0.5, 0.05, 2000), np.zeros(5)):
        np.testing.assert_array_equal(without_wild_counts(y), y)


def test_a_failure_of_glmnet_is_never_an_empty_result(monkeypatch):
    X, y, _ = counts(0)
    monkeypatch.setattr(glmnet, "MOST_PASSES", 1)
    for statistic in ("lasso_coefdiff", "lasso_lambdasmax"):
        with pytest.raises(kp.KnockoffError, match="glmnet failed"):
            run(X, y, statistic=statistic)
    monkeypatch.setattr(glmnet, "MOST_PASSES", 30)
    assert "glmnet did not converge" in " ".join(run(X, y).notes)


@pytest.mark.parametrize("response", kp.RESPONSES)
def test_without_glmnet_the_filter_runs_and_the_lasso_names_the_remedy(response, monkeypatch):
    monkeypatch.setitem(sys.modules, "glmnet", None)
    data = simulate(600, 40, signals=15, amplitude=12, response=response, rng=0)
    settings = {"response": response, "rule": "threshold", "rng": 0}
    assert len(set(kp.knockoff_filter(data.X, data.y, **settings).selected) & set(data.support)) >= 13
    if response != "continuous":
        with pytest.raises(kp.KnockoffError, match="pip install glmstar"):
            kp.knockoff_filter(data.X, data.y, statistic="lasso_coefdiff", **settings)
