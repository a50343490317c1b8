"""The default call on tables that analysts know, with their real outcomes. They need KNOCKOFF_DATA.

    python benchmarks/real_tables.py [NAME ...]

"Expected" is what a plain regression with Benjamini-Hochberg finds beyond doubt: a test of sense, not the
truth. The overlap is between the list and those of the same table with its rows and columns shuffled.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes

import knockoff_plugins as kp

SHUFFLES = 5


@dataclass(frozen=True)
class Table:
    """`response` makes y from the table, and `unused` lists the columns that are no features."""

    name: str
    response: Callable[[pd.DataFrame], object]
    unused: str
    expected: tuple[str, ...]
    settings: dict = field(default_factory=dict)

    def load(self):
        if self.name == "diabetes":
            frame = load_diabetes(as_frame=True).frame
        else:
            path = Path(os.environ["KNOCKOFF_DATA"]) / "tables" / f"{self.name}.csv"
            frame = pd.read_csv(path, keep_default_na=False, na_values=["", "NA"])
        return frame.drop(columns=self.unused.split()), self.response(frame)


def survival(time: str, status: str, event: int):
    return lambda frame: pd.DataFrame({"time": frame[time], "event": frame[status] == event})


TABLES = {
    table.name: table
    for table in (
        Table("diabetes", lambda frame: frame["target"], "target", ("bmi", "bp", "s5", "sex")),
        Table("lung", survival("time", "status", 2), "time status inst", ("sex", "ph.ecog")),
        Table("pbc", survival("time", "status", 2), "time status id", ("bili",)),
        Table(
            "actg175",
            survival("days", "cens", 1),
            "days cens pidnum zprior strat offtrt cd420 cd496 r cd820 arms",
            ("treat", "cd40", "cd80", "karnof", "symptom"),
        ),
        Table(
            "nmes",
            lambda frame: frame["visits"],
            "visits nvisits ovisits novisits emergency",
            ("chronic", "hospital", "health", "insurance", "school", "medicaid"),
            {"response": "count"},
        ),
        Table(
            "nhanes",
            lambda frame: frame["Diabetes"],
            "Diabetes WTMEC2YR SDMVPSU SDMVSTRA",
            ("Age", "Race1", "Pulse", "DirectChol", "TotChol"),
        ),
        Table(
            "ames",
            lambda frame: np.log(frame["SalePrice"]),
            "SalePrice Order PID",
            ("Overall Qual", "Gr Liv Area", "Overall Cond", "Year Built", "Neighborhood"),
        ),
        Table("crohn", lambda frame: frame["y"], "y", ()),
    )
}


def overlap(first: set, second: set) -> float:
    """Jaccard's index."""
    return len(first & second) / len(first | second) if first | second else 1.0


def main() -> None:
    for table in map(TABLES.get, sys.argv[1:] or TABLES):
        X, y = table.load()
        result, overlaps = kp.knockoff_filter(X, y, **table.settings), []
        for seed in range(SHUFFLES):
            mixed = X.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
            again = kp.knockoff_filter(mixed, y.loc[mixed.index], **table.settings)
            overlaps.append(overlap(set(result.selected_names), set(again.selected_names)))
        missed = [name for name in table.expected if name not in result.selected_names]
        print(f"\n== {table.name}: expected but missed {missed}, overlap {np.mean(overlaps):.2f}\n{result}")


if __name__ == "__main__":
    main()
