"""Sends one job to a Dask cluster once, and runs it there many times.

joblib's Dask backend names the cluster, but the tasks go through its client directly. Its own dispatch loses
scattered data with the worker that held it, and waits for ever on a task that keeps killing workers.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import cloudpickle
import dask
from distributed import Client, KilledWorker

from ..errors import InputError, KnockoffError, PluginError

T = TypeVar("T")
CONNECT_SECONDS = 10


def connect(address: str) -> Client:
    """A client of the scheduler at `address`."""
    if not isinstance(address, str) or not address.strip():
        raise InputError(f"A scheduler's address looks like 'tcp://127.0.0.1:8786', not {address!r}.")
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address!r}: {error}") from error


def run_on_dask(backend: Any, task: Callable[[int], T], times: int) -> Generator[T, None, None]:
    """``task(index)`` for each index, in order. Closing the generator cancels what is left."""
    client, placement = backend.client, backend.submit_kwargs
    try:
        backend.effective_n_jobs(-1)
    except TimeoutError as error:
        raise KnockoffError("The Dask cluster has no workers. Start some, and try again.") from error
    # As a task, the parcel stays with the scheduler, which can send it again if its holders die.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
        parcel = client.submit(Parcel, _pickled(task), pure=False, **placement)
    futures = client.map(Parcel.run, [parcel] * times, range(times), pure=False, **placement)
    try:
        with backend.retrieval_context():  # A caller that is itself a Dask task frees its thread to wait.
            for future in futures:
                yield future.result()
    except KilledWorker as error:
        raise KnockoffError(
            "One job killed every Dask worker that tried it. They may lack memory, or a plugin may crash."
        ) from error
    except CancelledError as error:
        raise KnockoffError(f"The Dask cluster dropped the work: {error}") from error
    finally:
        for future in [*futures, parcel]:
            future.release()


@dataclass
class Parcel:
    """A pickled task, with its data. It travels as bytes, and each worker opens it once."""

    content: bytes

    @cached_property
    def task(self) -> Callable[[int], Any]:
        try:
            return cloudpickle.loads(self.content)
        except Exception as error:
            raise PluginError(
                f"A Dask worker cannot load the job: {error!r}. Give it this machine's Python and packages."
            ) from error

    def run(self, index: int) -> Any:
        return self.task(index)

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self.content,)

    def __sizeof__(self) -> int:
        return 2 * len(self.content)


def _pickled(task: object) -> bytes:
    try:
        return cloudpickle.dumps(task)
    except Exception as error:
        raise PluginError(
            f"The job cannot be sent to the cluster: {error!r}. Plugins and options must pickle."
        ) from error
