"""Fits the latent model, and draws latent values that agree with the table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import splu

from knockoff_plugins.numerics.covariance.autoregression import Autoregression, fit_autoregression
from knockoff_plugins.numerics.linalg import basis, chunks, cross, matmul, project_out, standardise
from knockoff_plugins.numerics.precision import SparsePrecision
from knockoff_plugins.toolkit import components, progress

from .gibbs import sweep
from .margins import Margins
from .network import Network, edges_of, match_moments, refit
from .panels import Panel, filled, panel_gaps

# A numeric variable keeps its own scale if that leaves LINEAR_GAIN times less of it unexplained than its
# scores do, or if its scores' variance inflation exceeds COLLINEAR. So do those LINKED to it by at least this
# correlation.
LINEAR_GAIN, COLLINEAR, LINKED = 4.0, 50.0, 0.5


@dataclass(frozen=True)
class Effort:
    """The number of factors (None to choose it), of EM rounds, and of Gibbs sweeps in each."""

    factors: int | None
    rounds: int
    sweeps: int


@dataclass(frozen=True, eq=False)
class Latent:
    """Latent values Z: the roots, then the variables. `free` lists the rows that the table leaves open."""

    Z: np.ndarray
    network: Network
    margins: Margins
    free: np.ndarray

    @property
    def roots(self) -> int:
        return len(self.Z) - len(self.margins.codes)

    def advance(
        self, sweeps: int, rng: np.random.Generator, forward: bool = False, settle: bool = False
    ) -> None:
        """Gibbs sweeps, in place. Rows of the table are independent, so they go a cacheful at a time.

        With `settle`, observed cells stay put, and the others move to their conditional means.
        """
        L, margins = self.network.L, self.margins
        nodes = self.free[self.free >= self.roots] if forward else self.free
        model = (L.indptr.astype(np.int64), L.indices.astype(np.int64), L.data, self.network.variances)
        pinned, noise = margins.linear | settle, float(not settle)
        for rows in chunks(self.Z.shape[1] if len(nodes) else 0, len(self.Z), max(2**18, 128 * len(self.Z))):
            Z, codes = np.ascontiguousarray(self.Z[:, rows]), np.ascontiguousarray(margins.codes[:, rows])
            E = L @ Z
            for _ in range(sweeps):
                sweep(Z, E, nodes, *model, codes, margins.cuts, pinned, forward, noise, rng)
            self.Z[:, rows] = Z

    def precision(self) -> SparsePrecision:
        """Of the variables, given the roots."""
        whiten = self._whitening()[:, self.roots :]
        return SparsePrecision(sparse.csr_array(whiten.T @ whiten), np.empty((whiten.shape[0], 0)))

    def marginal_precision(self) -> SparsePrecision:
        """Of the variables, given the covariates but not the factors."""
        factors = self.free[self.free < self.roots]
        return SparsePrecision.with_factors(self.precision().sparse, self.root_effects()[:, factors])

    def row_scales(self) -> np.ndarray:
        """How much wider or narrower than the model each row's innovations are, as in a multivariate t."""
        whiten, n = self._whitening(), self.Z.shape[1]
        p = whiten.shape[0]
        spread = np.concatenate([np.mean((whiten @ self.Z[:, rows]) ** 2, axis=0) for rows in chunks(n, p)])
        spread /= spread.mean()
        # Only the part of their variation that chance cannot explain counts.
        reliability = max(0.0, 1 - 2 * np.mean(spread**2) / p / max(spread.var(), 1e-12))
        return np.sqrt(1 + reliability * (spread - 1))

    def _whitening(self) -> sparse.csr_array:
        return sparse.csr_array(sparse.diags_array(self.network.variances**-0.5) @ self.network.L)[
            self.roots :
        ]

    def root_effects(self) -> np.ndarray:
        """The variables' means are these coefficients times the roots."""
        L = self.network.L[self.roots :]
        return splu(L[:, self.roots :], permc_spec="NATURAL", diag_pivot_thresh=0).solve(
            -L[:, : self.roots].toarray()
        )


@dataclass(frozen=True, eq=False)
class StoredLatent:
    """A `Latent` without what the table determines. Free values only start a chain, so are rounded."""

    roots: np.ndarray
    start: np.ndarray
    network: Network
    linear: np.ndarray
    free: np.ndarray

    @classmethod
    def of(cls, latent: Latent) -> StoredLatent:
        roots, start = latent.Z[: latent.roots].copy(), latent.Z[latent.free].astype(np.float16)
        return cls(roots, start, latent.network, np.flatnonzero(latent.margins.linear), latent.free)

    def restored(self, variables: np.ndarray) -> Latent:
        margins = Margins(variables)
        Z, linear = np.vstack([self.roots, margins.scores()[0]]), len(self.roots) + self.linear
        Z[self.free] = self.start
        margins.make_linear(self.linear)
        Z[linear] = np.where(margins.codes[self.linear] < 0, Z[linear], margins.raw(self.linear))
        return Latent(Z, self.network, margins, self.free)


