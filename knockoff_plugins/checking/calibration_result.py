"""What a calibration returns: a table, a plot and an interactive page."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..pipeline.error_rates import FalseDiscoveryRate

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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

    `W` is indexed by run, draw and unit (a feature or a group), and `truth` by run and unit.
    """

    method: str
    response: str
    sampler: str
    statistic: str
    rate: FalseDiscoveryRate
    W: np.ndarray
    truth: np.ndarray

    def at(self, fdr: float) -> Outcomes:
        """What the filter would select in each run, at this target. Without signals, power is NaN."""
        decisions = [replace(self.rate, level=fdr).decide(W) for W in self.W]
        chosen = np.array([decision.chosen for decision in decisions])
        selected, found = chosen.sum(axis=1), (chosen & self.truth).sum(axis=1)
        thresholds = np.array([decision.threshold for decision in decisions])
        power = found / (self.truth[0].sum() or np.nan)
        return Outcomes(chosen, thresholds, (selected - found) / selected.clip(1), power)


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """The FDR and power of each method on each kind of planted response.

    Attributes
    ----------
    trials
        The statistics and the truth of every run.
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
        return len(self.trials[0].W)

    @property
    def description(self) -> str:
        """The experiment, in a sentence."""
        return (
            f"{self.runs} runs with {self.signals} signals of amplitude {self.amplitude:g}, planted among "
            f"{len(self.names):,} features on {self.rows:,} rows (seed {self.seed})."
        )

    def to_frame(self, fdr: float | None = None) -> pd.DataFrame:
        """A row per method and response, at the calibration's target or another, with standard errors."""
        labels = ("method", "response", "sampler", "statistic")
        level = self.fdr if fdr is None else fdr
        rows = [
            {key: getattr(trial, key) for key in labels} | trial.at(level).summary() for trial in self.trials
        ]
        return pd.DataFrame(rows)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw power against FDR, with bars of two standard errors."""
        import matplotlib.pyplot as plt

        ax = ax or plt.subplots(figsize=(8, 4.5), layout="constrained")[1]
        table = self.to_frame().fillna(0.0)
        colours = {method: f"C{k}" for k, method in enumerate(table["method"].unique())}
        markers = dict(zip(table["response"].unique(), cycle("os^DvP*Xh"), strict=False))
        ax.axvline(self.fdr, color="0.4", linestyle="--", label=f"target {self.fdr:g}")
        for row in table.itertuples():
            style: dict[str, Any] = {"color": colours[row.method], "marker": markers[row.response], "lw": 0.8}
            label = f"{row.method}, {row.response}".replace("$", r"\$")
            ax.errorbar(row.fdr, row.power, 2 * row.power_se, 2 * row.fdr_se, label=label, ls="", **style)
        widest = max(2 * self.fdr, 1.05 * (table["fdr"] + 2 * table["fdr_se"]).max())
        ax.set(xlabel="False discovery rate", ylabel="Power", xlim=(-widest / 50, widest), ylim=(-0.03, 1.03))
        ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
        return ax

    def to_html(self) -> str:
        """A self-contained page where the reader picks a method and drags the target."""
        from .explorer import page

        return page(self)

    def _shown(self) -> pd.DataFrame:
        table = self.to_frame()
        shown = table[["method", "response", "sampler", "statistic"]].copy()
        for name, title in (("fdr", "FDR"), ("power", "power")):
            pairs = zip(table[name], table[f"{name}_se"], strict=True)
            shown[title] = ["-" if np.isnan(mean) else f"{mean:.3f} ± {se:.3f}" for mean, se in pairs]
        shown["selected"] = table["selected"].round(1)
        shown[""] = np.where(table["fdr"] > self.fdr + 2 * table["fdr_se"], "above target", "")
        return shown

    def __repr__(self) -> str:
        lines = [f"Target FDR {self.fdr:g}. {self.description}", self._shown().to_string(index=False)]
        lines.append("± is one standard error; 'above target' marks an FDR more than two of them too high.")
        least = min(np.ceil(trial.rate.offset / (trial.rate.copies * self.fdr)) for trial in self.trials)
        if 0 < self.signals < least:
            lines.append(f"No fewer than {least:.0f} can be selected, so power is low. Raise fdr or copies.")
        return "\n".join(lines + self.notes)

    def _repr_html_(self) -> str:
        return f"<p>Target FDR {self.fdr:g}. {self.description}</p>{self._shown().to_html(index=False)}"
