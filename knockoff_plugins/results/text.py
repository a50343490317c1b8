"""A result in words: its summary and its table."""

from __future__ import annotations

import textwrap
from html import escape

import numpy as np
import pandas as pd

from ..errors import listing
from .findings import Findings

MOST_ROWS = 100


def as_text(result: Findings) -> str:
    """For a terminal."""
    lines = [
        textwrap.fill(text, 100, initial_indent=f"{label + ':':<11}", subsequent_indent=" " * 11)
        for label, text in facts(result)
    ]
    if len(result.selected):
        body = table(result).to_string(index=False, max_rows=MOST_ROWS)
    else:
        body = textwrap.fill(result.explanation, 100)
    return "\n\n".join([headline(result), body, "\n".join(lines)])


def as_html(result: Findings) -> str:
    """For a notebook."""
    items = "".join(f"<li><b>{label}:</b> {escape(text)}</li>" for label, text in facts(result))
    if len(result.selected):
        body = table(result).to_html(index=False, max_rows=MOST_ROWS)
    else:
        body = f"<p>{escape(result.explanation)}</p>"
    content = f"<p><b>{escape(headline(result))}</b></p>{body}<ul>{items}</ul>"
    # The classes keep MathJax from reading a $ in a column's name as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


def headline(result: Findings) -> str:
    """How many were selected, and with what control."""
    chosen, tested = len(np.unique(result.groups[result.selected])), result.groups.max() + 1
    what = f"groups ({len(result.selected)} columns)" if result.is_grouped else "features"
    if (
        result.settings["groups"] is None
        and chosen == len(result.selected)
        and 2 * tested > _tested_columns(result)
    ):
        what = "features"
    return f"Selected {chosen} of {tested} {what}, with {result.error_rate}"


def _tested_columns(result: Findings) -> int:
    return int(np.count_nonzero(result.groups >= 0))


def _data(result: Findings) -> str:
    groups = result.groups.max() + 1
    grouped = (
        f"{_tested_columns(result)} columns in {groups} group{'s' * int(groups != 1)}, " * result.is_grouped
    )
    sizes = listing(
        f"{label!r}: {count}" for label, count in zip(result.classes, result.class_counts, strict=True)
    )
    meaning = {"survival": "; + is a higher hazard"}.get(result.response, "")
    if result.response in ("binary", "ordinal"):
        meaning = f"; + is towards {result.classes[-1]!r}"
    return f"{result.rows} rows, {grouped}{result.response} response{sizes and f' ({sizes})'}{meaning}"


def table(result: Findings) -> pd.DataFrame:
    """The selected rows, as text."""
    frame = result.to_frame().iloc[result.selected].drop(columns="selected")
    frame = frame.iloc[np.lexsort((result.groups[result.selected], -frame["W"]))]
    if len(np.unique(result.groups[result.selected])) == len(frame):
        frame = frame.drop(columns="group", errors="ignore")
    numbers = frame.columns.intersection(["W", "q_value", "p_value", "e_value", "frequency"])
    return frame.assign(
        **{name: frame[name].map("{:.4g}".format if name == "W" else "{:.3g}".format) for name in numbers},
        feature=frame["feature"].map(_printable),
        direction=[_direction(result, j) for j in frame.index],
    ).fillna("")


def _printable(value: object) -> str:
    return "".join(character if character.isprintable() else " " for character in str(value))


def _direction(result: Findings, column: int) -> str:
    sign = {1: "+", -1: "-", 0: ""}[int(result.direction[column])]
    return f"{sign} ({_printable(result.towards[column])})" if sign and column in result.towards else sign


def facts(result: Findings) -> list[tuple[str, str]]:
    """The data, the methods, the guarantee and the notes, each with a label."""

    def method(role: str) -> str:
        reason = result.reasons.get(role)
        return result.methods[role] + (f" (chosen because {reason})" if reason else "")

    counts = [f"{name}={count}" for name in ("copies", "draws") if (count := getattr(result, name)) > 1]
    cut = ["The table is cut. to_frame(), or an output file, has every row."] * (
        len(result.selected) > MOST_ROWS
    )
    return [
        ("Data", _data(result)),
        ("Rule", method("rule")),
        *([("Sampler", listing([method("sampler"), *counts]))] if result.sampler else []),
        *([("Statistic", method("statistic"))] if result.statistic else []),
        ("Seed", str(result.seed)),
        ("Guarantee", result.guarantee),
        *(("Note", note) for note in result.notes + cut),
    ]
