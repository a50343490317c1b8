"""The flags that choose a method, shared by the commands that run the filter."""

from __future__ import annotations

import argparse
import ast
import pkgutil
import secrets
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from ..errors import InputError
from .data import read_frame

ROLES = ("rule", "sampler", "statistic")
OPTION: dict[str, Any] = {"action": "append", "default": [], "metavar": "KEY=VALUE"}
CONSTANTS = {"true": True, "false": False, "null": None}
OPTION_HELP = (
    "In KEY=VALUE, the value is a number, word or list, @FILE for a matrix (.npy, or a table with a header), "
    "or py:MODULE:NAME for a Python object. 'knockoffs plugins NAME' lists the keys."
)


def add_method_arguments(parser: argparse.ArgumentParser, *, several: bool = False) -> None:
    """Add the flags that `method_settings` reads. With `several`, each role takes a list."""
    add = parser.add_argument_group("method", OPTION_HELP).add_argument
    add("-q", "--fdr", type=float, default=0.1, metavar="Q", help="the target FDR (default: 0.1)")
    for role in ROLES:
        count: dict[str, Any] = {"nargs": "+", "action": "extend"} if several else {}
        add(f"--{role}", **count, metavar="NAME", help="one that 'knockoffs plugins' lists (default: auto)")
        add(f"--{role}-option", **OPTION, type=key_and_value, help="may be repeated")
    add("--offset", type=int, choices=(0, 1), help="1: knockoff+ (default); 0: modified FDR only")
    add("--draws", type=int, metavar="M", help="combine M draws, for a selection that repeats")
    add("--copies", type=int, metavar="M", help="M knockoffs of each feature, for few signals")
    add = parser.add_argument_group("running").add_argument
    add("--seed", "--rng", type=_seed, metavar="N", help="repeats a run (default: a new one, reported)")
    add("--jobs", "--n-jobs", type=int, metavar="N", help="the number of cores (default: all)")
    add("--scheduler", metavar="ADDRESS", help="send draws or runs to this Dask cluster")


def method_settings(args: argparse.Namespace) -> dict[str, Any]:
    """Keyword arguments for the library. An unseeded run gets a seed that is short enough to retype."""
    seed = secrets.randbelow(10**9) if args.seed is None else args.seed
    settings = {name: getattr(args, name) for name in ("fdr", "offset", "draws", "copies")}
    for role in ROLES:
        choice = getattr(args, role) or "auto"
        settings[role] = list(map(_method, choice)) if isinstance(choice, list) else _method(choice)
        settings[f"{role}_options"] = read_options(getattr(args, f"{role}_option")) or None
    return settings | {"rng": seed, "n_jobs": args.jobs}


def input_files(args: argparse.Namespace) -> list[Path]:
    """Every file that these arguments read."""
    values = [value for role in ROLES for _, value in getattr(args, f"{role}_option")]
    groups = getattr(args, "groups", None)
    files = [
        getattr(args, "file", None),
        getattr(args, "outcomes", None),
        None if groups == "auto" else groups,
    ]
    return [Path(file) for file in files + [value[1:] for value in values if value.startswith("@")] if file]


def workers(args: argparse.Namespace) -> AbstractContextManager[None]:
    """Where repeated work runs: on the cluster of --scheduler, or here."""
    from ..parallel import on_cluster

    return on_cluster(args.scheduler) if args.scheduler else nullcontext()


def key_and_value(text: str) -> tuple[str, str]:
    """The argument type KEY=VALUE."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise argparse.ArgumentTypeError(f"expected a name, = and a value, not {text!r}")
    return key.strip(), value.strip()


def read_options(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """A plugin's options, from their text."""
    return {key.replace("-", "_"): _value(text) for key, text in pairs}


def _value(text: str) -> Any:
    if text.startswith("@"):
        return _read_matrix(Path(text[1:]))
    if text.startswith("py:"):
        return _python_object(text)
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return CONSTANTS.get(text.lower(), text)


def _method(name: str) -> Any:
    return _python_object(name) if name.startswith("py:") else name


def _python_object(text: str) -> Any:
    """The object named, or an instance if it is a class, such as an estimator's."""
    try:
        found = pkgutil.resolve_name(text.removeprefix("py:"))
        return found() if isinstance(found, type) else found
    except Exception as error:
        raise InputError(f"Cannot load {text}: {error}. Is its folder on PYTHONPATH?") from error


def _read_matrix(path: Path) -> Any:
    """An array, or a table whose names the library matches to X. One column, or one row, is a vector."""
    import numpy as np
    import pandas as pd

    if path.suffix.lower() == ".npy":
        try:
            return np.load(path)
        except (ValueError, EOFError) as error:
            raise InputError(f"{path}: It is not a NumPy array of numbers.") from error
    frame = read_frame(path, notes=[])
    if frame.shape[1] > 1 and not pd.api.types.is_numeric_dtype(frame.iloc[:, 0]):
        frame = frame.set_index(frame.columns[0])
    for axis, labels in enumerate(frame.axes):  # pandas and R number an axis that has no labels.
        if any(list(labels) == [str(k + first) for k in range(len(labels))] for first in (0, 1)):
            frame = frame.set_axis(pd.RangeIndex(len(labels)), axis=axis)
    return frame.iloc[:, 0] if frame.shape[1] == 1 else frame.squeeze()


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number that is not negative, not {text!r}")
    return int(text)
