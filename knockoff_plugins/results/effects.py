"""The size of each selected feature's effect, with intervals that allow for the selection."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ..inputs.dataset import Dataset
from ..inputs.redundancy import comparable
from ..numerics.linalg import chunks, cross
from .refit import Term, adjusting_terms, refit, term_counts
from .refit.models import spent_between

COLUMNS = ["feature", "level", "estimate", "low", "high", "scale"]
SCALES = {
    "continuous": "slope",
    "binary": "odds ratio",
    "multiclass": "odds ratio",
    "ordinal": "odds ratio",
    "count": "rate ratio",
    "survival": "hazard ratio",
}
# The usual rule for logistic and Cox models (Peduzzi and others 1996). Least squares has no such bias.
EVENTS_PER_TERM, ROWS_PER_TERM = 10, 2
MOST_TERMS = 1000
EXAMINED_ROWS = 5000


def effects(data: Dataset, selected: np.ndarray, level: float) -> pd.DataFrame:
    """A row for each selected column and level. See `Result.effects`."""
    chosen, found = np.intersect1d(selected, data.columns), {}
    counts, kind = term_counts(data), data.outcome.kind
    # Benjamini and Yekutieli (2005): of m possible intervals, R selected ones each have this chance to miss.
    miss = (1 - level) * counts[chosen].sum() / counts[data.columns].sum()
    controls = _controls(data, chosen) if len(chosen) else chosen
    if len(chosen):
        fitted = refit(data, np.append(chosen, controls), cautious=True)
        margins = stats.t.isf(miss / 2, fitted.freedom) * np.sqrt(fitted.covariance.diagonal())
        values = (fitted.coefficients[:, None] + np.outer(margins, [0, -1, 1])) * fitted.units[:, None]
        with np.errstate(over="ignore"):
            found = dict(zip(fitted.terms, values if kind == "continuous" else np.exp(values), strict=True))
    rows = [
        (data.table.names[term.column], term.level, *found.get(term, [np.nan] * 3), _scale(data, term))
        for j in selected.tolist()
        for term in _terms_of(data, j)
    ]
    frame = pd.DataFrame(rows, columns=COLUMNS, dtype=object).astype(dict.fromkeys(COLUMNS[2:5], float))
    frame.attrs = {
        "level": level,
        "each_level": float(1 - miss),
        "reference": {
            data.table.names[j]: data.table.levels[j][0] for j in selected if j in data.table.levels
        },
        "unselected_adjusted": len(controls),
        "unselected": len(data.columns) - len(chosen),
    }
    return frame


def _terms_of(data: Dataset, j: int) -> list[Term]:
    levels: list[Any] = list(data.table.levels[j][1:]) if j in data.table.levels else [None]
    classes = data.outcome.classes[1:] if data.outcome.kind == "multiclass" else [None]
    return [Term(j, level, each) for level in levels for each in classes]


def _scale(data: Dataset, term: Term) -> str:
    scale = SCALES[data.outcome.kind] + (" per doubling" if term.column in data.parts else "")
    return scale if term.outcome is None else f"{scale}, {term.outcome} against {data.outcome.classes[0]}"


def _controls(data: Dataset, chosen: np.ndarray) -> np.ndarray:
    """The unselected columns to adjust for: all if there is room, or else those most like a selected one.

    A weak signal that was missed would lend its effect to a selected neighbour. y plays no part here.
    """
    others, counts = np.setdiff1d(data.columns, chosen), term_counts(data)
    room = _room(data) - counts[chosen].sum() - adjusting_terms(data).shape[1]
    if counts[others].sum() <= room and _leaves_clusters(data, data.columns):
        return others
    values = data.table.values[:: -(-len(data.X) // EXAMINED_ROWS)]
    own, n = comparable(values[:, chosen], np.zeros(len(chosen))), len(values)
    likeness = np.zeros(len(others))
    for part in chunks(len(others), n):
        likeness[part] = (
            np.abs(cross(comparable(values[:, others[part]], 0 * others[part]), own)).max(axis=1) / n
        )
    order = np.argsort(-likeness, kind="stable")
    beyond_chance = likeness[order] > np.sqrt(2 * np.log(2 * len(chosen) * max(len(others), 1)) / n)
    controls = others[order][beyond_chance & (np.cumsum(counts[others[order]]) <= room)]
    while len(controls) and not _leaves_clusters(data, np.append(chosen, controls)):
        controls = controls[: len(controls) // 2]
    return controls


def _room(data: Dataset) -> float:
    """How many terms a regression can bear."""
    y, kind = data.outcome.values, data.outcome.kind
    if kind == "continuous":
        return min(len(y) / ROWS_PER_TERM, MOST_TERMS)
    if kind in ("survival", "count"):
        events = np.count_nonzero(y[:, 1] if kind == "survival" else y)
    else:
        events = len(y) - np.bincount(y).max() if kind == "ordinal" else np.bincount(y).min()
    return min(events / EVENTS_PER_TERM, MOST_TERMS)


def _leaves_clusters(data: Dataset, columns: np.ndarray) -> bool:
    """Whether a fit on these columns leaves half of the clusters to estimate a variance from."""
    if data.clusters is None:
        return True
    S = comparable(data.table.values[:, columns], np.zeros(len(columns)))
    return spent_between(S, data.clusters) <= data.clusters.max() / 2
