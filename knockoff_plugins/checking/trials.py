"""The runs of a calibration, and the FDR and power that they show."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..contract.decision import Decision


def above_target(summary: Any, fdr: float) -> Any:
    """Whether a measured FDR is more than two standard errors too high."""
    return summary["fdr"] > fdr + 2 * summary["fdr_se"]


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What each run gives at one target. `chosen` has a row per run."""

    chosen: np.ndarray
    thresholds: np.ndarray
    fdp: np.ndarray
    power: np.ndarray

    def summary(self) -> dict[str, float]:
        """Means over the runs, with their standard errors."""
        found: dict[str, float] = {}
        for name, values in (("fdr", self.fdp), ("power", self.power)):
            found |= {name: values.mean(), f"{name}_se": values.std(ddof=1) / np.sqrt(len(values))}
        return found | {"selected": self.chosen.sum(axis=1).mean()}


@dataclass(frozen=True, eq=False)
class Trial:
    """The runs of one method on one kind of response.

    There is a decision for each run, and `truth` is indexed by run and unit (a feature or a group).
    """

    method: str
    response: str
    rule: str
    sampler: str
    statistic: str
    decisions: list[Decision]
    truth: np.ndarray

    def at(self, fdr: float) -> Outcomes:
        """What the method would select in each run, at this target. Without signals, power is NaN."""
        decisions = [decision.at(fdr) for decision in self.decisions]
        chosen = np.array([decision.chosen for decision in decisions])
        selected, found = chosen.sum(axis=1), (chosen & self.truth).sum(axis=1)
        thresholds = np.array([decision.threshold for decision in decisions])
        power = found / (self.truth[0].sum() or np.nan)
        return Outcomes(chosen, thresholds, (selected - found) / selected.clip(1), power)


@dataclass(frozen=True, eq=False, repr=False)
class Trials:
    """The FDR and power of each method on each kind of planted response.

    Attributes
    ----------
    trials
        The decision and the truth of every run.
    names
        The tested features; a group's columns are joined by " + ".
    rows, fdr, signals, amplitude, seed
        The number of rows, and the settings that were used.
    notes
        What was done to the table.
    """

    trials: list[Trial]
    names: list[str]
    rows: int
    fdr: float
    signals: int
    amplitude: float
    seed: int
    notes: list[str]

    @property
    def runs(self) -> int:
        """The number of planted responses of each kind."""
        return len(self.trials[0].decisions)

    @property
    def description(self) -> str:
        """The experiment, in a sentence."""
        return (
            f"{self.runs} runs with {self.signals} signals of amplitude {self.amplitude:g}, planted among "
            f"{len(self.names):,} features on {self.rows:,} rows (seed {self.seed})."
        )

    def to_frame(self, fdr: float | None = None) -> pd.DataFrame:
        """A row per method and response, at the calibration's target or another, with standard errors."""
        labels = ("method", "response", "rule", "sampler", "statistic")
        level = self.fdr if fdr is None else fdr
        rows = [
            {key: getattr(trial, key) for key in labels} | trial.at(level).summary() for trial in self.trials
        ]
        return pd.DataFrame(rows)

    def shown(self) -> pd.DataFrame:
        """The table as it is printed."""
        table = self.to_frame()
        shown = table[["method", "response", "rule", "sampler", "statistic"]].copy()
        for name, title in (("fdr", "FDR"), ("power", "power")):
            pairs = zip(table[name], table[f"{name}_se"], strict=True)
            shown[title] = ["-" if np.isnan(mean) else f"{mean:.3f} ± {se:.3f}" for mean, se in pairs]
        shown["selected"] = table["selected"].round(1)
        shown[""] = np.where(above_target(table, self.fdr), "above target", "")
        return shown

    def remarks(self) -> list[str]:
        """What a reader of the table must know."""
        lines = ["± is one standard error; 'above target' marks an FDR more than two of them too high."]
        for trial in self.trials:
            if 0 < self.signals < (least := trial.decisions[0].least_selection):
                lines.append(f"No fewer than {least} can be selected by {trial.method}, so its power is low.")
        return [*dict.fromkeys(lines), *self.notes]
