"""Repeated work, on threads or on a cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from importlib.util import find_spec
from typing import TypeVar

import joblib

from ..errors import KnockoffError
from .backend import active_cluster
from .progress import progress
from .threads import limited

T = TypeVar("T")


def repeat(job: Callable[[int, int], T], times: int, threads: int, label: str) -> list[T]:
    """``job(index, threads)`` for each index, in order: on threads, or on the active joblib backend."""
    if times == 1:
        return [job(0, threads)]
    task = partial(_on_one_core, job)
    with limited(1):
        if (cluster := active_cluster()) is not None:
            from .cluster import run_on_dask

            results = run_on_dask(cluster, task, times)
        else:
            run = joblib.Parallel(n_jobs=threads, prefer="threads", return_as="generator")
            results = run(joblib.delayed(task)(index) for index in range(times))
        with closing(results):
            return list(progress(results, label, times))


def _on_one_core(job: Callable[[int, int], T], index: int) -> T:
    # OpenMP's limit belongs to each thread, and a worker process has its own BLAS.
    with joblib.parallel_config(backend="sequential"), limited(1):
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
