"""Normal scores."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from .linalg import standardise_in_place


def normal_scores(A: np.ndarray) -> np.ndarray:
    """The Gaussian quantiles of the ranks in a vector or in each column, standardised. Ties share a score."""
    n, rows = len(A), np.ascontiguousarray(A.reshape(len(A), -1).T)
    order = (np.argsort(rows) + n * np.arange(len(rows))[:, None]).ravel()
    ordered = rows.ravel()[order]
    new = np.append(True, ordered[1:] != ordered[:-1])
    new[::n] = True
    starts = np.flatnonzero(new)
    ties = np.diff(starts, append=len(new))
    quantiles, scores = ndtri(np.arange(2 * n) / (2 * n)), np.empty(len(new))
    scores[order] = np.repeat(quantiles[2 * (starts % n) + ties], ties)
    columns = scores.reshape(rows.shape).T
    standardise_in_place(columns)
    return columns.reshape(A.shape)


def mean_log_slope(y: np.ndarray, scores: np.ndarray) -> float:
    """Of the map from y to its scores. It makes their likelihoods comparable."""
    values, first, counts = np.unique(y, return_index=True, return_counts=True)
    index, reach = np.arange(len(values)), max(1, int(np.sqrt(len(values)) / 2))
    below, above = (index - reach).clip(0), (index + reach).clip(max=index[-1])
    slopes = (scores[first[above]] - scores[first[below]]) / (values[above] - values[below])
    return float(np.average(np.log(slopes), weights=counts))
