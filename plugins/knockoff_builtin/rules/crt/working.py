"""The working fit of y on the likeliest terms, improved in rounds: reweight, renew the terms, refit."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from knockoff_plugins.numerics.crt.blanking import ACTIVE
from knockoff_plugins.numerics.crt.fit import Fit, Moments, improve
from knockoff_plugins.numerics.linalg import cross, matmul
from knockoff_plugins.numerics.ranks import mean_log_slope, normal_scores
from knockoff_plugins.toolkit import progress

from .equations import Equations
from .link import misfit
from .products import add_products
from .responses import Continuous, Response
from .rows import Rows
from .scarce import borrowed_squares
from .terms import CURVE, PRODUCT, Terms

ROUNDS, STEPS_PER_ROUND, LAST_SWEEPS = 5, 3, 60
# Rounds end early, but not before FEWEST_ROUNDS, once the predictor moves by this share of the noise or less.
FEWEST_ROUNDS, SETTLED = 2, 0.02
# The fit holds the likeliest terms, at least FEWEST_TERMS or TERMS_PER_SIGNAL for each signal. A curve or a
# gap must also show the z-score LEAST_Z, as must any term of a table with more than LARGE cells. A term stays
# while its chance of entering is above STAYING.
FEWEST_TERMS, TERMS_PER_SIGNAL, LEAST_Z, LARGE, STAYING = 400, 5, 1.8, 1e7, 0.02
# A continuous y that correlates this much with its normal scores is left as it is.
NORMAL = 0.995


class Working:
    """One response's fit. `known` holds the intercept and the covariates, which are always in it.

    `target` is the working response and `eta` its fitted predictor. `trust` is the share of its weight that a
    row keeps, given its imputed cells. `link` says how wrong the link is. `borrowed` is the square
    of the slope that each column may owe to scarce ones.
    """

    def __init__(
        self, terms: Terms, known: np.ndarray, response: Response, rows: Rows, rng: np.random.Generator
    ) -> None:
        self.terms, self.response, self.rng = terms, response, rng
        self.target, weights = response.start()
        self.eta = matmul(known, cross(known, self.target.astype(known.dtype))) / len(known)
        # The clusters' variance is taken from y itself at first. A fit without it would absorb their effects.
        rows = rows.reweighted(weights, self.target - self.eta)
        self.equations, self.design_effect = Equations(terms, known, rows), 1.0
        self.fit = Fit(terms.kinds, self.chosen, np.zeros((2, 3, 0)), np.zeros(0), 0.0)
        self.use(self._likeliest())
        if isinstance(response, Continuous):
            self._choose_scale(response)
        self._settle()
        self._refit(STEPS_PER_ROUND, LAST_SWEEPS)
        score, variance = response.score(self.eta[:, None])
        self.link = misfit(score[:, 0], variance[:, 0], self.eta)
        self.borrowed = np.zeros(len(terms.owners))
        if terms.gaps is not None:
            self.borrowed = borrowed_squares(
                terms.gaps,
                self._slopes(self.fit.kind < CURVE),
                self.target - self.eta,
                self.rows.weights / self.trust,
            )

    @property
    def chosen(self) -> np.ndarray:
        """The terms in the fit."""
        return self.equations.matrix.chosen

    @property
    def rows(self) -> Rows:
        """Their present weights."""
        return self.equations.rows

    def use(self, chosen: np.ndarray) -> None:
        """Make these the fit's terms. Those that stay keep their fitted values."""
        count = len(self.terms.kind)
        sides, draw = np.zeros((2, 3, count)), np.zeros(count)
        sides[:, :, self.chosen], draw[self.chosen] = self.fit.sides, self.fit.draw
        self.equations.use(chosen)
        self._aim()
        noise = self.fit.noise or self.moments.noise or self.moments.total / self.moments.n
        self.fit = Fit(self.terms.kinds, self.terms.kind[chosen], sides[:, :, chosen], draw[chosen], noise)

    def residual_score(self) -> np.ndarray:
        """The weighted residuals, scaled so that a term's inner product with them is roughly a z-score."""
        score = self.rows.weigh((self.target - self.eta)[:, None])[:, 0]
        score -= score.mean()
        return score / (np.sqrt(np.sum(score**2)) + 1e-300)

    def doubted(self) -> np.ndarray:
        """Which columns have a clear slope, of which half could be borrowed."""
        slopes = self._slopes((self.fit.kind < CURVE) & (self.fit.chance > ACTIVE))
        return (slopes != 0) & (4 * self.borrowed > slopes**2)

    def _settle(self) -> None:
        """Products are sought once, and again at the end if the fit is not linear."""
        for turn in progress(range(1, ROUNDS), "Fitting y"):
            moved = self._refit(STEPS_PER_ROUND)
            self._reweight()
            last = turn == ROUNDS - 1 or (turn >= FEWEST_ROUNDS and moved < SETTLED)
            curved = (self.fit.kind[self.fit.chance > 0.5] >= CURVE).any()
            if turn == FEWEST_ROUNDS or (last and curved):
                known_effect = self.equations.known_effect(self.fit.mean)
                add_products(self.terms, self.chosen, self.fit.chance, self.residual_score(), known_effect)
            self.use(self._likeliest())
            if last:
                return

    def _aim(self) -> None:
        equations, noise = self.equations, self.response.noise * self.design_effect
        equations.aim(self.target)
        n = self.rows.weighted_count if noise else self.rows.count
        self.moments = Moments(
            equations.gram, equations.inner, equations.total, n / self.design_effect, noise
        )

    def _predictor(self, coefficients: np.ndarray) -> np.ndarray:
        return self.equations.predictor(coefficients[:, None])[:, 0].astype(np.float64)

    def _refit(self, steps: int, last_sweeps: int = 0) -> float:
        """Gives the mean square by which the predictor moved, as a share of the noise."""
        self.fit = improve(self.fit, self.moments, steps, self.rng, last_sweeps)
        before, self.eta = self.eta, self._predictor(self.fit.mean)
        return float(np.sum(self.rows.weights * (self.eta - before) ** 2) / self.rows.count / self.fit.noise)

    def _reweight(self) -> None:
        loads, self.trust = [self.terms.row_sizes], np.ones(1)
        if self.terms.gaps is not None:
            added, shared = self.terms.gaps.lost(self._effects())
            noise = self.fit.noise * self.rows.count / self.rows.weights.sum()
            loads, self.trust = [*loads, np.sqrt(added)], 1 / (1 + shared / (noise + added))
        sure = self._predictor(self.fit.mean * (self.fit.chance > ACTIVE))
        self.target, weights = self.response.update(self.eta, sure, np.column_stack(loads))
        self.equations.reweight(self.rows.reweighted(weights * self.trust, self.target - self.eta))
        self.design_effect = self.equations.design_effect(self.target - self.eta)

    def _effects(self) -> np.ndarray:
        """The size of each column's effect. Its two trends are much alike, so their slopes may cancel."""
        return np.hypot(self._slopes(self.fit.kind < CURVE), self._slopes(self.fit.kind == CURVE))

    def _slopes(self, some: np.ndarray) -> np.ndarray:
        """For each column, the sum of its coefficients among some of the fit's terms."""
        return np.bincount(self.terms.source[self.chosen[some]], self.fit.mean[some], len(self.terms.owners))

    def _likeliest(self) -> np.ndarray:
        kind, size = self.terms.kind, np.abs(self.terms.cross(self.residual_score()))
        costly = (kind >= CURVE) | (self.terms.law.values.size > LARGE)
        size[costly & (size < min(LEAST_Z, size.max()))] = -np.inf
        size[kind == PRODUCT] = np.inf
        size[self.chosen[(self.fit.chance > STAYING) | (self.fit.draw != 0)]] = np.inf
        most = max(FEWEST_TERMS, int(TERMS_PER_SIGNAL * self.fit.chance.sum()), 2 * np.isposinf(size).sum())
        best = np.argsort(-size, kind="stable")[:most]
        return np.sort(best[size[best] > -np.inf])

    def _choose_scale(self, response: Continuous) -> None:
        """Replace y by its normal scores if a short fit finds them likelier."""
        y = response.y
        scores = normal_scores(y.round(10))
        if np.mean(scores * y) > NORMAL:
            return
        noises = []
        for candidate in (y, scores):
            self.target = candidate
            self._aim()
            start = replace(self.fit, noise=self.moments.total / self.moments.n)
            noises.append(improve(start, self.moments, 2 * STEPS_PER_ROUND, self.rng).noise)
        if np.log(noises[0] / noises[1]) / 2 + mean_log_slope(y.round(10), scores) > 0:
            response.y, response.ranked = scores, True
        self.target = response.y
        self._aim()
