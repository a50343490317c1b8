"""A survival response as people code it: which column is the time, and which status is an event."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from ..errors import InputError, Remedy, listing
from .marks import plain, shown
from .table import Table

EVENT_WORDS = {"dead", "deceased", "died", "death", "event", "yes", "true", "relapse", "recurred", "failed"}
CENSORED_WORDS = {"alive", "living", "censored", "no event", "no", "false"}


def read_survival(table: Table, event: Any, notes: list[str]) -> Table:
    """Time, then 1 for an observed event and 0 for a censored time."""
    first, second = (np.unique(column[~np.isnan(column)]) for column in table.values.T)
    if 1 not in table.levels and (0 in table.levels or len(first) <= 2 < len(second)):
        table = table.on_columns([1, 0])
    time, status = table.values.T
    if 0 in table.levels:
        raise InputError("A y with two columns is a survival response, but neither holds numeric times.")
    if (time < 0).any():
        raise InputError("The survival times in y must not be negative.")
    codes = np.unique(status[~np.isnan(status)])
    labels = [shown(each) for each in (table.levels[1][codes.astype(int)] if table.levels else codes)]
    observed = _usual_events(labels) if event is None else _named_events(labels, event, table.names[1])
    if observed is None:
        raise InputError(
            f"A y with two columns is a survival response, and its status {table.names[1]!r} holds "
            f"{listing(map(repr, labels))}. Say which value is the event; the others count as censored.",
            Remedy("event", None),
        )
    if [plain(label) for label in labels] != observed.astype(float).tolist():
        events, censored = ([repr(labels[k]) for k in np.flatnonzero(kind)] for kind in (observed, ~observed))
        notes.append(
            f"In {table.names[1]!r}, {listing(events) or 'no value'} was read as the event, and "
            f"{listing(censored) or 'no value'} as censored."
        )
    indicator = np.where(np.isnan(status), np.nan, np.isin(status, codes[observed]))
    return Table(np.column_stack([time, indicator]), table.names, {})


def _named_events(labels: list[Any], event: Any, name: Any) -> np.ndarray:
    values, wanted = [plain(label) for label in labels], list(event) if np.ndim(event) else [event]
    for each in wanted:
        if plain(each) not in values:
            raise InputError(
                f"The status {name!r} never has the value {each!r}: {listing(map(repr, labels))}."
            )
    return np.array([value in map(plain, wanted) for value in values])


def _usual_events(labels: list[Any]) -> np.ndarray | None:
    """Which labels are events under a coding with one reading: 0/1, R's 1/2, "1:DECEASED", or plain words."""
    values = [plain(label) for label in labels]
    if set(values) == {1, 2}:
        return np.array([value == 2 for value in values])
    readings = [_reading(value) for value in values]
    return None if None in readings else np.array(readings)


def _reading(value: Any) -> bool | None:
    if isinstance(value, float):
        return {0.0: False, 1.0: True}.get(value)
    number, words = re.fullmatch(r"(?s)(?:([01])\s*[:=]\s*)?(.*)", value.lower()).groups()  # type: ignore[union-attr]
    if words in EVENT_WORDS | CENSORED_WORDS:
        return words in EVENT_WORDS
    return None if number is None else number == "1"
