from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import knockoff_plugins as kp
from knockoff_builtin.statistics import STATISTICS
from knockoff_builtin.statistics.sqrt_lasso import pivotal_penalty
from knockoff_plugins.datasets.simulated import autoregressive, respond
from knockoff_plugins.numerics.lasso.exact import exact_path
from knockoff_plugins.numerics.linalg import basis, project_out, standardise

SPECS = {spec.name: spec for spec in STATISTICS if spec.name != "mlr"}
QUICK = {"random_forest": {"trees": 20}, "stability_selection": {"pairs": 3}}
PAIRS = [(name, response) for name, spec in SPECS.items() for response in sorted(spec.responses)]


def problem(n=150, k=24, response="continuous", seed=0, size=1.5):
    """Columns 1 and 7 matter, with opposite signs."""
    rng = np.random.default_rng(seed)
    Z = np.asfortranarray(standardise(autoregressive(n, k, 0.3, rng)))
    y = respond(size * (Z[:, 1] - Z[:, min(7, k - 1)]), response, rng)
    coded = np.unique(y, return_inverse=True)[1] if response in ("binary", "multiclass") else y.astype(float)
    return kp.Problem(Z, coded, response)


def score(name, problem, **options):
    return SPECS[name].load()(replace(problem, rng=np.random.default_rng(1)), **QUICK.get(name, {}) | options)


def top(scores):
    return set(np.argsort(scores)[-2:])


@pytest.mark.parametrize(("name", "response"), PAIRS)
def test_signals_lead_among_three_blocks_and_a_zero_column_scores_nothing(name, response):
    given = replace(problem(response=response), copies=2)
    given.Z[:, 3] = 0
    scores = score(name, given)
    assert top(scores) == {1, 7}
    assert scores[3] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(("name", "response"), PAIRS)
def test_three_rows_and_all_zero_columns_give_finite_scores(name, response):
    y = {"multiclass": [0, 1, 2], "survival": [[0.0, 1], [2, 0], [2, 0]], "binary": [0, 1, 0]}
    given = replace(problem(3, 2), y=np.array(y.get(response, [0.0, 0.0, 3.0])), response=response)
    assert np.isfinite(score(name, given)).all()
    assert not score(name, replace(given, Z=0 * given.Z)).any()


@pytest.mark.parametrize("name", SPECS)
@pytest.mark.parametrize("unit", [2.0**-80, 2.0**80])
def test_the_units_of_y_only_scale_the_scores(name, unit):
    given = problem()
    plain, scaled = score(name, given), score(name, replace(given, y=given.y * unit))
    np.testing.assert_allclose(scaled / scaled.max(), plain / plain.max(), atol=1e-8)


@pytest.mark.parametrize("shape", [(150, 24), (120, 520), (50, 600)])
@pytest.mark.parametrize("options", [{}, {"penalty": 0.2}, {"intercept": False}, {"grid": [1, 0.5, 0.1]}])
def test_the_engines_agree(shape, options):
    given = problem(*shape)
    ours, glmnet = (score("lasso_coefdiff", given, engine=each, **options) for each in ("numba", "glmnet"))
    assert ours.max() > 0.5
    np.testing.assert_allclose(ours, glmnet, atol=1e-4)


def test_given_folds_leave_nothing_to_chance():
    given, folds = problem(), np.arange(150) % 3
    first, second = (SPECS["lasso_coefdiff"].load()(given, folds=each) for each in (folds, folds.astype(str)))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("name", ["lasso_coefdiff", "lasso_lambdasmax", "stability_selection"])
def test_classes_of_one_member_do_not_hide_the_signals(name):
    given = problem(response="multiclass")
    given.y[:4] = [3, 4, 5, 5]
    assert top(score(name, given)) == {1, 7}


