"""Fixed-X knockoffs (Barber and Candès 2015), orthogonal to the intercept and the covariates."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.numerics.centring import Centred

from .conditional import GramSampler, gram_sampler, rows_needed

WITH_ADDED_ROWS = (
    "Approximate: X has too few rows, so {added} were added, with noise whose variance is estimated. It "
    "assumes that y is linear in X with independent Gaussian noise of one variance."
)


@dataclass(frozen=True, eq=False)
class FixedSampler:
    """Gives the knockoffs together with the centred X of unit norm that they belong to."""

    inner: GramSampler
    guarantee: str | None

    def sample(self, rng: np.random.Generator) -> kp.Knockoffs:
        return kp.Knockoffs(self.inner.centred.X, self.inner.sample(rng))


def fixed(design: kp.Design, *, method: str = "maxent") -> FixedSampler:
    """Fit the sampler. `method` is how to solve for s: "maxent", "mvr", "sdp", "asdp" or "equi"."""
    n, p = design.X.shape
    centred = Centred(design.X, design.covariates)
    if n <= (least := rows_needed(centred, 0)):
        raise kp.InputError(
            f"Fixed-X knockoffs need more rows than columns: at least {least + 1} rows for {p} columns, "
            f'but X has {n}. Use a model-X sampler, such as sampler="auto".'
        )
    X, nuisance, guarantee = centred.rows(), design.covariates, None
    X /= np.sqrt(n)
    if n < (needed := rows_needed(centred, design.copies)):
        # The real rows keep an intercept of their own, which takes one more row.
        added = ((0, needed + 1 - n), (0, 0))
        X, nuisance = np.pad(X, added), np.pad(np.column_stack([np.ones(n), centred.basis]), added)
        guarantee = WITH_ADDED_ROWS.format(added=len(X) - n)
    X.flags.writeable = False
    return FixedSampler(gram_sampler(Centred(X, nuisance), design, method), guarantee)
