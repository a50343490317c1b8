"""Rows that need a process of their own: start-up, and the largest tables with their peak memory."""

import compileall
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import designs
import numpy as np
import pandas as pd
import psutil
from resume import RESULTS

import knockoff_builtin
import knockoff_genetics
import knockoff_plugins as kp
import knockoff_r
from knockoff_plugins.cli.dispatch import INTERRUPTED
from knockoff_r.installation import find_r

from .clock import Row, Timing, best_of, scaled, seconds_of
from .data import Data, hiv

RELEASED = "c55b76b"
KNOCKOFFS = Path(sys.executable).with_name("knockoffs")
R_SCRIPT = """
table <- read.csv(commandArgs(TRUE)[1])
print(knockoff::knockoff.filter(as.matrix(table[names(table) != "y"]), table$y))
"""


def _run(*command, **settings):
    done = subprocess.run(command, capture_output=True, text=True, **settings)
    if done.returncode:
        raise RuntimeError(f"status {done.returncode}: {done.stderr.strip()[-300:]}")
    return done.stdout


@cache
def _compile_sources():
    """As pip does on installing. A checkout may have no bytecode, or be told to write none."""
    for package in (kp, knockoff_builtin, knockoff_genetics, knockoff_r):
        compileall.compile_dir(Path(package.__file__).parent, quiet=1)


def whole_command(*arguments, **limits):
    """One run of `knockoffs`, with its peak memory as read every 20 ms."""
    _compile_sources()
    start, peak = time.perf_counter(), 0
    with psutil.Popen([KNOCKOFFS, *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"status {process.returncode}")
    return Timing(time.perf_counter() - start, megabytes=peak / 1e6, **limits)


def _process_seconds(*command, env=None):
    """After one untimed run, which fills the caches."""
    _compile_sources()
    _run(*command, env=env)
    return best_of(lambda: seconds_of(lambda: _run(*command, env=env)))


def write_table(X, y, folder):
    """Write a CSV file, and give the arguments of `knockoffs select` that read it."""
    path, survival = Path(folder, "table.csv"), np.ndim(y) > 1
    response = dict(zip(["time", "event"], np.array(y, float).T, strict=True)) if survival else {"y": y}
    pd.concat([pd.DataFrame(X).add_prefix("x"), pd.DataFrame(response)], axis=1).to_csv(path, index=False)
    return [str(path), *(["--time", "time", "--event", "event"] if survival else ["--target", "y"])]


def start_up(*command):
    return Timing(_process_seconds(*command), limit_seconds=0.3)


@cache
def released():
    """The environment in which a process imports version 0.1.0, installed from this repository's history."""
    folder, source = RESULTS / "released", f"git+{Path(__file__).resolve().parents[2].as_uri()}@{RELEASED}"
    if not folder.exists():
        _run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, source)
    return {**os.environ, "PYTHONPATH": str(folder)}


def select_on_hiv(peer):
    data = hiv()
    with tempfile.TemporaryDirectory() as folder:
        arguments, script = write_table(data.X, data.y, folder), Path(folder, "select.R")
        script.write_text(R_SCRIPT)
        ours = _process_seconds(KNOCKOFFS, "select", *arguments)
        if peer == "Rscript":
            return Timing(ours, peer, _process_seconds(find_r().rscript, script, arguments[0]), goal=1)
        return Timing(ours, peer, _process_seconds(KNOCKOFFS, "select", *arguments, env=released()), goal=1.5)


def select_on_mixed_table():
    design = designs.Design(designs.ar(3000, 80, 0.5), 15, 8, missing=0.05, categorical=4)
    X, y, _ = design.draw(np.random.default_rng(0))
    with tempfile.TemporaryDirectory() as folder:
        return Timing(_process_seconds(KNOCKOFFS, "select", *write_table(X, y, folder)), limit_seconds=15)


def first_run(make_data):
    """With an empty cache of compiled kernels. The time includes the run itself."""
    data = make_data()
    _compile_sources()
    with tempfile.TemporaryDirectory() as folder:
        command = KNOCKOFFS, "select", *write_table(data.X, data.y, folder)
        ours, theirs = (
            seconds_of(partial(_run, *command, env={**env, "NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder)}))
            for env in (os.environ, released())
        )
    return Timing(ours, "0.1.0", theirs, goal=1)


def at_scale(n, p, design, statistic, goal, **limits):
    """One call in a process of its own, and with a `goal` the same call of version 0.1.0.

    Each runs twice. On a virtual machine, whichever comes first waits for the host to provide the memory.
    """
    data = Data(n, p, design=design)
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "X.npy"), data.X)
        np.save(Path(folder, "y.npy"), data.y)
        del data
        command = sys.executable, Path(__file__).with_name("one_call.py"), folder, statistic
        seconds, megabytes = min(json.loads(_run(*command)) for _ in range(2))
        theirs = goal and min(json.loads(_run(*command, env=released()))[0] for _ in range(2))
    return Timing(seconds, goal and "0.1.0", theirs, goal=goal, megabytes=megabytes, **limits)


def interrupted(n, p):
    """The longest that the command goes on after Ctrl-C, at five moments of its run."""
    data, waits = Data(n, p), []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.parquet")
        pd.DataFrame(data.X).add_prefix("x").assign(y=data.y).to_parquet(path)
        command = KNOCKOFFS, "select", path, "--target", "y"
        whole = _process_seconds(*command)
        for share in (0.2, 0.35, 0.5, 0.65, 0.8):
            heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores Ctrl-C
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=heed) as process:
                time.sleep(share * whole)
                process.send_signal(signal.SIGINT)
                waits.append(seconds_of(process.wait))
            if process.returncode not in (INTERRUPTED, -signal.SIGINT):
                raise RuntimeError(f"status {process.returncode}: Ctrl-C is not what ended the run")
    return Timing(max(waits), limit_seconds=1)


def rows(scale):
    def large(name, n, p, goal=None, statistic="auto", design="AR(1)", **limits):
        n, p = (round(n * scale), p) if n > p else (n, round(p * scale))
        return Row(
            "scale", f"{name}, {n:,} × {p:,}", partial(at_scale, n, p, design, statistic, goal, **limits)
        )

    starts = {
        "import knockoff_plugins": partial(start_up, sys.executable, "-c", "import knockoff_plugins"),
        "knockoffs --help": partial(start_up, KNOCKOFFS, "--help"),
        "knockoffs select, HIV table, beside R": partial(select_on_hiv, "Rscript"),
        "knockoffs select, HIV table, beside 0.1.0": partial(select_on_hiv, "0.1.0"),
        "knockoffs select, 3,000 × 80 with text and missing cells": select_on_mixed_table,
        "First run, HIV table": partial(first_run, hiv),
    }
    thrice_the_table = 3 * 8 * 500_000 * 200 / 1e6
    return [
        *(Row("start-up", name, run) for name, run in starts.items()),
        large("Default call", 1000, 1000, 1),
        large("Default call", 3000, 1000, 1),
        *(
            large(name, n, p, 2.5, design=design, limit_megabytes=megabytes)
            for name, design in (("Default call", "AR(1)"), ("Default call on genotypes", "genotypes"))
            for n, p, megabytes in ((1000, 20_000, 4000), (500_000, 200, thrice_the_table))
        ),
        *(
            Row("scale", "Stopping on Ctrl-C, {:,} × {:,}".format(*size), partial(interrupted, *size))
            for size in (scaled(1000, 20_000, scale), scaled(300_000, 200, scale))
        ),
        large("DeepPINK", 1000, 3000, statistic="deeppink", limit_seconds=60, limit_megabytes=2000),
    ]
