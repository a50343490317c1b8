"""``knockoffs calibrate``: FDR and power with planted signals, on the user's table or a simulated one."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any

import knockoff_plugins as kp

from ..errors import InputError
from .data import add_data_arguments
from .dispatch import command_parser
from .names import BESIDE
from .output import (
    PAGES,
    add_output_arguments,
    check_writable,
    deliver,
    ending_in,
    run_record,
)
from .settings import (
    add_method_arguments,
    input_files,
    method_settings,
    workers,
)
from .study import add_structure_arguments, all_faults_at_once, load_study, structure_settings

DESIGN = ("n", "p", "correlation")
SIMULATION = ("responses", "runs", "signals", "amplitude", *DESIGN)


def run(argv: list[str]) -> int:
    """Calibrate, print the table, and write the files asked for."""
    args = _parser().parse_args(argv)
    check_writable([args.output, args.plot, args.html], input_files(args))
    settings = method_settings(args)
    settings |= {name: value for name in SIMULATION if (value := getattr(args, name)) is not None}
    notes: list[str] = []
    with all_faults_at_once(_parser(), argv, notes, with_response=False):
        X, described = _features(args, notes)
        settings |= described
        with workers(args):
            calibration = kp.calibrate(X, **settings)
    calibration.notes[:0] = notes
    record = run_record(["calibrate", *argv], calibration.seed, settings, input_files(args))
    record["notes"] = calibration.notes
    page = (args.html, calibration.to_html)
    deliver(args, str(calibration), calibration.to_frame(), record, calibration.plot, page)
    if args.html:
        print(f"Open {args.html} in a browser to explore the runs.", file=sys.stderr)
    return 0


def _features(args: argparse.Namespace, notes: list[str]) -> tuple[Any, dict[str, Any]]:
    if args.file is None:
        if any(getattr(args, flag) for flag in ("target", "features", "ignore", "group", *BESIDE)):
            raise InputError("Columns were named, but no FILE. Put it first: knockoffs calibrate FILE ...")
        return None, structure_settings(args, [])
    if any(getattr(args, name) is not None for name in DESIGN):
        raise InputError(
            "--n, --p and --correlation describe a simulated table, so they do not go with FILE."
        )
    X, _, described = load_study(args, notes, target_required=False)
    return X, described


def _parser() -> argparse.ArgumentParser:
    parser = command_parser(
        "calibrate", "[FILE]", "data.csv --target y --statistic mlr ridge --html page.html"
    )
    parser.description = f"{parser.description} A --target is only left out: each run simulates its own y."
    add_data_arguments(parser, file_required=False)
    add = parser.add_argument_group("simulation").add_argument
    kinds = "any of linear, nonlinear, curved, skewed, heteroscedastic, binary, multiclass, count, survival"
    add("--responses", "--response", nargs="+", action="extend", metavar="KIND", help=kinds)
    add("--runs", type=int, metavar="N", help="runs of each method on each response")
    add("--signals", type=int, metavar="K", help="the number of planted signals")
    add("--amplitude", type=float, metavar="A", help="their size: a coefficient is A/sqrt(rows)")
    add("--n", "--rows", type=int, help="without FILE: the number of rows")
    add("--p", "--columns", type=int, help="without FILE: the number of columns")
    add("--correlation", type=float, metavar="R", help="without FILE: that of neighbouring columns")
    add_method_arguments(parser, several=True)
    add_structure_arguments(parser)
    add = add_output_arguments(parser)
    page = Path("calibration.html")
    about = f"write the interactive explorer (default: {page})"
    add("--html", type=ending_in(PAGES), nargs="?", const=page, metavar="FILE", help=about)
    return parser
