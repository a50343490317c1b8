"""The masked likelihood ratio statistic (Spector and Fithian 2024)."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import log_ndtr, ndtri, ndtri_exp

import knockoff_plugins as kp
from knockoff_plugins.errors import require_choice, require_count
from knockoff_plugins.numerics.blocks import Blocks
from knockoff_plugins.numerics.linalg import chunks, cross, gram, matmul, project_out, standardise
from knockoff_plugins.progress import progress

from .curvature import guarded
from .mlr_gibbs import NOISE, run
from .options import require_flag

WIDEST_GRAM = 6000
PILOT_SWEEPS = 30
# Fresh probit latents cost a pass over Z, so large tables get fewer, and the largest a linear model.
SWEEPS_PER_LATENT, PROBIT_CELLS = 4, 2e7


def mlr(
    problem: kp.Problem,
    *,
    transform: str = "auto",
    curvature: bool | None = None,
    sweeps: int = 700,
    chains: int = 2,
) -> np.ndarray:
    """Each member's log posterior probability of being the real one, under a sparse linear or probit model.

    Parameters
    ----------
    transform
        For a continuous y: "none", "rank" (normal scores), or "auto" for whichever the model fits better.
        Only "none" is valid with fixed-X knockoffs.
    curvature
        Whether to adjust for squares and products that a null column could stand in for. By default yes,
        unless `transform` is "none".
    sweeps, chains
        The number of Gibbs sweeps in all, and of chains that share them.
    """
    require_choice("transform", transform, ("auto", "rank", "none"))
    require_count("chains", chains)
    require_count("sweeps", sweeps, chains)
    curvature = transform != "none" if curvature is None else curvature
    require_flag("curvature", curvature)
    model = _Model(problem)
    if problem.response == "continuous":
        problem = replace(problem, y=_transformed(model, problem, transform))
    fit = partial(_log_probabilities, model, sweeps=sweeps, chains=chains)
    return guarded(problem, fit) if curvature else fit(problem)


def _log_probabilities(model: _Model, problem: kp.Problem, sweeps: int, chains: int) -> np.ndarray:
    probit = problem.response == "binary" and problem.Z.size <= PROBIT_CELLS
    if problem.covariates is not model.problem.covariates:
        model = _Model(problem, adjust=True)
    y = problem.y if probit else standardise(model.adjusted(problem.y))
    burn_in, kept = sweeps // chains // 6, np.zeros_like(model.odds)
    for _ in progress(range(chains), "MLR chains"):
        chain = _ProbitChain(model, y) if probit else _Chain(model, y)
        chain.advance(burn_in)
        model.odds[:] = 0.0
        chain.advance(sweeps // chains - burn_in)
        kept += model.odds
    by_unit = np.log((kept / kept.sum(axis=1, keepdims=True)).clip(1e-300)) / np.diff(model.starts)[:, None]
    return by_unit[model.units].T.ravel()


def _transformed(model: _Model, problem: kp.Problem, transform: str) -> np.ndarray:
    """The choice goes by the likelihood of y in short runs, which treats features and knockoffs alike."""
    y = standardise(problem.y)
    if transform == "none" or not y.any():
        return y
    scores, stretch = _normal_scores(y)
    if transform == "auto" and np.mean(scores * y) > 0.995:
        return y
    if problem.covariates is not None:
        project_out(scores, problem.covariates)
    scores = standardise(scores)
    if transform == "rank":
        return scores
    gain = np.log(_Chain(model, y).unexplained() / _Chain(model, scores).unexplained()) / 2 + stretch
    return scores if gain > 0 else y


def _normal_scores(y: np.ndarray) -> tuple[np.ndarray, float]:
    """y's standardised normal scores, and the map's mean log slope, which makes likelihoods comparable."""
    values, position, counts = np.unique(y.round(10), return_inverse=True, return_counts=True)
    scores = ndtri((np.cumsum(counts) - counts / 2) / len(y))
    scores = (scores - scores[position].mean()) / scores[position].std()
    index, reach = np.arange(len(values)), max(1, int(np.sqrt(len(values)) / 2))
    below, above = (index - reach).clip(0), (index + reach).clip(max=index[-1])
    slopes = (scores[above] - scores[below]) / (values[above] - values[below])
    return scores[position], float(np.average(np.log(slopes), weights=counts))


class _Model:
    """Z with each unit's columns adjacent and orthogonal, as a Gram matrix or, when wide, as rows.

    With `adjust`, the covariates are taken out of Z, without a copy of it.
    """

    def __init__(self, problem: kp.Problem, adjust: bool = False) -> None:
        self.problem, (n, columns) = problem, problem.Z.shape
        self.basis = np.empty((n, 0)) if problem.covariates is None or not adjust else problem.covariates
        overlap = cross(self.basis, problem.Z) / np.sqrt(n)
        self.units = np.arange(problem.p) if problem.groups is None else problem.groups
        self.starts = np.concatenate([[0], np.cumsum(np.bincount(self.units))])
        self.odds = np.zeros((len(self.starts) - 1, problem.copies + 1))
        self.rotation = _transformation(problem, overlap)
        self.on_gram = columns <= max(n, min(WIDEST_GRAM, 12 * n))
        if self.on_gram:
            G = gram(problem.Z) - gram(overlap) if overlap.size else gram(problem.Z)
            self.rows = np.ascontiguousarray(self.rotated(self.rotated(G).T).T)
            squares = self.rows.diagonal()
        else:
            self.rows = np.ascontiguousarray(self.rotated(problem.Z.T), dtype=np.float32)
            if overlap.size:
                project_out(self.rows.T, self.basis)
            squares = np.einsum("ij,ij->i", self.rows, self.rows, dtype=np.float64)
        # Equal norms share one logarithm in the sweeps. Erring upwards keeps a singular group stable.
        self.norms = n * ((squares / n).round(6) + 1e-6)

    def rotated(self, A: np.ndarray) -> np.ndarray:
        return A if self.rotation is None else self.rotation @ A

    def adjusted(self, y: np.ndarray) -> np.ndarray:
        return y - matmul(self.basis, cross(self.basis, y)) / len(y)

    def target(self, y: np.ndarray) -> np.ndarray:
        return self.rotated(cross(self.problem.Z, y)) if self.on_gram else y.astype(np.float32)


def _transformation(problem: kp.Problem, overlap: np.ndarray) -> sparse.csr_array | None:
    """Restores the adjusted columns' variance of 1, since the prior would favour a short one, and rotates."""
    scales = 1 / np.sqrt((1 - np.sum(overlap**2, axis=0) / problem.n).clip(1e-6))
    scaling = sparse.csr_array(sparse.diags_array(scales))
    if problem.groups is None:
        return scaling if overlap.size else None
    return _rotation(problem.Z, overlap, scales, problem.groups) @ scaling


