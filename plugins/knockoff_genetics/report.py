"""Loci as one self-contained page."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

import knockoff_plugins as kp
from knockoff_plugins.toolkit import markup

from .manhattan import SIZE

if TYPE_CHECKING:
    from .loci import Loci

READING = (
    "The sign + means that the first allele raises the trait. A p-value is the lead's, given the other "
    "signals. A q-value is the least target FDR at which the locus is selected."
)
CAUTIONS = (
    "The FDR is a statement about many studies like this one. In this one, false loci may be more or fewer.",
    "If a causal variant was not tested, its locus holds the SNPs that best stand in for it.",
    "The settings must have been chosen before any result was seen.",
)


def page(loci: Loci, command: str = "") -> str:
    """The text of the page. `command` is the command line that repeats the run, if there was one."""
    figure = Figure(figsize=SIZE, layout="constrained")
    loci.plot(figure.add_subplot())
    members = loci.to_frame().assign(SNPs=lambda table: table["snps"].map(", ".join))[["lead", "SNPs"]]
    paragraph = (
        f"We tested {len(loci.snps):,} SNPs ({loci.data}). {loci.description} With the false discovery rate "
        f"held to {loci.settings['fdr']:g}, {len(loci)} loci were selected. The analysis used "
        f"knockoff-plugins {kp.__version__}, with the seed {loci.settings['rng']}."
    )
    facts = [f"{label}: {fact}" for label, fact in loci.facts() if label not in ("Note", "Guarantee")]
    listed = (
        markup.table(loci.shown().rename(columns={"direction": "sign", "p_value": "p", "q_value": "q"}))
        + markup.aside(READING)
        if len(loci)
        else ""
    )
    sections = {
        "Loci": listed or f"<p>{escape(loci.explanation)}</p>",
        "The genome": markup.figure(
            figure, "Each SNP's marginal evidence, with the selected loci in colour."
        ),
        "The SNPs of each locus": markup.table(members) if len(loci) else "",
        "What was done to the data": markup.items(loci.notes),
        "Assumptions": markup.items([loci.guarantee, *CAUTIONS]),
        "Methods": f'<p id="methods">{escape(paragraph)}</p>',
        "References": markup.items(loci.references),
        "The run": markup.items(facts) + (command and f"<pre>{escape(command)}</pre>"),
    }
    return markup.document(loci.headline, sections)
