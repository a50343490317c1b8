"""The kit must reject plugins that are wrong on purpose, each for the right reason."""

import random
import threading
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.linear_model import Lasso, LassoCV

import knockoff_plugins as kp
from knockoff_plugins.testing import ConformanceError, check, check_sampler, check_statistic

LOCK = threading.Lock()


def covariance(problem):
    return np.abs(problem.Z.T @ problem.y) / problem.n


def noisy(problem):
    return covariance(problem) + problem.rng.normal(0, 0.1, problem.Z.shape[1])


def in_first_block(problem):
    return np.arange(problem.Z.shape[1]) < problem.p


def lasso(problem):
    return np.abs(Lasso(0.02, tol=1e-8, random_state=0).fit(problem.Z, problem.y).coef_)


def top_from_one_row(problem):
    scores = np.abs(problem.y @ problem.Z)
    return scores * (1 + (scores == scores.max()) * np.abs(problem.y[0]))


def cross_validated(problem):
    return np.abs(LassoCV(cv=5, random_state=0).fit(problem.Z, problem.y).coef_)


def global_noise(problem):
    return covariance(problem) + 1e-3 * np.random.random(problem.Z.shape[1])  # noqa: NPY002


def reseeds(problem):
    random.seed(0)
    return covariance(problem)


def centres_in_place(problem):
    problem.y[:] -= problem.y.mean()
    return covariance(problem)


def unlocks(problem):
    problem.y.flags.writeable = True
    return centres_in_place(problem)


def holds_a_lock(lock=LOCK):
    return lambda problem: covariance(problem) if lock else None


def correlation(problem):
    with np.errstate(invalid="ignore"):
        return covariance(problem) / problem.Z.std(axis=0)


def statistic(target, **claims):
    return kp.StatisticSpec(name="suspect", target=target, **claims)


@pytest.mark.parametrize(
    "spec",
    [statistic(covariance, sufficient=True), statistic(lasso, sufficient=True), statistic(noisy)],
    ids=["covariance", "fixed-penalty lasso", "random"],
)
def test_sound_statistics_pass(spec):
    assert "flip-sign" in check_statistic(spec).results


def test_a_plain_function_is_checked_too():
    assert check_statistic(lambda X, X_tilde, y: np.abs(X.T @ y) - np.abs(X_tilde.T @ y)).passed
    with pytest.raises(ConformanceError, match="flip-sign"):
        check_statistic(lambda X, X_tilde, y: np.abs(X.T @ y))


WRONG_STATISTICS = {
    "favours the first block": (statistic(lambda p: covariance(p) * (1 + in_first_block(p))), "flip-sign"),
    "favours it slightly": (statistic(lambda p: covariance(p) + 0.005 * in_first_block(p)), "flip-sign"),
    "favours it amid noise": (statistic(lambda p: noisy(p) + 0.1 * in_first_block(p)), "flip-sign"),
    "is sufficient but for its top score": (statistic(top_from_one_row, sufficient=True), "sufficiency"),
    "falsely claims sufficiency": (statistic(cross_validated, sufficient=True), "sufficiency"),
    "uses the global generator": (statistic(global_noise), "global generators"),
    "seeds a global generator": (statistic(reseeds), "global generators"),
    "is unseeded": (statistic(lambda p: covariance(p) + np.random.default_rng().random()), "repeatable"),
    "misses negative effects": (statistic(lambda p: p.Z.T @ p.y), "finds signals"),
    "overclaims a response": (statistic(covariance, responses={"continuous", "survival"}), "finds signals"),
    "writes to its input": (statistic(centres_in_place), "shape"),
    "unlocks its input": (statistic(unlocks), "shape"),
    "scores one block": (statistic(lambda p: covariance(p)[: p.p]), "shape"),
    "cannot be pickled": (statistic(holds_a_lock()), "pickling"),
    "divides by zero": (statistic(correlation), "a column of zeros"),
    "fails with groups": (statistic(lambda p: covariance(p) * (p.groups is None)), "groups"),
    "assumes two blocks": (statistic(lambda p: covariance(p)[: 2 * p.p]), "copies"),
}


@pytest.mark.parametrize(("spec", "failing"), WRONG_STATISTICS.values(), ids=WRONG_STATISTICS)
def test_wrong_statistics_are_rejected(spec, failing):
    with pytest.raises(ConformanceError, match=f"'suspect' failed .*\n(.*\n)*  FAIL {failing}"):
        check_statistic(spec)


def test_a_report_explains_only_what_is_wrong():
    report = check(statistic(cross_validated, sufficient=True))
    assert list(report.failures) == ["sufficiency"]
    assert "Usual cause: cross-validation" in str(report)
    assert "ok   flip-sign" in str(report)


@dataclass
class Drawing:
    draw: object

    def sample(self, rng):
        return self.draw(rng)


def sampler(draw, **claims):
    return kp.SamplerSpec(
        name="suspect", target=lambda design: Drawing(lambda rng: draw(design.X, rng)), **claims
    )


def permuted(X, rng):
    return rng.permuted(X, axis=0)


def gaussian(X, rng):
    return kp.sample_knockoffs(X, sampler="second_order", rng=rng).X_tilde


def fixed_without_intercept(X, rng):
    X = X - X.mean(axis=0)
    G, p = X.T @ X, X.shape[1]
    s = np.linalg.eigvalsh(G)[0]
    U = np.linalg.qr(np.hstack([X, rng.normal(size=X.shape)]))[0][:, p:]
    pull = s * np.linalg.inv(G)
    return kp.Knockoffs(X, X - X @ pull + U @ np.linalg.cholesky(s * (2 * np.eye(p) - pull)).T)


WRONG_SAMPLERS = {
    "only permutes each column": (sampler(permuted), "exchangeability"),
    "permutes whole rows": (sampler(lambda X, rng: rng.permutation(X)), "exchangeability"),
    "forgets the mean": (sampler(lambda X, rng: gaussian(X - X.mean(axis=0), rng)), "exchangeability"),
    "copies X": (sampler(lambda X, rng: X + 1e-9 * rng.normal(size=X.shape)), "differs from X"),
    "ignores the seed": (sampler(lambda X, rng: gaussian(X, 0)), "repeatable seeds"),
    "overclaims copies": (sampler(gaussian, copies=True), "copies"),
    "leaves missing cells": (
        sampler(lambda X, rng: gaussian(np.nan_to_num(X), rng), missing=True),
        "missing",
    ),
    "is not fixed-X": (sampler(gaussian, kind="fixed_x"), "Gram identities"),
    "forgets the intercept": (
        sampler(fixed_without_intercept, kind="fixed_x"),
        "Gram identities: .*intercept",
    ),
}


@pytest.mark.parametrize(("spec", "failing"), WRONG_SAMPLERS.values(), ids=WRONG_SAMPLERS)
def test_wrong_samplers_are_rejected(spec, failing):
    with pytest.raises(ConformanceError, match=f"FAIL {failing}"):
        check_sampler(spec)


def test_a_sampler_may_be_checked_on_the_kind_of_table_that_it_is_for():
    assert check_sampler(permuted, X=np.random.default_rng(0).poisson(2, (500, 5))).passed


def test_an_unknown_name_suggests_a_statistic_or_a_sampler():
    with pytest.raises(kp.InputError, match="Did you mean 'gaussian'"):
        check("gausian")
