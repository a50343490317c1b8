"""One persistent process that runs R, which keeps R's libraries, crashes and ``quit()`` from the caller."""

from __future__ import annotations

import math
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
import warnings
import weakref
from collections.abc import Mapping
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from knockoff_plugins import InputError, KnockoffError, KnockoffWarning
from knockoff_plugins.toolkit import thread_budget

from .installation import find_r, unavailable


class RError(KnockoffError):
    """R is missing, raised an error, crashed or ran out of time."""


class RWarning(KnockoffWarning):
    """A warning that R issued."""


class Worker:
    """A running worker. It ends when stopped, when dropped, or with this process."""

    def __init__(self) -> None:
        r, reason = find_r(), unavailable()
        if r is None or reason:
            raise RError(f"The R bridge {reason}")
        # R cannot remove its temporary folder when it is killed, so that folder goes inside one of ours.
        scratch = tempfile.TemporaryDirectory(prefix="knockoff-r-")
        self.process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("embedded.py")), str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**r.environment(), "TMPDIR": scratch.name},
            start_new_session=True,
        )
        self.stop = weakref.finalize(self, _end, self.process, scratch)

    def ask(self, request: dict[str, Any], timeout: float | None) -> dict[str, Any]:
        """R's answer. Whatever interrupts the exchange also ends the worker, which would be out of step."""
        answers: list[dict[str, Any]] = []
        exchange = threading.Thread(target=_exchange, args=(self.process, request, answers), daemon=True)
        deadline = time.monotonic() + (timeout or math.inf)
        try:
            exchange.start()
            # Short waits, because some libraries make blocking calls resume after Ctrl-C.
            while exchange.is_alive() and time.monotonic() < deadline:
                exchange.join(0.1)
            if answers:
                return answers[0]
            if exchange.is_alive():
                raise RError(f"R took more than {timeout} s and was stopped. The next call starts a new R.")
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(5)
            raise RError(f"R ended with status {self.process.returncode}. The next call starts a new R.")
        except BaseException:
            self.stop()
            raise


def _exchange(process: Any, request: dict[str, Any], answers: list[dict[str, Any]]) -> None:
    """Add the answer to `answers`, unless the worker ends or its pipes are closed first."""
    with suppress(EOFError, OSError, ValueError, pickle.UnpicklingError):
        pickle.dump(request, process.stdin, protocol=pickle.HIGHEST_PROTOCOL)
        process.stdin.flush()
        answers.append(pickle.load(process.stdout))


def _end(process: subprocess.Popen[bytes], scratch: tempfile.TemporaryDirectory[str]) -> None:
    with suppress(BrokenPipeError), process:
        _kill(process)
    scratch.cleanup()


def _kill(process: subprocess.Popen[bytes]) -> None:
    """Kill the worker, and any processes that R forked: they hold its pipes open."""
    if process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
        process.kill()


class Session:
    """Gives threads their turns at one worker, and replaces it when it has ended."""

    def __init__(self) -> None:
        self.turn = threading.Lock()
        self.worker: Worker | None = None

    def ask(self, request: dict[str, Any], timeout: float | None) -> dict[str, Any]:
        with self.turn:
            if self.worker is None or self.worker.process.poll() is not None:
                self.worker = Worker()
            return self.worker.ask(request, timeout)


# Keyed by process id, because a forked child must not share its parent's pipes.
_sessions: dict[int, Session] = {}


def call(
    function: str,
    *args: Any,
    options: Mapping[str, Any] | None = None,
    seed: int | None = None,
    timeout: float | None = None,
    n_jobs: int | None = None,
) -> Any:
    """Call an R function in the worker.

    Parameters
    ----------
    function
        R code for the function, such as ``"knockoff::create.solve_sdp"`` or ``"function(x) x + 1"``.
    args, options
        Its positional and named arguments: numbers, text, arrays, None, and lists and dicts of these.
        They travel as objects, and are never read as code.
    seed
        Given to ``set.seed`` first.
    timeout
        Seconds after which R is stopped. They include R's start, on the first call.
    n_jobs
        The cores that R's BLAS and ranger may use; all by default.

    Returns
    -------
    An array for a vector or matrix, a dict or list for a list, and None for NULL. A missing text is None.
    In a list with names, an item without one of its own goes under its position, from 0.

    Raises
    ------
    RError
        With R's message. R's warnings are issued as `RWarning`.
    """
    if timeout is not None and not (isinstance(timeout, Real) and float(timeout) > 0):
        raise InputError(f"timeout must be a positive number of seconds, not {timeout!r}.")
    request: dict[str, Any] = {
        "source": function,
        "options": options or None,
        "seed": seed,
        "threads": thread_budget(n_jobs),
    }
    request = {**_portable(request), "args": [_portable(each) for each in args]}
    answer = _sessions.setdefault(os.getpid(), Session()).ask(request, timeout)
    for message in answer["warnings"]:
        warnings.warn(f"R: {message}", RWarning, stacklevel=2)
    if "error" in answer:
        raise RError(f"R: {answer['error'][0]}")
    return answer["value"]


def r_seed(rng: np.random.Generator) -> int:
    """A seed that R accepts."""
    return int(rng.integers(2**31 - 1))


def _portable(value: Any) -> Any:
    """`value` as None, dicts, lists and arrays, which is all that the worker converts."""
    if value is None:
        return None
    if isinstance(value, Mapping):
        return {str(name): _portable(each) for name, each in value.items()}
    if isinstance(value, list | tuple) and not all(map(np.isscalar, value)):
        return [_portable(each) for each in value]
    array = np.asarray(value)
    if array.dtype.kind not in "biufU":
        raise InputError(
            f"R cannot be sent this {type(value).__name__}: it must hold numbers, booleans or text."
        )
    return array
