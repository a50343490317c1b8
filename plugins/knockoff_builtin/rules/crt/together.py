"""Finds units that matter together, although none of them can be singled out."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from knockoff_plugins.numerics.linalg import cross
from knockoff_plugins.toolkit import components

from .screen import SAMPLE
from .terms import CURVE
from .units import class_correlation, examine_all, pooled_z
from .working import Working

# A set starts from a column with this chance of entering the fit, and takes at most MOST_ALIKE columns that
# correlate with it at least this much, as `groups="auto"` would.
LEAST_CHANCE, ALIKE, MOST_ALIKE = 0.25, 0.7, 20


def inseparable(
    works: Sequence[Working], labels: np.ndarray, chosen: np.ndarray, fdr: float
) -> list[np.ndarray]:
    """Sets of units that were not `chosen`, and whose joint test passes Bonferroni's bound at `fdr`."""
    terms, sets = works[0].terms, _alike(works, labels, chosen)
    if not sets:
        return []
    kind, source = terms.kind[: terms.tested], terms.source[: terms.tested]
    units = [np.flatnonzero(np.isin(labels[source], members) & (kind != CURVE)) for members in sets]
    between = class_correlation(works)
    z = [
        pooled_z(found, list(range(len(found[0].z))), between)
        for found in examine_all(works, units, len(units))
    ]
    return [sets[k] for k in np.argsort(z)[::-1] if 2 * ndtr(-z[k]) * len(chosen) <= fdr]


def _alike(works: Sequence[Working], labels: np.ndarray, chosen: np.ndarray) -> list[np.ndarray]:
    terms = works[0].terms
    likely = np.concatenate([work.chosen[work.fit.chance > LEAST_CHANCE] for work in works])
    starts = np.unique(terms.source[likely[terms.kind[likely] < CURVE]])
    starts = starts[~chosen[labels[starts]]]
    if not len(starts):
        return []
    sample = np.asfortranarray(terms.law.values[:: -(-terms.n // SAMPLE)])
    likeness = np.abs(cross(sample[:, starts], sample)) / len(sample)
    links = []
    for start, row in zip(starts, likeness, strict=True):
        near = np.flatnonzero(row > ALIKE)
        if not chosen[labels[near]].any():  # otherwise the list has one of them already
            links += [
                (labels[start], labels[j]) for j in near[np.argsort(-row[near])[:MOST_ALIKE]] if j != start
            ]
    joined = components(len(chosen), links)
    return [np.flatnonzero(joined == label) for label in np.flatnonzero(np.bincount(joined) > 1)]
