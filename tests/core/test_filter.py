import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import knockoff_plugins as kp
from knockoff_plugins.datasets import simulate

DATA = simulate(300, 40, signals=14, amplitude=9, rng=0)
X, y = DATA.X, DATA.y


def first_block_wins(problem):
    return np.repeat(np.arange(problem.copies + 1.0, 0, -1), problem.p)


@pytest.mark.parametrize(("rule", "method"), [("auto", "crt"), ("threshold", "mlr")])
def test_finds_the_signals_with_their_names_and_directions(rule, method):
    frame = pd.DataFrame(X).add_prefix("gene_")
    result = kp.knockoff_filter(frame, y, rule=rule, rng=0)
    assert set(DATA.support) <= set(result.selected)
    assert result.selected_names == [f"gene_{j}" for j in result.selected]
    np.testing.assert_array_equal(result.selected, np.flatnonzero(result.threshold <= result.W))
    np.testing.assert_array_equal(result.selected, np.flatnonzero(result.q_values <= 0.1))
    slopes = np.linalg.lstsq(X, y)[0]
    np.testing.assert_array_equal(result.direction[DATA.support], np.sign(slopes[DATA.support]))
    for part in (result.selected_names[0], "gaussian", method, "Seed:", "Approximate", "q_value"):
        assert part in str(result)


@pytest.mark.parametrize("copies", [1, 3])
def test_the_shuffle_hides_which_member_is_real(copies):
    spec = kp.StatisticSpec(name="first", target=first_block_wins)
    data = simulate(30, 600, rng=1)
    wins = np.mean(kp.knockoff_filter(data.X, data.y, statistic=spec, copies=copies, rng=0).W > 0)
    assert wins == pytest.approx(1 / (copies + 1), abs=0.06)


def test_plain_functions_serve_as_sampler_and_statistic():
    def independent(X, rng):
        return rng.standard_normal(X.shape)

    def covariances(X, X_tilde, y):
        return np.abs(X.T @ y) - np.abs(X_tilde.T @ y)

    knockoffs = kp.sample_knockoffs(X, sampler=independent, rng=3)
    A, B = ((M - M.mean(axis=0)) / M.std(axis=0) for M in (X, knockoffs.X_tilde))
    result = kp.knockoff_filter(X, y, sampler=independent, statistic=covariances, rng=3)
    np.testing.assert_allclose(result.W, covariances(A, B, y))


@pytest.mark.parametrize(("sampler", "rows"), [("gaussian", 300), ("copula", 300), ("fixed", 60)])
def test_the_stages_compose_to_the_filter(sampler, rows):
    k = kp.sample_knockoffs(X[:rows], sampler=sampler, rng=5)
    W = kp.compute_statistic(k.X, k.X_tilde, y[:rows], statistic="correlation", rng=5)
    whole = kp.knockoff_filter(X[:rows], y[:rows], sampler=sampler, statistic="correlation", rng=5)
    np.testing.assert_allclose(W, whole.W)


def test_knockoff_noise_is_not_the_users_own_normals():
    for generator in (np.random.default_rng(7), *np.random.default_rng(7).spawn(3)):
        own = generator.standard_normal((2000, 5))
        options = {"mean": 0, "covariance": np.eye(5)}
        X_tilde = kp.sample_knockoffs(own, sampler="gaussian", sampler_options=options, rng=7).X_tilde
        assert np.abs(own.T @ X_tilde / 2000).max() < 0.1


def test_an_unseeded_run_can_be_repeated_from_its_settings():
    first = kp.knockoff_filter(X, y, draws=3)
    again = kp.knockoff_filter(X, y, n_jobs=1, **pickle.loads(pickle.dumps(first)).settings)
    np.testing.assert_allclose(first.W, again.W, rtol=1e-7)
    assert kp.knockoff_filter(X, y).seed != first.seed


@pytest.mark.parametrize(
    "table", [X, np.exp(X), 1.0 * (X > 1), X[:, :20]], ids=["gaussian", "skewed", "binary", "tall"]
)
@pytest.mark.parametrize("groups", [None, "auto"])
def test_units_and_origins_do_not_matter(table, groups):
    rng = np.random.default_rng(0)
    scales = 10 ** rng.uniform(-120, 120, table.shape[1])
    plain = kp.knockoff_filter(table, y, groups=groups, rng=1)
    moved = kp.knockoff_filter(
        (table + rng.normal(0, 50, len(scales))) * scales, 1e-7 * y + 3e-6, groups=groups, rng=1
    )
    np.testing.assert_allclose(moved.W, plain.W, atol=1e-5)


