"""The result: a row for each locus."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .filters import counted
from .mapping.narrowing import Candidate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ROWS = 100


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Loci:
    """The selected loci, with all that explains and repeats them.

    Attributes
    ----------
    candidates
        Every locus that was considered, in the genome's order. `to_frame` gives those that were selected.
    snps
        A row for each SNP that was tested, with its allele's ``frequency`` and its marginal ``z``.
    left_out
        How many other SNPs there were, by cause.
    data, guarantee, description, references, notes
        In words: who was analysed, what the FDR rests on, the method and its sources, and what was done.
    settings
        The keywords that repeat the run.
    """

    candidates: pd.DataFrame
    snps: pd.DataFrame
    left_out: dict[str, int]
    data: str
    guarantee: str
    description: str
    references: tuple[str, ...]
    notes: list[str]
    settings: dict[str, Any]

    def to_frame(self) -> pd.DataFrame:
        """A row for each selected locus.

        ``snps`` lists its SNPs, which lie from ``start`` to ``end``. The ``lead`` is the likeliest of them;
        ``direction`` is +1 if its ``allele`` raises the trait, and ``z`` and ``p_value`` are its test given
        the other signals. ``probability`` is the chance that the locus holds an effect.
        """
        return self.candidates[self.candidates["q_value"] <= self.settings["fdr"]].reset_index(drop=True)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the Manhattan plot."""
        from .manhattan import manhattan

        return manhattan(self.snps, self.to_frame(), self.headline, ax)

    def to_html(self, command: str = "") -> str:
        """A self-contained page: the loci, the plot, the assumptions, and a methods paragraph."""
        from .report import page

        return page(self, command)

    @property
    def headline(self) -> str:
        """The result in one line."""
        count = f"{len(self)} {'locus' if len(self) == 1 else 'loci'}"
        return f"Selected {count} among {len(self.snps):,} SNPs, with FDR ≤ {self.settings['fdr']:g}"

    @property
    def explanation(self) -> str:
        """Why nothing was selected. Empty if something was."""
        if len(self):
            return ""
        if self.settings["method"] == "hmm":
            return (
                'Too few groups beat their knockoffs. The default method, "crt", can select a single locus.'
            )
        return "No signal stands out from chance and can be placed: there may be none, or too few people."

    def facts(self) -> list[tuple[str, str]]:
        """Labelled lines on the run."""
        left_out = [("Left out", f"SNPs: {counted(self.left_out)}")] if self.left_out else []
        return [
            ("Data", self.data),
            *left_out,
            ("Method", self.settings["method"]),
            ("Seed", str(self.settings["rng"])),
            ("Guarantee", self.guarantee),
            *(("Note", note) for note in self.notes),
        ]

    def shown(self) -> pd.DataFrame:
        """The selected loci, as short text."""
        table = self.to_frame().dropna(axis=1, how="all")
        return pd.DataFrame(
            {
                "chr": table["chromosome"],
                "start": table["start"].map("{:,}".format),
                "end": table["end"].map("{:,}".format),
                "SNPs": table["size"],
                "lead": table["lead"],
                "alleles": table["allele"] + "/" + table["other_allele"],
                "direction": table["direction"].map({1: "+", -1: "-"}),
                **{
                    name: table[name].map("{:.2g}".format) for name in ("p_value", "q_value") if name in table
                },
            }
        )

    def __len__(self) -> int:
        return len(self.to_frame())

    def __repr__(self) -> str:
        body = self.explanation or self.shown().to_string(index=False, max_rows=MOST_ROWS)
        facts = [
            textwrap.fill(text, 100, initial_indent=f"{label + ':':<11}", subsequent_indent=" " * 11)
            for label, text in self.facts()
        ]
        return "\n\n".join([self.headline, body, "\n".join(facts)])


def locus_table(snps: pd.DataFrame, loci: list[Candidate], q_values: np.ndarray) -> pd.DataFrame:
    """A row for each candidate, in the genome's order."""
    leads = snps.iloc[[each.lead for each in loci]].reset_index(drop=True)
    positions, ids = snps["position"].to_numpy(), snps["id"].array
    z = np.array([each.z for each in loci], dtype=float)
    table = pd.DataFrame(
        {
            "chromosome": leads["chromosome"],
            "start": positions[[each.snps.min() for each in loci]],
            "end": positions[[each.snps.max() for each in loci]],
            "size": np.array([len(each.snps) for each in loci], dtype=int),
            "lead": leads["id"],
            **{name: leads[name] for name in ("position", "allele", "other_allele", "frequency")},
            "direction": np.where(z < 0, -1, 1),
            "z": z,
            "p_value": np.array([each.p_value for each in loci], dtype=float),
            "probability": np.array([each.probability for each in loci], dtype=float),
            "q_value": q_values,
            "snps": pd.Series([list(ids[each.snps]) for each in loci], dtype=object),
        }
    )
    return table.iloc[np.argsort([each.lead for each in loci])].reset_index(drop=True)
