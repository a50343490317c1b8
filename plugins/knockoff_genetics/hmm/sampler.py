"""The sampler ``hmm``."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

import knockoff_plugins as kp

from ..genotypes import as_calls
from .model import ROUNDS, STATES, Model, fit, fitted_rows

MOST_STATES = 100


@dataclass(frozen=True, eq=False)
class HmmSampler:
    """`order` lists the columns along the chain, and `bounds` cuts it into groups."""

    model: Model
    calls: np.ndarray
    order: np.ndarray
    bounds: np.ndarray

    def sample(self, rng: np.random.Generator) -> np.ndarray | kp.Knockoffs:
        back = np.argsort(self.order)
        X, X_tilde = (
            part[back].T.astype(float) for part in self.model.knockoffs(self.calls, self.bounds, rng)
        )
        return kp.Knockoffs(X, X_tilde) if self.calls.min() < 0 else X_tilde


def hmm(design: kp.Design, states: int = STATES, rounds: int = ROUNDS) -> HmmSampler:
    """Knockoffs of genotypes, from a model with this many haplotype `states` and `rounds` of fitting."""
    kp.toolkit.require_count("states", states, 2)
    kp.toolkit.require_count("rounds", rounds)
    if states > MOST_STATES:
        raise kp.InputError(f"states must be at most {MOST_STATES}, not {states}.")
    n, p = design.X.shape
    groups = np.arange(p) if design.groups is None else design.groups
    # Only adjacent sites can be swapped together, so a scattered group is gathered at its middle.
    middle = pd.Series(np.arange(p)).groupby(groups).transform("median").to_numpy()
    order = np.lexsort((groups, middle))
    bounds = np.flatnonzero(np.diff(groups[order], prepend=-1, append=-1))
    calls = as_calls(design.X)[order]
    model = fit(calls[:, fitted_rows(n, design.rng)], design.rng, states, rounds)
    return HmmSampler(model, calls, order, bounds)


def example_genotypes(people: int = 1500, sites: int = 12) -> np.ndarray:
    """Mosaics of four founders' haplotypes, for the conformance checks."""
    rng = np.random.default_rng(20)
    frequencies = rng.uniform(0.05, 0.95, (sites, 4))
    founders = rng.integers(4, size=(2, people, sites))
    for j in range(1, sites):
        founders[:, :, j] = np.where(rng.random((2, people)) < 0.8, founders[:, :, j - 1], founders[:, :, j])
    return (rng.random(founders.shape) < frequencies[np.arange(sites), founders]).sum(axis=0)
