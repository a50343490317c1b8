import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import Lasso, lars_path, orthogonal_mp

import knockoff_plugins as kp
from knockoff_plugins.datasets.simulated import autoregressive, respond
from knockoff_plugins.numerics import lasso
from knockoff_plugins.numerics.families import FAMILIES
from knockoff_plugins.numerics.lasso.exact import exact_path, greedy_order
from knockoff_plugins.numerics.linalg import basis, standardise

# One shape for each route: all columns at once, a working set on Z'Z, and a working set on residuals.
SHAPES = [(120, 30), (200, 600), (60, 700)]


def data(n, k, response="continuous", seed=0, correlation=0.6):
    rng = np.random.default_rng(seed)
    Z = np.asfortranarray(standardise(autoregressive(n, k, correlation, rng)))
    y = respond(Z[:, [0, 5, 9]] @ [1.0, -1.0, 0.7], response, rng)
    return Z, np.unique(y, return_inverse=True)[1] if response == "multiclass" else y.astype(float)


def assert_optimal(gradient, beta, penalty, tolerance):
    assert beta.any()
    assert np.abs(gradient).max() <= penalty * (1 + tolerance)
    np.testing.assert_allclose(gradient[beta != 0], penalty * np.sign(beta[beta != 0]), rtol=tolerance)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("engine", ["numba", "glmnet"])
def test_gaussian_solution_meets_the_kkt_conditions(shape, engine):
    Z, y = data(*shape)
    model = lasso.lasso_model(Z, y + 100, engine=engine)
    penalties = lasso.penalty_grid(model, 100)[:35]
    beta = lasso.coefficients(model, penalties)
    assert_optimal(Z.T @ (y - Z @ beta) / len(y), beta, penalties[-1], 1e-8 if engine == "numba" else 1e-4)
    assert not lasso.coefficients(model, penalties[:1]).any()


@pytest.mark.parametrize("response", ["binary", "multiclass", "count", "survival"])
@pytest.mark.parametrize("covariates", [0, 2])
def test_every_family_meets_the_kkt_conditions(response, covariates):
    Z, y = data(150, 80, response)
    free = basis(Z[:, :covariates]) if covariates else np.zeros((150, 0))
    Z = Z[:, covariates:]
    model = lasso.lasso_model(Z, y, response, covariates=free)
    penalties = lasso.penalty_grid(model, 100)[:15]
    beta = lasso.coefficients(model, penalties).reshape(Z.shape[1], -1)
    family, free = FAMILIES[response](y), np.column_stack([np.ones(150), free])

    def predictor(weights):
        return (Z @ beta + free @ weights.reshape(covariates + 1, -1))[None]

    def loss(weights):
        return family.loss(predictor(weights), np.arange(150))[0] / 150

    best = minimize(loss, np.zeros((covariates + 1) * family.classes), tol=1e-8).x
    assert_optimal(Z.T @ family.residuals(predictor(best))[0] / 150, beta, penalties[-1], 1e-3)
    assert lasso.sizes(model.path().solve(penalties[:1] * 0.99)[0]).any()
    assert not model.path().solve(penalties[:1] * 1.01).any()


