"""Measures time and memory, and holds what a row found."""

import contextlib
import ctypes
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import psutil

REPEATS, REPEAT_SECONDS = 5, 1.0


@dataclass(frozen=True)
class Timing:
    """One row's result. `goal` is a ratio over the peer; the limits are absolute."""

    seconds: float | None = None
    peer: str | None = None
    peer_seconds: float | None = None
    peer_stopped: bool = False
    goal: float | None = None
    limit_seconds: float | None = None
    megabytes: float | None = None
    limit_megabytes: float | None = None
    refusal: str | None = None
    error: str | None = None

    @property
    def ratio(self):
        return self.peer_seconds / self.seconds if self.peer else None

    @property
    def margin(self):
        """The factor by which the tightest goal is beaten: below 1 if it is missed, infinite without one."""
        pairs = [
            (self.ratio, self.goal),
            (self.limit_seconds, self.seconds),
            (self.limit_megabytes, self.megabytes),
        ]
        return 0 if self.error else min((a / b for a, b in pairs if a and b), default=float("inf"))

    @property
    def verdict(self):
        if self.error:
            return "ERROR"
        return "MISSED" if self.margin < 1 else "met" if self.margin < float("inf") else ""


@dataclass(frozen=True)
class Row:
    """Something to time, under a name that the command's filters match."""

    part: str
    name: str
    run: Callable[[], Timing]


class OutOfTime(BaseException):
    """Not an Exception, so that no peer catches it."""


def scaled(n, p, scale):
    """The size at a scale, kept large enough for every method and on the same side of n = 2p."""
    p_scaled = max(round(p * scale), min(p, 20))
    return max(round(n * p_scaled / p), min(n, 60)), p_scaled


def seconds_of(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def best_of(timed):
    """The least of up to five timings, or of one if that is slow. `timed` returns its own seconds."""
    times = [timed()]
    while len(times) < REPEATS and sum(times) < REPEAT_SECONDS:
        times.append(timed())
    return min(times)


def seconds(function, *arguments, **keywords):
    """After a warm-up."""
    call = partial(function, *arguments, **keywords)
    call()
    return best_of(partial(seconds_of, call))


@contextlib.contextmanager
def time_limit(seconds):
    """Raises OutOfTime in the block."""

    def stop(*_):
        raise OutOfTime

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def seconds_and_megabytes(function):
    """The time of one call, and the most that resident memory rose during it, read every 5 ms."""
    with contextlib.suppress(AttributeError):  # glibc keeps freed memory, which would hide the rise
        ctypes.CDLL(None).malloc_trim(0)
    process, done = psutil.Process(), threading.Event()
    readings = [process.memory_info().rss]

    def watch():
        while not done.wait(0.005):
            readings.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    try:
        seconds = seconds_of(function)
    finally:
        done.set()
    return seconds, (max(*readings, process.memory_info().rss) - readings[0]) / 1e6
