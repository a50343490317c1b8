from itertools import pairwise, product

import numpy as np
import pytest
from scipy.stats import chisquare

import knockoff_plugins as kp
from knockoff_genetics.hmm import paths
from knockoff_genetics.hmm.model import Model
from knockoff_plugins.testing import parametrize_with_checks


def random_model(sites, states):
    rng = np.random.default_rng(0)
    stay = np.append(0, rng.uniform(0.2, 0.9, sites - 1))
    jump = (1 - stay)[:, None] * rng.dirichlet(np.full(states, 3), sites)
    return Model(*(part.astype(np.float32) for part in (stay, jump, rng.uniform(0.1, 0.9, (sites, states)))))


def chance_of(model, path):
    """For a column of states a path."""
    kept = np.vstack([np.zeros(path.shape[1]), path[1:] == path[:-1]])
    return np.prod(np.take_along_axis(model.jump, path, axis=1) + model.stay[:, None] * kept, axis=0)


@pytest.mark.parametrize("bounds", [[0, 1, 3, 4, 6], [0, 3, 6], list(range(7))])
def test_knockoff_paths_are_exchangeable_by_enumeration(bounds):
    """With two states each draw cuts one uniform in two, so bisection finds the kernel's exact chances."""
    model, bounds = random_model(6, 2), np.array(bounds)
    real, knockoff = np.split(np.array(list(product((0, 1), repeat=12)), dtype=np.int8).T.copy(), 2)
    joint = chance_of(model, real)
    for j in range(6):
        uniforms, low, high = np.float32(0.999999) * knockoff, np.zeros(4096), np.ones(4096)
        for _ in range(24):
            uniforms[j] = middle = (low + high) / 2
            second = paths.knockoff_paths(real, model.stay, model.jump, bounds, uniforms)[j] == 1
            low, high = np.where(second, low, middle), np.where(second, middle, high)
        joint *= np.where(knockoff[j] == 0, low, 1 - low)
    joint = joint.reshape((2,) * 12)
    assert joint.sum() == pytest.approx(1)
    for start, end in pairwise(bounds):
        axes = np.arange(12).reshape(2, 6)
        axes[:, start:end] = axes[::-1, start:end].copy()
        np.testing.assert_allclose(joint.transpose(axes.ravel()), joint, rtol=1e-4)


def test_paths_follow_their_posterior_across_a_checkpoint():
    """All calls but the last three are missing, and the first of those sites forgets the past."""
    last, draws, sites = random_model(3, 2), 40_000, paths.SEGMENT + 1
    model = Model(*(np.concatenate([part] * (sites // 3)) for part in (last.stay, last.jump, last.theta)))
    calls = np.full((sites, draws), -9, dtype=np.int8)
    calls[-3:] = [[1], [-9], [2]]
    first, second = np.split(np.array(list(product((0, 1), repeat=6))).T, 2)
    a, b = (np.take_along_axis(last.theta, path, axis=1) for path in (first, second))
    expected = chance_of(last, first) * chance_of(last, second) * (a + b - 2 * a * b)[0] * (a * b)[2]
    states = model.posterior(calls, np.random.default_rng(0))[0][-3:]
    seen = np.bincount(2 ** np.arange(5, -1, -1) @ np.vstack([states[:, 0], states[:, 1]]), minlength=64)
    assert chisquare(seen, draws * expected / expected.sum()).pvalue > 0.001


@parametrize_with_checks(["hmm"])
def test_it_conforms(check):
    check()


def test_it_serves_the_filter_with_missing_calls_and_scattered_groups(simulate):
    rng, X = np.random.default_rng(0), simulate(800, 120, 4)
    causal = np.arange(3, 120, 8)
    y = X[:, causal] @ rng.choice([-1, 1], len(causal)) + rng.normal(size=len(X))
    X[rng.random(X.shape) < 0.02] = np.nan
    groups = np.arange(120) // 4
    groups[[3, 4]] = groups[[4, 3]]
    result = kp.knockoff_filter(X, y, sampler="hmm", statistic="lasso_coefdiff", groups=groups, rng=0)
    chosen = set(groups[result.selected])
    assert len(chosen & set(groups[causal])) >= 13
    assert len(chosen - set(groups[causal])) <= 3


def test_it_refuses_what_is_no_genotype():
    with pytest.raises(kp.InputError, match="0, 1, 2 or missing"):
        kp.sample_knockoffs(np.random.default_rng(0).normal(size=(50, 4)), sampler="hmm")
