"""A result in words: its summary, its table, and why a selection is empty."""

from __future__ import annotations

import textwrap
from html import escape
from math import ceil
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..errors import listing

if TYPE_CHECKING:
    from .result import Result

MOST_ROWS = 100
CAUTION = "Choose such settings before seeing a result: changing them to get discoveries voids the guarantee."


def as_text(result: Result) -> str:
    """For a terminal."""
    facts = [
        textwrap.fill(text, 100, initial_indent=f"{label + ':':<11}", subsequent_indent=" " * 11)
        for label, text in _facts(result)
    ]
    if len(result.selected):
        body = _table(result).to_string(index=False, max_rows=MOST_ROWS)
    else:
        body = textwrap.fill(result.explanation, 100)
    return "\n\n".join([_headline(result), body, "\n".join(facts)])


def as_html(result: Result) -> str:
    """For a notebook."""
    facts = "".join(f"<li><b>{label}:</b> {escape(text)}</li>" for label, text in _facts(result))
    if len(result.selected):
        body = _table(result).to_html(index=False, max_rows=MOST_ROWS)
    else:
        body = f"<p>{escape(result.explanation)}</p>"
    content = f"<p><b>{escape(_headline(result))}</b></p>{body}<ul>{facts}</ul>"
    # The classes keep MathJax from reading a $ in a column's name as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


def _headline(result: Result) -> str:
    chosen, tested = len(np.unique(result.groups[result.selected])), result.groups.max() + 1
    what = f"groups ({len(result.selected)} columns)" if result.is_grouped else "features"
    if result.settings["groups"] is None and chosen == len(result.selected):
        what = "features"
    return f"Selected {chosen} of {tested} {what}, with {result.error_rate}"


def _table(result: Result) -> pd.DataFrame:
    frame = result.to_frame().iloc[result.selected].drop(columns="selected")
    frame = frame.iloc[np.lexsort((result.groups[result.selected], -frame["W"]))]
    if len(np.unique(result.groups[result.selected])) == len(frame):
        frame = frame.drop(columns="group", errors="ignore")
    numbers = frame.columns.intersection(["W", "q_value", "e_value", "frequency"])
    return frame.assign(
        **{name: frame[name].map("{:.4g}".format if name == "W" else "{:.3g}".format) for name in numbers},
        feature=frame["feature"].map(_printable),
        direction=[_direction(result, j) for j in frame.index],
    ).fillna("")


def _printable(value: object) -> str:
    return "".join(character if character.isprintable() else " " for character in str(value))


def _direction(result: Result, column: int) -> str:
    sign = {1: "+", -1: "-", 0: ""}[int(result.direction[column])]
    return f"{sign} ({_printable(result.towards[column])})" if sign and column in result.towards else sign


def _facts(result: Result) -> list[tuple[str, str]]:
    def method(role: str) -> str:
        reason = result.reasons.get(role)
        return result.settings[role] + (f" (chosen because {reason})" if reason else "")

    meaning = {"survival": "; + is a higher hazard"}.get(result.response, "")
    if result.response == "binary":
        meaning = f"; + is towards {result.classes[1]!r}"
    counts = [f"{name}={result.settings[name]}" for name in ("copies", "draws") if result.settings[name] > 1]
    cut = ["The table is cut. to_frame(), or an output file, has every row."] * (
        len(result.selected) > MOST_ROWS
    )
    return [
        ("Data", f"{result.rows} rows, {result.response} response{meaning}"),
        ("Sampler", listing([method("sampler"), *counts])),
        ("Statistic", method("statistic")),
        ("Seed", str(result.seed)),
        ("Guarantee", result.guarantee),
        *(("Note", note) for note in result.notes + cut),
    ]


def why_empty(result: Result) -> str:
    """The likeliest cause of an empty selection, and the option that addresses it."""
    return f"Nothing was selected. {_cause(result)} {CAUTION}"


def _cause(result: Result) -> str:
    tested = result.groups >= 0
    W = result.W[tested][np.unique(result.groups[tested], return_index=True)[1]]
    leading = int(np.count_nonzero(-W.min(initial=0.0) < W))
    weak = (
        "The features do not stand out from their knockoffs: there may be no signal, or too few rows. If "
        'columns are highly correlated, groups="auto" tests them in clusters.'
    )
    if result.settings["pfer"] is not None or result.settings["kfwer"] is not None or not result.offset:
        return weak
    level = result.fdr / min(result.draws, 2)
    least = ceil(1 / (level * result.copies) - 1e-9)
    if leading >= least:
        return weak if result.draws == 1 else "The draws disagree. More copies make each draw more decisive."
    floor = f"At fdr={result.fdr:g}, knockoff+ cannot return fewer than {least} features"
    remedy = f"copies={min(ceil(1 / (level * max(leading, 2))), 20)} lowers that floor, and pfer=1 has none."
    if len(W) < least:
        return f"{floor}, and only {len(W)} were tested. {remedy}"
    if leading >= 2:
        return f"{floor}, and only {leading} rank above every knockoff. If signals are few, {remedy}"
    return f"{weak} {floor}; copies=5 lowers that floor."
