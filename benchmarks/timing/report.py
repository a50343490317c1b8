"""Prints the results, worst first."""

import pandas as pd

TITLES = {
    "peers": "Beside the faster peer",
    "others": "Other features that a peer offers",
    "default": "The default call",
    "growth": "Growth",
    "start-up": "Start-up",
    "scale": "Scale",
    "files": "Reading tables",
    "genetics": "Genetics",
    "tables": "Real tables",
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
        goals = [t.goal and f"{t.goal:.3g}×", figure(t.limit_seconds, " s"), figure(t.limit_megabytes, " MB")]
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
        lines.setdefault(job, {})[f"{size} {interface}".strip()] = cell
        slowest[job] = max(slowest.get(job, 0), float("inf") if t.error else t.seconds or 0)
    return pd.DataFrame(lines).T.loc[sorted(lines, key=slowest.get, reverse=True)].rename_axis("Job")


def tables(results):
    """The table of each part that has results."""
    return {
        part: (matrix_table if part in ("matrix", "tables") else goal_table)(rows)
        for part, rows in results.items()
    }


def as_text(results):
    blocks = [f"{TITLES[part]}\n{table.fillna('').to_string()}" for part, table in tables(results).items()]
    timings = [(name, t) for rows in results.values() for name, t in rows.items()]
    notes = [f"{name}: {t.error or t.refusal}" for name, t in timings if t.error or t.refusal]
    verdicts = [t.verdict for _, t in timings]
    total = "{} goals met, {} missed, {} errors.".format(*map(verdicts.count, ("met", "MISSED", "ERROR")))
    return "\n\n".join([*blocks, "\n".join([*notes, total])])
