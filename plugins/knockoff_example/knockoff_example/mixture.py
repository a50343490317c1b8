"""A sampler for rows from several populations (Gimenez, Ghorbani and Zou 2019)."""

import numpy as np
from sklearn.mixture import GaussianMixture

import knockoff_plugins as kp


class Mixture:
    """Draws each row's population given the row, then a Gaussian knockoff within that population."""

    def __init__(self, design: kp.Design, populations: int = 2) -> None:
        self.scale = design.X.std(axis=0)
        self.X = design.X / self.scale
        model = GaussianMixture(populations, random_state=design.rng.integers(2**31)).fit(self.X)
        self.chances = model.predict_proba(self.X)
        self.laws = list(map(knockoff_law, model.means_, model.covariances_))

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        members = rng.multinomial(1, self.chances).T.astype(bool)
        knockoffs, noise = self.X.copy(), rng.standard_normal(self.X.shape)
        for rows, (mean, pull, root) in zip(members, self.laws, strict=True):
            knockoffs[rows] += (mean - self.X[rows]) @ pull + noise[rows] @ root
        return knockoffs * self.scale


def knockoff_law(mean: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The terms of X̃ = X + (mean − X) pull + noise root."""
    D = np.diag(kp.solve_s(covariance))
    pull = np.linalg.solve(covariance, D)
    return mean, pull, np.linalg.cholesky(2 * D - D @ pull).T
