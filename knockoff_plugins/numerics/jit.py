"""The decorator of every numba kernel: cached on disk, and free of the interpreter lock."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])
# Reordering sums lets loops vectorise. Infinities and NaN keep their meaning.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: F) -> F:
    """Compile at first call. Kernels that call each other must share a file, or the cache goes stale."""
    return cast(F, numba.njit(cache=True, nogil=True, fastmath=FAST_MATH, error_model="numpy")(function))
