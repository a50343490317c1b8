"""What all pictures share: colours, labels, the title, and the reason for an empty selection."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..results.findings import Findings

# Okabe and Ito's colours, which stay distinct for colour-blind readers.
SELECTED, OTHER, CUT = "#0072B2", "#999999", "#D55E00"
FONT_SIZE = 8
LINE_HEIGHT = 1.25 * FONT_SIZE
LONGEST_NAME = 28
# In inches: a figure's width, its greatest usual height, and what its title and lower axis take.
WIDTH, HEIGHT, MARGINS = 7, 6, 1.4


def height_for(rows: int, most: float = HEIGHT) -> float:
    """The height of a figure that names this many rows."""
    return min(max(MARGINS + 1.8 * rows * LINE_HEIGHT / 72, 3), most)


def axes(ax: Axes | None, height: float = HEIGHT) -> Axes:
    """`ax`, or the axes of a new figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(WIDTH, height), layout="constrained")[1]


def lines_of_text(ax: Axes) -> int:
    """How many names fit above one another."""
    return max(int(ax.bbox.height * 72 / ax.figure.dpi / LINE_HEIGHT), 5)


def literal(text: str) -> str:
    """Text whose dollar signs do not start a formula."""
    return text.replace("$", r"\$")


def short_label(name: object) -> str:
    """A name on one short line."""
    text = "".join(c if c.isprintable() else " " for c in str(name))
    if len(text) > LONGEST_NAME:  # Long names often differ only at the end.
        text = f"{text[: LONGEST_NAME - 11]}…{text[-10:]}"
    return literal(text)


def unit_noun(result: Findings) -> str:
    """What was tested."""
    return "group" if result.is_grouped else "feature"


def finished(ax: Axes, result: Findings) -> Axes:
    """Add the title, and under it why nothing was selected."""
    chosen = result.decision.chosen
    title = f"{chosen.sum():,} of {len(chosen):,} {unit_noun(result)}s selected, {result.error_rate}"
    # A letter is about half as wide as it is high, and names take a part of the width.
    letters = int(1.8 * ax.bbox.width * 72 / ax.figure.dpi / FONT_SIZE)
    reason = textwrap.wrap(result.explanation, max(letters, 20))
    if reason:
        place = {"xy": (0, 1), "xycoords": "axes fraction", "xytext": (0, 5), "textcoords": "offset points"}
        ax.annotate(literal("\n".join(reason)), **place, fontsize=FONT_SIZE, va="bottom")  # type: ignore[arg-type]
    ax.set_title(title, loc="left", fontsize="medium", wrap=True, pad=8 + len(reason) * LINE_HEIGHT)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
