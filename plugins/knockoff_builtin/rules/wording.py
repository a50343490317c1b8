"""How the rules that test each column present their decisions."""

from __future__ import annotations

from typing import Any

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.toolkit import SLACK, bh_levels

MODEL_X = (
    "Candès E, Fan Y, Janson L, Lv J (2018). Panning for gold: model-X knockoffs for high dimensional "
    "controlled variable selection. Journal of the Royal Statistical Society B 80:551-577."
)
CRT_REFERENCES = (
    "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful approach "
    "to multiple testing. Journal of the Royal Statistical Society B 57:289-300.",
    MODEL_X,
    "Liu M, Katsevich E, Janson L, Ramdas A (2022). Fast and powerful conditional randomization testing via "
    "distillation. Biometrika 109:277-293.",
)
SMALLEST_P = 1e-300


def decision_from(log_p: np.ndarray, p_values: np.ndarray, fdr: float, **texts: Any) -> kp.Decision:
    """Benjamini and Hochberg's procedure on the weighted p-values whose logarithms are `log_p`."""
    evidence, q_values = -log_p / np.log(10) + 0.0, bh_levels(np.exp(log_p))
    return kp.Decision(
        evidence=evidence,
        threshold=float(evidence[q_values <= fdr * SLACK].min(initial=np.inf)),
        evidence_label="W (−log10 of the weighted p-value)",
        q_values=q_values,
        target=fdr,
        error_rate=f"FDR ≤ {fdr:g}",
        p_values=p_values,
        comparison=_against_chance(p_values),
        **texts,
    )


def _against_chance(p_values: np.ndarray) -> kp.Comparison:
    """Each p-value, beside the one that its rank would have if no unit mattered."""
    ranks = np.argsort(np.argsort(p_values, kind="stable"), kind="stable") + 1
    own, null = -np.log10(np.maximum(p_values, SMALLEST_P)) + 0.0, -np.log10(ranks / (len(ranks) + 1))
    return kp.Comparison(
        own, null, "−log10 of its p-value", "−log10 of the p-value that chance gives its rank"
    )


def why_empty(p_values: np.ndarray, names: list[str]) -> str:
    """What the tests showed, if they select nothing."""
    best = int(p_values.argmin())
    return (
        f"No feature predicts y clearly enough once the others are known: the least of {len(names):,} "
        f"p-values is {p_values[best]:.2g}, for {names[best]}. There may be no signal, or too few rows. If "
        'columns are highly correlated, groups="auto" tests them in clusters.'
    )
