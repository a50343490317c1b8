"""Files whose columns have types: Parquet, and those of Stata, SPSS, SAS and R."""

from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from ...errors import listing

READSTAT = {".sav": "sav", ".zsav": "sav", ".por": "por", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
R_FILES = (".rds", ".rda", ".rdata")
TYPED = (".parquet", ".pq", ".dta", *READSTAT, *R_FILES)


def read_frames(path: Path, notes: list[str]) -> dict[str, pd.DataFrame]:
    """The tables in a file, by name. Declared missing codes are missing cells."""
    suffix = path.suffix.lower()
    if suffix in R_FILES:
        rdata = import_module("rdata")
        objects = {"": rdata.read_rds(path)} if suffix == ".rds" else rdata.read_rda(path)
        tables = {str(name): table for name, table in objects.items() if getattr(table, "ndim", 0) == 2}
        return {name: pd.DataFrame(getattr(t, "to_pandas", t.copy)()) for name, t in tables.items()}
    if suffix in READSTAT:
        catalogue = path.with_suffix(".sas7bcat")
        options = {"catalog_file": catalogue} if suffix == ".sas7bdat" and catalogue.exists() else {}
        frame, about = getattr(import_module("pyreadstat"), f"read_{READSTAT[suffix]}")(path, **options)
        return {"": _labelled(frame, about.variable_value_labels, notes)}
    if suffix == ".dta":
        with pd.read_stata(path, convert_categoricals=False, iterator=True) as stata:
            frame, sets = stata.read(), stata.value_labels()
            # pandas refuses labels that repeat, and has no public name for each column's set.
            labels = {name: sets.get(key, {}) for name, key in zip(frame, stata._lbllist, strict=True)}
        return {"": _labelled(frame, labels, notes)}
    return {"": pd.read_parquet(path)}


def _labelled(frame: pd.DataFrame, labels: dict[str, dict[Any, str]], notes: list[str]) -> pd.DataFrame:
    """Codes become their labels. A column with unlabelled values, such as a scale, stays numbers."""
    for name, known in labels.items():
        values = frame[name].dropna().unique() if known else []
        used = {code: known[code] for code in sorted(values) if code in known}
        if used and len(used) == len(values):
            frame[name] = pd.Categorical(frame[name].map(used), list(dict.fromkeys(used.values())))
        elif used:
            meanings = listing(f"{code} is {label!r}" for code, label in used.items())
            notes.append(f"Column {name!r} has labels for only some values, and keeps its codes: {meanings}.")
    return frame
