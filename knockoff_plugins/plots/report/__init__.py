"""A result as one self-contained page. It holds no script, and all that a user wrote is escaped."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from ...errors import KnockoffError
from ...results import markup, text
from ..effects import contrast, interval_text, ranked_effects
from ..kinds import figure_of
from . import wording

if TYPE_CHECKING:
    from ...results.findings import Findings


def page(result: Findings, command: str = "") -> str:
    """The text of the page. `command` is the command line that repeats the run, if there was one."""
    effects, section = _effects(result)
    paragraph, references = wording.methods(result, effects)
    facts = [f"{label}: {fact}" for label, fact in text.facts(result) if label not in ("Note", "Guarantee")]
    sections = {
        "Selection": _selection(result),
        "Effects": section,
        "Evidence": _evidence(result),
        "What was done to the table": markup.items(
            result.notes or ["Nothing: every row and column was used as given."]
        ),
        "Assumptions": markup.items(wording.assumptions(result)),
        "Methods": f'<p id="methods">{escape(paragraph)}</p>',
        "References": markup.items(references),
        "The run": markup.items(facts) + (command and f"<pre>{escape(command)}</pre>"),
    }
    return markup.document(text.headline(result), sections)


def _selection(result: Findings) -> str:
    if not len(result.selected):
        return f"<p>{escape(result.explanation)}</p>"
    table = text.table(result).rename(columns=lambda name: name.replace("_", "-"))
    return markup.table(table) + markup.aside(
        "A q-value is the least target FDR at which the feature is selected."
    )


def _effects(result: Findings) -> tuple[pd.DataFrame | None, str]:
    """The effects, if there are any, and their section."""
    if not len(result.selected):
        return None, ""
    try:
        effects = ranked_effects(result)
    except KnockoffError as error:
        return None, f"<p>No effects could be estimated. {escape(str(error))}</p>"
    table = pd.DataFrame(
        (
            row.feature,
            contrast(effects, row.feature, row.level),
            interval_text(row.estimate, row.low, row.high),
            row.scale,
        )
        for row in effects.itertuples()
    ).set_axis(["feature", "level", "estimate (interval)", "scale"], axis=1)
    table = table if table["level"].any() else table.drop(columns="level")
    figure = _figure(result, "effects", "A forest plot of the effects in the table below.")
    return effects, figure + markup.table(table) + markup.aside(wording.reading_effects(effects))


def _evidence(result: Findings) -> str:
    decision = result.decision
    figures = _figure(result, "statistics", f"The evidence by rank: {decision.evidence_label}.")
    if decision.comparison is not None:
        figures += _figure(
            result, "importance", "Each score, beside what a null feature in its place scores."
        )
    return figures


def _figure(result: Findings, kind: str, caption: str) -> str:
    return markup.figure(figure_of(result, kind), caption)
