"""Notes that any plugin can add to the result of the run that called it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_NOTES: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def note(*texts: str) -> None:
    """Add sentences to the result's notes, once each. Call it on the thread that called the plugin."""
    notes = _NOTES.get()
    if notes is not None:
        notes.extend(text for text in dict.fromkeys(texts) if text not in notes)


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """The list that gets the notes made within the block."""
    notes: list[str] = []
    token = _NOTES.set(notes)
    try:
        yield notes
    finally:
        _NOTES.reset(token)
