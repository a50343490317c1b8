"""From the files and columns that a command's flags name to the library's X, y and keywords."""

from __future__ import annotations

import argparse
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, Remedy, listing
from ..inputs.identifiers import SUBJECT_NAME, may_be_ids, role_of
from ..inputs.table import raise_together
from ..parallel import thread_budget
from .joining import join
from .names import BESIDE, columns_of, find_column, lookalikes, match_columns
from .readers.layout import HEAD, ROW_NAMES, Dialect
from .readers.tables import Table, open_table, reading

SET_ASIDE = {"id": "an id", "repeated id": "an id", "date": "a date", "text": "free text"}


@dataclass(frozen=True, eq=False)
class Loaded:
    """`subject` is an id with repeats, which says which rows belong together. X does not hold it."""

    X: pd.DataFrame
    y: Any
    subject: pd.Series | None


def load(args: argparse.Namespace, notes: list[str], target_required: bool = True) -> Loaded:
    """Read what the flags of `add_data_arguments` describe, and add how to `notes`."""
    table, outcomes, ids = _open(args, notes)
    names = list(dict.fromkeys(table.names + (outcomes.names if outcomes else [])))
    with reading(args.outcomes or args.file):
        response = _response_columns(args, names, table, target_required)
    beside = {name for flag in BESIDE for name in columns_of(args, flag, names)}
    features = set(match_columns("--features", args.features, names) or table.names)
    features -= {*match_columns("--ignore", args.ignore, names), *ids, ROW_NAMES}
    # Where both files have a column, the outcomes' is meant, unless it is a feature.
    theirs = {*beside, *response, *features.difference(table.names)} & set(outcomes.names if outcomes else ())
    ours = {*features, *beside, *response} - theirs
    categorical = set(match_columns("--categorical", args.categorical, names))
    X = _read([(args.file, table, ours), (args.outcomes, outcomes, theirs)], categorical)
    y = X[response[0] if len(response) == 1 else response] if response else None
    roles = _roles(X, {*beside, *response, *args.features})
    subjects = [X[name] for name, role in roles.items() if role == "repeated id"]
    subjects += _repeated_ids(table, [name for name in table.names if name not in X], ids)
    if outcomes:
        subjects += _repeated_ids(
            outcomes, [*filter(SUBJECT_NAME.search, set(outcomes.names) - {*X, *table.names})], []
        )
    elif ROW_NAMES in table.names and not args.transpose:
        notes.append("The first column holds row names, and was set aside.")
    # Families rather than their members, if both are there.
    subject = min(subjects, key=lambda ids: (ids.nunique(), ids.name), default=None)
    notes += _set_aside(
        {name: role for name, role in roles.items() if subject is None or name != subject.name}
    )
    X = X.drop(columns=[*response, *roles])
    if not set(X) - beside:
        raise InputError(f"{args.file}: No column is left as a feature.")
    return Loaded(X, y, subject)


def _set_aside(roles: dict[str, str]) -> list[str]:
    """A note for each kind of column."""
    kinds: dict[str, list[str]] = {}
    for name, role in roles.items():
        kinds.setdefault(SET_ASIDE[role], []).append(repr(name))
    return [f"Set aside as {kind}: {listing(names)}." for kind, names in kinds.items()]


