"""Prints the results, worst first, and writes them into the performance page."""

import re
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from resume import markdown

from knockoff_plugins.results.writing import write_atomically

DOCS = Path(__file__).parents[2] / "docs"
CHART = "figures/speed.png"
TITLES = {
    "peers": "Beside the faster peer",
    "others": "Other features that a peer offers",
    "start-up": "Start-up",
    "scale": "Scale",
    "matrix": "The whole matrix",
}


def figure(value, unit=""):
    """To two significant digits, or to a whole number."""
    if value is None:
        return ""
    return (f"{value:,.0f}" if value >= 9.95 else f"{value:.2g}" if value > 0 else "0") + unit


def goal_table(timings):
    """A line for each row, with the worst gap first."""
    lines = {}
    for name, t in sorted(timings.items(), key=lambda item: item[1].margin):
        over = "> " * t.peer_stopped
        goals = [t.goal and f"{t.goal:g}×", figure(t.limit_seconds, " s"), figure(t.limit_megabytes, " MB")]
        lines[name] = {
            "Ours (s)": figure(t.seconds),
            "Peak (MB)": figure(t.megabytes),
            "Peer": t.peer or "",
            "Peer (s)": over + figure(t.peer_seconds),
            "Ratio": over + figure(t.ratio, "×"),
            "Goal": ", ".join(filter(None, goals)),
            "Verdict": t.verdict,
        }
    table = pd.DataFrame(lines).T.rename_axis("Job")
    return table.loc[:, (table != "").any()]


def matrix_table(timings):
    """A line for each job, with the slowest first: seconds, and in brackets megabytes."""
    lines, slowest = {}, {}
    for name, t in timings.items():
        job, size, interface = name.split("; ")
        cell = "refused" if t.refusal else t.verdict or f"{figure(t.seconds)} ({t.megabytes:.0f})"
        lines.setdefault(job, {})[f"{size} {interface}"] = cell
        slowest[job] = max(slowest.get(job, 0), float("inf") if t.error else t.seconds or 0)
    return pd.DataFrame(lines).T.loc[sorted(lines, key=slowest.get, reverse=True)].rename_axis("Job")


def tables(results):
    """The table of each part that has results."""
    return {part: (matrix_table if part == "matrix" else goal_table)(rows) for part, rows in results.items()}


def as_text(results):
    blocks = [f"{TITLES[part]}\n{table.fillna('').to_string()}" for part, table in tables(results).items()]
    timings = [(name, t) for rows in results.values() for name, t in rows.items()]
    notes = [f"{name}: {t.error or t.refusal}" for name, t in timings if t.error or t.refusal]
    verdicts = [t.verdict for _, t in timings]
    total = "{} goals met, {} missed, {} errors.".format(*map(verdicts.count, ("met", "MISSED", "ERROR")))
    return "\n\n".join([*blocks, "\n".join([*notes, total])])


def write_docs(results, folder=DOCS):
    """Replace what stands between ``<!-- PART -->`` and ``<!-- end -->`` in the page, and draw the chart."""
    path = folder / "performance.md"
    page = path.read_text()
    for part, table in tables(results).items():
        # The page shows the columns that every job has.
        text = markdown(table.dropna(axis=1)).replace("\\", "\\\\")
        if part == "peers":
            text = f"![Speed over the faster peer, with each goal]({CHART})\n\n{text}"
        page = re.sub(rf"(<!-- {part} -->\n).*?(<!-- end -->)", rf"\1\n{text}\n\n\2", page, flags=re.DOTALL)
    write_atomically(path, page.encode())
    if "peers" in results:
        chart(results["peers"]).savefig(folder / CHART, dpi=130)


def chart(timings):
    """Each ratio as a bar on a log scale, with its goal as a mark."""
    # A goal of 1 over a part of a peer's work is not a ratio to set beside the others.
    shown = sorted(((t.ratio, name, t) for name, t in timings.items() if t.peer and "preset" not in t.peer))
    ratios, names, rows = zip(*shown, strict=True)
    picture = Figure(figsize=(8.5, 1.1 + 0.28 * len(shown)), layout="constrained")
    ax = picture.subplots()
    colours = ["#3b78b0" if t.margin >= 1 else "#d9822b" for t in rows]
    ax.barh(names, [ratio - 1 for ratio in ratios], left=1, color=colours, height=0.65)
    ax.plot([t.goal for t in rows], names, "k|", markersize=13, markeredgewidth=1.6, label="goal")
    for ratio, name, t in shown:
        label = f"{'> ' * t.peer_stopped}{figure(ratio, '×')} {t.peer}"
        ax.annotate(
            label, (max(ratio, t.goal), name), (5, 0), textcoords="offset points", va="center", size=8
        )
    ax.set(
        xscale="log",
        xlim=(min(0.9, 0.9 * ratios[0]), 4 * ratios[-1]),
        xlabel="Times as fast as the faster peer",
    )
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.margins(y=0.02)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="lower right", frameon=False)
    return picture
