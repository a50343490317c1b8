"""The subcommands ``knockoffs r-setup`` and ``knockoffs parity``."""

from __future__ import annotations

import argparse

import knockoff_plugins as kp
from knockoff_plugins.cli.data import add_data_arguments, load_data

from .installation import cache_prefix, unavailable


def setup(argv: list[str]) -> int:
    """Install R unless a complete one is found, and check that the bridge reaches it."""
    argparse.ArgumentParser(
        prog="knockoffs r-setup",
        description="Install R and its knockoff package from conda-forge, and rpy2 by pip, unless found.",
        epilog=f"R goes into {cache_prefix()}, with micromamba, mamba or conda.".replace("%", "%%"),
    ).parse_args(argv)
    from .install import ensure_r, ensure_rpy2
    from .worker import call

    print(f"{ensure_r()}.")
    ensure_rpy2()
    if reason := unavailable():
        print(f"The bridge still {reason}")
    else:
        version = call('function() getNamespaceVersion("knockoff")')[0]
        print(f"The bridge works, with knockoff {version}.")
    return 0


def parity(argv: list[str]) -> int:
    """Print the parity table. The status is 1 on a mismatch."""
    parser = _parity_parser()
    args = parser.parse_args(argv)
    if args.file is None and (args.target or args.time or args.event):
        parser.error("--target, --time and --event need a FILE")
    from .comparison.run import parity as compare

    X, y = load_data(args) if args.file else (None, None)
    report = compare(
        X,
        y,
        response=args.response,
        stages=args.stages,
        statistic=args.statistic,
        r_function=args.r_function,
        tolerance=args.tolerance,
        runs=args.runs,
        rng=args.seed,
    )
    print(report)
    return 0 if report.passed else 1


def _parity_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="knockoffs parity",
        description="Compare each stage with R's knockoff package, on FILE or on simulated data.",
    )
    add_data_arguments(parser, file_required=False)
    add = parser.add_argument
    add("--response", default="auto", choices=("auto", *kp.RESPONSES), help="the kind of response")
    add("--stages", nargs="+", metavar="TEXT", help="only the stages whose name holds one of these")
    add("--statistic", metavar="NAME", help="compare only this statistic, with --r-function")
    add("--r-function", metavar="CODE", help="R code for a function(X, X_k, y) that returns W")
    add("--tolerance", type=float, default=1e-3, help="for --statistic, as a share of W (default: 0.001)")
    add("--runs", type=int, default=8, help="seeds for each random stage (default: 8)")
    add("--seed", type=int, default=0, help="default: 0")
    return parser
