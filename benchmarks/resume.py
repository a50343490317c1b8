"""Lets an interrupted study go on where it stopped. Delete its folder under results/ to start afresh."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from knockoff_plugins.parallel.progress import progress
from knockoff_plugins.results.writing import write_atomically

RESULTS = Path(__file__).parent / "results"


def run_study(name: str, job: Callable[..., dict[str, Any]], tasks: Sequence[Any]) -> pd.DataFrame:
    """A row for each task, a named tuple: its fields, and ``job(task)``, which is computed only once."""
    rows = []
    for task in progress(tasks, name):
        path = RESULTS / name / ("-".join(map(str, task)) + ".json")
        if not path.exists():
            write_atomically(path, json.dumps(job(task)).encode())
        rows.append(task._asdict() | json.loads(path.read_text()))
    return pd.DataFrame(rows)


def markdown(table: pd.DataFrame) -> str:
    """A table with its index, as the docs print it."""
    table = table.reset_index()
    rows = [list(table.columns), ["---"] * table.shape[1], *table.to_numpy(dtype=object)]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)
