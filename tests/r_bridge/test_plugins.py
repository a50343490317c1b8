import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import knockoff_plugins as kp
import knockoff_r
from knockoff_plugins.datasets import simulate
from knockoff_r import RError, call
from knockoff_r.specs import SAMPLERS, STATISTICS

pytestmark = [pytest.mark.usefixtures("live_r"), pytest.mark.filterwarnings("ignore::knockoff_r.RWarning")]
OPTIONS = {"r_forward_selection": {"omp": True}}


def test_every_exported_method_is_a_plugin():
    exported = call("getNamespaceExports", "knockoff").tolist()
    methods = [name for name in exported if name.startswith(("stat.", "create.")) and "solve" not in name]
    assert {f"r_{name.partition('.')[2]}" for name in methods} == {s.name for s in [*SAMPLERS, *STATISTICS]}


def test_the_page_maps_every_exported_function():
    page = (Path(__file__).parents[2] / "docs" / "r.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| `([\w.]+)[`(].*\|.*\|.*\|$", page, flags=re.MULTILINE)
    assert set(call("getNamespaceExports", "knockoff").tolist()) <= set(listed)


@pytest.mark.parametrize(
    ("name", "kind"),
    [(s.name, kind) for s in STATISTICS for kind in sorted(s.responses) if s.name != "r_sqrt_lasso"],
)
def test_each_statistic_favours_the_signals(name, kind):
    data = simulate(300, 10, signals=4, amplitude=20, correlation=0.2, response=kind, rng=0)
    settings = {"statistic": name, "statistic_options": OPTIONS.get(name), "response": kind}
    W = kp.knockoff_filter(data.X, data.y, sampler="gaussian", rng=0, **settings).W
    assert set(np.argsort(-W)[:4]) == set(data.support)


@pytest.mark.parametrize("name", [*(spec.name for spec in SAMPLERS), "r_lasso_lambdasmax"])
def test_the_conformance_kit_passes(name):
    report = kp.testing.check(name)
    assert report.passed, report


def test_r_methods_mix_and_follow_the_seed(data):
    def run(rng, **settings):
        methods = {"sampler": "r_second_order", "statistic": "r_glmnet_coefdiff"}
        return kp.knockoff_filter(data.X, data.y, fdr=0.2, draws=2, rng=rng, **methods, **settings).W

    np.testing.assert_array_equal(run(0), run(0, n_jobs=1))
    assert not np.allclose(run(0), run(1))


def test_fixed_can_give_the_very_matrix_that_r_does(data):
    options = {"intercept": False, "randomize": False}
    drawn = kp.sample_knockoffs(data.X, sampler="r_fixed", sampler_options=options)
    np.testing.assert_allclose(drawn.X_tilde, call("knockoff::create.fixed", data.X)["Xk"], atol=1e-6)


def test_fixed_adds_rows_to_a_short_table_and_refuses_a_wide_one(data):
    drawn = kp.sample_knockoffs(data.X[:30], sampler="r_fixed", rng=0)
    assert drawn.X.shape == (41, 20)
    np.testing.assert_allclose(drawn.X_tilde.T @ drawn.X_tilde, drawn.X.T @ drawn.X, atol=1e-6)
    assert "rows were added" in kp.knockoff_filter(data.X[:30], data.y[:30], sampler="r_fixed").guarantee
    with pytest.raises(kp.InputError, match="over 21 rows"):
        kp.sample_knockoffs(data.X[:21], sampler="r_fixed")


def test_gaussian_takes_moments_over_the_users_columns(data):
    X = np.column_stack([np.ones(200), data.X[:, :3]])
    options = {"mean": [1, 50, 50, 50], "covariance": np.eye(4)}
    drawn = kp.sample_knockoffs(X, sampler="r_gaussian", sampler_options=options, rng=0)
    np.testing.assert_allclose(drawn.X_tilde.mean(axis=0), options["mean"], atol=0.5)


@pytest.mark.parametrize("name", ["r_glmnet_coefdiff", "r_random_forest"])
def test_a_misspelt_option_is_not_swallowed_by_r(data, name):
    with pytest.raises(kp.InputError, match="Did you mean 'timeout'"):
        kp.knockoff_filter(data.X, data.y, statistic=name, statistic_options={"timout": 5})


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("stability_selection", {"cutoff": 0.8}),
        ("stability_selection", {"PFER": 2}),
        ("stability_selection", {"q": 5}),
        ("glmnet_coefdiff", {"standardize": False}),
        ("lasso_coefdiff", {"family": "gaussian"}),
        ("lasso_lambdasmax", {"family": "gaussian"}),
    ],
)
def test_an_option_on_which_r_fails_is_refused(data, name, options):
    with pytest.raises(RError):
        call(f"knockoff::stat.{name}", data.X, data.X[::-1], data.y, options=options)
    with pytest.raises(kp.InputError, match=f"settles {next(iter(options))} itself"):
        kp.knockoff_filter(data.X, data.y, statistic=f"r_{name}", statistic_options=options)


def test_options_that_r_takes_are_accepted(data):
    options = {"standardize": False, "family": "gaussian", "nlambda": 20}
    assert kp.knockoff_filter(
        data.X, data.y, statistic="r_glmnet_lambdadiff", statistic_options=options
    ).W.any()
    root_lasso = next(spec.target for spec in kp.list_statistics() if spec.name == "r_sqrt_lasso")
    # RPtests is not installed, but what it passes on to must hold nlambda.
    assert "nlambda" in call("parameter_names", root_lasso.forwards_to[1:])


def test_options_reach_r(data):
    with pytest.raises(RError, match="nfolds must be bigger"):
        kp.knockoff_filter(data.X, data.y, statistic="r_lasso_coefdiff", statistic_options={"nfolds": 2})


def test_a_users_r_function_is_a_statistic(data):
    spec = knockoff_r.statistic("function(X, X_k, y, power) abs(cor(X, y))^power - abs(cor(X_k, y))^power")
    X_tilde = np.random.default_rng(1).normal(size=data.X.shape)
    W = kp.compute_statistic(data.X, X_tilde, data.y, statistic=spec, statistic_options={"power": 2})
    squared = np.corrcoef(data.y, np.hstack([data.X, X_tilde]).T)[0, 1:] ** 2
    np.testing.assert_allclose(W, squared[:20] - squared[20:], atol=1e-12)


def test_a_labelled_covariance_and_mean_are_matched_by_name():
    frame = pd.DataFrame(simulate(60, 4, signals=0, rng=0).X * [1, 2, 3, 4] + [0, 5, 10, 15]).add_prefix("v")
    drawn = [
        kp.sample_knockoffs(frame, sampler="r_gaussian", sampler_options=options, rng=0).X_tilde
        for options in (
            {"covariance": frame.cov().to_numpy(), "mean": frame.mean().to_numpy()},
            {"covariance": frame.cov().iloc[::-1, ::-1], "mean": frame.mean()[::-1]},
        )
    ]
    pd.testing.assert_frame_equal(*drawn)
