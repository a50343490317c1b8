"""The working fit of y on the likeliest terms, improved in rounds: reweight, renew the terms, refit."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from knockoff_plugins.numerics.crt.blanking import ACTIVE
from knockoff_plugins.numerics.crt.fit import Fit, Moments, improve
from knockoff_plugins.numerics.linalg import chunks, cross, matmul
from knockoff_plugins.numerics.ranks import mean_log_slope, normal_scores

from .link import bins_needed
from .products import add_products
from .responses import Continuous, Response
from .rows import Rows
from .terms import CURVE, PRODUCT, Terms

ROUNDS, STEPS_PER_ROUND, LAST_SWEEPS = 5, 3, 60
# Rounds end early, though not before this many, once the predictor moves by less than this share of the
# noise.
FEWEST_ROUNDS, SETTLED = 2, 0.02
# The fit holds the likeliest terms, at least FEWEST_TERMS or TERMS_PER_SIGNAL for each signal. A curve or a
# gap must also show the z-score LEAST_Z, as must any term of a table with more than LARGE cells.
FEWEST_TERMS, TERMS_PER_SIGNAL, LEAST_Z, LARGE = 400, 5, 1.8, 1e7
# A continuous y that correlates this much with its normal scores is left as it is.
NORMAL = 0.995
DESIGN_EFFECT_TERMS = 100
# Added to the diagonal of the Gram matrix, above its rounding errors.
RIDGE = {"float64": 1e-9, "float32": 2e-6}


class Working:
    """One response's fit. `known` holds the intercept and the covariates, which are always in it.

    `chosen` lists the terms in the fit, and `design` holds their values after the known columns. `moments`
    are those of the weighted terms, given the known columns. `trust` is the share of its weight that a row
    keeps, given its imputed cells.
    """

    def __init__(
        self, terms: Terms, known: np.ndarray, response: Response, rows: Rows, rng: np.random.Generator
    ) -> None:
        self.terms, self.known, self.response, self.rng = terms, known, response, rng
        self.target, weights = response.start()
        self.rows, self.chosen, self.design = rows.reweighted(weights), np.empty(0, np.int64), known
        self.eta = matmul(known, cross(known, self.target.astype(known.dtype))) / len(known)
        self.fit = Fit(terms.kinds, self.chosen, np.zeros((2, 3, 0)), np.zeros(0), 0.0)
        self._whole: np.ndarray | None = None
        self.design_effect = 1.0
        self.use(self._likeliest())
        if isinstance(response, Continuous):
            self._choose_scale(response)
        for turn in range(1, ROUNDS):
            moved = self._refit(STEPS_PER_ROUND)
            self._reweight()
            last = turn == ROUNDS - 1 or (turn >= FEWEST_ROUNDS and moved < SETTLED)
            if turn == FEWEST_ROUNDS or (
                last and terms.kind[self.chosen[self.fit.chance > 0.5]].max(initial=0) >= CURVE
            ):
                add_products(terms, self.chosen, self.fit.chance, self.residual_score(), self._known_effect())
            self.use(self._likeliest())
            if last:
                break
        self._refit(STEPS_PER_ROUND, LAST_SWEEPS)
        self.link_bins = bins_needed(*(each[:, 0] for each in response.score(self.eta[:, None])), self.eta)

    def _refit(self, steps: int, last_sweeps: int = 0) -> float:
        """Gives the mean square by which the predictor moved, as a share of the noise."""
        self.fit = improve(self.fit, self.moments, steps, self.rng, last_sweeps)
        before, self.eta = self.eta, self.predictor(self.fit.mean[:, None])[:, 0].astype(np.float64)
        return float(np.sum(self.rows.weights * (self.eta - before) ** 2) / self.rows.count / self.fit.noise)

    def _reweight(self) -> None:
        added, shared = self._lost()
        sure = self.predictor((self.fit.mean * (self.fit.chance > ACTIVE))[:, None])[:, 0].astype(np.float64)
        loads = [self.terms.row_sizes, *([np.sqrt(added)] if added.any() else [])]
        noise = self.fit.noise * self.rows.count / self.rows.weights.sum()
        self.target, weights = self.response.update(self.eta, sure, np.column_stack(loads))
        self.trust = 1 / (1 + shared / (noise + added))
        before, self.rows = self.rows, self.rows.reweighted(weights * self.trust, self.target - self.eta)
        if not (before.plain and self.rows.plain):
            self._whole = None
        if self.rows.clusters is not None:
            terms = self.design[:, self.known.shape[1] :][:, :DESIGN_EFFECT_TERMS]
            terms = terms - matmul(self.known, self.known_slopes[:, :DESIGN_EFFECT_TERMS].astype(terms.dtype))
            self.design_effect = self.rows.design_effect(terms, self.target - self.eta)

    def use(self, chosen: np.ndarray) -> None:
        """Make these the fit's terms. Those that stay keep their fitted values."""
        k, count = self.known.shape[1], len(self.terms.kind)
        sides, draw = np.zeros((2, 3, count)), np.zeros(count)
        sides[:, :, self.chosen], draw[self.chosen] = self.fit.sides, self.fit.draw
        if not np.array_equal(chosen, self.chosen):
            del self.design  # before its successor is made, since it may be as large as the table
            self.design = self.terms.columns(chosen, before=self.known)
        whole = self._whole = self._renewed_gram(chosen)
        self.known_inverse = np.linalg.pinv(whole[:k, :k], 1e-9, hermitian=True)
        self.known_slopes = self.known_inverse @ whole[:k, k:]
        self.gram = whole[k:, k:] - matmul(whole[k:, :k], self.known_slopes).T
        self.gram.flat[:: len(chosen) + 1] += RIDGE[self.design.dtype.name] * whole.diagonal()[k:] + 1e-12
        self._aim()
        noise = self.fit.noise or self.moments.noise or self.moments.total / self.moments.n
        self.chosen = chosen
        self.fit = Fit(self.terms.kinds, self.terms.kind[chosen], sides[:, :, chosen], draw[chosen], noise)

    def _renewed_gram(self, chosen: np.ndarray) -> np.ndarray:
        """Of the design. Under the same weights, only the entries of new terms are computed."""
        k, stays = self.known.shape[1], np.isin(chosen, self.chosen, assume_unique=True)
        if self._whole is None or 3 * np.count_nonzero(~stays) > len(stays):
            return self.rows.gram(self.design)
        old = np.append(np.arange(k), k + np.searchsorted(self.chosen, chosen) * stays)
        whole, new = self._whole.take(old, axis=0).take(old, axis=1), k + np.flatnonzero(~stays)
        whole[:, new] = cross(self.design, self.rows.weigh(self.design[:, new]))
        whole[new] = whole[:, new].T
        return whole

    def _aim(self) -> None:
        """Set the moments for the working response. `pull` is V⁻¹y, with y given the known columns."""
        k, known = self.known.shape[1], self.known.astype(np.float64, copy=False)
        self.known_fit = self.known_inverse @ cross(known, self.rows.weigh(self.target[:, None])[:, 0])
        y = self.target - matmul(known, self.known_fit)
        pull = self.rows.weigh(y[:, None])[:, 0]
        self.pull = pull.astype(self.design.dtype)
        inner = cross(self.design[:, k:], self.pull).astype(np.float64)
        n = self.rows.weighted_count if self.response.noise else self.rows.count
        total, noise = float(np.sum(y * pull)) + 1e-300, self.response.noise * self.design_effect
        self.moments = Moments(self.gram, inner, total, n / self.design_effect, noise)

    def predictor(self, coefficients: np.ndarray) -> np.ndarray:
        """The linear predictor for each column of coefficients, with the known columns at their best."""
        whole = np.vstack([self.known_fit[:, None] - self.known_slopes @ coefficients, coefficients])
        return matmul(self.design, whole.astype(self.design.dtype))

    def residual_score(self) -> np.ndarray:
        """The weighted residuals, scaled so that a term's inner product with them is roughly a z-score."""
        score = self.rows.weigh((self.target - self.eta)[:, None])[:, 0]
        score -= score.mean()
        return score / (np.sqrt(np.sum(score**2)) + 1e-300)

    def _likeliest(self) -> np.ndarray:
        kind, z = self.terms.kind, self.terms.cross(self.residual_score())
        log_odds = z**2 / 2
        costly = (kind >= CURVE) | (self.terms.n * len(self.terms.owners) > LARGE)
        log_odds[costly & (np.abs(z) < min(LEAST_Z, np.abs(z).max()))] = -np.inf
        log_odds[kind == PRODUCT] = np.inf
        log_odds[self.chosen[(self.fit.chance > 0.02) | (self.fit.draw != 0)]] = np.inf
        most = max(
            FEWEST_TERMS, int(TERMS_PER_SIGNAL * self.fit.chance.sum()), 2 * np.isposinf(log_odds).sum()
        )
        best = np.argsort(-log_odds, kind="stable")[:most]
        return np.sort(best[log_odds[best] > -np.inf])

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

    def _lost(self) -> tuple[np.ndarray, np.ndarray]:
        """The variance that each row's missing cells add to y, and the same for its imputation's errors.

        An imputation is learnt from the rows that have the cell, and its error is shared by those that lack
        it. So it counts as many times as there are of the second for each of the first.
        """
        terms, own = self.terms, self.chosen < self.terms.tested
        if terms.missing is None:
            return np.zeros(terms.n), np.zeros(terms.n)
        effects = np.bincount(terms.source[self.chosen[own]], np.abs(self.fit.mean[own]), len(terms.owners))
        rates, lost = terms.missing.mean(axis=0), effects**2 * terms.unknown
        both = np.column_stack([lost, lost * rates / (1 - rates)])
        added, shared = np.vstack(
            [matmul(1.0 * terms.missing[rows], both) for rows in chunks(*terms.missing.shape)]
        ).T
        return added, shared

    def _known_effect(self) -> np.ndarray:
        return matmul(self.known, self.known_fit - self.known_slopes @ self.fit.mean)
