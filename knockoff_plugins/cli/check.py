"""``knockoffs check``: the conformance checks on one sampler or statistic."""

from __future__ import annotations

import knockoff_plugins as kp

from .dispatch import command_parser
from .settings import OPTION, key_and_value, read_options


def run(argv: list[str]) -> int:
    """Print a line for each check. The status is 1 if any failed."""
    parser = command_parser("check", "NAME", "lasso_coefdiff --option folds=5")
    parser.add_argument("name", metavar="NAME", help="one that 'knockoffs plugins' lists")
    parser.add_argument("--option", **OPTION, type=key_and_value, help="an option of it; may be repeated")
    args = parser.parse_args(argv)
    report = kp.testing.check(args.name, options=read_options(args.option) or None)
    print(report)
    return 0 if report.passed else 1
