"""Reconciles z-scores with correlations that may come from other rows, or have other signs.

The model is z ~ N(Rb, noise · (R + nugget · I)), with few effects b. The nugget is the part of each z that
the correlations cannot account for. It belongs to the noise alone: shrinking R in the mean too would hand
a strong effect's neighbours a share of it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .signals import lead_cut, lead_price
from .supports import explained, given, stepwise

NUGGETS = np.geomspace(1e-7, 10, 49)
# A larger nugget must lower the deviance by this much, or it is not told from chance.
NUGGET_EVIDENCE = 10.0
# A panel of n rows shows nothing rarer than 1/n, so its nugget is at least this many times that.
PANEL_NUGGET = 2.0
# A panel is compared with the study along the eigenvectors whose eigenvalues are above this.
WELL_SEEN = 0.01
# A sign is turned if that lowers the deviance by this much: odds of 100 to 1 against a flip, and
# e² to 1 beyond them, as in susieR.
FLIP_EVIDENCE = 2 * (np.log(100) + 2)
# For a lead that has this R² on the others, less than a lead's own price is enough, so that an effect which a
# flip explains as well is not reported. At a weaker link, opposite effects are too common to be doubted.
LEAD_FLIP_PRICE, LINKED_R2 = 6.0, 0.4
MOST_FLIP_ROUNDS, TRIED_LEADS = 10, 3
# Below this z²/n, a t statistic and a score statistic are the same.
ALIKE_STATISTICS = 0.01
# CITLasso's limits on the mismatch: high, and too high to go on.
HIGH_MISMATCH, MOST_MISMATCH = 0.1, 0.25
NOTED_UNLIKENESS = 1.3
BACKGROUND_RATIOS = (0.0, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
MOST_EFFECTS = 200
# Below this, a panel's correlations err by more than a tenth.
LEAST_PANEL_ROWS = 100


@dataclass(frozen=True, eq=False)
class Reconciled:
    """One block, fit for use: z ~ N(Rb, R), where b has the support of the true effects.

    Attributes
    ----------
    z, R
        Corrected, and with the directions that the nugget drowns given less weight.
    leads
        The support that a stepwise search finds.
    flipped
        The columns whose sign was turned.
    mismatch
        The least plausible share of z's variance that is at odds with the correlations (susieR's s).
    unlikeness
        Above 1 if the panel differs from the study by more than its size explains.
    noise
        The variance that z was divided by.
    signal
        b'Rb, before that division.
    """

    z: np.ndarray
    R: np.ndarray
    leads: np.ndarray
    flipped: np.ndarray
    mismatch: float
    unlikeness: float
    noise: float
    signal: float

    def deflated(self, factor: float) -> Reconciled:
        """With this many times the noise."""
        z = self.z / np.sqrt(factor)
        leads = stepwise(z, self.R, lead_cut(len(z)), most=MOST_EFFECTS)
        return replace(self, z=z, leads=leads, noise=self.noise * factor)

    def without_confounding(self) -> Reconciled:
        """Allow for a background of small effects on every column, if that fits better than more leads do.

        It is the mixed model on moments: z then has the variance R + ratio · R².
        """
        values, vectors = np.linalg.eigh(self.R)
        values, along, cut = np.maximum(values, 1e-9), self.z @ vectors, lead_cut(len(self.z))

        def fit(ratio: float) -> tuple[float, Reconciled]:
            kept = 1 / (1 + ratio * values)
            root = vectors * np.sqrt(values * kept)
            scale = np.linalg.norm(root, axis=1)
            z, R = vectors @ (along * kept) / scale, (root / scale[:, None]) @ (root / scale[:, None]).T
            leads = stepwise(z, R, cut, most=MOST_EFFECTS)
            deviance = -np.log(kept).sum() - ratio * along**2 @ kept - explained(z, R, leads)
            return deviance + lead_price(len(z)) * len(leads), replace(self, z=z, R=R, leads=leads)

        return min(map(fit, BACKGROUND_RATIOS), key=lambda each: each[0])[1]

    def residual_z(self) -> np.ndarray:
        """The z given the leads, or the strongest if deflation hid them, where half the variance is left."""
        strongest = np.abs(self.z).argmax(keepdims=True)
        left, variance = given(
            self.z, self.R, self.leads if len(self.leads) or not self.signal else strongest
        )
        return left[variance > 0.5] / np.sqrt(variance[variance > 0.5])


def reconcile(z: np.ndarray, R: np.ndarray, n: float, reference_rows: int | None) -> Reconciled:
    """Turn flipped signs back, and allow for the noise of a panel. `n` is the study's size."""
    block = _Block(R, n, reference_rows)
    fit = block.turned(z)
    flipped = np.flatnonzero(fit.z != z)
    if np.max(z**2) > ALIKE_STATISTICS * n:
        # Least squares' t statistics are not linear in the correlations with y, but other programs' z are.
        scores = block.fit(fit.z * np.sqrt((n - 1) / (z**2 + n - 2)))
        stretch = np.sum(np.log((n - 1) * (n - 2) ** 2 / (z**2 + n - 2) ** 3))
        fit = scores if scores.deviance - stretch < fit.deviance else fit
    noise = block.noise(fit)
    z, R = block.weighted(fit.z, fit.nugget)
    mismatch = fit.least_nugget / (1 + fit.least_nugget)
    return Reconciled(z, R, fit.leads, flipped, mismatch, block.unlikeness(fit), 1.0, fit.signal).deflated(
        noise
    )


