"""Which Dask cluster, if any, the caller has chosen through joblib."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import joblib
from joblib.parallel import get_active_backend

_SET_ASIDE: ContextVar[Any] = ContextVar("cluster", default=None)


def active_cluster() -> Any:
    """joblib's Dask backend, or None."""
    backend = _SET_ASIDE.get() or get_active_backend()[0]
    return backend if hasattr(backend, "client") else None


@contextmanager
def cluster_set_aside() -> Iterator[None]:
    """Keeps the cluster for `repeat`. A plugin's own joblib calls, such as one for each tree, stay here."""
    backend, _ = get_active_backend()
    if not hasattr(backend, "client"):
        yield
        return
    token = _SET_ASIDE.set(backend)
    try:
        with joblib.parallel_config(backend="threading"):
            yield
    finally:
        _SET_ASIDE.reset(token)
