"""``knockoffs demo``: a selection on simulated data, compared with the truth, and one on a real table."""

from __future__ import annotations

import knockoff_plugins as kp

from .dispatch import command_parser
from .output import check_writable
from .select import add_result_arguments, show
from .settings import add_method_arguments, input_files, method_settings, workers

ROWS, COLUMNS, SIGNALS = 600, 100, 20


def run(argv: list[str]) -> int:
    """Simulate, select, and count the true and the false selections."""
    parser = command_parser("demo", "", "--statistic lasso_coefdiff --plot demo.png")
    add_method_arguments(parser)
    parser.add_argument("--response", choices=kp.RESPONSES, default="continuous", help="the kind of y")
    add_result_arguments(parser)
    args = parser.parse_args(argv)
    check_writable([args.output, args.plot, args.report], input_files(args))
    settings = method_settings(args)
    amplitude = 8 if args.response == "continuous" else 14  # Other responses carry less information.
    data = kp.datasets.simulate(
        ROWS, COLUMNS, signals=SIGNALS, amplitude=amplitude, response=args.response, rng=settings["rng"]
    )
    with workers(args):
        result = kp.knockoff_filter(data.X, data.y, response=args.response, **settings)
    closing = _truth(result, set(data.support)) + _real_table(result.seed) if args.format == "text" else ""
    show(args, ["demo", *argv], result, closing)
    return 0


def _truth(result: kp.Result, support: set[int]) -> str:
    false = [str(result.names[j]) for j in result.selected if j not in support]
    found, share = len(result.selected) - len(false), len(false) / max(len(result.selected), 1)
    return (
        f"\n\nThe truth: y was simulated from {SIGNALS} of these {COLUMNS} correlated features.\n"
        f"Found {found} of the {SIGNALS} (power {found / SIGNALS:.2f}). "
        f"False selections: {', '.join(false) or 'none'} (a share of {share:.2f}).\n"
        f"The FDR is that share's average over runs, and its target was {result.fdr:g}."
    )


def _real_table(seed: int) -> str:
    from sklearn.datasets import load_diabetes

    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    return (
        "\n\nA real table, with default settings: which of ten measurements on 442 patients tell how far\n"
        "their diabetes has progressed a year later? (bp is blood pressure; s1 to s6 are blood tests.)\n\n"
        f"{kp.knockoff_filter(X, y, rng=seed)}\n\nNext: knockoffs select YOUR_FILE.csv --target COLUMN"
    )
