"""The decorator of every numba kernel: cached on disk, and free of the interpreter lock."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])
# Reordering sums lets loops vectorise. Infinities and NaN keep their meaning.
OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
}


class _CompileNotice(event.Listener):
    """Explains the pause, once, when one of our kernels is not in the cache."""

    def __init__(self) -> None:
        self.kernels: set[object] = set()
        self.given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"] in self.kernels:
            self.given = True
            print(
                "knockoff-plugins: compiling numerical kernels at first use (a few seconds).", file=sys.stderr
            )

    def on_end(self, ended: Any) -> None:
        pass


_NOTICE = _CompileNotice()
event.register("numba:compile", _NOTICE)


def kernel(function: F) -> F:
    """Compile at first call. Kernels that call each other must share a file, or the cache goes stale."""
    try:
        compiled = numba.njit(cache=True, **OPTIONS)(function)
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        compiled = numba.njit(**OPTIONS)(function)
    _NOTICE.kernels.add(compiled)
    return cast(F, compiled)