@pytest.mark.parametrize("response", ["binary", "count", "survival"])
@pytest.mark.parametrize("events", [1, 2])
def test_very_few_events_give_finite_scores(response, events):
    given, event = problem(40, 60), (np.arange(40) < events) * 1.0
    y = np.column_stack([np.arange(40.0) // 3, event]) if response == "survival" else event
    for name in ("lasso_coefdiff", "lasso_lambdasmax", "stability_selection"):
        assert np.isfinite(score(name, replace(given, y=y, response=response))).all()


@pytest.mark.parametrize("response", ["binary", "multiclass", "count", "survival"])
def test_a_covariate_in_the_model_restores_the_effect_that_it_masks(response):
    rng, Z = np.random.default_rng(2), problem(600, 10).Z
    covariate = basis(rng.standard_normal((600, 1)))
    project_out(Z, covariate)
    y = respond(Z[:, 0] + 4 * covariate[:, 0], response, rng)
    y = np.unique(y, return_inverse=True)[1] if response == "multiclass" else y.astype(float)
    given = kp.Problem(Z, y, response)
    alone, adjusted = (score("lasso_coefdiff", replace(given, covariates=each)) for each in (None, covariate))
    truth = {"multiclass": 2.0, "count": 0.5}.get(response, 1.0)
    assert adjusted.argmax() == 0
    assert abs(adjusted[0] - truth) < abs(alone[0] - truth)


@pytest.mark.parametrize("shape", [(150, 24), (60, 200), (40, 2400)])
@pytest.mark.parametrize("factor", [1.0, 0.75])
def test_square_root_lasso_meets_its_optimality_conditions(shape, factor):
    given, penalty = problem(*shape), factor * pivotal_penalty(*shape)
    beta = exact_path(given.Z, given.y, ratio=penalty).beta
    residual = given.y - given.y.mean() - given.Z @ beta
    gradient = given.Z.T @ residual / (np.linalg.norm(residual) * np.sqrt(given.n))
    assert beta[1] > 0 > beta[7]
    if np.linalg.norm(residual) < 1e-4:
        # At a perfect fit, any vector of norm at most 1 is a subgradient of the residual's norm.
        gradient *= min(1, penalty / np.abs(gradient).max())
    assert np.abs(gradient).max() <= penalty * (1 + 1e-9)
    np.testing.assert_allclose(gradient[beta != 0], penalty * np.sign(beta[beta != 0]), rtol=1e-9)
    np.testing.assert_array_equal(score("sqrt_lasso_coefdiff", given, penalty=penalty), np.abs(beta))


def test_square_root_lasso_entries_are_where_coefficients_leave_zero():
    given = problem()
    for column, entry in enumerate(score("sqrt_lasso", given)):
        assert score("sqrt_lasso_coefdiff", given, penalty=entry * 1.0001)[column] == 0
        assert score("sqrt_lasso_coefdiff", given, penalty=entry * 0.9999)[column] > 0


def test_pivotal_penalty_solves_its_equation():
    L = pivotal_penalty(200, 400) * 10
    assert pytest.approx(stats.norm.ppf(1 - (L**4 + 2 * L**2) / 400)) == L


@pytest.mark.parametrize(
    ("name", "reference"),
    [("kendall", stats.kendalltau), ("spearman", stats.spearmanr), ("correlation", stats.pearsonr)],
)
@pytest.mark.parametrize("response", ["continuous", "binary", "count"])
@pytest.mark.parametrize("digits", [0, 1, 12])
def test_correlations_equal_scipy_s_with_and_without_ties(name, reference, response, digits):
    given = problem(response=response)
    given = replace(given, Z=standardise(given.Z.round(digits)))
    expected = [abs(reference(column, given.y).statistic) for column in given.Z.T]
    np.testing.assert_allclose(score(name, given), expected, rtol=0, atol=1e-12)


def test_correlation_with_classes_is_the_correlation_ratio():
    given = problem(response="multiclass")
    F = stats.f_oneway(*(given.Z[given.y == label] for label in range(3))).statistic
    np.testing.assert_allclose(score("correlation", given) ** 2, 2 * F / (2 * F + given.n - 3))


@pytest.mark.parametrize(
    ("name", "shape", "options", "reference", "tolerance"),
    [
        ("ols", (150, 24), {}, LinearRegression(), 1e-10),
        ("ridge", (150, 24), {"penalty": 0.2}, Ridge(30), 1e-10),
        ("ridge", (50, 120), {"penalty": 0.2}, Ridge(10), 1e-10),
        # liblinear penalises the intercept, and libsvm does not.
        ("svr", (150, 24), {"penalty": 0.2}, SVR(kernel="linear", C=1 / 30), 1e-2),
    ],
)
def test_linear_fits_equal_scikit_learn_s(name, shape, options, reference, tolerance):
    given = problem(*shape)
    expected = np.abs(reference.fit(given.Z, standardise(given.y)).coef_).ravel()
    np.testing.assert_allclose(score(name, given, **options), expected, atol=tolerance)


def test_ridge_shrinks_noise_more_than_signal():
    for size, least, most in [(0, 0, 0.5), (3, 0.95, 1)]:
        given = problem(size=size)
        assert least < score("ridge", given).max() / score("ols", given).max() < most


def test_stability_selection_on_a_wide_table_s_grid_is_close_to_the_exact_path(monkeypatch):
    exact = score("stability_selection", problem())
    monkeypatch.setattr("knockoff_builtin.statistics.stability_selection.WIDEST_EXACT", 10)
    np.testing.assert_allclose(score("stability_selection", problem()), exact, atol=0.1)


def test_late_entries_do_not_outweigh_a_group_s_signal():
    given = replace(problem(), groups=np.arange(12) // 2)
    assert top(score("forward_selection", given, omp=True).reshape(-1, 2).sum(axis=1)) == {0, 3}


@pytest.mark.parametrize("response", ["continuous", "multiclass"])
def test_permutation_importance_finds_the_signals(response):
    given = problem(300, 12, response)
    model = KNeighborsRegressor() if response == "continuous" else LogisticRegression()
    assert top(score("random_forest", given, importance="permutation")) == {1, 7}
    assert top(score("estimator", given, estimator=model, importance="permutation")) == {1, 7}


@pytest.mark.parametrize("name", ["random_forest", "stability_selection"])
def test_threads_do_not_change_the_scores(name):
    np.testing.assert_array_equal(score(name, problem()), score(name, replace(problem(), threads=2)))


def test_a_forest_finds_an_effect_with_no_trend_and_keeps_a_rare_level():
    given = problem(400, 10, size=0)
    given.Z[:, 4] = standardise(np.arange(400) >= 6)
    y = given.y + 2 * given.Z[:, 2] ** 2 + 3 * given.Z[:, 4]
    assert top(score("random_forest", replace(given, y=y))) == {2, 4}


def test_estimator_reads_searches_and_pipelines_but_not_rotated_coefficients():
    given, model = problem(), Ridge(2.0)
    expected = np.abs(Ridge(2.0).fit(given.Z, given.y).coef_)
    for each in (model, make_pipeline(StandardScaler(), model), GridSearchCV(model, {"alpha": [2.0, 1e6]})):
        np.testing.assert_allclose(score("estimator", given, estimator=each), expected)
    assert not hasattr(model, "coef_")
    assert top(score("estimator", given, estimator=make_pipeline(PCA(), model))) == {1, 7}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("lasso_coefdiff", {"folds": 1}, "folds must be a whole number"),
        ("lasso_coefdiff", {"folds": [0, 1]}, "150 labels"),
        ("lasso_coefdiff", {"penalty": 0}, "penalty must be a positive"),
        ("lasso_coefdiff", {"grid": [0.1, np.nan]}, "grid must be positive"),
        ("lasso_coefdiff", {"engine": "glmnt"}, "Did you mean 'glmnet'"),
        ("lasso_lambdasmax", {"intercept": "no"}, "True or False"),
        ("lasso_lambdasmax", {"grid": 2.5}, "grid must be a whole number"),
        ("stability_selection", {"pairs": 0}, "pairs"),
        ("random_forest", {"importance": "gini"}, "Unknown importance"),
        ("svr", {"epsilon": -1}, "epsilon"),
        ("estimator", {"estimator": "Ridge"}, "must be a scikit-learn estimator"),
        ("estimator", {"estimator": LogisticRegression()}, "is a classifier"),
        ("estimator", {"estimator": Ridge(), "importance": "importances"}, "has no feature_importances_"),
    ],
)
def test_bad_options_are_named(name, options, message):
    with pytest.raises(kp.InputError, match=message):
        score(name, problem(), **options)


def test_methods_refuse_data_that_they_cannot_fit():
    with pytest.raises(kp.InputError, match="Use 'ridge'"):
        score("ols", problem(20, 24))
    with pytest.raises(kp.InputError, match="continuous responses only"):
        score("lasso_coefdiff", problem(response="binary"), engine="numba")