def _rotation(Z: np.ndarray, overlap: np.ndarray, scales: np.ndarray, groups: np.ndarray) -> sparse.csr_array:
    """Maps the columns of each member of each group to their principal components, sorted by group."""
    p, members = len(groups), Z.shape[1] // len(groups)
    blocks = Blocks(np.concatenate([groups + k * p for k in range(members)]))

    def components(stack: np.ndarray) -> np.ndarray:
        # A slight tilt and a sign convention make the eigenvectors unique, whatever the rounding.
        width = stack.shape[1]
        vectors = np.linalg.eigh(stack + 1e-7 * len(Z) * np.diag(np.arange(width)))[1].mT
        return vectors * np.sign(vectors @ np.sqrt(np.arange(2.0, width + 2)))[..., None]

    grams = -blocks.of_product(overlap.T, overlap.T)
    for rows in chunks(*Z.shape):
        grams += blocks.of_product(Z[rows].T, Z[rows].T)
    grams *= blocks.of_product(scales[:, None], scales[:, None])
    order = np.argsort(groups, kind="stable")
    return blocks.matrix(blocks.map(components, grams))[
        np.concatenate([order + k * p for k in range(members)])
    ]


class _Chain:
    """A chain for the linear model of a standardised y."""

    learn_noise = True

    def __init__(self, model: _Model, y: np.ndarray) -> None:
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

    def unexplained(self) -> float:
        """The noise variance after a short run."""
        self.advance(PILOT_SWEEPS // 2)
        noise = 0.0
        for _ in range(PILOT_SWEEPS):
            self.sweep(1)
            noise += self.prior[NOISE] / PILOT_SWEEPS
        return noise


class _ProbitChain(_Chain):
    """A chain whose y is latent: Gaussian around the fit, with the sign that the class dictates."""

    learn_noise = False

    def __init__(self, model: _Model, y: np.ndarray) -> None:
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
        mean = self.baseline + model.adjusted(matmul(problem.Z[:, active], beta[active]))
        tail = log_ndtr(self.signs * mean) - problem.rng.standard_exponential(problem.n)
        latent = mean - self.signs * ndtri_exp(tail)
        # Z is orthogonal to the intercept and the covariates, so their coefficients are drawn apart.
        spread = problem.rng.standard_normal(self.nuisance.shape[1]) * np.sqrt(problem.n)
        self.baseline = matmul(self.nuisance, (cross(self.nuisance, latent) + spread) / problem.n)
        target = model.target(model.adjusted(latent - self.baseline))
        self.state += target - self.target
        self.target = target
