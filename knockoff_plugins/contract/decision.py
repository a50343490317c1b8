"""What a rule returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Comparison:
    """Each unit's own score, beside what a null unit in its place scores. The labels name a plot's axes."""

    own: np.ndarray
    null: np.ndarray
    own_label: str
    null_label: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Decision:
    """A selection, and all that explains it. Arrays have an entry for each unit: a feature or a group.

    Attributes
    ----------
    evidence, threshold
        The units whose evidence is at least the threshold are selected. Infinity selects none.
    evidence_label
        What the evidence is, in a few words.
    error_rate, guarantee
        What is controlled, such as "FDR ≤ 0.1"; and a sentence that starts with "Exact" or "Approximate",
        and gives the assumptions.
    q_values
        The least target FDR at which each unit is selected; NaN if the rule cannot say.
    target
        The target FDR that made this selection, or None if it controls something else.
    explanation
        Why nothing was selected, and what to do about it. It is shown only for an empty selection.
    method
        A few sentences on how the selection was made, for a paper's methods.
    references
        The works that `method` cites.
    statistics
        What the result reports as W, if that is not the evidence.
    mirrored
        Whether a null unit's evidence is as likely to be negative as positive, as a knockoff W is.
    comparison
        The scores behind the evidence, if the rule has any.
    p_values, e_values, frequencies
        Further evidence that the rule has. A frequency is a share of repeated draws.
    least_selection
        The fewest units that the rule can select, if it selects any.
    redecide
        Gives the decision at another target FDR, for a rule whose q-values do not settle that.
    """

    evidence: np.ndarray
    threshold: float
    error_rate: str
    guarantee: str
    q_values: np.ndarray
    target: float | None = None
    evidence_label: str = "Evidence"
    explanation: str = ""
    method: str = ""
    references: tuple[str, ...] = ()
    statistics: np.ndarray | None = None
    mirrored: bool = False
    comparison: Comparison | None = None
    p_values: np.ndarray | None = None
    e_values: np.ndarray | None = None
    frequencies: np.ndarray | None = None
    least_selection: int = 1
    redecide: Callable[[float], Decision] | None = None

    @property
    def chosen(self) -> np.ndarray:
        """Whether each unit is selected."""
        return self.evidence >= self.threshold

    @property
    def W(self) -> np.ndarray:
        """Each unit's statistic."""
        return self.evidence if self.statistics is None else self.statistics

    def at(self, fdr: float) -> Decision:
        """The decision that the same data give at another target. One without a target stays as it is."""
        if self.target is None or fdr == self.target:
            return self
        if self.redecide is not None:
            return self.redecide(fdr)
        threshold = float(self.evidence[self.q_values <= fdr].min(initial=np.inf))
        return replace(self, threshold=threshold, target=fdr, error_rate=f"FDR ≤ {fdr:g}")
