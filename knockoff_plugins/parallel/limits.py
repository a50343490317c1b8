"""Refuses work that cannot fit in memory, before it starts."""

from __future__ import annotations

from functools import cache

import psutil

from ..errors import LimitError


@cache
def machine_bytes() -> int:
    """The machine's physical memory."""
    return int(psutil.virtual_memory().total)


def require_memory(floats: float, task: str, alternative: str) -> None:
    """Raise if `task`, which holds this many 8-byte numbers at once, cannot fit."""
    if 8 * floats > machine_bytes():
        raise LimitError(
            f"{task} needs about {8 * floats / 1e9:,.0f} GB of memory, and this machine has "
            f"{machine_bytes() / 1e9:,.0f} GB. {alternative}"
        )
