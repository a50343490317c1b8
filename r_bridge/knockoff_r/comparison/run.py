"""Runs the stages on a user's data."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping
from typing import Any

import knockoff_plugins as kp
from knockoff_plugins.toolkit import progress, require_count, stream, to_seed, unknown_name

from ..installation import PACKAGES, unavailable
from ..worker import RError, RWarning, call, r_seed
from . import classical, construction, lasso
from .case import make_case
from .measures import in_distribution
from .report import Parity
from .sides import ours, theirs
from .stage import Stage

STAGES = [*construction.STAGES, *lasso.STAGES, *classical.STAGES]
# Loads the packages too, so that their loading is not timed.
VERSIONS = """function(packages) {
  paste(c("R", packages), c(format(getRversion()), sapply(packages, getNamespaceVersion)))
}"""


def parity(
    X: Any = None,
    y: Any = None,
    *,
    response: str = "auto",
    stages: str | Collection[str] | None = None,
    statistic: Any = None,
    r_function: str | None = None,
    statistic_options: Mapping[str, Any] | None = None,
    r_options: Mapping[str, Any] | None = None,
    tolerance: float = 1e-3,
    runs: int = 8,
    rng: Any = 0,
) -> Parity:
    """Compare each stage with R's knockoff package on the same matrices.

    Parameters
    ----------
    X, y, response
        As in `knockoff_plugins.knockoff_filter`, with complete numeric columns. By default, simulated data.
    stages
        Run only the stages whose name holds one of these texts.
    statistic, r_function
        Compare only these two: a statistic's name, spec or plain function, and R code for a
        ``function(X, X_k, y, ...)`` that returns W.
    statistic_options, r_options
        The options of each.
    tolerance
        How far they may differ, as a share of W's root mean square, where R's own runs differ by less.
    runs
        The number of seeds for each random stage.
    rng
        A seed or a Generator.

    Returns
    -------
    Parity
        Print it for the table. ``passed`` is the verdict, and ``to_frame()`` gives the figures.
    """
    require_count("runs", runs, 5)
    if (statistic is None) != (r_function is None) or (statistic is not None and stages):
        raise kp.InputError("Give both statistic and r_function, without stages, to compare the two.")
    if not tolerance > 0:
        raise kp.InputError(f"tolerance must be positive, not {tolerance!r}.")
    chosen, seed = _matching(stages), to_seed(rng)
    if reason := unavailable(*(() if r_function else PACKAGES)):
        raise RError(f"Parity {reason}")
    if X is None and y is None:
        response = "continuous" if response == "auto" else response
        data = kp.datasets.simulate(300, 40, signals=15, amplitude=6, response=response, rng=seed)
        X, y = data.X, data.y
    case = make_case(X, y, response, seed)
    if r_function is not None:
        sides = ours(statistic, case.kind, statistic_options), theirs(r_function, case.kind, r_options)
        sides[0](case, seed)  # a bad name or option is an error here, where a stage would only be skipped
        name = str(getattr(statistic, "name", getattr(statistic, "__name__", statistic)))
        chosen = [Stage(name, *sides, in_distribution(tolerance), random=True)]
    versions = ", ".join(call(VERSIONS, ["knockoff", "glmnet"]))
    seeds = [r_seed(stream(seed, "sample", run)) for run in range(runs)]
    with warnings.catch_warnings(action="ignore", category=RWarning):
        rows = [row for stage in progress(chosen, "Comparing with R") for row in stage.run(case, seeds)]
    return Parity(rows, "Parity with {}, on {} rows and {} columns".format(versions, *case.X.shape))


def _matching(texts: str | Collection[str] | None) -> list[Stage]:
    wanted = [texts] if isinstance(texts, str) else list(texts or [""])
    for text in wanted:
        if not any(text in stage.name for stage in STAGES):
            raise unknown_name("stage", text, dict.fromkeys(stage.name for stage in STAGES))
    return [stage for stage in STAGES if any(text in stage.name for text in wanted)]
