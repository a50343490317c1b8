"""The parity table."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from math import isnan, nan

import pandas as pd


@dataclass(frozen=True)
class Row:
    """One measure of one stage. If the stage failed or was skipped, `measure` says why."""

    stage: str
    measure: str
    difference: float = nan
    tolerance: float = nan
    our_seconds: float = nan
    r_seconds: float = nan
    skipped: bool = False

    @property
    def verdict(self) -> str:
        """``"pass"``, ``"FAIL"`` or ``"skipped"``. A difference of NaN fails."""
        if self.skipped:
            return "skipped"
        return "pass" if self.difference <= self.tolerance else "FAIL"


@dataclass(frozen=True, repr=False)
class Parity:
    """What `parity` found. Printing it gives the table, and it is true if it passed."""

    rows: list[Row]
    title: str

    @property
    def passed(self) -> bool:
        """Whether something was compared, and nothing failed."""
        return {row.verdict for row in self.rows} - {"skipped"} == {"pass"}

    def to_frame(self) -> pd.DataFrame:
        """The table: stage, measure, difference, tolerance, verdict, our_seconds and r_seconds."""
        frame = pd.DataFrame(map(asdict, self.rows)).drop(columns="skipped")
        frame.insert(4, "verdict", [row.verdict for row in self.rows])
        return frame

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        header = ("stage", "measure", "difference", "tolerance", "verdict", "ours (s)", "R (s)")
        table = [header, *map(_cells, self.rows)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
        notes = [f"{row.stage}: {row.measure}" for row in self.rows if isnan(row.tolerance)]
        verdicts = [row.verdict for row in self.rows]
        counts = "{} passed, {} failed, {} skipped.".format(*map(verdicts.count, ("pass", "FAIL", "skipped")))
        return "\n".join([self.title, "", *lines, "", *notes, counts])


def _cells(row: Row) -> tuple[str, ...]:
    if isnan(row.tolerance):
        return (row.stage, "(see below)", "", "", row.verdict, "", "")
    gaps = f"{row.difference:.2g}", f"{row.tolerance:.2g}"
    return (row.stage, row.measure, *gaps, row.verdict, f"{row.our_seconds:.3f}", f"{row.r_seconds:.3f}")
