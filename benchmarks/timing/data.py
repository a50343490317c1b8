"""The inputs of the timings."""

from dataclasses import dataclass
from functools import cached_property

import designs
import numpy as np
from scipy.linalg import toeplitz

import knockoff_plugins as kp
from knockoff_plugins.datasets.simulated import respond

DESIGNS = {
    "AR(1)": lambda n, p: designs.ar(n, p, 0.5),
    "factors": lambda n, p: designs.factor(n, p, 8, 0.5),
    "blocks": lambda n, p: designs.blocks(n, p, 5, 0.9),
    "genotypes": lambda n, p: designs.thresholded_genotypes(n, p, 0.8),
}


@dataclass
class Data:
    """Features of a design, with up to 50 signals. Each part is made at first use."""

    n: int
    p: int
    kind: str = "continuous"
    design: str = "AR(1)"

    @cached_property
    def X(self):
        return np.ascontiguousarray(DESIGNS[self.design](self.n, self.p)(np.random.default_rng(1)), float)

    @cached_property
    def y(self):
        rng, p = np.random.default_rng(2), self.X.shape[1]
        signals = self.X[:, rng.choice(p, min(50, max(p * 3 // 20, 5)), replace=False)]
        kind = "continuous" if self.kind == "ordinal" else self.kind
        amplitude = 4.5 if kind == "continuous" else 8
        effects = rng.choice([-1, 1], signals.shape[1]) * amplitude / np.sqrt(self.n) / signals.std(axis=0)
        y = respond((signals - signals.mean(axis=0)) @ effects, kind, rng)
        if self.kind == "ordinal":
            return np.digitize(y, [-1, 0, 1])
        return np.unique(y, return_inverse=True)[1] if self.kind == "multiclass" else y

    @cached_property
    def Sigma(self):
        """The AR(1) design's covariance."""
        return toeplitz(0.5 ** np.arange(self.p))

    @cached_property
    def X_tilde(self):
        options = {"mean": np.zeros(self.p), "covariance": self.Sigma}
        return kp.sample_knockoffs(self.X, sampler="gaussian", sampler_options=options, rng=3).X_tilde


def hiv():
    """The HIV protease table, with resistance to APV."""
    table = kp.datasets.load_hiv("APV")
    data = Data(*table.X.shape)
    data.X, data.y = np.asarray(table.X, float), np.asarray(table.y, float)
    return data
