"""Refuses work that cannot fit in memory, before it starts."""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from ..errors import LimitError

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For each version of Linux's control groups: its controller, which is also its folder, and its limit's file.
LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
# Asking the system takes longer than a job below this many bytes.
TRIFLING = 2**25


@cache
def cgroup_bytes() -> float:
    """The limit of a container or a scheduler: the least on this process's control group and those above."""
    limits = [float("inf")]
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []:
        _, controller, path = line.split(":", 2)
        for group in [Path(path), *Path(path).parents] if controller in LIMIT_FILES else []:
            with suppress(OSError, ValueError):  # hidden by a container, or "max"
                limits.append(
                    int(Path(f"{CGROUPS}/{controller}/{group}/{LIMIT_FILES[controller]}").read_text())
                )
    return min(limits)


def memory_limit() -> tuple[float, str]:
    """The most bytes that a job can get, and what sets that."""
    limits = [
        (psutil.virtual_memory().total, "this machine has"),
        (cgroup_bytes(), "this container or job has"),
    ]
    process = psutil.Process()
    if hasattr(process, "rlimit") and (most := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        limits.append((max(0, most - process.memory_info().vms), "ulimit -v leaves"))
    return min(limits)


def require_memory(floats: float, task: str, alternative: str) -> None:
    """Raise if `task`, which holds this many 8-byte numbers at once, cannot fit."""
    if 8 * floats < TRIFLING:
        return
    most, cause = memory_limit()
    if 8 * floats > most:
        raise LimitError(
            f"{task} needs about {8 * floats / 1e9:,.1f} GB of memory, and {cause} {most / 1e9:,.1f} GB. "
            f"{alternative}"
        )
