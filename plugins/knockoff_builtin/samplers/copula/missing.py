"""Keeps missing cells from making their neighbours look important.

Where an important cell is missing, a correlated feature stands in for it and so predicts y, which its
knockoff cannot do. In such rows the neighbour's knockoff is set equal to the neighbour itself, so the row
says nothing about which of the two is real. Weak neighbours are too many to tie; what they could add is the
noise of a random imputation, so where it can, a missing cell takes its expected value instead.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .latent import FEW_VALUES, Latent
from .levels import Questions

AVERAGED_SWEEPS = 12
# A neighbour is tied when it would gain this many standard errors from an effect as large as the noise.
LEAST_LEAK = 0.25
# The strongest neighbours come first, up to this many missing cells a row on average.
MOST_TIES = 1.5


@dataclass(frozen=True, eq=False)
class Gaps:
    """The cells that take `values` in X, and the cells whose knockoff equals X."""

    expected: np.ndarray
    values: np.ndarray
    tied: np.ndarray


def plan_gaps(
    X: np.ndarray, latent: Latent, questions: Questions, units: np.ndarray, rng: np.random.Generator
) -> Gaps:
    """How the missing cells of X, the first rows of the latent model, are treated in every draw."""
    missing, margins = np.isnan(X), latent.margins
    # A few-valued column cannot take its expected value, and within a group only a draw is symmetric.
    expected = (
        missing
        & (np.diff(margins.starts)[questions.starts] > FEW_VALUES + 1)
        & (np.bincount(units)[units] == 1)
    )
    chain, mean = replace(latent, Z=latent.Z.copy()), np.zeros((len(margins.codes), len(X)))
    for _ in range(AVERAGED_SWEEPS if expected.any() else 0):
        chain.advance(1, rng)
        mean += chain.Z[chain.roots :, : len(X)] / AVERAGED_SWEEPS
    values = questions.decode(margins.complete(questions.ask(X), mean))[expected]
    return Gaps(
        expected, values, expected | _neighbours(missing, latent.precision().sparse, questions.owners, units)
    )


def _neighbours(
    missing: np.ndarray, precision: sparse.csr_array, owners: np.ndarray, units: np.ndarray
) -> np.ndarray:
    """The cells with a strong missing neighbour. `owners` gives the column of each row of `precision`."""
    n, p = missing.shape
    rates, edges, pivots = missing.mean(axis=0), precision.tocoo(), precision.diagonal()
    sources, targets = owners[edges.row], units[owners[edges.col]]
    partial = np.abs(edges.data) / np.sqrt(pivots[edges.row] * pivots[edges.col])
    strong = np.flatnonzero(
        (np.sqrt(n) * rates[sources] * partial > LEAST_LEAK) & (units[sources] != targets)
    )
    strong = strong[np.argsort(-partial[strong], kind="stable")]
    tied, spent = np.zeros((p, n), bool), np.zeros(p)
    for source, target in dict.fromkeys(zip(sources[strong].tolist(), targets[strong].tolist(), strict=True)):
        if spent[target] < MOST_TIES:
            tied[target] |= missing[:, source]
            spent[target] += rates[source]
    return tied[units].T
