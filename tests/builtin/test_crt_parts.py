"""The parts of the conditional randomisation test, each against an answer that is known."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

import knockoff_plugins as kp
from knockoff_builtin.rules.crt.matrix import TermMatrix
from knockoff_builtin.rules.crt.tails import Sums, joint_z
from knockoff_builtin.rules.crt.terms import Terms
from knockoff_builtin.rules.crt_exact import step_up_levels, weigh
from knockoff_plugins.datasets.simulated import autoregressive
from knockoff_plugins.numerics.crt.chain import average
from knockoff_plugins.numerics.crt.counting import Forecast, adjusted_log_p


@pytest.mark.parametrize("watched", [(), (0,), (0, 2)])
def test_the_chain_reaches_the_exact_posterior(watched):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(15, 3)) + 1.5 * rng.normal(size=(15, 1))
    y = X[:, 0] * 0.4 - X[:, 1] * 0.3 + rng.normal(size=15)
    exact, total = np.zeros((2, 3)), 0.0
    for signs in map(np.array, product((1, -1, 0), repeat=3)):
        law = stats.multivariate_normal(0.4 * X @ signs, np.eye(15) + 0.1 * (X * signs) @ (X * signs).T)
        weight = law.pdf(y) * np.prod([{1: 0.3, -1: 0.15, 0: 0.55}[sign] for sign in signs])
        exact, total = exact + weight * np.array([signs > 0, signs < 0]), total + weight
    data, prior = (X.T @ X, X.T @ y, y @ y, 15.0, 1.0), (np.tile([0.3, 0.15], (3, 1)), 0.4, 0.1)
    sides, _ = average(*data, np.zeros(3), *prior, np.isin(range(3), watched), 100, 60_000, rng)
    np.testing.assert_allclose(sides[:, 0], exact / total, atol=0.015)


def forecasts(count, rng):
    return Forecast(np.log(rng.uniform(0.001, 0.5, (2, count))), *rng.uniform(0.2, 4, (2, 2, count)))


def test_the_z_score_needed_inverts_the_ratio():
    forecast = forecasts(20, np.random.default_rng(1))
    up, down = forecast.z_needed(np.array([3.0]))[0]
    np.testing.assert_allclose([forecast.log_ratio(up), forecast.log_ratio(-down)], 3.0)


@pytest.mark.parametrize("level", [0.002, 0.02])
def test_adjusted_p_values_of_null_tests_are_uniform(level):
    rng, count = np.random.default_rng(2), 100_000
    log_p = adjusted_log_p(forecasts(count, rng), rng.normal(size=count), np.arange(count), count)
    assert np.mean(log_p <= np.log(level)) == pytest.approx(level, abs=3 * np.sqrt(level / count))


@pytest.mark.parametrize("cases", [4, 7])
def test_the_tail_of_a_rare_column_and_a_rare_outcome(cases):
    """Twenty carriers at a risk of 3%. The normal law is wrong by a factor of 1,000 or more."""
    u, score = np.zeros((2, 1000, 1))
    u[:20], score[:cases], score[970 + cases :] = 1, 1, 1
    sums = Sums.of(u, np.zeros(1, int), score - 0.03, np.array(0.03 * 0.97), np.array(0.94))
    mid_p = stats.binom.sf(cases, 20, 0.03) + stats.binom.pmf(cases, 20, 0.03) / 2
    assert 0.5 < stats.norm.sf(sums.saddlepoint_z(np.ones(1))[0]) / mid_p < 3


@pytest.mark.parametrize("rho", [0, 0.5, 0.95])
def test_the_joint_test_has_its_level(rho):
    rng, R = np.random.default_rng(3), rho + (1 - rho) * np.eye(5)
    Z = rng.multivariate_normal(np.zeros(5), R, 200_000)
    edge = Z[np.argsort(np.sum(Z**2, axis=1))[-1000]]
    assert 2 * stats.norm.sf(joint_z(edge, R)) == pytest.approx(0.005, rel=0.2)


def test_nothing_of_a_column_reaches_its_own_weight_or_guess():
    """The proof of the exact rule rests on this."""
    rng = np.random.default_rng(4)
    X, precision = (
        autoregressive(120, 25, 0.6, rng),
        np.linalg.inv(0.6 ** np.abs(np.subtract.outer(*[np.arange(25)] * 2))),
    )
    y, other = X[:, [2, 4, 13]].sum(axis=1) + rng.normal(size=120), X.copy()
    other[:, 3] = y
    before, after = (weigh(each, y, precision, None) for each in (X, other))
    np.testing.assert_allclose(after.weights[:, 3], before.weights[:, 3], rtol=1e-6)
    assert after.guesses[3] == before.guesses[3]
    assert after.one_sided[0, 3] < 1e-6 < before.one_sided[0, 3]
    assert before.weights.sum() == pytest.approx(25)


def test_with_a_guess_of_one_the_step_up_is_bonferroni():
    p = np.array([0.001, 0.02, 0.004, 0.5])
    np.testing.assert_allclose(step_up_levels(p, np.ones(4, int)), np.minimum(4 * p, 1))


def test_the_term_matrix_holds_the_chosen_terms_however_they_change():
    rng = np.random.default_rng(5)
    values, known = rng.normal(size=(30, 300)), rng.normal(size=(30, 2))
    law = kp.ColumnLaws(values, np.arange(300), np.eye(300))
    terms = Terms([law], kp.Design(values, np.zeros(300, int), None, rng))
    matrix, before = TermMatrix(terms, known), known
    for size in (5, 3, 40, 40, 280, 200, 1):
        chosen = np.sort(rng.choice(300, size, replace=False))
        former, expected = matrix.use(chosen), np.hstack([known, values[:, chosen]])
        np.testing.assert_allclose(matrix.times(np.eye(size + 2)), expected)
        np.testing.assert_allclose(matrix.cross(known), expected.T @ known)
        np.testing.assert_array_equal(before[:, former[former >= 0]], expected[:, former >= 0])
        before = expected


def test_a_huge_z_score_ranks_high_though_a_larger_one_was_forecast():
    sure = np.array([[0.999, 50 * 0.999, 2500.1 * 0.999], [0, 0, 0]])[:, :, None]
    weak = np.array([[0.3, 0.3 * 3, 0.3 * 10], [0, 0, 0]])[:, :, None]
    both = Forecast.of(np.concatenate([sure, weak], axis=2))
    assert adjusted_log_p(both, np.array([12.0, 0.0]), np.arange(2), 2)[0] < np.log(1e-20)
