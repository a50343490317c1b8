"""Rows that need a process of their own: start-up, and the largest tables with their peak memory."""

import json
import os
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import designs
import numpy as np
import pandas as pd

import knockoff_plugins as kp
from knockoff_r.installation import find_r

from .clock import Row, Timing, best_of, seconds_of
from .data import Data, hiv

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


def _process_seconds(*command):
    """After one untimed run, which fills the caches."""
    _run(*command)
    return best_of(lambda: seconds_of(lambda: _run(*command)))


def write_table(X, y, folder):
    """Write a CSV file, and give the arguments of `knockoffs select` that read it."""
    path, survival = Path(folder, "table.csv"), np.ndim(y) > 1
    response = {"time": y[:, 0], "event": y[:, 1]} if survival else {"y": y}
    pd.concat([pd.DataFrame(X).add_prefix("x"), pd.DataFrame(response)], axis=1).to_csv(path, index=False)
    return [str(path), *(["--time", "time", "--event", "event"] if survival else ["--target", "y"])]


def start_up(*command):
    return Timing(_process_seconds(*command), limit_seconds=0.3)


def select_on_hiv():
    data = hiv()
    with tempfile.TemporaryDirectory() as folder:
        arguments, script = write_table(data.X, data.y, folder), Path(folder, "select.R")
        script.write_text(R_SCRIPT)
        ours = _process_seconds(KNOCKOFFS, "select", *arguments)
        return Timing(ours, "Rscript", _process_seconds(find_r().rscript, script, arguments[0]), goal=1)


def select_on_mixed_table():
    design = designs.Design(designs.ar(3000, 80, 0.5), 15, 8, missing=0.05, categorical=4)
    X, y, _ = design.draw(np.random.default_rng(0))
    with tempfile.TemporaryDirectory() as folder:
        return Timing(_process_seconds(KNOCKOFFS, "select", *write_table(X, y, folder)), limit_seconds=15)


def first_run(make_data):
    """With an empty cache of compiled kernels. The time includes the run itself."""
    data = make_data()
    with tempfile.TemporaryDirectory() as folder:
        command = KNOCKOFFS, "select", *write_table(data.X, data.y, folder)
        seconds = seconds_of(lambda: _run(*command, env={**os.environ, "NUMBA_CACHE_DIR": folder}))
    return Timing(seconds, limit_seconds=15)


def at_scale(n, p, design, statistic, limit_seconds, limit_megabytes):
    code = f"from timing.processes import measure_here; measure_here({n}, {p}, {design!r}, {statistic!r})"
    seconds, megabytes = json.loads(_run(sys.executable, "-c", code, cwd=Path(__file__).parents[1]))
    return Timing(seconds, limit_seconds=limit_seconds, megabytes=megabytes, limit_megabytes=limit_megabytes)


def measure_here(n, p, design, statistic):
    """Print one call's seconds, and the peak memory of this whole process, the table included."""
    toy, data = Data(120, 20, design=design), Data(n, p, design=design)
    kp.knockoff_filter(toy.X, toy.y, statistic=statistic, rng=0)
    seconds = seconds_of(partial(kp.knockoff_filter, data.X, data.y, statistic=statistic, rng=0))
    print(json.dumps([seconds, _peak_bytes() / 1e6]))


def _peak_bytes():
    """Linux carries ru_maxrss over from the parent process, so there the figure comes from /proc."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def rows(scale):
    def large(name, n, p, statistic="auto", seconds=None, megabytes=None, design="AR(1)"):
        n, p = (round(n * scale), p) if n > p else (n, round(p * scale))
        return Row(
            "scale", f"{name}, {n:,} × {p:,}", partial(at_scale, n, p, design, statistic, seconds, megabytes)
        )

    starts = {
        "import knockoff_plugins": partial(start_up, sys.executable, "-c", "import knockoff_plugins"),
        "knockoffs --help": partial(start_up, KNOCKOFFS, "--help"),
        "knockoffs select, HIV table": select_on_hiv,
        "knockoffs select, 3,000 × 80 with text and missing cells": select_on_mixed_table,
        "First run, HIV table": partial(first_run, hiv),
    }
    return [
        *(Row("start-up", name, run) for name, run in starts.items()),
        large("Default call", 1000, 2000),
        large("Default call", 1000, 20_000, seconds=60, megabytes=4000),
        large("Default call", 500_000, 200, seconds=20, megabytes=5 * 8 * 500_000 * 200 / 1e6),
        large("Default call on genotypes", 1000, 20_000, seconds=60, megabytes=4000, design="genotypes"),
        large("Default call on genotypes", 500_000, 200, seconds=20, megabytes=4000, design="genotypes"),
        large("DeepPINK", 1000, 3000, "deeppink", seconds=60, megabytes=2000),
    ]
