"""The genome-wide search. It ends with a model that holds a *lead*, one SNP, for each possible signal."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from knockoff_plugins.numerics.signals import PRICE_OF_SIZE, inflation_of, lead_cut, lead_price
from knockoff_plugins.numerics.supports import stepwise

from ..genotypes import Genotypes
from ..passes import by_window, standardise, standardised
from .kinship import LEAST_SNPS, Kinship
from .mixed import Mixed, Response

MOST_ROUNDS = 12
# Each round looks closely at this many SNPs, no two from one stretch of up to STRETCH.
CANDIDATES, STRETCH = 1000, 50
# The leading components are fixed effects while their |z| is above COMPONENT_CUT, given the leads.
COMPONENTS, COMPONENT_CUT = 20, 2.5
# SNPs from which the effect of whitening on a score's variance is averaged (Svishcheva et al. 2012).
CALIBRATING_SNPS = 100
# Limits on the number of leads. Cases are the smaller class.
PEOPLE_PER_LEAD, CASES_PER_LEAD = 10, 10
# When the second search of `Search.run` is made, and how far its start may go.
HIDING_INFLATION, BOLD_ROUNDS, MOST_BOLD_LEADS = 1.2, 2, 60
# As a share of the trait's variance. Below it, rounding would pass for signals.
LEAST_NOISE = 1e-3
# A lead is sure if its |z| is this far above the cut.
SURE_MARGIN = 1.7
# If kinship gains less deviance than this beside all the leads, there is no background to mistake for them.
BACKGROUND_EVIDENCE = 4.0
NO_LEADS = np.zeros(0, dtype=int)


@dataclass(frozen=True, eq=False)
class Fit:
    """A model whose fixed effects are the covariates, these principal `components`, and the `leads`.

    Attributes
    ----------
    noise
        The residual variance, with no credit for what a lead may explain by chance.
    z
        Each SNP's statistic against the residual.
    inflation
        How much more than chance those still vary: what the model missed.
    """

    model: Mixed
    components: np.ndarray
    leads: np.ndarray
    noise: float
    z: np.ndarray
    inflation: float

    def rows_of(self, leads: np.ndarray) -> np.ndarray:
        """Where these leads stand among the fixed effects."""
        return len(self.model.response.ancestry) + np.flatnonzero(np.isin(self.leads, leads))

    def moments(self, rows: np.ndarray, leads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """z and R of these genotypes, with these leads out of the model."""
        moments = self.model.moments(rows, self.rows_of(leads))
        return moments.scores / np.sqrt(self.noise * self.inflation), moments.R


@dataclass(frozen=True, eq=False)
class Search:
    """What the search works on. `covariates` are orthonormal rows."""

    genotypes: Genotypes
    y: np.ndarray
    covariates: np.ndarray
    kinship: Kinship
    fdr: float
    threads: int

    def run(self) -> tuple[Fit, np.ndarray]:
        """The best fit, and each SNP's marginal z.

        Kinship and inflation are both judged from the same SNPs, so on a small genome they can soak up a few
        dozen signals and hide each of them. A second search starts from leads that are found without either.
        """
        marginal = self.fit(NO_LEADS)
        fits = [self.settle(marginal)]
        if fits[0].model.ratio or fits[0].inflation > HIDING_INFLATION:
            bold = replace(self, kinship=Kinship.none(len(self.y)))
            leads = fits[0].leads
            for _ in range(BOLD_ROUNDS):
                leads = bold._next_leads(replace(bold.fit(leads), inflation=1.0), MOST_BOLD_LEADS)
            fits.append(self.settle(self.fit(leads)))
        return min(fits, key=self._cost), marginal.z

    def _cost(self, fit: Fit) -> float:
        price = lead_price(len(fit.z))
        return (
            fit.model.deviance
            + price * len(fit.leads)
            + (COMPONENT_CUT**2 + PRICE_OF_SIZE) * len(fit.components)
        )

    def settle(self, fit: Fit) -> Fit:
        """Alternate between the leads and the rest of the model, with one pass over the SNPs a round."""
        seen: set[bytes] = set()
        while len(seen) < MOST_ROUNDS:
            seen.add(fit.leads.tobytes())
            if (leads := self._next_leads(fit)).tobytes() in seen:
                break
            fit = self.fit(leads)
        return fit

    def fit(self, leads: np.ndarray) -> Fit:
        """The model with these leads."""
        rows = standardised(self.genotypes, leads)
        components = self._components(rows)
        ancestry = np.linalg.qr(np.vstack([self.covariates, self.kinship.axes[components]]).T)[0].T
        model = self._mixed(Response.of(self.y, ancestry), rows)
        squares, gains = np.sum(model.residual() ** 2) + 1e-12, model.gains()
        noise = model.response.dispersion * squares / model.freedom
        by_chance = np.minimum(1, 2 * ndtr(-np.sqrt(gains / noise)) * self.genotypes.shape[1])
        noise = max(noise * (1 + by_chance @ gains / squares), LEAST_NOISE)
        z = self._scan(model, noise)
        return Fit(model, components, leads, noise, z, inflation_of(z) if len(z) >= LEAST_SNPS else 1.0)

    def _mixed(self, response: Response, leads: np.ndarray) -> Mixed:
        """Leads that the background threw up would explain that background away, so only sure ones count."""
        model = Mixed.fit(response, self.kinship, leads)
        noise = response.dispersion * np.sum(model.residual() ** 2) / model.freedom
        sure = model.gains() > (lead_cut(self.genotypes.shape[1]) + SURE_MARGIN) ** 2 * noise
        unrelated = Mixed.fit(response, Kinship.none(len(self.y)), leads)
        if sure.all() or unrelated.deviance - model.deviance < BACKGROUND_EVIDENCE:
            return model
        return Mixed.fit(response, self.kinship, leads[sure]).with_snps(leads)

    def _components(self, leads: np.ndarray) -> np.ndarray:
        n = len(self.y)
        if not len(axes := self.kinship.axes[: min(COMPONENTS, n // 20)]):
            return NO_LEADS
        plain = Response(self.y, self.covariates, np.ones(n, dtype=np.float32))
        moments = Mixed.fit(plain, Kinship.none(n), leads).moments(axes)
        z = moments.scores / np.sqrt(moments.squares / moments.freedom)
        return np.sort(stepwise(z, moments.R, COMPONENT_CUT))

    def _scan(self, model: Mixed, noise: float) -> np.ndarray:
        """With no leads, kinship or weights, these are least squares' t statistics."""
        weight, ancestry = model.response.weight, model.response.weighted_ancestry
        vectors = np.vstack([model.pull(), ancestry * weight]).astype(np.float32)

        def score(calls: np.ndarray) -> np.ndarray:
            rows = standardise(calls)
            products, lengths = rows @ vectors.T, np.square(rows, out=rows) @ weight**2
            free = np.maximum(lengths - np.sum(products[:, 1:] ** 2, axis=1), 1e-4 * lengths + 1e-12)
            return np.column_stack([products[:, 0], free]).astype(float)

        scores, free = by_window(self.genotypes, score, self.threads, "Testing SNPs").T
        if model.ratio:
            some = np.linspace(0, len(free) - 1, min(len(free), CALIBRATING_SNPS)).astype(int)
            white = model.whiten(standardised(self.genotypes, some))
            slopes = model.slopes(model.fixed @ white.T, np.arange(len(ancestry), len(model.fixed)))
            free = free * np.sum((white - slopes.T @ model.fixed) ** 2) / free[some].sum()
        share = np.clip(scores / np.sqrt(free * noise * model.freedom), -0.999, 0.999)
        return share * np.sqrt((model.freedom - 1) / (1 - share**2))

    def _next_leads(self, fit: Fit, most: float = np.inf) -> np.ndarray:
        p = len(fit.z)
        stretch = int(np.clip(p // CANDIDATES, 1, STRETCH))
        padded = np.pad(np.abs(fit.z), (0, -p % stretch)).reshape(-1, stretch)
        best = padded.argmax(axis=1) + stretch * np.arange(len(padded))
        snps = np.union1d(fit.leads, best[np.argsort(-np.abs(fit.z[best]), kind="stable")[:CANDIDATES]])
        z, R = fit.moments(standardised(self.genotypes, snps), fit.leads)
        start, cut = np.searchsorted(snps, fit.leads), lead_cut(p, len(fit.leads), self.fdr)
        classes = np.unique(self.y, return_counts=True)[1]
        most = min(
            most, classes.min() / CASES_PER_LEAD if len(classes) == 2 else len(self.y) / PEOPLE_PER_LEAD
        )
        return snps[np.sort(stepwise(z, R, cut, start, most=max(1, int(most))))]