@pytest.mark.parametrize("response", kp.RESPONSES)
def test_residuals_are_the_derivative_of_the_likelihood(response):
    _, y = data(30, 10, response)
    if response == "survival":
        y[:, 0] = y[:, 0].round(1)
    family, rng = FAMILIES[response](y), np.random.default_rng(1)
    eta, move = rng.standard_normal((2, 1, 30, family.classes))
    below, above = (family.loss(eta + step * move, np.arange(30)) for step in (-1e-6, 1e-6))
    assert (below - above)[0] / 2e-6 == pytest.approx((family.residuals(eta) * move).sum(), rel=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("intercept", [True, False])
def test_held_out_loss_is_that_of_a_separate_fit(shape, intercept):
    Z, y = data(*shape)
    y, held = y + 0.5, np.arange(0, len(y), 4)
    penalties = np.geomspace(0.8, 0.15, 12)
    losses = lasso.lasso_model(Z, y, intercept=intercept).path(held).losses(penalties)
    fit = Lasso(penalties[-1], fit_intercept=intercept, tol=1e-9).fit(
        np.delete(Z, held, 0), np.delete(y, held)
    )
    assert losses[-1] == pytest.approx(np.square(y[held] - fit.predict(Z[held])).sum(), rel=2e-3)


@pytest.mark.parametrize("shape", SHAPES)
def test_stopping_early_finds_the_whole_path_s_best_penalty(shape):
    Z, y = data(*shape)
    model = lasso.lasso_model(Z, y)
    penalties = lasso.penalty_grid(model, 100)[:70]
    labels = lasso.fold_labels(model.strata, 5, np.random.default_rng(0))
    stopped = lasso.cross_validate(model, penalties, labels)
    whole = sum(model.path(np.flatnonzero(labels == fold)).losses(penalties) for fold in range(5))
    assert len(stopped) < len(penalties)
    assert stopped.argmin() == whole.argmin()


def test_folds_spread_classes_and_keep_a_lone_member_in_training():
    strata = np.repeat([0, 1, 2], [40, 5, 1])
    labels = lasso.fold_labels(strata, 5, np.random.default_rng(0))
    assert sorted(labels[strata == 1]) == [0, 1, 2, 3, 4]
    assert np.bincount(labels[strata == 0]).tolist() == [8] * 5
    assert labels[-1] == -1


@pytest.mark.parametrize("shape", [(120, 60), (40, 100)])
@pytest.mark.parametrize("seed", range(3))
def test_exact_entries_are_the_knots_of_scikit_learn_s_path(shape, seed):
    Z, y = data(*shape, seed=seed, correlation=0.9)
    knots, _, path = lars_path(Z, y - y.mean(), method="lasso", alpha_min=1e-4)
    inside = np.abs(path) > 1e-13
    assert (inside[:, :-1] & ~inside[:, 1:]).any(), "the case must make a column leave"
    expected = np.where(inside.any(axis=1), knots[inside.argmax(axis=1) - 1], 0)
    entries = exact_path(Z, y).entries
    np.testing.assert_allclose(np.where(entries > 1e-4, entries, 0), expected, rtol=1e-6)


@pytest.mark.parametrize("method", ["sdp", "equi"])
def test_exact_path_stays_optimal_beside_nearly_singular_knockoffs(method):
    X, y = data(150, 30, correlation=0.8)
    pair = kp.sample_knockoffs(X, sampler="fixed", sampler_options={"method": method}, rng=0)
    Z = standardise(np.hstack([pair.X, pair.X_tilde]))
    beta = exact_path(Z, y, ratio=1e-3).beta
    residual = y - y.mean() - Z @ beta
    assert_optimal(Z.T @ residual / len(y), beta, 1e-3 * residual.std(), 1e-6)


def test_a_short_exact_path_is_the_start_of_the_whole():
    Z, y = data(100, 400)
    whole, short = exact_path(Z, y).entries, exact_path(Z, y, most=10).entries
    np.testing.assert_allclose(short, np.where(whole >= np.sort(whole)[-10], whole, 0), rtol=1e-9)


def test_a_column_and_its_copy_enter_together():
    Z, y = data(80, 12)
    entries = exact_path(np.hstack([Z, -Z]), y).entries
    np.testing.assert_allclose(entries, np.tile(exact_path(Z, y).entries, 2), rtol=1e-9)


@pytest.mark.parametrize("engine", ["numba", "glmnet"])
def test_entries_on_a_grid_are_the_exact_ones_rounded_down(engine):
    Z, y = data(120, 30)
    grid = np.geomspace(1.5, 0.02, 60)
    exact, rounded = exact_path(Z, y).entries, lasso.entry_penalties(Z, y, grid=grid, engine=engine)
    np.testing.assert_allclose(rounded, [grid[grid < entry].max(initial=0) for entry in exact])


def test_interpolation_brings_glmnet_s_entries_close_to_the_exact_ones():
    Z, y = data(120, 30)
    exact, found = exact_path(Z, y).entries, lasso.entry_penalties(Z, y, engine="glmnet")
    # The grid's own spacing is 4%.
    assert np.median(np.abs(found / exact - 1)) < 0.003


@pytest.mark.parametrize("shape", [(120, 30), (40, 700)])
def test_greedy_orders(shape):
    Z, y = data(*shape)
    residual = y - y.mean()
    path = orthogonal_mp(Z / len(y) ** 0.5, residual, n_nonzero_coefs=20, return_path=True) != 0
    assert path[greedy_order(Z, y, 20)].argmax(axis=1).tolist() == list(range(20))
    left = np.ones(Z.shape[1])
    for column in greedy_order(Z, y, 20, refit=False):
        assert column == np.argmax(left * np.abs(Z.T @ residual))
        residual, left[column] = residual - Z[:, column] * (Z[:, column] @ residual) / len(y), 0
    assert (left == 0).sum() == 20
