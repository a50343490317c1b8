"""Writes results: checked before the work starts, whole or not at all, with all that repeats the run."""

from __future__ import annotations

import argparse
import hashlib
import io
import json
import math
import os
import platform
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from html import escape
from importlib.metadata import entry_points, version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError, listing
from ..results.writing import write_atomically
from .remedies import with_flags

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
TABLES = ("csv", "tsv", "json")
# Each figure format, and the metadata field that takes the record.
FIGURES = {"png": "Description", "svg": "Description", "pdf": "Subject"}
LIBRARIES = {"numpy": "numpy", "scipy": "scipy", "pandas": "pandas", "numba": "numba", "torch": "torch"} | {
    "sklearn": "scikit-learn",
    "glmnet": "glmstar",
    "rpy2": "rpy2",
    "statsmodels": "statsmodels",
}
PAGES = ("html", "htm")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def add_output_arguments(parser: argparse.ArgumentParser) -> Callable[..., Any]:
    """Add the flags that `deliver` reads, and give the function that adds more beside them."""
    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", type=ending_in(TABLES), metavar="FILE", help="write the table: .csv, .tsv or .json")
    add("--format", choices=("text", *TABLES), default="text", help="what to print (default: text)")
    add("--plot", type=ending_in(FIGURES), metavar="FILE", help="write a figure: .png, .svg or .pdf")
    return add


def ending_in(formats: Iterable[str]) -> Callable[[str], Path]:
    """The argument type of a file in one of these formats."""

    def path(text: str) -> Path:
        if _format(Path(text)) not in formats:
            raise argparse.ArgumentTypeError(
                f"{text!r} must end in one of: {listing(f'.{f}' for f in formats)}"
            )
        return Path(text)

    return path


def _format(path: Path) -> str:
    return path.suffix.lower()[1:]


def check_writable(outputs: Iterable[Path | None], inputs: list[Path]) -> None:
    """Raise now if an output could not be written later, or would replace an input."""
    for path in filter(None, outputs):
        if path.exists():
            if any(source.exists() and path.samefile(source) for source in inputs):
                raise InputError(f"{path} is an input of this run, and would be lost. Name another file.")
            if not (path.is_file() and os.access(path, os.W_OK)):
                raise InputError(f"Cannot write {path}: it is read-only, or not a plain file.")
        try:
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise InputError(f"Cannot write in the folder of {path}: {error.strerror}.") from error


def run_record(
    command: list[str], seed: int, settings: Mapping[str, Any], inputs: list[Path]
) -> dict[str, Any]:
    """What repeats a run. `command` gets the seed, if it had none."""
    seeded = any(word.partition("=")[0] in ("--seed", "--rng") for word in command)
    command = command if seeded else with_flags(command, ["--seed", str(seed)])
    return {
        "format_version": FORMAT_VERSION,
        "command": shlex.join(["knockoffs", *command]),
        "seed": seed,
        "settings": settings,
        "input_sha256": {str(path): _digest(path) for path in inputs if path.is_file()},
        "versions": _versions(),
    }


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _versions() -> dict[str, str]:
    """Of Python, the packages that provide plugins, and the numerical libraries that this run loaded."""
    providers = {
        point.dist.name: point.dist.version for point in entry_points(group="knockoff_plugins") if point.dist
    }
    loaded = {name: version(name) for module, name in LIBRARIES.items() if module in sys.modules}
    return {"python": platform.python_version(), **providers, **loaded}


def deliver(
    args: argparse.Namespace,
    text: str,
    frame: pd.DataFrame,
    record: dict[str, Any],
    draw: Callable[[Any], Any],
    page: tuple[Path | None, Callable[[], str]] = (None, str),
) -> None:
    """Write the files, then print: a closed pipe cannot cost a file, nor a full disk the printed answer.

    `draw` draws on matplotlib axes. `page` is the path of an HTML page, and the function that gives its text.
    """
    try:
        if args.output:
            write_atomically(args.output, as_table(_format(args.output), frame, record).encode())
        if args.plot:
            write_atomically(args.plot, _as_figure(_format(args.plot), draw, record))
        if page[0]:
            comment = escape(as_json(record), quote=False)
            write_atomically(page[0], f"{page[1]()}\n<!-- {comment} -->\n".encode())
    finally:
        if args.format != "text" and isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # A table is data, whatever the terminal can show.
        print(text if args.format == "text" else as_table(args.format, frame, record).rstrip("\n"))


def as_table(kind: str, frame: pd.DataFrame, record: dict[str, Any]) -> str:
    """JSON with the rows under "table", or CSV or TSV with the record in the first cell of column "run"."""
    if kind == "json":
        return as_json(record | {"table": frame.to_dict("records")}, indent=2) + "\n"
    texts = frame.select_dtypes(exclude=["number", "bool"])
    inert = {name: column.map(_inert) for name, column in texts.items()}
    # The list of selected names could outgrow a spreadsheet's cell, and the rows say the same.
    run = as_json({key: value for key, value in record.items() if key != "selected"})
    runs = [run, *[""] * len(frame)][: len(frame)]
    sheet = frame.assign(**inert, seed=record["seed"], run=runs)
    return sheet.to_csv(index=False, sep="\t" if kind == "tsv" else ",", lineterminator="\n")


def _inert(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def as_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON: infinity and NaN become null, a matrix its shape, and another object its repr."""
    return json.dumps(_plain(value), indent=indent)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if hasattr(value, "shape"):
        return f"array of shape {value.shape}" if value.shape else _plain(value.item())
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else repr(value)


def _as_figure(kind: str, draw: Callable[[Any], Any], record: dict[str, Any]) -> bytes:
    from matplotlib.figure import Figure

    figure, buffer = Figure(figsize=(7, 6), layout="constrained"), io.BytesIO()
    draw(figure.add_subplot())
    figure.savefig(buffer, format=kind, dpi=200, metadata={FIGURES[kind]: as_json(record)})
    return buffer.getvalue()
