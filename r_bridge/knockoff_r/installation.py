"""Finds an R to use, and says what it lacks. Nothing here loads rpy2."""

from __future__ import annotations

import os
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

LEAST_VERSION = (4, 5)
PACKAGES = ("knockoff", "glmnet", "ranger", "stabs", "doParallel", "lars")
RPY2_REMEDY = "run `knockoffs r-setup`, or RPY2_CFFI_MODE=ABI pip install rpy2"
# Where conda puts a prefix's programs: on Windows, in the second.
PROGRAMS = ("bin", "Scripts")
DESCRIBE = "writeLines(c(R.home(), format(getRversion()), list.files(.libPaths())))"


@dataclass(frozen=True)
class Installation:
    """An R that starts: its home folder, its version and the names of its packages."""

    home: Path
    version: tuple[int, ...]
    packages: frozenset[str]

    def lacks(self, packages: tuple[str, ...] = PACKAGES) -> str | None:
        """What keeps this R from running `packages`, with the remedy."""
        if self.version < LEAST_VERSION:
            return f"needs R {_dotted(LEAST_VERSION)} or later, and {self}: {_way_to_get_r()}"
        if missing := [name for name in packages if name not in self.packages]:
            names = ", ".join(f'"{name}"' for name in missing)
            other = f", or {_way_to_get_r()}" if set(missing) <= set(PACKAGES) else ""
            return f"needs R packages that {self.home} lacks: in R, install.packages(c({names})){other}"
        return None

    def environment(self) -> dict[str, str]:
        """The variables of a process that embeds this R."""
        prefix = self.home.parent.parent
        # A conda R needs its own, newer, C++ runtime, which must be found before numpy loads the system's.
        libraries = [self.home / "lib", *([prefix / "lib"] if (prefix / "conda-meta").is_dir() else [])]
        search = [*map(str, libraries), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
        own = {"R_HOME": str(self.home), "LD_LIBRARY_PATH": os.pathsep.join(search), "RPY2_CFFI_MODE": "ABI"}
        return {**os.environ, **own}

    @property
    def rscript(self) -> Path:
        """This R's Rscript."""
        return self.home / "bin" / "Rscript"

    def __str__(self) -> str:
        return f"R {_dotted(self.version)} is at {self.home}"


def cache_prefix() -> Path:
    """Where ``knockoffs r-setup`` installs R."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "knockoff-plugins" / "r"


def find_r() -> Installation | None:
    """The R that R_HOME names; without it, the more complete of the one on the path and the cached one."""
    home = os.environ.get("R_HOME")
    folders = [str(Path(home, "bin"))] if home else [None, *(str(cache_prefix() / each) for each in PROGRAMS)]
    programs = filter(None, (shutil.which("Rscript", path=folder) for folder in folders))
    found = filter(None, map(describe, programs))
    return min(found, key=lambda r: (bool(r.lacks()), bool(r.lacks(("knockoff",)))), default=None)


@cache
def describe(rscript: str) -> Installation | None:
    """Ask an Rscript about itself. None if it does not run."""
    command = [rscript, "--default-packages=NULL", "--no-init-file", "-e", DESCRIBE]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, check=True, stdin=subprocess.DEVNULL)
        home, version, *packages = answer.stdout.splitlines()
        return Installation(Path(home), tuple(map(int, version.split("."))), frozenset(packages))
    except (OSError, subprocess.CalledProcessError, ValueError):
        return None


def missing_from_r(*packages: str) -> str | None:
    """What is missing of R, its knockoff package and `packages`, with the remedy."""
    if r := find_r():
        return r.lacks(("knockoff", *packages))
    home = os.environ.get("R_HOME")
    return "needs R" + (f", and none runs at R_HOME={home}" if home else "") + f": {_way_to_get_r()}"


def unavailable(*packages: str) -> str | None:
    """Why the bridge cannot run here, with the remedy; None when it can.

    Parameters
    ----------
    packages
        R packages needed besides knockoff.
    """
    return missing_from_r(*packages) if find_spec("rpy2") else f"needs rpy2: {RPY2_REMEDY}"


def _way_to_get_r() -> str:
    return ("unset R_HOME and " if os.environ.get("R_HOME") else "") + "run `knockoffs r-setup`"


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
