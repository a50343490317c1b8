import numpy as np
import pytest

import knockoff_plugins as kp
from knockoff_builtin.statistics.guards import adjusting_for_curves, straightening
from knockoff_builtin.statistics.guards.curvature import nonlinear_terms
from knockoff_plugins.datasets.simulated import respond
from knockoff_plugins.numerics.linalg import basis, project_out, standardise

SIGNALS = np.arange(12)


def with_stand_ins(seed, response="continuous"):
    """y is curved in the first 12 columns, and the next 12, which are null, are noisy squares of them."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(900, 36))
    X[:, 12:24] = X[:, :12] ** 2 + rng.normal(size=(900, 12))
    mean = (X[:, :12] + 0.6 * (X[:, :12] ** 2 - 1)) @ np.resize([0.3, -0.3], 12)
    return X, respond(mean.clip(-4, 4), response, rng)


@pytest.mark.parametrize(
    ("response", "runs"), [("continuous", 30), ("binary", 30), ("count", 6), ("survival", 6)]
)
def test_the_filter_does_not_select_stand_ins_for_a_curve(response, runs):
    def measured(**options):
        """The FDR less two standard errors, and how far stand-ins and signals beat their knockoffs."""
        settings = {"response": response, "rule": "threshold", "statistic_options": options}
        results = [kp.knockoff_filter(*with_stand_ins(k, response), rng=k, **settings) for k in range(runs)]
        shares = [np.sum(each.selected >= 12) / max(1, len(each.selected)) for each in results]
        W = np.mean([each.W for each in results], axis=0)
        return (
            np.mean(shares) - 2 * np.std(shares, ddof=1) / np.sqrt(runs),
            W[12:24].mean(),
            W[SIGNALS].mean(),
        )

    (fdr, stand_ins, signals), (fdr_without, _, _) = measured(), measured(curvature=False)
    assert fdr <= 0.1 < fdr_without
    assert stand_ins < signals / 10


@pytest.mark.parametrize(
    "settings",
    [
        {"copies": 2},
        {"groups": np.arange(36) // 2},
        {"covariates": [35]},
        {"statistic": "lasso_coefdiff", "statistic_options": {"curvature": True}},
    ],
    ids=["copies", "groups", "covariates", "lasso"],
)
def test_stand_ins_rank_below_signals_with_other_options(settings):
    W = kp.knockoff_filter(*with_stand_ins(0), rule="threshold", rng=0, **settings).W
    assert np.abs(W[12:24]).mean() < W[:12].mean() / 5


def problem_of(columns, y, **fields):
    return kp.Problem(np.asfortranarray(standardise(columns)), y, **fields)


def test_a_linear_response_seldom_gets_terms():
    def gets_terms(rng):
        Z = rng.standard_t(4, (400, 40))
        Z[:, 20:] = Z[:, 20:] > 1
        y = Z[:, :24].sum(axis=1) / 3 + rng.normal(size=400) * (1 + np.abs(Z[:, 0]))
        return nonlinear_terms(problem_of(Z, y), np.arange(12)).size > 0

    assert np.mean([gets_terms(np.random.default_rng(seed)) for seed in range(100)]) <= 0.1


@pytest.mark.parametrize("n", [500, 9000])
def test_terms_span_a_product_an_even_effect_and_a_curved_covariate(n):
    rng = np.random.default_rng(0)
    Z, age = rng.normal(size=(n, 20)), basis(rng.normal(size=(n, 1)))
    curves = standardise(np.column_stack([Z[:, 0] * Z[:, 1], Z[:, 15] ** 2, age**2]))
    y = Z[:, :4].sum(axis=1) + curves.sum(axis=1) / 2 + rng.normal(size=n)
    project_out(curves, basis(nonlinear_terms(problem_of(Z, y, covariates=age), np.arange(6))))
    assert curves.var(axis=0).max() < 0.05


def test_a_square_that_the_user_supplies_is_still_found():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(700, 15))
    X = np.hstack([x, x**2])
    y = X[:, 15:27].sum(axis=1) / 2 + x[:, 0] * x[:, 1] + rng.normal(size=700)
    assert set(range(15, 27)) <= set(kp.knockoff_filter(X, y, rule="threshold", rng=0).selected)


def test_the_guards_wrap_any_statistic():
    def covariance(problem):
        return np.abs(problem.Z.T @ problem.y)

    def stand_ins(statistic):
        spec = kp.StatisticSpec(name="mine", target=statistic)
        W = kp.knockoff_filter(*with_stand_ins(0), statistic=spec, rng=0).W
        return W[12:24].mean() / W[SIGNALS].mean()

    assert stand_ins(straightening(adjusting_for_curves(covariance))) < 0.2 < stand_ins(covariance)


def test_fixed_x_refuses_the_adjustment():
    with pytest.raises(kp.KnockoffError, match="fixed-X"):
        kp.knockoff_filter(*with_stand_ins(0), sampler="fixed", statistic_options={"curvature": True})
