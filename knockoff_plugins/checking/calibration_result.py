"""What a calibration returns: its trials as a table, a plot and an interactive page."""

from __future__ import annotations

from itertools import cycle
from typing import TYPE_CHECKING, Any

from .trials import Trials

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Calibration(Trials):
    __doc__ = Trials.__doc__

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

    def __repr__(self) -> str:
        table = self.shown().to_string(index=False)
        return "\n".join([f"Target FDR {self.fdr:g}. {self.description}", table, *self.remarks()])

    def _repr_html_(self) -> str:
        return f"<p>Target FDR {self.fdr:g}. {self.description}</p>{self.shown().to_html(index=False)}"
