"""How far our answer is from R's, and how far it may be."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from knockoff_plugins import PluginError


@dataclass(frozen=True)
class Measure:
    """`apply` takes our answers and R's, a row for each run, and gives the difference and the tolerance."""

    name: str
    apply: Callable[[np.ndarray, np.ndarray], tuple[float, float]]


def _share(part: float, whole: float) -> float:
    return float(part / whole if whole else part)


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def largest_gap(tolerance: float, of: str = "W") -> Measure:
    """For numerical answers: the largest difference, as a share of R's largest value.

    R may give several equally good answers, one after another. The nearest then counts.
    """

    def gap(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, float]:
        gaps = np.abs(theirs.reshape(-1, ours.size) - ours).max(axis=1)
        return _share(gaps.min(), np.abs(theirs).max()), tolerance

    return Measure(f"relative gap in {of}", gap)


def unequal(of: str, share: float = 0.0, slack: float = 0.0) -> Measure:
    """For discrete answers: how many differ by over `slack`. A solver's precision may tip a `share`."""
    return Measure(
        f"unequal {of}",
        lambda ours, theirs: (
            float(np.count_nonzero(~np.isclose(ours, theirs, rtol=1e-8, atol=slack))),
            float(np.ceil(share * theirs.size)),
        ),
    )


def in_distribution(floor: float = 1e-9) -> tuple[Measure, Measure]:
    """For random answers: their means and their spreads over seeds.

    The two means may be as far apart as two of R's own runs are, in root mean square. With k runs a side,
    equal distributions are expected at 1/√k of that. `floor` is the least relative tolerance.
    """

    def spread(runs: np.ndarray, size: float) -> float:
        return max(_share(np.sqrt(2 * runs.var(axis=0, ddof=1).mean()), size), floor)

    def means(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, float]:
        if ours.shape != theirs.shape:
            raise PluginError(f"R gave {theirs.shape[1]} values, not {ours.shape[1]}.")
        return _share(_rms(ours.mean(axis=0) - theirs.mean(axis=0)), _rms(theirs)), spread(
            theirs, _rms(theirs)
        )

    def spreads(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, float]:
        ratio = spread(ours, _rms(theirs)) / spread(theirs, _rms(theirs))
        return max(ratio, 1 / ratio), 3.0

    return Measure("relative gap in means", means), Measure("ratio of spreads", spreads)
