"""Finding, downloading and reading the files of a data set."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from ..errors import InputError, KnockoffError, listing

Folder = str | os.PathLike[str] | None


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
    import pooch

    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "knockoff-plugins" / data_set
    try:
        return Path(pooch.retrieve(url, sha256, name, folder))
    except (OSError, ValueError) as error:
        raise KnockoffError(
            f"Could not download {url} to {folder}: {error}. Put {name} in a folder, and name that in "
            "KNOCKOFF_DATA or as folder=."
        ) from error


def read_file(path: Path, columns: Collection[str], sep: str = ",", header: bool = True) -> pd.DataFrame:
    """The table in a file, which must have these columns. Without a header they name its columns."""
    try:
        table = pd.read_csv(path, sep=sep, names=None if header else list(columns), low_memory=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Could not read {path}: {error}") from error
    if absent := [column for column in columns if column not in table]:
        raise InputError(f"{path} is not the expected file: it has no column {listing(absent)}.")
    return table
