"""The mixed model: y = fixed effects + a part that follows kinship + noise."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy.linalg import cho_factor, cho_solve, orth

from .kinship import Kinship

# The ratios of kinship's variance to the noise's that are tried.
RATIOS = np.concatenate([[0], np.geomspace(0.01, 30, 24)])
# A SNP of which the fixed effects leave less than this share is one of them, to rounding.
LEAST_FREE_VARIANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Response:
    """The trait as the linear model takes it.

    Cases and controls become the working response of a logistic fit on the `ancestry`, since their variance
    depends on the risk. Each person's row is then multiplied by a `weight`, the root of that variance.

    Attributes
    ----------
    ancestry
        Orthonormal rows that span the covariates and the principal components in use.
    dispersion
        What y's variance is known to be, over what it happens to be.
    deviance
        Of the logistic fit.
    """

    y: np.ndarray
    ancestry: np.ndarray
    weight: np.ndarray
    dispersion: float = 1.0
    deviance: float = 0.0

    @classmethod
    def of(cls, y: np.ndarray, ancestry: np.ndarray) -> Response:
        if len(np.unique(y)) > 2:
            return cls(y, ancestry, np.ones(len(y), dtype=np.float32))
        from sklearn.linear_model import LogisticRegression

        columns, case = ancestry.T * np.sqrt(len(y)), y > y.mean()
        risk = LogisticRegression(max_iter=1000).fit(columns, case).predict_proba(columns)[:, 1]
        weight = np.sqrt(np.maximum(risk * (1 - risk), 0.1 / len(y)))
        working = (case - risk) / weight
        deviance = -2 * np.log(np.where(case, risk, 1 - risk)).sum()
        return cls(working, ancestry, weight.astype(np.float32), len(y) / (working @ working), deviance)

    @cached_property
    def weighted_ancestry(self) -> np.ndarray:
        """Orthonormal rows that span the weighted `ancestry`."""
        return orth((self.ancestry * self.weight).T).T


@dataclass(frozen=True, eq=False)
class Moments:
    """Some rows and y, with fixed effects regressed out. `scores` is z times the noise's deviation."""

    scores: np.ndarray
    R: np.ndarray
    squares: float
    freedom: int


@dataclass(frozen=True, eq=False)
class Mixed:
    """A fitted model. `fixed` has the ancestry's rows and then the SNPs'; it and `y` are whitened."""

    response: Response
    kinship: Kinship
    ratio: float
    fixed: np.ndarray
    y: np.ndarray

    @classmethod
    def fit(cls, response: Response, kinship: Kinship, snps: np.ndarray) -> Mixed:
        """Estimate kinship's shape and ratio by restricted maximum likelihood."""
        rows = np.vstack([response.weighted_ancestry, snps * response.weight, response.y])
        along, gram, freedom = rows @ kinship.axes.T, rows @ rows.T, rows.shape[1] - len(rows) + 1

        def deviance(choice: tuple[float, Kinship]) -> float:
            spread = choice[0] * choice[1].variances
            inner = gram - (along * (spread / (1 + spread))) @ along.T
            of_fixed, of_all = np.linalg.slogdet(inner[:-1, :-1])[1], np.linalg.slogdet(inner)[1]
            return np.log1p(spread).sum() + of_fixed + freedom * (of_all - of_fixed)

        ratios = RATIOS.tolist() if len(kinship.axes) else [0.0]
        ratio, kinship = min(product(ratios, kinship.shapes()), key=deviance)
        white = kinship.whiten(rows, ratio)
        return cls(response, kinship, ratio, white[:-1], white[-1])

    def with_snps(self, snps: np.ndarray) -> Mixed:
        """The same kinship and ratio, with these SNPs as the fixed effects beside the ancestry."""
        return replace(self, fixed=np.vstack([self.fixed[: len(self.response.ancestry)], self.whiten(snps)]))

    @property
    def freedom(self) -> int:
        """The residual degrees of freedom."""
        return len(self.y) - len(self.fixed)

    @property
    def deviance(self) -> float:
        """-2 log likelihood, up to a constant that all models of one trait share."""
        left = np.sum(self.residual() ** 2) * self.response.dispersion
        of_kinship = np.log1p(self.ratio * self.kinship.variances).sum()
        return float(self.response.deviance + of_kinship + len(self.y) * np.log(left))

    @cached_property
    def gram(self) -> np.ndarray:
        return self.fixed @ self.fixed.T

    def whiten(self, rows: np.ndarray) -> np.ndarray:
        """Rows of genotypes, on the scale where the noise is independent."""
        return self.kinship.whiten(rows * self.response.weight, self.ratio)

    def pull(self, without: np.ndarray | None = None) -> np.ndarray:
        """The vector whose product with a SNP's genotypes is that SNP's score."""
        return self.kinship.whiten(self.residual(without), self.ratio) * self.response.weight

    def slopes(self, products: np.ndarray, without: np.ndarray | None = None) -> np.ndarray:
        """The fixed effects' slopes for whatever has these products with them; 0 for those left out."""
        kept = np.setdiff1d(np.arange(len(self.fixed)), [] if without is None else without)
        slopes = np.zeros(products.shape)
        slopes[kept] = cho_solve(cho_factor(self.gram[np.ix_(kept, kept)]), products[kept])
        return slopes

    def residual(self, without: np.ndarray | None = None) -> np.ndarray:
        """Whitened y, less its fit on all the fixed effects but these."""
        return self.y - self.slopes(self.fixed @ self.y, without) @ self.fixed

    def gains(self) -> np.ndarray:
        """The sum of squares that each SNP explains, given all the other fixed effects."""
        inverse = np.linalg.inv(self.gram)
        return ((inverse @ (self.fixed @ self.y)) ** 2 / np.diag(inverse))[len(self.response.ancestry) :]

    def moments(self, rows: np.ndarray, without: np.ndarray | None = None) -> Moments:
        """The moments of float32 rows, given all the fixed effects but these."""
        free, fixed = self.whiten(rows), self.fixed.astype(np.float32)
        lengths = np.einsum("ji,ji->j", free, free)
        free -= self.slopes(fixed @ free.T, without).T.astype(np.float32) @ fixed
        gram, residual = (free @ free.T).astype(float), self.residual(without)
        usable = np.diag(gram) > LEAST_FREE_VARIANCE * lengths
        scale = usable / np.sqrt(np.where(usable, np.diag(gram), 1))
        R = gram * scale * scale[:, None]
        np.fill_diagonal(R, 1)
        freedom = self.freedom + (0 if without is None else len(without))
        return Moments(free @ residual.astype(np.float32) * scale, R, float(residual @ residual), freedom)
