"""The rule ``crt`` on z-scores and correlations."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

import knockoff_plugins as kp
from knockoff_plugins.numerics.ghost import rows_with
from knockoff_plugins.numerics.signals import REFERENCES, RIDGE, conditional_z, false_shares, inclusions
from knockoff_plugins.numerics.supports import given

# The study's own moments go to the rule for rows, unless some column is this nearly a blend of the others.
LEAST_EIGENVALUE = 0.02
MOST_COLUMNS_AS_ROWS, LEAST_ROWS_PER_COLUMN, MOST_ROWS = 2000, 1.5, 5000
# How far the full regression's residual variance may be from the sparse fit's, and still be believed.
BELIEVED_NOISE = (0.8, 1.25)
# A group that is less likely than this to hold an effect is tested given the leads, which is quicker.
LEAST_EXAMINED = 0.1
GUARANTEE = (
    "Approximate: it assumes that z is normal with correlations R, up to the panel's noise, and that few "
    "columns have effects, all of them among those given."
)
LINEAR_GUARANTEE = "Approximate: it assumes that y is linear in the columns, with noise of one variance."
METHOD = (
    "From z-scores and their correlations, each group's leading variable was tested given the other signals "
    "by a conditional randomisation test (Candès et al. 2018). The expected numbers of chance signals and of "
    "misplaced ones, the second from a sum-of-single-effects model (Wang et al. 2020), were added to "
    "estimate the false discovery rate."
)


def crt_on_moments(summary: kp.Summary) -> kp.Decision:
    """The rule for rows where the moments settle its answer, and otherwise tests given a sparse fit."""
    block = summary.blocks[0]
    p = len(block.z)
    own = summary.reference_rows is None and len(summary.blocks) == 1
    roomy = own and p <= MOST_COLUMNS_AS_ROWS and summary.n >= LEAST_ROWS_PER_COLUMN * p + 10
    if roomy and np.linalg.eigvalsh(block.R)[0] >= LEAST_EIGENVALUE:
        return _as_rows(summary)
    return _given_sparse_fits(summary)


def _as_rows(summary: kp.Summary) -> kp.Decision:
    block, n, p = summary.blocks[0], summary.n, len(summary.blocks[0].z)
    noise = ((n - 1) / block.noise - block.z @ np.linalg.solve(block.R, block.z)) / (n - 1 - p)
    noise = noise if BELIEVED_NOISE[0] < noise < BELIEVED_NOISE[1] else 1.0
    X, y = rows_with(block.z, block.R, min(n, max(MOST_ROWS, 3 * p)), summary.rng, noise)
    groups = block.units if len(summary.names) < p else None
    result = kp.knockoff_filter(
        X,
        y,
        fdr=summary.fdr,
        rule="builtin:crt",
        groups=groups,
        clusters=False,
        rng=summary.rng,
        n_jobs=summary.threads,
    )
    return replace(result.decision, guarantee=LINEAR_GUARANTEE)


def _given_sparse_fits(summary: kp.Summary) -> kp.Decision:
    streams = summary.rng.spawn(len(summary.blocks))

    def examine(k: int, _: int) -> list[tuple[int, float, float]]:
        block, found = summary.blocks[k], []
        included = inclusions(block.z, block.R, len(block.leads), streams[k])
        shares = included.mean(axis=0)
        left, variance = given(block.z, block.R, block.leads)
        for unit in np.unique(block.units):
            members = np.flatnonzero(block.units == unit)
            covering = included[:, members].any(axis=1)
            lead = members[np.lexsort((np.abs(block.z[members]), shares[members]))[-1]]
            if covering.mean() >= LEAST_EXAMINED or unit in block.units[block.leads]:
                z = conditional_z(lead, members, included[covering | ~covering.any()], block.z, block.R)[0]
            else:
                z = left[lead] / np.sqrt(max(variance[lead], RIDGE))
            found.append((unit, covering.mean(), z))
        return found

    count = len(summary.names)
    probability, p_lead = np.zeros(count), np.ones(count)
    for found in kp.toolkit.repeat(examine, len(summary.blocks), summary.threads, "Testing blocks"):
        for unit, share, z in found:
            probability[unit], p_lead[unit] = (
                max(probability[unit], share),
                min(p_lead[unit], 2 * ndtr(-abs(z))),
            )
    sizes = np.bincount(np.concatenate([block.units for block in summary.blocks]))
    q_values = false_shares(probability, p_lead, sizes.sum())
    evidence = -np.log10(np.maximum(q_values, 1e-300))
    return kp.Decision(
        evidence=evidence,
        threshold=float(evidence[q_values <= summary.fdr].min(initial=np.inf)),
        evidence_label="-log10 of the q-value",
        error_rate=f"FDR ≤ {summary.fdr:g}",
        guarantee=GUARANTEE,
        q_values=q_values,
        target=summary.fdr,
        explanation="No signal stands out from chance and can be placed in one group.",
        method=METHOD,
        references=REFERENCES,
        p_values=np.minimum(1, sizes * p_lead),
    )
