import numpy as np
import pytest
from scipy.linalg import toeplitz
from scipy.optimize import linprog

import knockoff_plugins as kp
from knockoff_plugins.numerics.blocks import Blocks
from knockoff_plugins.numerics.s import METHODS, solve_d
from knockoff_plugins.numerics.s.groups import group_maxent

rng = np.random.default_rng(0)
MATRICES = {
    "ar": toeplitz(0.9 ** np.arange(60)),
    "equi": 0.7 + 0.3 * np.eye(40),
    "sample": np.corrcoef(rng.normal(size=(32, 30)).T),
    "twins": np.corrcoef(
        (rng.normal(size=(200, 10)).repeat(2, axis=1) + 1e-3 * rng.normal(size=(200, 20))).T
    ),
    "identity": np.eye(5),
    "single": np.eye(1),
}
each_matrix = pytest.mark.parametrize("C", MATRICES.values(), ids=MATRICES)
each_copies = pytest.mark.parametrize("copies", [1, 4])


def slack(C, s, copies=1):
    return (1 + 1 / copies) * C - np.diag(s)


@each_matrix
@each_copies
@pytest.mark.parametrize("method", METHODS)
def test_feasible_and_on_the_covariances_scale(C, method, copies):
    s, scales = kp.solve_s(C, method, copies=copies), np.geomspace(1e-3, 1e3, len(C))
    assert s.min() >= 0
    assert np.linalg.eigvalsh(slack(C, s, copies))[0] > -1e-12
    rescaled = kp.solve_s(C * np.outer(scales, scales), method, copies=copies)
    np.testing.assert_allclose(rescaled / scales**2, s, atol=1e-6)


@each_matrix
@each_copies
def test_maxent_and_mvr_are_stationary(C, copies):
    s = kp.solve_s(C, "maxent", copies=copies)
    np.testing.assert_allclose(s * np.linalg.inv(slack(C, s, copies)).diagonal(), copies, rtol=1e-5)
    s = kp.solve_s(C, "mvr", copies=copies)
    np.testing.assert_allclose(
        s * np.linalg.norm(np.linalg.inv(slack(C, s, copies)), axis=0), copies, rtol=1e-5
    )


def test_sdp_reaches_the_bound_of_a_cutting_plane_relaxation():
    C = np.corrcoef(np.random.default_rng(1).normal(size=(14, 8)).T)
    cuts = np.eye(8)
    for _ in range(200):  # every v gives v'(2C − diag(s))v ≥ 0, so each optimum is an upper bound
        relaxed = linprog(-np.ones(8), cuts**2, 2 * np.einsum("ij,jk,ik->i", cuts, C, cuts), bounds=(0, 1))
        values, vectors = np.linalg.eigh(slack(C, relaxed.x))
        cuts = np.vstack([cuts, vectors[:, values < 0].T])
    assert kp.solve_s(C, "sdp").sum() == pytest.approx(-relaxed.fun, abs=1e-5)


def test_known_solutions():
    np.testing.assert_allclose(kp.solve_s(MATRICES["equi"], "sdp"), 0.6, atol=1e-5)
    np.testing.assert_allclose(kp.solve_s(MATRICES["equi"], "equi"), 0.6)
    np.testing.assert_allclose(kp.solve_s(np.eye(4), "equi"), 1)


def test_asdp_is_the_sdp_for_independent_blocks_and_feasible_otherwise():
    order = np.random.default_rng(0).permutation(300)
    C = np.kron(np.eye(10), toeplitz(0.7 ** np.arange(30)))[np.ix_(order, order)]
    assert kp.solve_s(C, "asdp").sum() == pytest.approx(kp.solve_s(C, "sdp").sum(), rel=1e-4)
    C = toeplitz(0.6 ** np.arange(450))
    assert np.linalg.eigvalsh(slack(C, kp.solve_s(C, "asdp")))[0] > -1e-10


@each_copies
def test_group_maxent_is_stationary(copies):
    C, blocks = (
        MATRICES["ar"],
        Blocks(np.random.default_rng(0).permutation(np.sqrt(np.arange(60)).astype(int))),
    )
    D = blocks.matrix(group_maxent((1 + 1 / copies) * C, blocks, copies, 1e-10)).toarray()
    gradient = np.linalg.inv((1 + 1 / copies) * C - D) - copies * np.linalg.inv(D)
    assert np.abs(blocks.of(gradient)).max() < 1e-3


@pytest.mark.parametrize("method", METHODS)
def test_group_matrices_are_feasible_and_block_diagonal(method):
    groups = np.arange(60) // 7
    D = solve_d(MATRICES["ar"], method, 1, groups).toarray()
    assert not D[groups[:, None] != groups].any()
    assert min(np.linalg.eigvalsh(D)[0], np.linalg.eigvalsh(2 * MATRICES["ar"] - D)[0]) > -1e-10