def fit_latent(
    margins: Margins,
    numeric: np.ndarray,
    panels: list[Panel],
    covariates: np.ndarray | None,
    effort: Effort,
    rng: np.random.Generator,
) -> Latent:
    """Choose edges on the scores, match their moments, then alternate Gibbs sweeps with least squares."""
    scores, hermite = margins.scores()
    n, complete = scores.shape[1], (margins.codes >= 0).all(axis=1)
    known = np.ones((n, 1)) if covariates is None else np.column_stack([np.ones(n), basis(covariates)])
    gaps = panel_gaps(panels, margins.codes < 0) if any(panel.is_filled for panel in panels) else None

    def fitted(variables: np.ndarray) -> tuple[np.ndarray, np.ndarray, Autoregression]:
        S = standardise((variables if gaps is None else filled(variables, gaps, rng)).T)
        adjusted = S if covariates is None else _adjusted(S, known, rng)
        return S, adjusted, fit_autoregression(adjusted, effort.factors, max(2, n + 1 - known.shape[1]))

    S, adjusted, model = fitted(scores)
    if len(straight := _linear_variables(margins, numeric, S, model, lambda raw: fitted(raw)[2])):
        margins.make_linear(straight)
        scores[straight], hermite[straight] = margins.raw(straight), np.eye(1, hermite.shape[1])
        S, adjusted, model = fitted(scores)
    roots = np.hstack([known, _draw_factors(model, adjusted, rng)]).T
    present = None if complete.all() else np.vstack([np.ones(roots.shape), margins.codes >= 0])
    if present is not None and gaps is not None:
        present[len(roots) :] += gaps
    linear = np.eye(1, hermite.shape[1]).repeat(len(roots), axis=0)
    network = match_moments(
        edges_of(model, len(roots)), np.vstack([roots, S.T]), present, np.vstack([linear, hermite])
    )
    open_variables = model.order[((hermite[:, 0] < 1) | ~complete)[model.order]]
    free = np.concatenate([len(roots) + open_variables, np.arange(known.shape[1], len(roots))])
    latent = Latent(np.ascontiguousarray(np.vstack([roots, scores])), network, margins, free)
    latent.advance(1, rng, forward=True)
    for round_ in progress(range(effort.rounds if len(open_variables) else 1), "Fitting the copula"):
        latent.advance(effort.sweeps * (3 if round_ == 0 and len(open_variables) else 1), rng)
        latent = replace(latent, network=refit(latent.network, latent.Z))
    return latent


def _linear_variables(
    margins: Margins,
    numeric: np.ndarray,
    S: np.ndarray,
    model: Autoregression,
    fit: Callable[[np.ndarray], Autoregression],
) -> np.ndarray:
    """The variables to model on their own scale: clusters with a total, shared outliers or near-collinearity.

    There the slightest misfit of the copula would leave knockoffs less collinear than the features are.
    Genotypes from few haplotypes are one case: many are nearly sums and differences of their neighbours,
    which thresholds on Gaussians cannot express. Mixing the two scales within a cluster does the same harm,
    so a cluster switches as a whole.
    """
    many_valued, on_scores = margins.many_valued, model.precision().diagonal()
    seeds = numeric & (on_scores > COLLINEAR)
    if not (many_valued | seeds).any():
        return np.empty(0, np.int64)
    raw = margins.raw(np.arange(S.shape[1]))
    on_raw = fit(raw)
    seeds |= numeric & (on_raw.precision().diagonal() > LINEAR_GAIN * on_scores)
    if not seeds.any():
        return np.empty(0, np.int64)
    edges = np.transpose((abs(model.coefficients) + abs(on_raw.coefficients)).nonzero())
    edges = edges[numeric[edges].all(axis=1) & np.equal(*many_valued[edges.T])]
    strong = [abs(raw[j] @ raw[k]) > LINKED * len(S) for j, k in edges]
    clusters = components(len(raw), edges[strong])
    return np.flatnonzero(np.isin(clusters, clusters[seeds]))


def _adjusted(S: np.ndarray, known: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Without the covariates. A trace of noise stands in for a variable that they determine."""
    residuals = S + 1e-6 * rng.standard_normal(S.shape)
    project_out(residuals, known)
    return standardise(residuals)


def _draw_factors(model: Autoregression, S: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row's factors, from their posterior under the scores' Gaussian model."""
    if not model.loadings.size:
        return np.empty((len(S), 0))
    weights = model.precision().times(model.loadings)
    uncertainty = np.eye(weights.shape[1]) - cross(model.loadings, weights)
    return standardise(
        matmul(S, weights) + rng.standard_normal((len(S), weights.shape[1])) @ linalg.cholesky(uncertainty)
    )
