"""The decorator of every numba kernel: cached on disk, and free of the interpreter lock."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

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
        self.said: set[str] = set()

    def say_once(self, text: str, topic: str) -> None:
        if topic not in self.said:
            self.said.add(topic)
            print(f"knockoff-plugins: {text}.", file=sys.stderr)

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"] in self.kernels:
            self.say_once("compiling numerical kernels at first use (a few seconds)", "pause")

    def on_end(self, ended: Any) -> None:
        pass


_NOTICE = _CompileNotice()
event.register("numba:compile", _NOTICE)


class _OptionalCache(FunctionCache):
    """A cache that only saves time: a full disk or a damaged file costs a compilation, and stops no run."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first set up its whole compiler, which takes longer than a small analysis. Compiled code
        # needs only the allocator, and for sets and dictionaries the hash secrets.
        try:
            import_module("numba.cpython.hashing")
            rtsys.initialize(context)
            return self._load_overload(signature, context)
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *entry: Any) -> None:
        try:
            super().save_overload(*entry)
        except Exception as error:
            _NOTICE.say_once(f"cannot keep compiled kernels in {self.cache_path}: {error}", "cache")


def kernel(function: F) -> F:
    """Compile at first call. Kernels that call each other must share a file, or the cache goes stale."""
    compiled = numba.njit(**OPTIONS)(function)
    with suppress(RuntimeError):  # neither the install nor the user's cache folder is writable
        compiled._cache = _OptionalCache(function)
    _NOTICE.kernels.add(compiled)
    return cast(F, compiled)
