"""The parts of a self-contained page. It holds no script, and each part escapes the text that it is given."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Iterable, Mapping
from html import escape
from importlib.resources import files
from string import Template
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


def document(headline: str, sections: Mapping[str, str]) -> str:
    """A whole page, from each section's title and HTML. Empty sections are left out."""
    body = "\n".join(f"<h2>{escape(title)}</h2>\n{content}" for title, content in sections.items() if content)
    template = Template((files(__package__) / "page.html").read_text("utf-8"))
    return template.substitute(headline=escape(headline), body=body)


def figure(drawn: Figure, caption: str) -> str:
    """A figure, inlined."""
    from matplotlib import rc_context

    image = io.BytesIO()
    # The browser draws the text, so a glyph that matplotlib's font lacks does no harm.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": caption}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        drawn.savefig(image, format="svg", dpi=200, metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
    picture = _scrolling(f'<img src="{source}" alt="{escape(caption)}">')
    return f"<figure>{picture}<figcaption>{escape(caption)}</figcaption></figure>"


def table(frame: pd.DataFrame) -> str:
    """A table, without its index."""
    head = "".join(f'<th scope="col">{escape(name)}</th>' for name in frame.columns)
    rows = ("".join(f"<td>{escape(str(cell))}</td>" for cell in row) for row in frame.itertuples(index=False))
    body = "\n".join(f"<tr>{row}</tr>" for row in rows)
    return _scrolling(f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>")


def items(texts: Iterable[str]) -> str:
    """A list, or nothing if it is empty."""
    listed = "".join(f"<li>{escape(each)}</li>" for each in texts)
    return listed and f"<ul>{listed}</ul>"


def aside(remark: str) -> str:
    """A remark in a quieter colour."""
    return f'<p class="muted">{escape(remark)}</p>'


def _scrolling(content: str) -> str:
    """Wide content scrolls by itself on a narrow screen, also by keyboard."""
    return f'<div class="wide" tabindex="0">{content}</div>'
