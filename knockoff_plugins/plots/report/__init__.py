"""A result as one self-contained page. It holds no script, and all that a user wrote is escaped."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from string import Template
from typing import TYPE_CHECKING

import pandas as pd
from matplotlib import rc_context

from ...errors import KnockoffError
from ...results import text
from ..effects import contrast, interval_text, ranked_effects
from ..kinds import figure_of
from . import wording

if TYPE_CHECKING:
    from ...api.result import Result


def page(result: Result, command: str = "") -> str:
    """The text of the page. `command` is the command line that repeats the run, if there was one."""
    effects, section = _effects(result)
    paragraph, references = wording.methods(result, effects)
    facts = [f"{label}: {fact}" for label, fact in text.facts(result) if label not in ("Note", "Guarantee")]
    sections = {
        "Selection": _selection(result),
        "Effects": section,
        "Evidence": _evidence(result),
        "What was done to the table": _items(
            result.notes or ["Nothing: every row and column was used as given."]
        ),
        "Assumptions": _items(wording.assumptions(result)),
        "Methods": f'<p id="methods">{escape(paragraph)}</p>',
        "References": _items(references),
        "The run": _items(facts) + (command and f"<pre>{escape(command)}</pre>"),
    }
    body = "\n".join(f"<h2>{title}</h2>\n{content}" for title, content in sections.items() if content)
    template = Template((files(__name__) / "page.html").read_text("utf-8"))
    return template.substitute(headline=escape(text.headline(result)), body=body)


def _selection(result: Result) -> str:
    if not len(result.selected):
        return f"<p>{escape(result.explanation)}</p>"
    table = text.table(result).rename(columns=lambda name: name.replace("_", "-"))
    return _table(table) + _aside("A q-value is the least target FDR at which the feature is selected.")


def _effects(result: Result) -> tuple[pd.DataFrame | None, str]:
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
    return effects, figure + _table(table) + _aside(wording.reading_effects(effects))


def _evidence(result: Result) -> str:
    decision = result.decision
    figures = _figure(result, "statistics", f"The evidence by rank: {decision.evidence_label}.")
    if decision.comparison is not None:
        figures += _figure(
            result, "importance", "Each score, beside what a null feature in its place scores."
        )
    return figures


def _figure(result: Result, kind: str, caption: str) -> str:
    image = io.BytesIO()
    # The browser draws the text, so a glyph that matplotlib's font lacks does no harm.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": kind}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure_of(result, kind).savefig(image, format="svg", dpi=200, metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
    picture = _scrolling(f'<img src="{source}" alt="{escape(caption)}">')
    return f"<figure>{picture}<figcaption>{escape(caption)}</figcaption></figure>"


def _table(frame: pd.DataFrame) -> str:
    head = "".join(f'<th scope="col">{escape(name)}</th>' for name in frame.columns)
    rows = ("".join(f"<td>{escape(str(cell))}</td>" for cell in row) for row in frame.itertuples(index=False))
    body = "\n".join(f"<tr>{row}</tr>" for row in rows)
    return _scrolling(f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>")


def _scrolling(content: str) -> str:
    """Wide content scrolls by itself on a narrow screen, also by keyboard."""
    return f'<div class="wide" tabindex="0">{content}</div>'


def _items(texts: Iterable[str]) -> str:
    items = "".join(f"<li>{escape(each)}</li>" for each in texts)
    return items and f"<ul>{items}</ul>"


def _aside(remark: str) -> str:
    return f'<p class="muted">{escape(remark)}</p>'