@dataclass(frozen=True, eq=False)
class _Fit:
    """`left` is the residual along the eigenvectors, and `spread` the noise that it shows."""

    z: np.ndarray
    left: np.ndarray
    leads: np.ndarray
    signal: float
    nugget: float
    spread: float
    deviance: float
    least_nugget: float = 0.0


@dataclass(frozen=True, eq=False)
class _Block:
    R: np.ndarray
    n: float
    reference_rows: int | None

    @cached_property
    def spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        values, vectors = np.linalg.eigh(self.R)
        return np.maximum(values, 0), vectors

    @cached_property
    def nuggets(self) -> np.ndarray:
        least = PANEL_NUGGET / self.reference_rows if self.reference_rows else NUGGETS[0]
        return np.append(least, NUGGETS[least < NUGGETS])

    def weighted(self, z: np.ndarray, nugget: float) -> tuple[np.ndarray, np.ndarray]:
        """The sufficient statistics of b: R (R + nugget · I)⁻¹ times z and R, scaled to a unit diagonal."""
        values, vectors = self.spectrum
        root = vectors * (values / np.sqrt(values + nugget))
        scale = np.linalg.norm(root, axis=1)
        root /= scale[:, None]
        return root @ (z @ vectors / np.sqrt(values + nugget)), root @ root.T

    def panel_noise(self, signal: float) -> float:
        """The panel's and the study's correlations each err by 1/rows, which signals carry into every z."""
        return 1 + signal * (1 / self.reference_rows + 1 / self.n) if self.reference_rows else 1.0

    def noise(self, fit: _Fit) -> float:
        """The study's own moments leave the variance that the leads do not explain, unless z belies it."""
        if self.reference_rows:
            return self.panel_noise(fit.signal) * self.unlikeness(fit) ** 2
        left = max((self.n - 1 - fit.signal) / max(self.n - 1 - len(fit.leads), 1), 1e-3)
        believable = fit.spread < left * (1 + 3 * np.sqrt(2 / len(fit.z))) and fit.signal < self.n
        return left if believable else float(np.clip(fit.spread, left, 1))

    def unlikeness(self, fit: _Fit) -> float:
        """How many times more the residual z vary than a panel of this size and the same ancestry explains.

        Another population's correlations err most beside a few columns, so the noise grows by its square.
        """
        values = self.spectrum[0]
        seen = values > WELL_SEEN
        if not self.reference_rows or seen.sum() >= self.reference_rows:
            return 1.0
        expected = self.panel_noise(fit.signal) / (1 - seen.sum() / self.reference_rows)
        spread = np.mean(fit.left[seen] ** 2 / (values[seen] + self.nuggets[0]))
        return max(1.0, float(spread / expected / (1 + np.sqrt(2 / seen.sum()))))

    def fit(self, z: np.ndarray) -> _Fit:
        """A sparse fit, and the nugget and spread of what it leaves."""
        cut = lead_cut(len(z))
        scores, R = self.weighted(z, self._given(z, np.zeros(0, dtype=int)).nugget)
        leads = stepwise(scores, R, cut, most=min(MOST_EFFECTS, len(z) // 2))
        wider = cut * np.sqrt(self.panel_noise(explained(scores, R, leads)))
        leads = stepwise(scores, R, wider, leads, most=max(len(leads), 1))
        fit = self._given(z, leads)
        return replace(fit, signal=explained(scores, R, leads), deviance=fit.deviance + cut**2 * len(leads))

    def _given(self, z: np.ndarray, leads: np.ndarray) -> _Fit:
        """The nugget by restricted maximum likelihood, with effects on these leads."""
        values, vectors = self.spectrum
        along, columns, fits = z @ vectors, vectors[leads] * values, []
        for nugget in self.nuggets:
            weighted = columns / (values + nugget)
            gram = weighted @ columns.T
            left = along - np.linalg.solve(gram, weighted @ along) @ columns
            spread = max(left**2 @ (1 / (values + nugget)) / (len(z) - len(leads)), 1e-12)
            deviance = np.log(values + nugget).sum() + len(z) * np.log(spread)
            restricted = deviance + np.linalg.slogdet(gram / spread)[1]
            fits.append((restricted, _Fit(z, left, leads, 0.0, nugget, spread, deviance)))
        least, best = min(fits, key=lambda each: each[0])
        plausible = next(fit for restricted, fit in fits if restricted <= least + NUGGET_EVIDENCE)
        return plausible if plausible is fits[0][1] else replace(best, least_nugget=plausible.nugget)

    def turned(self, z: np.ndarray) -> _Fit:
        """The fit with flipped signs turned. Each round turns some suspects, if the fit is then better."""
        fit = self.fit(z)
        for _ in range(MOST_FLIP_ROUNDS):
            odd = self._odd_columns(fit.z)
            trials = [(each, FLIP_EVIDENCE * len(each)) for each in (odd, odd[:1] * (len(odd) > 1)) if each]
            for suspects, price in trials + [([j], LEAD_FLIP_PRICE) for j in self._odd_leads(fit)]:
                tried = np.where(np.isin(np.arange(len(z)), suspects), -fit.z, fit.z)
                if (turned := self.fit(tried)).deviance < fit.deviance - price:
                    fit = turned
                    break
            else:
                break
        return fit

    def _odd_columns(self, z: np.ndarray) -> list[int]:
        """The columns whose z is far likelier with the other sign, given all the other z (as in kriging)."""
        values, vectors = self.spectrum
        null = self._given(z, np.zeros(0, dtype=int))
        precision = (vectors / (max(null.spread, 1) * (values + null.nugget))) @ vectors.T
        z, pulls, suspects = z.copy(), precision @ z, list[int]()
        while True:
            gains = 4 * z * (pulls - z * np.diag(precision))
            gains[suspects] = 0
            if gains[j := int(gains.argmax())] < FLIP_EVIDENCE:
                return suspects
            pulls -= 2 * z[j] * precision[j]
            z[j] *= -1
            suspects.append(j)

    def _odd_leads(self, fit: _Fit) -> list[int]:
        """The leads that the other leads would explain, if only their sign were the other."""
        precision, z = np.linalg.pinv(self.R[np.ix_(fit.leads, fit.leads)]), fit.z[fit.leads]
        turned = (precision @ z - 2 * z * np.diag(precision)) / np.sqrt(np.diag(precision))
        linked = 1 - 1 / np.diag(precision) >= LINKED_R2
        odd = np.flatnonzero(linked & (np.abs(turned) < lead_cut(len(fit.z))))
        return fit.leads[odd[np.argsort(np.abs(turned[odd]))[:TRIED_LEADS]]].tolist()
