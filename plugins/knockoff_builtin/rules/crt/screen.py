"""Rough tests of every term from the one full fit, which settle the units that need a refit of their own."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

import knockoff_plugins as kp
from knockoff_plugins.numerics.linalg import chunks, cross

from .terms import CURVE, VALUES, conditional_covariance
from .working import Working

# A term is a candidate above this chance of entering the fit, or if its rough p-value would pass at a target
# FDR of LAX, far above any in use, and is below LARGEST_P.
LEAST_CHANCE, LAX, LARGEST_P = 0.2, 1.0, 0.08
# So is a column that correlates this much with one that may matter, since it could take that one's place.
NEIGHBOURING, MAY_MATTER = 0.6, 0.3
SAMPLE = 2000


@dataclass(frozen=True, eq=False)
class Rough:
    """For each tested term: a z-score, and whether it is a candidate."""

    z: np.ndarray
    candidate: np.ndarray


def screen(work: Working, labels: np.ndarray) -> Rough:
    """`labels` gives the unit of each column of the laws."""
    terms, fit, moments = work.terms, work.fit, work.moments
    kind, source, width = terms.kind[: terms.tested], terms.source[: terms.tested], len(labels)
    score = work.residual_score()
    whole = terms.cross(score)[: terms.tested]
    own, share = whole.copy(), np.ones(terms.tested)
    own[:width], share[:width] = _innovation_scores(terms.law, labels, whole[:width])
    if (raw := kind == VALUES).any():
        inner = cross(terms.raw.values, score.astype(terms.raw.values.dtype))
        own[raw], share[raw] = (each[source[raw]] for each in _innovation_scores(terms.raw, labels, inner))
    information = fit.information(moments)
    chance, mean = np.zeros((2, len(terms.kind)))
    chance[work.chosen], mean[work.chosen] = fit.chance, fit.mean
    chance, z = (
        chance[: terms.tested],
        own / np.sqrt(share) + mean[: terms.tested] * np.sqrt(information * share),
    )
    shares = fit.prior(moments).shares.sum(axis=1)[kind]
    level = np.minimum(LAX * (chance.sum() + 1) * shares / shares.sum(), LARGEST_P)
    candidate = (chance > LEAST_CHANCE) | (2 * ndtr(-np.abs(z)) < level)
    candidate[:width] |= _neighbours(
        terms.law.values, np.unique(source[(chance > MAY_MATTER) & (kind < CURVE)])
    )
    # A spline or a product may have taken over all that the column's own terms would show.
    entered = work.chosen[fit.chance > LEAST_CHANCE]
    candidate |= np.isin(source, [terms.source[entered], terms.partner[entered]])
    return Rough(z, candidate)


def _innovation_scores(
    law: kp.ColumnLaws, labels: np.ndarray, inner: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From the columns' inner products with a vector, their innovations'; and the innovations' variances."""
    covariance = conditional_covariance(law, np.arange(len(labels)), labels)
    return covariance @ (law.precision @ inner.astype(np.float64)), covariance.diagonal()


def _neighbours(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    sample, near = np.asfortranarray(values[:: -(-len(values) // SAMPLE)]), np.zeros(values.shape[1], bool)
    for part in chunks(len(columns), values.shape[1]):
        near |= np.abs(cross(sample, sample[:, columns[part]])).max(axis=1) > NEIGHBOURING * len(sample)
    return near
