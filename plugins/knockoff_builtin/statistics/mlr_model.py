"""The sparse linear and probit models behind `mlr`, and their Markov chains."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.special import log_ndtr, ndtri, ndtri_exp

import knockoff_plugins as kp
from knockoff_plugins.numerics.blocks import Blocks
from knockoff_plugins.numerics.linalg import chunks, cross, gram, matmul
from knockoff_plugins.numerics.spike_slab import NOISE, run

WIDEST_GRAM = 6000
PILOT_SWEEPS = 30
# Fresh probit latents cost a pass over Z, so they are drawn only every few sweeps.
SWEEPS_PER_LATENT = 4


class Model:
    """Z with each unit's columns adjacent and orthogonal, as a Gram matrix or, when wide, as rows.

    A `brief` model is swept too seldom for a Gram matrix to pay.
    """

    def __init__(self, problem: kp.Problem, brief: bool = False) -> None:
        self.problem, (n, columns) = problem, problem.Z.shape
        self.units = np.arange(problem.p) if problem.groups is None else problem.groups
        self.starts = np.concatenate([[0], np.cumsum(np.bincount(self.units))])
        self.odds = np.zeros((len(self.starts) - 1, problem.copies + 1))
        self.rotation = None if problem.groups is None else _rotation(problem.Z, problem.groups)
        self.on_gram = not brief and columns <= max(n, min(WIDEST_GRAM, 12 * n))
        if self.on_gram:
            self.rows = np.ascontiguousarray(self.rotated(self.rotated(gram(problem.Z)).T).T)
            squares = self.rows.diagonal()
        else:
            self.rows = np.ascontiguousarray(self.rotated(problem.Z.T), dtype=np.float32)
            squares = np.einsum("ij,ij->i", self.rows, self.rows, dtype=np.float64)
        # Equal norms share one logarithm in the sweeps. Erring upwards keeps a singular group stable.
        self.norms = n * ((squares / n).round(6) + 1e-6)

    def rotated(self, A: np.ndarray) -> np.ndarray:
        return A if self.rotation is None else self.rotation @ A

    def target(self, y: np.ndarray) -> np.ndarray:
        return self.rotated(cross(self.problem.Z, y)) if self.on_gram else y.astype(np.float32)


def _rotation(Z: np.ndarray, groups: np.ndarray) -> sparse.csr_array:
    """Maps the columns of each member of each group to their principal components, sorted by group."""
    p, members = len(groups), Z.shape[1] // len(groups)
    blocks = Blocks(np.concatenate([groups + k * p for k in range(members)]))

    def components(stack: np.ndarray) -> np.ndarray:
        # A slight tilt and a sign convention make the eigenvectors unique, whatever the rounding.
        width = stack.shape[1]
        vectors = np.linalg.eigh(stack + 1e-7 * len(Z) * np.diag(np.arange(width)))[1].mT
        return vectors * np.sign(vectors @ np.sqrt(np.arange(2.0, width + 2)))[..., None]

    grams = np.zeros(len(blocks.rows))
    for rows in chunks(*Z.shape):
        grams += blocks.of_product(Z[rows].T, Z[rows].T)
    order = np.argsort(groups, kind="stable")
    return blocks.matrix(blocks.map(components, grams))[
        np.concatenate([order + k * p for k in range(members)])
    ]


class Chain:
    """A chain for the linear model of a standardised y."""

    learn_noise = True

    def __init__(self, model: Model, y: np.ndarray) -> None:
        self.model, self.target = model, model.target(y)
        self.state = self.target.copy()
        self.picks, self.beta = np.zeros(len(model.odds), np.int64), np.zeros(model.problem.p)
        self.prior = np.array([min(0.1, 10 / len(self.picks)), 25 / len(y), 1.0, 0.0])

    def sweep(self, sweeps: int) -> None:
        model, problem = self.model, self.model.problem
        chain = (self.target, self.state, model.norms, model.starts, self.picks, self.beta, self.prior)
        run(model.rows, model.on_gram, *chain, model.odds, problem.rng, sweeps, problem.n, self.learn_noise)

    def advance(self, sweeps: int) -> None:
        for part in chunks(sweeps, self.model.rows.size, 10**9):  # returns to Python in time for Ctrl-C
            self.sweep(part.stop - part.start)

    def odds_after(self, burn_in: int, sweeps: int) -> np.ndarray:
        """Each member's probability of being the one that enters, summed over the sweeps."""
        self.advance(burn_in)
        self.model.odds[:] = 0.0
        self.advance(sweeps)
        return self.model.odds.copy()

    def unexplained(self) -> float:
        """The noise variance after a short run."""
        self.advance(PILOT_SWEEPS // 2)
        noise = 0.0
        for _ in range(PILOT_SWEEPS):
            self.sweep(1)
            noise += self.prior[NOISE] / PILOT_SWEEPS
        return noise


class ProbitChain(Chain):
    """A chain whose y is latent: Gaussian around the fit, with the sign that the class dictates."""

    learn_noise = False

    def __init__(self, model: Model, y: np.ndarray) -> None:
        super().__init__(model, np.zeros(len(y)))
        self.signs = 2.0 * y - 1
        covariates = model.problem.covariates
        self.nuisance = np.column_stack([np.ones(len(y)), *([] if covariates is None else [covariates])])
        self.baseline = np.full(len(y), ndtri(y.mean()))

    def advance(self, sweeps: int) -> None:
        for part in chunks(sweeps, 1, SWEEPS_PER_LATENT):
            self._draw_latent()
            self.sweep(part.stop - part.start)

    def _draw_latent(self) -> None:
        model, problem = self.model, self.model.problem
        beta = np.zeros(problem.Z.shape[1])
        beta[np.repeat(self.picks, np.diff(model.starts)) * problem.p + np.arange(problem.p)] = self.beta
        beta = beta if model.rotation is None else model.rotation.T @ beta
        active = np.flatnonzero(beta)
        mean = self.baseline + matmul(problem.Z[:, active], beta[active])
        tail = log_ndtr(self.signs * mean) - problem.rng.standard_exponential(problem.n)
        latent = mean - self.signs * ndtri_exp(tail)
        # Z is orthogonal to the intercept and the covariates, so their coefficients are drawn apart.
        spread = problem.rng.standard_normal(self.nuisance.shape[1]) * np.sqrt(problem.n)
        self.baseline = matmul(self.nuisance, (cross(self.nuisance, latent) + spread) / problem.n)
        target = model.target(latent - self.baseline)
        self.state += target - self.target
        self.target = target