def _open(args: argparse.Namespace, notes: list[str]) -> tuple[Table, Table | None, list[str]]:
    """The features, the outcomes on the same rows, and the features' id column if it is known."""
    if args.decimal and args.decimal == args.thousands:
        raise InputError("--decimal and --thousands must differ.")
    shared = Dialect(args.encoding, missing=args.missing, not_missing=args.not_missing, notes=notes)
    shared.threads = thread_budget(getattr(args, "jobs", None))
    decimal = args.decimal or {".": ",", ",": "."}.get(args.thousands)
    own = {"separator": args.separator, "sheet": args.sheet, "skip_lines": args.skip_lines}
    wanted = args.target or args.time
    with reading(args.file):
        table = open_table(
            args.file, replace(shared, decimal=decimal, header=not args.no_header, **own), wanted
        )
        table = table.transposed() if args.transpose else table
    if args.outcomes is None:
        return table, None, [find_column("--id", args.id, table.names)] if args.id else []
    with reading(args.outcomes):
        try:
            outcomes = open_table(args.outcomes, replace(shared, decimal=decimal), wanted)
        except InputError as error:  # The flags on layout describe FILE alone.
            raise InputError(
                str(error), *(each for each in error.remedies if each.keyword == "encoding")
            ) from error
    table, outcomes, name, ids = join(table, outcomes, args.id, notes)
    if ids.duplicated().any() and not getattr(args, "clusters", None):
        raise InputError(
            f"{args.file} repeats the id {listing(map(repr, ids[ids.duplicated()].unique()))}. Give each "
            "one row, or say that rows with the same id belong together.",
            Remedy("clusters", name),
        )
    return table, outcomes, [name]


def _response_columns(args: argparse.Namespace, names: list[str], table: Table, required: bool) -> list[str]:
    given = {
        f"--{flag}": text for flag in ("target", "time", "event") if (text := getattr(args, flag)) is not None
    }
    if list(given) not in (["--target"], ["--time", "--event"]) and (given or required):
        raise InputError(
            "Name the response with --target COLUMN, or for survival with --time COLUMN and --event COLUMN. "
            f"The columns are {listing(names, 30)}."
        )
    for text in given.values():
        if not lookalikes(text, names) and not args.transpose and lookalikes(text, table.labels(names[0])):
            message = f"{text!r} names a row, not a column, so samples seem to stand in columns."
            raise InputError(message, Remedy("transpose", True))
    response = [find_column(flag, text, names) for flag, text in given.items()]
    if len(set(response)) < len(response):
        raise InputError("--time and --event must be different columns.")
    return response


def _read(parts: list[tuple[Any, Any, set[str]]], categorical: Collection[str]) -> pd.DataFrame:
    """Some columns of each file, side by side."""
    frames, faults = [], []
    for path, table, names in (part for part in parts if part[2]):
        try:
            with reading(path):
                frames.append(table.read([name for name in table.names if name in names], categorical))
        except InputError as fault:
            faults.append(fault)
    raise_together(faults)
    return frames[0] if len(frames) == 1 else pd.concat([pd.DataFrame(), *frames], axis=1)


def _roles(X: pd.DataFrame, named: Collection[str]) -> dict[str, str]:
    """The ids, dates and free texts among the columns that the user did not ask for by name."""
    numbers = X.head(HEAD).select_dtypes("number")
    suspects = numbers.columns[
        may_be_ids(list(numbers), np.nan_to_num(numbers.to_numpy(float, na_value=np.nan), nan=np.nan))
    ]
    labels = [name for name in X.columns.difference(numbers.columns, sort=False) if _is_suspect(X[name])]
    asked = (name for name in [*labels, *suspects] if name not in named)
    return {name: role for name in asked if (role := role_of(name, X[name]))}


def _is_suspect(labels: pd.Series) -> bool:
    """A quick screen: a few labels make an ordinary feature, unless they are named as ids or hold dates."""
    distinct = labels.unique()
    named = len(distinct) > 10 or SUBJECT_NAME.search(str(labels.name))
    return bool(named or any(re.search(r"\d\W\w+\W\d", str(label)) for label in distinct))


def _repeated_ids(table: Table, left_out: list[str], ids: list[str]) -> list[pd.Series]:
    """Leaving such a column out does not make its rows independent."""
    found = []
    for name in left_out if len(left_out) <= HEAD else [*filter(SUBJECT_NAME.search, left_out), *ids]:
        column = table.labels(name).rename(name)
        column = column.mask(column.isin(["", *table.markers]))
        if (name in ids and column.dropna().duplicated().any()) or role_of(name, column) == "repeated id":
            found.append(column)
    return found
