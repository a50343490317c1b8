import os
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from scipy import stats

import knockoff_plugins as kp
from knockoff_plugins.contract import specs
from knockoff_plugins.datasets import respond
from knockoff_plugins.numerics.linalg import standardise

torch = pytest.importorskip("torch")

from knockoff_builtin.statistics.neural import importance, losses, settings, statistics  # noqa: E402
from knockoff_builtin.statistics.neural.network import Networks  # noqa: E402

NAMES = ["deeppink", "mlp", "deeplift"]
SHORT = {"steps": 30}


def noise(n, p, seed=0):
    """X, its exact knockoffs, and the generator."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, p)), rng.normal(size=(n, p)), rng


def W_of(X, X_tilde, y, name="deeppink", response="auto", **options):
    return kp.compute_statistic(
        X, X_tilde, y, statistic=name, statistic_options=options, response=response, rng=0
    )


def problem_of(Z, y, **fields):
    return kp.Problem(np.asfortranarray(standardise(Z)), y, rng=np.random.default_rng(0), **fields)


def leaders(W, count):
    return {j for j in np.argsort(-W)[:count] if W[j] > 0}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("response", kp.RESPONSES)
def test_signals_lead_for_every_response(name, response):
    X, X_tilde, rng = noise(400, 20)
    y = respond(X[:, :3] @ [1.2, -1.2, 1.2], response, rng)
    assert leaders(W_of(X, X_tilde, y, name, response, steps=120), 3) == {0, 1, 2}


def test_finds_squares_and_products_that_the_lasso_misses():
    found = {"deeppink": [], "lasso_coefdiff": []}
    for seed in range(5):
        X, X_tilde, rng = noise(800, 60, seed)
        y = (X[:, :4] ** 2).sum(axis=1) + X[:, 4] * X[:, 5] - X[:, 6] * X[:, 7] + rng.normal(size=800)
        for name, shares in found.items():
            shares.append(len(leaders(W_of(X, X_tilde, y, name), 8) & set(range(8))) / 8)
    assert np.mean(found["deeppink"]) > 0.85
    assert np.mean(found["lasso_coefdiff"]) < 0.5


def test_a_huge_effect_does_not_hide_a_small_one():
    X, X_tilde, rng = noise(600, 30)
    y = 5 * X[:, 0] + 0.4 * X[:, 1:4].sum(axis=1) + rng.normal(size=600)
    assert leaders(W_of(X, X_tilde, y), 4) == set(range(4))


def test_large_counts_with_small_relative_effects():
    X, X_tilde, rng = noise(400, 30)
    y = rng.poisson(1e6 * np.exp(0.0005 * X[:, :4].sum(axis=1)))
    assert leaders(W_of(X, X_tilde, y, response="count"), 4) == set(range(4))


def hand_set(first):
    """One network on one pair of columns, whose two hidden units are summed."""
    problem = problem_of(np.eye(4, 2), np.arange(4.0))
    shape = replace(settings.paper(4, 1, True), width=2, networks=1)
    networks = Networks(problem, shape, 1, True, torch.device("cpu"))
    values = [first, np.eye(2), [1, 1], [2, 0.5], [3]]
    for tensor, value in zip([*networks.weights, networks.z, networks.w0], values, strict=True):
        tensor.data = torch.tensor(value, dtype=torch.float32).reshape(tensor.shape)
    return networks


def test_the_papers_importance_is_the_squared_product_of_weights():
    scores = importance.importances(hand_set([1, 4]), torch.ones(4, 2), importance.linear)
    np.testing.assert_allclose(scores, [(2 * 3 * 5) ** 2, (0.5 * 3 * 5) ** 2])


def test_the_papers_importance_is_blind_to_an_absolute_value():
    networks, Z = hand_set([1, -1]), torch.tensor([[1.0, 0.0], [-1.0, 0.0]])
    assert importance.importances(networks, Z, importance.linear)[0] == 0
    assert importance.importances(networks, Z, importance.tangent)[0] == pytest.approx(36)


@pytest.mark.parametrize("coupled", [True, False])
def test_gradient_importance_agrees_with_autograd(coupled):
    problem = problem_of(noise(50, 12)[0], np.arange(50.0), copies=2)
    networks = Networks(problem, settings.fast(50, 4, coupled), 2, coupled, torch.device("cpu"))
    Z = torch.tensor(problem.Z, dtype=torch.float32, requires_grad=True)
    totals = networks.predict(Z, None).sum(dim=1).ravel()
    squares = sum(
        torch.autograd.grad(total, Z, retain_graph=True)[0].square().mean(dim=0) for total in totals
    )
    np.testing.assert_allclose(
        importance.importances(networks, Z, importance.tangent), squares / 3, rtol=1e-4
    )


def test_deeplift_multipliers_account_for_the_whole_change():
    networks, Z = hand_set([1, -3]), torch.tensor([[0.7, 0.0]])
    networks.biases[0].data += torch.tensor([-1.0, 2.0])
    change = (networks.predict(Z, None) - networks.predict(0 * Z, None)).item()
    assert importance.importances(networks, Z, importance.secant)[0] == pytest.approx((change / 0.7) ** 2)


def loss_change(loss, eta):
    """The loss at `eta`, less that of the null model."""
    outputs = torch.tensor(np.stack([eta, 0 * eta]))[..., None]
    at_eta, null = loss.of(outputs, torch.tensor(loss.targets, dtype=torch.float64))
    return float(at_eta - null)


def test_cox_loss_is_breslows_with_ties():
    rng = np.random.default_rng(0)
    time, event, eta = 1e9 + rng.integers(5, size=30), rng.integers(2, size=30), rng.normal(size=30)
    at_risk = time >= time[:, None]
    change = np.mean(event * (np.log(at_risk @ np.exp(eta) / at_risk.sum(axis=1)) - eta))
    loss = losses.cox(np.column_stack([time, event]))
    assert loss_change(loss, eta) == pytest.approx(change / np.sqrt(event.mean()))


def test_poisson_loss_is_the_likelihood_and_cannot_overflow():
    rng = np.random.default_rng(0)
    y, eta = rng.poisson(3, 30).astype(float), rng.uniform(-1, 0.3, 30)
    change = np.mean(stats.poisson.logpmf(y, y.mean()) - stats.poisson.logpmf(y, y.mean() * np.exp(eta)))
    gain = y.std() / y.mean()
    assert loss_change(losses.poisson(y), eta / gain) == pytest.approx(2 * change / (gain * y.std()))
    assert np.isfinite(loss_change(losses.poisson(y), eta + 1000))


@pytest.mark.parametrize("copies", [1, 3])
def test_swapping_members_swaps_their_scores(copies):
    Z, _, rng = noise(200, 6 * (copies + 1))
    y, order = Z[:, 0] + Z[:, 1] + rng.normal(size=200), np.arange(Z.shape[1])
    order[[0, -6]] = order[[-6, 0]]
    before, after = (statistics.deeppink(problem_of(z, y, copies=copies), steps=10) for z in (Z, Z[:, order]))
    assert before[0] > before[-6]
    np.testing.assert_allclose(after, before[order], rtol=1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_the_filter_runs_with_copies(name):
    X, _, rng = noise(300, 20)
    y = X[:, :4].sum(axis=1) + rng.normal(size=300)
    result = kp.knockoff_filter(X, y, sampler="gaussian", statistic=name, copies=3, fdr=0.2, rng=0)
    assert set(result.selected) >= {0, 1, 2, 3}


def test_fdr_with_a_nonlinear_response():
    proportions = []
    for seed in range(20):
        X, X_tilde, rng = noise(200, 40, seed)
        W = W_of(X, X_tilde, np.tanh(X[:, :10]).sum(axis=1) + rng.normal(size=200), steps=80)
        selected = np.flatnonzero(kp.threshold(W, fdr=0.2) <= W)
        proportions.append([(selected >= 10).sum() / max(1, len(selected)), (selected < 10).sum() / 10])
    fdp, power = np.transpose(proportions)
    assert fdp.mean() <= 0.2 + 2 * stats.sem(fdp)
    assert power.mean() > 0.5


def test_a_covariate_takes_its_share_of_a_binary_response():
    Z, covariates, rng = noise(600, 8)
    covariate = standardise(covariates[:, :1])
    Z[:, 1] += 2 * covariate[:, 0]
    y = respond(3 * covariate[:, 0] + 1.5 * Z[:, 0], "binary", rng)
    adjusted, plain = (
        statistics.deeppink(problem_of(Z, y, response="binary", covariates=given))
        for given in (covariate, None)
    )
    assert (adjusted.argmax(), plain.argmax()) == (0, 1)


@pytest.mark.parametrize("transform", ["auto", "ranks", "none"])
def test_units_do_not_matter(transform):
    X, X_tilde, rng = noise(200, 8)
    y, units = X[:, 0] + rng.normal(size=200), 10.0 ** np.arange(-4, 4)
    rescaled = W_of(X * units + 3, X_tilde * units + 3, 1e9 * y - 5, transform=transform, **SHORT)
    np.testing.assert_allclose(rescaled, W_of(X, X_tilde, y, transform=transform, **SHORT), atol=1e-4)


def test_only_heavy_tails_are_ranked():
    X, X_tilde, rng = noise(300, 8)
    light = X[:, 0] + rng.normal(size=300)
    for y, transform in ((light, "none"), (light**3, "ranks")):
        expected = W_of(X, X_tilde, y, transform=transform, **SHORT)
        np.testing.assert_array_equal(W_of(X, X_tilde, y, **SHORT), expected)


def test_a_zero_column_scores_zero():
    Z, _, rng = noise(100, 6)
    Z[:, 4] = 0
    assert statistics.deeppink(problem_of(Z, rng.normal(size=100)), **SHORT)[4] == 0


def test_the_paper_preset():
    assert (settings.paper(1000, 600, True).steps, settings.paper(1000, 600, True).width) == (20_000, 600)
    X, X_tilde, rng = noise(100, 10)
    assert leaders(
        W_of(X, X_tilde, X[:, 0] - X[:, 1] + rng.normal(size=100), preset="paper", steps=800), 2
    ) == {0, 1}


def test_torch_is_left_as_it_was():
    X, X_tilde, rng = noise(100, 5)
    y, state, threads = rng.normal(size=100), torch.get_rng_state(), torch.get_num_threads()
    first = W_of(X, X_tilde, y, **SHORT)
    with torch.inference_mode():
        np.testing.assert_array_equal(W_of(X, X_tilde, y, **SHORT), first)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads


def test_the_result_is_the_same_for_any_n_jobs():
    script = """
