"""The working fit of y on the likeliest terms, improved in rounds: reweight, renew the terms, refit."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import linalg

from knockoff_plugins.numerics.crt.fit import Fit, Moments, improve
from knockoff_plugins.numerics.linalg import chunks, cross, gram, matmul
from knockoff_plugins.numerics.ranks import mean_log_slope, normal_scores

from .products import add_products
from .responses import Continuous, Response
from .rows import Rows
from .terms import CURVE, PRODUCT, Terms

ROUNDS, STEPS_PER_ROUND, LAST_SWEEPS = 5, 3, 60
# The rounds after which products are sought.
PRODUCT_ROUNDS = (1, 3)
# The fit holds the likeliest terms, at least FEWEST_TERMS or TERMS_PER_SIGNAL for each signal. A curve or a
# gap must also show this z-score.
FEWEST_TERMS, TERMS_PER_SIGNAL, LEAST_Z = 400, 5, 1.8
# A continuous y that correlates this much with its normal scores is left as it is.
NORMAL = 0.995


class Working:
    """One response's fit. `known` holds the intercept and the covariates, which are always in it.

    `chosen` lists the terms in the fit, and `design` holds their values after the known columns. `moments`
    are those of the whitened terms, given the known columns.
    """

    def __init__(
        self, terms: Terms, known: np.ndarray, response: Response, rows: Rows, rng: np.random.Generator
    ) -> None:
        self.terms, self.known, self.response, self.rng = terms, known, response, rng
        self.target, weights = response.start()
        self.rows, self.chosen = rows.reweighted(weights, None), np.empty(0, np.int64)
        self.eta = matmul(known, cross(known, self.target)) / len(known)
        self.row_sizes = np.log(
            np.einsum("ij,ij->i", terms.raw.values, terms.raw.values) / len(terms.owners) + 1
        )
        self.fit = Fit.empty(terms.kinds, self.chosen, Moments(np.empty((0, 0)), self.eta[:0], 1.0, 1.0))
        for turn in range(ROUNDS):
            self.use(self._likeliest())
            if turn == 0 and isinstance(response, Continuous):
                self._choose_scale()
            last_sweeps = LAST_SWEEPS * (turn == ROUNDS - 1)
            self.fit = improve(self.fit, self.moments, STEPS_PER_ROUND, rng, last_sweeps)
            self.eta = self.predictor(self.fit.mean[:, None])[:, 0].astype(np.float64)
            if turn < ROUNDS - 1:
                self.target, weights = response.update(self.eta, self._loads())
                self.rows = rows.reweighted(weights, self.target - self.eta)
            if turn in PRODUCT_ROUNDS:
                add_products(terms, self.chosen, self.fit.chance, self.residual_score(), self._known_effect())

    def use(self, chosen: np.ndarray) -> None:
        """Make these the fit's terms. Those that stay keep their fitted values."""
        k, count = self.known.shape[1], len(self.terms.kind)
        sides, draw = np.zeros((2, 3, count)), np.zeros(count)
        sides[:, :, self.chosen], draw[self.chosen] = self.fit.sides, self.fit.draw
        if not np.array_equal(chosen, self.chosen):
            self.design = np.empty((len(self.known), k + len(chosen)), self.known.dtype, order="F")
            self.design[:, :k], self.design[:, k:] = self.known, self.terms.columns(chosen)
        white = self.rows.whiten(self.design)
        whole = gram(white).astype(np.float64)
        self.white, self.known_inverse = white, linalg.pinvh(whole[:k, :k])
        self.known_slopes = self.known_inverse @ whole[:k, k:]
        self.gram = whole[k:, k:] - whole[k:, :k] @ self.known_slopes
        self.gram.flat[:: len(chosen) + 1] += 1e-6 * whole.diagonal()[k:] + 1e-12
        self._aim()
        noise = (
            self.fit.noise if len(self.chosen) else self.moments.noise or self.moments.total / self.moments.n
        )
        self.chosen, self.fit = (
            chosen,
            Fit(self.terms.kinds, self.terms.kind[chosen], sides[:, :, chosen], draw[chosen], noise),
        )

    def _aim(self) -> None:
        """Set the moments for the current working response."""
        k, y = self.known.shape[1], self.rows.whiten(self.target[:, None])[:, 0]
        self.known_fit = self.known_inverse @ cross(self.white[:, :k], y)
        self.white_target = y - matmul(self.white[:, :k], self.known_fit)
        inner = cross(self.white[:, k:], self.white_target.astype(self.white.dtype)).astype(np.float64)
        total = float(np.sum(self.white_target**2)) + 1e-300
        n = self.rows.weighted_count if self.response.noise else self.rows.count
        self.moments = Moments(self.gram, inner, total, n, self.response.noise)

    def predictor(self, coefficients: np.ndarray) -> np.ndarray:
        """The linear predictor for each column of coefficients, with the known columns at their best."""
        whole = np.vstack([self.known_fit[:, None] - self.known_slopes @ coefficients, coefficients])
        return matmul(self.design, whole.astype(self.design.dtype))

    def residual_score(self) -> np.ndarray:
        """The weighted residuals, scaled so that a term's inner product with them is roughly a z-score."""
        white = self.rows.decorrelate(self.rows.whiten((self.target - self.eta)[:, None]))[:, 0]
        score = white * self.rows.roots
        score -= score.mean()
        return score / (np.sqrt(np.sum(score**2)) + 1e-300)

    def _likeliest(self) -> np.ndarray:
        kind, z = self.terms.kind, self.terms.cross(self.residual_score())
        log_odds = z**2 / 2
        log_odds[(kind >= CURVE) & (np.abs(z) < LEAST_Z)] = -np.inf
        log_odds[kind == PRODUCT] = np.inf
        log_odds[self.chosen[(self.fit.chance > 0.02) | (self.fit.draw != 0)]] = np.inf
        most = max(
            FEWEST_TERMS, int(TERMS_PER_SIGNAL * self.fit.chance.sum()), 2 * np.isposinf(log_odds).sum()
        )
        best = np.argsort(-log_odds, kind="stable")[:most]
        return np.sort(best[log_odds[best] > -np.inf])

    def _choose_scale(self) -> None:
        """Replace y by its normal scores if a short fit finds them likelier."""
        y = self.response.y
        scores = normal_scores(y.round(10))
        if np.mean(scores * y) > NORMAL:
            return
        noises = []
        for self.target in (y, scores):
            self._aim()
            start = replace(self.fit, noise=self.moments.total / self.moments.n)
            noises.append(improve(start, self.moments, 2 * STEPS_PER_ROUND, self.rng).noise)
        if np.log(noises[0] / noises[1]) / 2 + mean_log_slope(y.round(10), scores) > 0:
            self.response.y = scores
        self.target = self.response.y
        self._aim()

    def _loads(self) -> np.ndarray:
        """What may make a row noisy: extreme cells, and gaps in the columns that matter."""
        if self.terms.missing is None:
            return self.row_sizes[:, None]
        own = self.chosen < self.terms.tested
        effects = np.bincount(
            self.terms.source[self.chosen[own]], self.fit.mean[own] ** 2, len(self.terms.owners)
        )
        lost = np.concatenate(
            [self.terms.missing[rows] @ effects for rows in chunks(*self.terms.missing.shape)]
        )
        return np.column_stack([self.row_sizes, np.sqrt(lost)])

    def _known_effect(self) -> np.ndarray:
        return matmul(self.known, self.known_fit - self.known_slopes @ self.fit.mean)
