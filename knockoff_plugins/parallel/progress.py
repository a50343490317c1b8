"""Progress bars: for long work, on a terminal or in a notebook, and silent otherwise."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def is_watched() -> bool:
    """Whether a person can see what this thread writes to standard error."""
    on_screen = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return on_screen and threading.current_thread() is threading.main_thread()


def progress(steps: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """`steps`, with a bar that appears after a second."""
    if not is_watched():
        return steps
    from tqdm import tqdm

    return tqdm(steps, desc=label, total=total, delay=1.0, leave=False)
