"""The thread budget, and repeated work through joblib."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from numbers import Integral
from typing import Any, TypeVar

import joblib
from threadpoolctl import threadpool_limits

from .errors import InputError
from .progress import progress

T = TypeVar("T")
CORES = joblib.cpu_count()


def thread_budget(n_jobs: int | None) -> int:
    """The number of cores to use: all for None or -1, all but one for -2, and so on."""
    if n_jobs is None:
        return CORES
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    return min(n_jobs, CORES) if n_jobs > 0 else max(1, CORES + 1 + n_jobs)


def limited(threads: int) -> AbstractContextManager[Any]:
    """Keeps BLAS and OpenMP within `threads` cores."""
    return threadpool_limits(threads) if threads < CORES else nullcontext()


def repeat(job: Callable[[int, int], T], times: int, threads: int, label: str) -> list[T]:
    """``job(index, threads)`` for each index, in order, on the active joblib backend."""
    if times == 1:
        return [job(0, threads)]
    with limited(1):
        run = joblib.Parallel(n_jobs=threads, prefer="threads", return_as="generator")
        return list(progress(run(joblib.delayed(job)(index, 1) for index in range(times)), label, times))
