"""Finding, downloading and reading the files of a data set."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import pandas as pd

from ..errors import InputError, KnockoffError, listing
from ..results.writing import write_atomically

Folder = str | os.PathLike[str] | None
LARGEST_DOWNLOAD = 2**24
TIMEOUT_SECONDS = 30


def local_file(folder: Folder, data_set: str, name: str) -> Path | None:
    """The file in `folder` or ``KNOCKOFF_DATA``, or in its subfolder `data_set`. None if neither is set."""
    folder = folder or os.environ.get("KNOCKOFF_DATA")
    if not folder:
        return None
    root = Path(folder).expanduser()
    for path in (root / data_set / name, root / name):
        if path.is_file():
            return path
    raise InputError(f"Found no {name} in {root / data_set} or in {root}.")


def downloaded_file(url: str, sha256: str, data_set: str, name: str) -> Path:
    """The cached copy of `url`, fetched if it is absent or damaged."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = cache / "knockoff-plugins" / data_set / name
    remedy = f"Put {name} in a folder, and name that in KNOCKOFF_DATA or as folder=."
    try:
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == sha256:
            return path
        with urlopen(url, timeout=TIMEOUT_SECONDS) as reply:
            content = reply.read(LARGEST_DOWNLOAD)
        if hashlib.sha256(content).hexdigest() != sha256:
            raise KnockoffError(f"The download of {url} has the wrong checksum and was discarded. {remedy}")
        write_atomically(path, content)
    except (OSError, HTTPException) as error:
        raise KnockoffError(f"Could not download {url} to {path}: {error}. {remedy}") from error
    return path


def read_file(path: Path, columns: Collection[str], sep: str = ",", header: bool = True) -> pd.DataFrame:
    """The table in a file, which must have these columns. Without a header they name its columns."""
    try:
        table = pd.read_csv(path, sep=sep, names=None if header else list(columns), low_memory=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Could not read {path}: {error}") from error
    if absent := [column for column in columns if column not in table]:
        raise InputError(f"{path} is not the expected file: it has no column {listing(absent)}.")
    return table
