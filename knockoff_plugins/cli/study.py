"""The flags that say how a study was designed, and the data that they describe."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import InputError
from .data import COLUMNS
from .names import BESIDE, columns_of, find_column, lookalikes, match_columns
from .remedies import with_later_faults
from .settings import OPTION, input_files, key_and_value


def add_structure_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `structure_settings` reads."""
    add = parser.add_argument_group("groups and covariates").add_argument
    add("--covariates", **COLUMNS, help="always adjust for these columns, and never select them")
    add("--groups", metavar="auto|FILE", help="cluster correlated columns, or read rows of: column, group")
    one = {**OPTION, "metavar": "LABEL=COLUMNS"}
    add("--group", **one, type=key_and_value, help="one group, such as 'diet=fat,sugar_*'; may be repeated")
    add = parser.add_argument_group("design of the study").add_argument
    add("--clusters", **COLUMNS, help="rows that agree in these belong together: a subject, family or site")
    add("--independent", action="store_true", help="rows are independent, though they seem not to be")
    add("--weights", metavar="COLUMN", help="sampling weights")
    add("--exposure", metavar="COLUMN", help="of a count: the time or size that it was counted over")
    add(
        "--composition", nargs="*", metavar="COLUMN", help="these are parts of a whole (default: all numbers)"
    )
    add("--no-composition", action="store_true", help="take shares that sum to one as they are")
    add(
        "--event-value",
        nargs="+",
        metavar="VALUE",
        help="the status that means an event; others are censored",
    )


def load_study(
    args: argparse.Namespace, notes: list[str], target_required: bool
) -> tuple[Any, Any, dict[str, Any]]:
    """X, y and the keywords that describe them. `notes` takes what was done in reading."""
    from .loading import load

    data = load(args, notes, target_required)
    X, settings = data.X, structure_settings(args, list(data.X.columns))
    if data.subject is not None and settings["clusters"] is None:
        notes.append(
            f"{data.subject.name!r} is an id with repeats, so rows that share it form a cluster. "
            "If they are independent, add --independent."
        )
        X, settings["clusters"] = X.join(data.subject), [data.subject.name]
    return X, data.y, settings


@contextmanager
def all_faults_at_once(
    parser: argparse.ArgumentParser, argv: list[str], notes: list[str], *, with_response: bool
) -> Iterator[None]:
    """Extend an error about the data with the faults behind it, and with the notes on how it was read."""

    def check(mended: list[str]) -> None:
        from ..pipeline.settings import Settings

        args = parser.parse_args(mended)
        if not all(path.is_file() for path in input_files(args)):
            return  # A pipe can be read only once.
        notes.clear()
        X, y, described = load_study(args, notes, with_response)
        settings = Settings(response=args.response if with_response else "auto", **described)
        settings.dataset(X, y, with_response=with_response)

    try:
        yield
    except InputError as first:
        error = with_later_faults(first, argv, check)
        for note in notes:
            error.add_note(note)
        raise error from first


def structure_settings(args: argparse.Namespace, names: list[str]) -> dict[str, Any]:
    """The keywords that describe a table with these columns."""
    if args.clusters and args.independent:
        raise InputError("Give --clusters or --independent, not both.")
    if args.no_composition and args.composition is not None:
        raise InputError("Give --composition or --no-composition, not both.")
    parts = True if args.composition == [] else columns_of(args, "composition", names) or None
    settings: dict[str, Any] = {flag: columns_of(args, flag, names) or None for flag in BESIDE}
    return settings | {
        "groups": _groups(args, names),
        "clusters": False if args.independent else settings["clusters"],
        "composition": False if args.no_composition else parts,
        "event": args.event_value,
        "missing": _marks(args.missing),
        "not_missing": _marks(args.not_missing),
    }


def _groups(args: argparse.Namespace, names: list[str]) -> Any:
    if args.groups and args.group:
        raise InputError("Give --groups or --group, not both.")
    pairs = [(label, name) for label, text in args.group for name in match_columns("--group", [text], names)]
    if args.groups not in (None, "auto"):
        pairs = _read_groups(Path(args.groups), names)
    members: dict[str, list[str]] = {}
    for label, name in pairs:
        members.setdefault(label, []).append(name)
    return "auto" if args.groups == "auto" else members or None


def _marks(texts: list[str]) -> list[Any] | None:
    """Marks for the library, in which COLUMN=MARK is a mapping."""
    parts = (text.rpartition("=") for text in texts)
    return [
        {name: mark} if name else text for text, (name, _, mark) in zip(texts, parts, strict=True)
    ] or None


def _read_groups(path: Path, names: list[str]) -> list[tuple[str, str]]:
    """Pairs of label and column. The file may have a header, and a column without a label stands alone."""
    from .readers.layout import Dialect
    from .readers.tables import open_table, reading

    with reading(path):
        table, known = open_table(path, Dialect(header=False)), set(names)
        if len(table.names) != 2:
            raise InputError("A file for --groups has two columns: a column's name, then its group.")
        rows = list(zip(*map(table.labels, table.names), strict=True))
        return [
            (label, name if name in known else find_column("--groups", name, names))
            for name, label in rows[not lookalikes(rows[0][0], names) :]
            if label
        ]