import numpy as np, torch, knockoff_plugins as kp
X, X_tilde = np.random.default_rng(0).normal(size=(2, 600, 700))
threads = torch.get_num_threads()
call = dict(statistic="deeppink", statistic_options={"steps": 20}, rng=0)
one, two = (kp.compute_statistic(X, X_tilde, X[:, 0], **call, n_jobs=jobs) for jobs in (1, 2))
print(np.array_equal(one, two), torch.get_num_threads() == threads)
"""
    env = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert done.stdout.split() == ["True", "True"], done.stderr


@pytest.mark.parametrize("response", kp.RESPONSES)
@pytest.mark.parametrize("rate", [100.0, 1e30])
def test_divergence_is_an_error(response, rate):
    X, X_tilde, rng = noise(200, 10)
    with pytest.raises(kp.KnockoffError, match=r"diverged.*learning_rate"):
        W_of(X, X_tilde, respond(X[:, 0], response, rng), response=response, learning_rate=rate)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "papr"}, "Did you mean 'paper'"),
        ({"importance": "gradients"}, "Did you mean 'gradient'"),
        ({"transform": "rank"}, "Did you mean 'ranks'"),
        ({"steps": 0}, "steps must be"),
        ({"width": 2.5}, "width must be"),
        ({"penalty": -1}, "penalty must be"),
        ({"ridge": float("nan")}, "ridge must be"),
        ({"learning_rate": 0}, "learning_rate must be"),
        ({"device": "abacus"}, "device 'abacus'"),
        ({"width": 10**7}, "GB of memory"),
    ],
)
def test_bad_options_are_named(options, message):
    X, X_tilde, rng = noise(30, 3)
    with pytest.raises(kp.KnockoffError, match=message):
        W_of(X, X_tilde, rng.normal(size=30), **options)


def test_without_torch_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setattr(specs, "find_spec", lambda name: None if name == "torch" else find_spec(name))
    X, X_tilde, rng = noise(30, 3)
    with pytest.raises(kp.KnockoffError, match=r"pip install 'knockoff-plugins\[torch\]'"):
        W_of(X, X_tilde, rng.normal(size=30))
