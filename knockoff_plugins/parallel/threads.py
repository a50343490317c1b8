"""The thread budget of a call, and holding libraries to it."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from numbers import Integral

import joblib
import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)
from threadpoolctl import ThreadpoolController

from ..errors import InputError
from .backend import cluster_set_aside

CORES = joblib.cpu_count()


def thread_budget(n_jobs: int | None) -> int:
    """The number of cores to use: all for None or -1, all but one for -2, and so on."""
    if n_jobs is None:
        return CORES
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    return min(n_jobs, CORES) if n_jobs > 0 else max(1, CORES + 1 + n_jobs)


@lru_cache(maxsize=1)
def _libraries(modules_loaded: int) -> ThreadpoolController:
    """The slow scan for libraries is repeated only after an import."""
    return ThreadpoolController()


@contextmanager
def limited(threads: int) -> Iterator[None]:
    """Keeps the loaded BLAS and OpenMP libraries within `threads` cores. Raises no limit."""
    with cluster_set_aside(), _lowered(threads) if threads < CORES else nullcontext():
        yield


@contextmanager
def _lowered(threads: int) -> Iterator[None]:
    # BLAS has one setting a process. A nested or overlapping block that finds it low must not restore it.
    libraries = _libraries(len(sys.modules))
    above = [each.filepath for each in libraries.lib_controllers if each.num_threads > threads]
    with libraries.select(filepath=above).limit(limits=threads):
        yield
