"""The thread budget, and repeated work on threads or on a cluster."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from contextvars import ContextVar
from functools import lru_cache, partial
from importlib.util import find_spec
from numbers import Integral
from typing import Any, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

from ..errors import InputError, KnockoffError
from .progress import progress

T = TypeVar("T")
CORES = joblib.cpu_count()
# What a library reads when it loads. Only these can limit one that loads in the middle of a job.
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS")


def thread_budget(n_jobs: int | None) -> int:
    """The number of cores to use: all for None or -1, all but one for -2, and so on."""
    if n_jobs is None:
        return CORES
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    return min(n_jobs, CORES) if n_jobs > 0 else max(1, CORES + 1 + n_jobs)


@lru_cache(maxsize=1)
def _scan(modules_loaded: int) -> ThreadpoolController:
    return ThreadpoolController()


def _pool_sizes(api: str) -> dict[str, int]:
    """The threads of each loaded library. The slow scan is repeated only after an import."""
    libraries = _scan(len(sys.modules)).select(user_api=api).lib_controllers
    return {library.filepath: library.num_threads for library in libraries}


def _resize_pools(sizes: dict[str, int]) -> None:
    for library in _scan(len(sys.modules)).lib_controllers:
        if library.filepath in sizes:
            library.set_num_threads(sizes[library.filepath])
    # Resizing makes this thread OpenBLAS's only controller; leaving a limit's block lets others in again.
    with _scan(len(sys.modules)).select(filepath=[]).limit():
        pass


class _ProcessLimit:
    """BLAS and the environment belong to the whole process: the strictest limit in force holds."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.limits: list[int] = []
        self.sizes: dict[str, int] = {}
        self.variables: dict[str, str | None] = {}

    def add(self, threads: int) -> None:
        with self.lock:
            if not self.limits:
                self.sizes = _pool_sizes("blas")
                self.variables = {name: os.environ.get(name) for name in THREAD_VARIABLES}
            self.limits.append(threads)
            self._apply()

    def remove(self, threads: int) -> int:
        """Lift one limit. Returns the size due to a library that loaded under it."""
        with self.lock:
            self.limits.remove(threads)
            return self._apply()

    def _apply(self) -> int:
        limit = min(self.limits, default=sys.maxsize)
        usual = min(limit, max(self.sizes.values(), default=CORES))
        _resize_pools({path: min(limit, self.sizes.get(path, usual)) for path in _pool_sizes("blas")})
        for name, original in self.variables.items():
            _set_variable(name, str(usual) if self.limits else original)
        return usual


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    elif os.environ.get(name) != value:
        os.environ[name] = value


_PROCESS = _ProcessLimit()
_CLUSTER: ContextVar[Any] = ContextVar("cluster", default=None)


@contextmanager
def limited(threads: int) -> Iterator[None]:
    """Keeps BLAS and OpenMP within `threads` cores, even those that load meanwhile. Raises no limit."""
    with _cluster_kept_for_repeat(), _pools_limited(threads) if threads < CORES else nullcontext():
        yield


@contextmanager
def _pools_limited(threads: int) -> Iterator[None]:
    openmp = _pool_sizes("openmp")  # Each thread has its own.
    _PROCESS.add(threads)
    try:
        _resize_pools({path: min(threads, size) for path, size in openmp.items()})
        yield
    finally:
        usual = _PROCESS.remove(threads)
        _resize_pools({path: openmp.get(path, usual) for path in _pool_sizes("openmp")})


@contextmanager
def _cluster_kept_for_repeat() -> Iterator[None]:
    """Otherwise a plugin's own joblib calls, such as one for each tree, would go to the cluster."""
    backend, _ = get_active_backend()
    if not hasattr(backend, "client"):
        yield
        return
    with _cluster_set(backend), joblib.parallel_config(backend="threading"):
        yield


@contextmanager
def _cluster_set(backend: Any) -> Iterator[None]:
    token = _CLUSTER.set(backend)
    try:
        yield
    finally:
        _CLUSTER.reset(token)


def repeat(job: Callable[[int, int], T], times: int, threads: int, label: str) -> list[T]:
    """``job(index, threads)`` for each index, in order: on threads, or on the active joblib backend."""
    if times == 1:
        return [job(0, threads)]
    task = partial(_on_one_core, job)
    backend = _CLUSTER.get() or get_active_backend()[0]
    if hasattr(backend, "client"):
        from .cluster import run_on_dask

        results = run_on_dask(backend, task, times)
    else:
        run = joblib.Parallel(n_jobs=threads, prefer="threads", return_as="generator")
        results = run(joblib.delayed(task)(index) for index in range(times))
    with closing(results):
        return list(progress(results, label, times))


def _on_one_core(job: Callable[[int, int], T], index: int) -> T:
    with joblib.parallel_config(backend="sequential"), _cluster_set(None), limited(1):
        return job(index, 1)


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Within this block, draws and calibration runs go to a Dask cluster.

    Parameters
    ----------
    address
        The scheduler's, such as ``"tcp://127.0.0.1:8786"``.
    """
    if find_spec("distributed") is None:
        raise KnockoffError("A cluster needs Dask: pip install 'knockoff-plugins[dask]'")
    from .cluster import connect

    with connect(address) as client, joblib.parallel_config(backend="dask", client=client):
        yield
