"""Installs R and its knockoff package from conda-forge, into the user's cache folder; and rpy2."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from importlib import invalidate_caches
from importlib.util import find_spec
from pathlib import Path

from .installation import LEAST_VERSION, PACKAGES, Installation, cache_prefix, describe, find_r
from .worker import RError

MANAGERS = ("micromamba", "mamba", "conda")
RPY2 = "rpy2>=3.6"
R_VERSION = "{}.{}".format(*LEAST_VERSION)
CONDA_PACKAGES = (f"r-base={R_VERSION}", *(f"r-{name.lower()}" for name in PACKAGES))


def ensure_r() -> Installation:
    """An R with all the packages: the one that is found, or else a new one."""
    r = find_r()
    if r and not r.lacks():
        return r
    if os.environ.get("R_HOME"):
        fault = r.lacks() if r else "needs R, and none runs there: correct R_HOME or unset it"
        raise RError(f"R_HOME names the R to use, so nothing was installed. The bridge {fault}")
    _create(cache_prefix())
    describe.cache_clear()
    r = find_r()
    if r is None or r.lacks():
        raise RError(f"R was installed into {cache_prefix()}, but it does not start or lacks packages.")
    return r


def ensure_rpy2() -> None:
    """Install rpy2 with this Python's pip, if it is missing and pip is there."""
    if find_spec("rpy2") is None and find_spec("pip"):
        print(f"Installing {RPY2} into {sys.prefix} with pip", flush=True)
        # In this mode it builds without an R to compile against.
        variables = os.environ | {"RPY2_CFFI_MODE": "ABI"}
        command = [sys.executable, "-m", "pip", "install", "--quiet", RPY2]
        if status := subprocess.run(command, env=variables, stdin=subprocess.DEVNULL).returncode:
            raise RError(f"pip ended with status {status}, and rpy2 was not installed.")
        invalidate_caches()


def _create(prefix: Path) -> None:
    manager = next(filter(None, map(shutil.which, MANAGERS)), None)
    if manager is None:
        names = ", ".join(f'"{name}"' for name in PACKAGES)
        raise RError(
            f"None of {', '.join(MANAGERS)} is on the path. Install one and run this again. Or install R "
            f"{R_VERSION} or later yourself, and in it run install.packages(c({names}))."
        )
    print(f"Installing {' '.join(CONDA_PACKAGES)} into {prefix} with {manager}", flush=True)
    # A conda folder cannot be moved into place, so the remains of an interrupted run are cleared instead.
    shutil.rmtree(prefix, ignore_errors=True)
    channel = ["--override-channels", "--channel", "conda-forge"]
    command = [manager, "create", "--yes", "--quiet", "--prefix", str(prefix), *channel, *CONDA_PACKAGES]
    if status := subprocess.run(command, stdin=subprocess.DEVNULL).returncode:
        shutil.rmtree(prefix, ignore_errors=True)
        raise RError(f"{manager} ended with status {status}, and R was not installed.")
