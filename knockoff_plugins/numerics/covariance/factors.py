"""Leading factors of a standardised table."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import linalg

from ..linalg import cross, inverse, matmul

# Multiplies by the correlation matrix, which a wide table never forms.
Correlate = Callable[[np.ndarray], np.ndarray]
MOST_FACTORS = 20
LEAST_GAP = 1.25


def leading_eigenpairs(correlate: Correlate, p: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """By subspace iteration from a fixed start, in descending order."""
    image = np.random.default_rng(0).standard_normal((p, min(p, count + 8)))
    for _ in range(4):
        Q = linalg.qr(image, mode="economic", check_finite=False)[0]
        image = correlate(Q)
    values, vectors = linalg.eigh(cross(Q, image))
    return values[::-1][:count], matmul(Q, vectors[:, ::-1][:, :count])


def candidate_counts(values: np.ndarray, n: int, p: int) -> list[int]:
    """Numbers of factors worth trying: at the widest and at the last gap above the noise's eigenvalues."""
    noise = (p - np.cumsum(values[:-1])) / (p - np.arange(1, len(values)))
    gaps = values[:-1] / values[1:].clip(1e-12) * (values[:-1] > 1.2 * noise * (1 + np.sqrt(p / n)) ** 2)
    clear = np.flatnonzero(gaps > LEAST_GAP)
    return sorted({int(gaps.argmax()) + 1, int(clear[-1]) + 1}) if len(clear) else []


def fit_factors(correlate: Correlate, values: np.ndarray, vectors: np.ndarray) -> tuple[np.ndarray, ...]:
    """Factor analysis by a few EM steps from the principal components.

    Returns the loadings Λ, the weights that give a row's expected factors, and their posterior covariance.
    """
    loadings = vectors * np.sqrt(values)
    noise = 1 - np.sum(loadings**2, axis=1)
    for _ in range(4):
        scaled = loadings / noise.clip(0.02)[:, None]
        uncertainty = inverse(np.eye(len(values)) + cross(loadings, scaled))
        weights = matmul(scaled, uncertainty)
        covariances = correlate(weights)
        second_moment = uncertainty + cross(weights, covariances)
        loadings = matmul(covariances, inverse(second_moment))
        noise = 1 - np.sum(loadings * covariances, axis=1)
        # Rescaling the factors to unit variance (parameter expansion) makes EM converge in a few steps.
        rescale = linalg.cholesky(second_moment, lower=True)
        loadings = matmul(loadings, rescale)
    undo = linalg.inv(rescale)
    return loadings, matmul(weights, undo.T), matmul(undo, matmul(uncertainty, undo.T))
