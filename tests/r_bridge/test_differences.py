"""Each way in which we differ from R on purpose, shown on both sides."""

import numpy as np
import pytest

import knockoff_plugins as kp
from knockoff_plugins.datasets import simulate
from knockoff_r import call

pytestmark = pytest.mark.usefixtures("live_r")


@pytest.fixture(scope="module")
def independent():
    """Features, knockoffs and noise."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(300, 20)), rng.normal(size=(300, 20)), rng.normal(size=300)


def test_r_selects_a_w_of_zero():
    W = np.arange(21.0)
    assert W[0] >= call("knockoff::knockoff.threshold", W)
    assert W[0] < kp.threshold(W)


def test_r_fixed_knockoffs_ignore_the_intercept(data):
    def gap_after_centring(X, X_tilde):
        X, X_tilde = X - X.mean(axis=0), X_tilde - X_tilde.mean(axis=0)
        return np.abs(X.T @ X - X_tilde.T @ X_tilde).max()

    drawn = call("knockoff::create.fixed", data.X + 1, "equi")
    assert gap_after_centring(drawn["X"], drawn["Xk"]) > 1e-3
    for sampler in ("fixed", "r_fixed"):
        ours = kp.sample_knockoffs(data.X + 1, sampler=sampler, sampler_options={"method": "equi"}, rng=0)
        assert gap_after_centring(ours.X, ours.X_tilde) < 1e-8


@pytest.mark.parametrize("statistic", ["lasso_coefdiff", "r_lasso_coefdiff"])
def test_r_accepts_the_cross_validated_lasso_with_fixed_x(data, statistic):
    accepted = """function(X, y) {
      cross_validated <- function(X, X_k, y) knockoff::stat.lasso_coefdiff(X, X_k, y, cores = 1)
      knockoff::knockoff.filter(X, y, knockoff::create.fixed, cross_validated)$statistic
    }"""
    assert call(accepted, data.X, data.y, seed=0).shape == (20,)
    with pytest.raises(kp.InputError, match="not sufficient"):
        kp.knockoff_filter(data.X, data.y, sampler="fixed", statistic=statistic)


def test_r_sqrt_lasso_drops_negative_effects(independent):
    # conda-forge has no RPtests, so R's own statistic runs over least-squares coefficients in its place.
    with_stand_in = """function(X, X_k, y) {
      statistic <- knockoff::stat.sqrt_lasso
      environment(statistic) <- list2env(list(
        requireNamespace = function(...) TRUE,
        `::` = function(package, name) function(Z, y) qr.solve(Z, y)
      ))
      statistic(X, X_k, y)
    }"""
    X, X_tilde, noise = independent
    y = 3 * X[:, 0] - 3 * X[:, 1] + noise
    theirs = call(with_stand_in, X, X_tilde, y, seed=0)
    assert theirs[0] > 2
    assert abs(theirs[1]) < 0.3
    assert (kp.compute_statistic(X, X_tilde, y, statistic="sqrt_lasso_coefdiff", rng=0)[:2] > 2).all()


def test_r_forward_selection_overshoots_after_its_first_step(independent):
    X, X_tilde, noise = independent
    y, first_five = X[:, :5] @ [16, 8, 4, 2, 1] + noise, [40, 39, 38, 37, 36]
    theirs = call("knockoff::stat.forward_selection", X, X_tilde, y, seed=0)
    assert theirs[0] == 40
    assert (theirs[1:5] != first_five[1:]).all()
    ours = kp.compute_statistic(X, X_tilde, y, statistic="forward_selection", rng=0)
    assert ours[:3].tolist() == first_five[:3]


def test_r_multinomial_entry_times_miss_the_signals():
    data = simulate(300, 10, signals=4, amplitude=20, correlation=0, response="multiclass", rng=0)
    X_tilde = np.random.default_rng(1).normal(size=data.X.shape)
    function = 'function(X, X_k, y) knockoff::stat.glmnet_lambdasmax(X, X_k, factor(y), "multinomial")'
    assert (call(function, data.X, X_tilde, data.y, seed=0)[data.support] <= 0).all()
    ours = kp.compute_statistic(data.X, X_tilde, data.y, statistic="lasso_lambdasmax", rng=0)
    assert set(np.argsort(-ours)[:4]) == set(data.support)
