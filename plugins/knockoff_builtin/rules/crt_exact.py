"""The conditional randomisation test with a finite-sample proof of FDR control. The manual gives the proof.

The columns are dealt into folds. Each fold is *blanked*: replaced by its mean given the other columns. A fit
of y on that table knows nothing else of the fold, so it may weight the fold's p-values, and guess the length
of the list. The p-values themselves are exact.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import stats

import knockoff_plugins as kp
from knockoff_plugins.numerics.crt.fit import Fit, Kinds, Moments, improve
from knockoff_plugins.numerics.linalg import basis, cross, gram, inverse, matmul, project_out, standardise
from knockoff_plugins.toolkit import SLACK, progress, require_memory, stream

from .wording import CRT_REFERENCES, why_empty

FOLDS, STEPS, LAST_SWEEPS = 10, 10, 150
# This share of each fold's weight is spread evenly, whatever the fit says.
EVEN_WEIGHT = 0.2
# The list's length is taken as binomial below its guess with this rate, or with the chance EVEN_LENGTH as
# uniform. Any choice is valid. Too high a guess costs far more power than too low a one.
KEPT, EVEN_LENGTH = 0.65, 0.1
GUARANTEES = {
    "given": "Exact for any y, if the rows of X are independent and Gaussian with the given covariance.",
    "sample": "Exact if the rows of X are independent and Gaussian, or if y is linear in X with independent "
    "Gaussian noise of one variance.",
    "estimated": "Approximate: for any y, it assumes independent Gaussian rows of X. They are too few for "
    "their own covariance to serve, so it is estimated.",
}
WITH_COVARIATES = " The covariates must shift only the means, by a sum of their terms."
METHOD = (
    "Each variable was tested against its distribution given all the others, by a distilled conditional "
    "randomisation test (Candès et al. 2018; Liu et al. 2022). The p-values were weighted by cross-fitted "
    "sparse regressions, and cut by a reshaped step-up procedure (Benjamini and Hochberg 1995) that controls "
    "the false discovery rate in finite samples."
)


@dataclass(frozen=True, eq=False)
class Evidence:
    """For each column: a p-value for each sign, the weight of each sign, and a guess at the list's length."""

    one_sided: np.ndarray
    weights: np.ndarray
    guesses: np.ndarray


def crt_exact(study: kp.Study) -> kp.Decision:
    """Select single numeric columns, with the FDR controlled in finite samples."""
    design = study.design
    if design.levels.any() or design.incomplete:
        raise kp.InputError(
            'The rule "crt_exact" needs complete numeric columns. The default, "crt", does not.'
        )
    require_memory(4.0 * design.X.shape[1] ** 2, 'The rule "crt_exact"', 'Use the default, "crt".')
    law, y = study.laws()[0], standardise(study.y)
    X, source, freedom = law.values.astype(np.float64), law.source, len(y) - 1
    if design.covariates is not None:
        known = basis(design.covariates)
        freedom -= known.shape[1]
        project_out(X, known)
        project_out(y, known)
    if source != "given" and freedom > X.shape[1]:
        source, precision = "sample", inverse(gram(X, 1 / len(X)), "X'X")
    else:
        precision = law.precision @ np.eye(X.shape[1])
    evidence = weigh(X, y, precision, freedom if source == "sample" else None)
    with np.errstate(divide="ignore"):
        weighted = np.min(evidence.one_sided / evidence.weights, axis=0)
    q_values, p_values = np.empty((2, len(weighted)))
    q_values[study.units] = step_up_levels(weighted, evidence.guesses)
    p_values[study.units] = 2 * evidence.one_sided.min(axis=0)
    W = -np.log10(np.maximum(q_values, 1e-300)) + 0.0
    return kp.Decision(
        evidence=W,
        threshold=float(W[q_values <= study.fdr * SLACK].min(initial=np.inf)),
        evidence_label="W (−log10 of the q-value)",
        q_values=q_values,
        target=study.fdr,
        error_rate=f"FDR ≤ {study.fdr:g}",
        guarantee=GUARANTEES[source] + WITH_COVARIATES * (design.covariates is not None),
        p_values=p_values,
        explanation=why_empty(p_values, study.names),
        method=METHOD,
        references=CRT_REFERENCES,
    )


def weigh(X: np.ndarray, y: np.ndarray, precision: np.ndarray, freedom: int | None) -> Evidence:
    """Test each column of a centred table. With `freedom`, the precision is the sample's own."""
    p = X.shape[1]
    V, z, weights, guesses = matmul(X, precision), np.empty(p), np.empty((2, p)), np.empty(p, int)
    for fold in progress(range(min(FOLDS, p)), "Weighting the tests"):
        B, blanked = np.arange(fold, p, FOLDS), X.copy()
        blanked[:, B] -= matmul(V[:, B], inverse(precision[np.ix_(B, B)]))
        fit = _sparse_fit(blanked, y, fold)
        sides, residuals = fit.sides[:, 0, B] + 1e-300, y - matmul(blanked, fit.mean)
        weights[:, B] = EVEN_WEIGHT / 2 + (1 - EVEN_WEIGHT) * len(B) * sides / sides.sum()
        guesses[B] = 1 + np.count_nonzero(fit.chance > 0.9)
        z[B] = cross(V[:, B], residuals) / np.sqrt(precision[B, B] * np.sum(residuals**2))
    if freedom is None:
        return Evidence(stats.norm.sf([z, -z]), weights, guesses)
    slopes = cross(V, y) / len(y)
    noise = max(np.sum((y - matmul(X, slopes)) ** 2), 1e-16 * np.sum(y**2)) / (freedom - p)
    t = slopes / np.sqrt(noise * precision.diagonal() / len(y))
    return Evidence(stats.t.sf([t, -t], freedom - p), weights, guesses)


def _sparse_fit(X: np.ndarray, y: np.ndarray, fold: int) -> Fit:
    """From a cold start, so that nothing of the blanked columns reaches it."""
    p = X.shape[1]
    moments = Moments(gram(X) + 1e-6 * len(y) * np.eye(p), cross(X, y), float(np.sum(y**2)), len(y))
    start = Fit.empty(Kinds(np.array([p]), np.ones(1), np.ones(1, bool)), np.zeros(p, np.int64), moments)
    return improve(start, moments, STEPS, stream(0, "rule", fold), LAST_SWEEPS)


def step_up_levels(weighted: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    """The least q at which each column is selected.

    At level q, the list is the longest, of length m, whose columns all have a weighted p-value of at most
    q β(m) / p. Here β(m) = Σ i ν(i) over i ≤ m, and each column has its own law ν on 1..guess.
    """
    p = len(weighted)
    lengths, levels = np.arange(1, p + 1), np.ones(p)
    distinct, which = np.unique(guesses, return_inverse=True)
    nu = (1 - EVEN_LENGTH) * stats.binom.pmf(lengths - 1, distinct[:, None] - 1, KEPT)
    nu += EVEN_LENGTH * (lengths <= distinct[:, None]) / distinct[:, None]
    for m, beta in enumerate(np.cumsum(lengths * nu, axis=1).T, 1):
        needed = p * weighted / beta[which]
        levels = np.minimum(levels, np.maximum(needed, np.partition(needed, m - 1)[m - 1]))
    return levels
