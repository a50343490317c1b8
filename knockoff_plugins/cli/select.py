"""``knockoffs select``: the knockoff filter on a table file."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

import knockoff_plugins as kp

from ..errors import InputError
from .data import add_data_arguments
from .dispatch import command_parser
from .output import PAGES, add_output_arguments, check_writable, deliver, ending_in, run_record
from .settings import (
    add_method_arguments,
    input_files,
    method_settings,
    workers,
)
from .study import add_structure_arguments, all_faults_at_once, load_study

if TYPE_CHECKING:
    from ..api.result import Result

PLOTS = ("statistics", "importance", "discoveries", "effects")
RECORDED = ("error_rate", "guarantee", "rows", "classes", "notes", "explanation")
AS_FLAGS = "\n\nIn a command, a setting such as copies=5 is written --copies 5."


def run(argv: list[str]) -> int:
    """Select features, print them, and write the files asked for."""
    args = _parser().parse_args(argv)
    check_writable([args.output, args.plot, args.report], input_files(args))
    settings = method_settings(args)
    settings |= {"response": args.response, "pfer": args.pfer, "kfwer": _kfwer(args)}
    notes: list[str] = []
    with all_faults_at_once(_parser(), argv, notes, with_response=True):
        X, y, described = load_study(args, notes, target_required=True)
        with workers(args):
            result = kp.knockoff_filter(X, y, **settings, **described)
    result.notes[:0] = notes
    show(args, ["select", *argv], result)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = command_parser("select", "FILE --target COLUMN", "data.csv --target y --ignore id -o result.csv")
    add_data_arguments(parser)
    add_method_arguments(parser)
    add_structure_arguments(parser)
    add = parser.add_argument_group("response and other error rates").add_argument
    add(
        "--response", choices=("auto", *kp.RESPONSE_KINDS), default="auto", metavar="KIND", help="%(choices)s"
    )
    add("--pfer", type=float, metavar="V", help="instead of the FDR: at most V false selections expected")
    add("--kfwer", nargs=2, type=float, metavar=("K", "LEVEL"), help="instead: P(K or more false) <= LEVEL")
    add_result_arguments(parser)
    return parser


def add_result_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `show` reads."""
    add = add_output_arguments(parser)
    add("--plot-kind", choices=PLOTS, default=PLOTS[0], metavar="KIND", help="%(choices)s")
    add(
        "--report",
        type=ending_in(PAGES),
        metavar="FILE",
        help="write a page with effects, figures and methods",
    )


def _kfwer(args: argparse.Namespace) -> tuple[int, float] | None:
    if args.kfwer is None:
        return None
    k, level = args.kfwer
    if not k.is_integer():
        raise InputError(f"--kfwer takes a whole number, then a level, such as 5 0.05, not {k:g} {level:g}.")
    return int(k), level


def show(args: argparse.Namespace, command: list[str], result: Result, closing: str = "") -> None:
    """Print a result, and write its table, figure and report."""
    settings = dict(result.settings)
    settings |= {role: name for role, name in result.methods.items() if not isinstance(settings[role], str)}
    if isinstance(settings["groups"], dict):  # The table has each column's group.
        settings["groups"] = "as given"
    record = run_record(command, result.seed, settings, input_files(args)) | {
        "selected": result.selected_names,
        "threshold": result.threshold,
        "towards": {result.names[j]: result.towards[j] for j in result.selected if j in result.towards},
        **{name: getattr(result, name) for name in RECORDED},
    }
    text = str(result) + (AS_FLAGS if "=" in result.explanation else "")

    def draw(ax: Any) -> None:
        from ..plots.kinds import fill

        fill(ax, result, args.plot_kind)

    def report() -> str:
        from ..plots.report import page

        return page(result, str(record["command"]))

    deliver(args, text + closing, result.to_frame(), record, draw, (args.report, report))
