"""Times everything: beside the peers and version 0.1.0, at start-up, at scale, and for every method.

    python benchmarks/speed.py                     every row
    python benchmarks/speed.py lasso "s by"        the rows whose "part: name" holds one of these texts
    python benchmarks/speed.py --scale 0.05        toy sizes, to check that the rows run
    python benchmarks/speed.py --saved             run nothing, and show the saved results

Each result is saved at once, and replaces the row's earlier one. The status is 1 if a goal is missed.
"""

import argparse
import json
import sys
import warnings
from dataclasses import asdict

from resume import RESULTS
from timing import default, files, genetics, matrix, processes, races, report
from timing.clock import Timing

from knockoff_plugins.results.writing import write_atomically


def arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "filters", nargs="*", metavar="TEXT", help=f"the parts are {', '.join(report.TITLES)}"
    )
    parser.add_argument("--scale", type=float, default=1.0, help="multiply the sizes by this")
    parser.add_argument(
        "--full", action="store_true", help="the matrix at every size through every interface"
    )
    parser.add_argument("--list", action="store_true", help="name the rows, and run nothing")
    parser.add_argument("--saved", action="store_true", help="show saved results, and run nothing")
    return parser.parse_args()


def attempt(row):
    """A row's timing. An error is its result, so that a long run goes on."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return row.run()
    except Exception as error:
        return Timing(error=f"{type(error).__name__}: {error}")


def by_part(rows, saved):
    results = {}
    for row in rows:
        if found := saved.get(f"{row.part}: {row.name}"):
            results.setdefault(row.part, {})[row.name] = Timing(**found)
    return results


def main():
    args = arguments()
    rows = [
        *races.rows(args.scale),
        *default.rows(args.scale),
        *processes.rows(args.scale),
        *files.rows(args.scale),
        *genetics.rows(args.scale),
        *matrix.rows(args.scale, args.full),
    ]
    texts = [text.lower() for text in args.filters or [""]]
    named = {f"{row.part}: {row.name}": row for row in rows}
    chosen = {key: row for key, row in named.items() if any(text in key.lower() for text in texts)}
    if args.list or not chosen:
        print("\n".join(chosen) or "No row matches. --list names them.")
        return int(not chosen)
    path = RESULTS / f"speed-{args.scale:g}.json"
    saved = json.loads(path.read_text()) if path.exists() else {}
    for key, row in {} if args.saved else chosen.items():
        timing = attempt(row)
        saved[key] = asdict(timing)
        write_atomically(path, json.dumps(saved).encode())
        figures = report.figure(timing.seconds, " s"), report.figure(timing.ratio, "×"), timing.verdict
        print(key, *filter(None, figures), sep="  ", file=sys.stderr)
    results = by_part(chosen.values(), saved)
    print(report.as_text(results))
    return int(any(timing.margin < 1 for part in results.values() for timing in part.values()))


if __name__ == "__main__":
    sys.exit(main())