def test_inputs_are_not_modified():
    table, response = np.exp(X), y.copy()
    table[::7, 3] = np.nan
    before = table.copy()
    kp.knockoff_filter(table, response, covariates=[0], rng=0)
    np.testing.assert_array_equal(table, before)
    np.testing.assert_array_equal(response, y)
    assert table.flags.writeable


@pytest.mark.parametrize(
    ("table", "sampler"),
    [(X, "gaussian"), (X[:, :20], "conditional"), (np.exp(X), "copula"), (1.0 * (X[:25] > 0), "copula")],
)
def test_auto_chooses_the_sampler_from_x_and_says_why(table, sampler):
    result = kp.knockoff_filter(table, y[: len(table)], rule="threshold", rng=0)
    assert result.sampler == sampler
    assert result.reasons["sampler"][:20] in str(result)
    assert result.guarantee.startswith("Exact" if sampler == "conditional" else "Approximate")


@pytest.mark.parametrize(
    ("response", "kind"),
    [
        (y > 0, "binary"),
        (np.where(y > 0, 7.5, -2), "binary"),
        (np.array(list("abc"))[np.digitize(y, [-1, 1])], "multiclass"),
        (np.abs(y).astype(int), "continuous"),
        (np.column_stack([np.exp(y), y < 2]), "survival"),
    ],
)
def test_the_kind_of_response_is_recognised(response, kind):
    assert kp.knockoff_filter(X, response, rng=0).response == kind


def given_covariance(matrix):
    return {"sampler": "gaussian", "sampler_options": {"covariance": matrix}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": y[1:]}, "300 rows, but y has 299"),
        ({"X": np.where(np.arange(40) == 7, np.inf, X)}, "infinite values in column 'x7'"),
        ({"y": np.ones(300)}, "y is constant"),
        ({"y": np.where(y > 0, np.inf, y)}, "y has infinite"),
        ({"covariates": 2 * y}, "covariates determine y"),
        ({"fdr": 10}, "fdr must be"),
        ({"rng": -1}, "rng must be"),
        ({"copies": 0}, "copies must be"),
        ({"draws": 2.5}, "draws must be"),
        ({"X": X[:, 0]}, "shape"),
        (given_covariance(np.eye(3)), "40 × 40"),
        (given_covariance(np.ones((40, 40))), "not positive definite"),
        (given_covariance(np.triu(np.ones((40, 40)))), "not symmetric"),
        ({"X": X[:40], "y": y[:40], "sampler": "fixed"}, "more rows than columns"),
        ({"X": X[:60], "y": y[:60], "sampler": "conditional"}, "at least 81 rows"),
        ({"sampler": "gausian"}, "Did you mean 'gaussian'"),
        ({"statistic_options": {"sweep": 3}}, "Did you mean 'sweeps'"),
        ({"sampler": "fixed", "statistic": "lasso_coefdiff"}, "not sufficient.*lasso_lambdasmax"),
        ({"sampler": "fixed", "y": y > 0}, "needs a continuous y"),
        (
            {"statistic": "sqrt_lasso", "y": np.abs(y).round(), "response": "count"},
            "count response.*lasso_coefdiff",
        ),
        ({"response": "count"}, "whole numbers"),
        ({"statistic": lambda X, X_tilde, y: y, "copies": 2}, "does not support copies"),
        ({"sampler": lambda X: X, "groups": np.arange(40) // 2}, "does not support groups"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    arguments = {"X": X, "y": y} | change
    with pytest.raises(kp.KnockoffError, match=message):
        kp.knockoff_filter(arguments.pop("X"), arguments.pop("y"), **arguments)


def test_a_request_beyond_memory_is_refused_with_an_alternative():
    with pytest.raises(kp.LimitError, match=r"GB of memory.*blocks"):
        kp.solve_s(np.broadcast_to(1.0, (300_000, 300_000)), "sdp")


def test_importing_and_listing_load_nothing_heavy():
    script = (
        "import sys, knockoff_plugins as kp; kp.list_statistics(); kp.list_samplers();"
        "print({'numba', 'torch', 'glmnet', 'matplotlib', 'rpy2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_names_stay_text_in_a_notebook():
    frame = pd.DataFrame(X).add_prefix("<script>").assign(**{"<b>constant": 1})
    page = kp.knockoff_filter(frame, y, rng=0)._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "<b>constant" not in page
