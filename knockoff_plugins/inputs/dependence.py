"""Dependent rows that nobody declared: visits sorted by subject, batches, a time series, replicates."""

from __future__ import annotations

import heapq
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import InputError, Remedy
from ..numerics.families import null_residuals
from ..numerics.linalg import gram
from .clusters import LEAST_CLUSTERS
from .columns import indicators
from .covariates import rank_scores
from .repeats import beyond_chance, identical_rows
from .response import Response
from .serial import LONG_REACH, Serial, neighbours_alike, serial_dependence
from .table import Table

LEAST_ROWS, SCREENED_ROWS, EXAMINED_ROWS = 40, 500, 3000
EXAMINED_COLUMNS, MOST_KNOWN = 300, 400
# Labels with fewer rows each may be subjects. Those with more are adjusted for well enough as features.
ROWS_PER_LEVEL = 10
# Dependence of long reach gets a level for each stretch of rows, as batches would.
MOST_STRETCHES, MOST_CELLS = 100, 2 * 10**7
# A cut between stretches, the best of many, must beat chance by this many standard errors.
CLEAR_CUT = 3.0
# The share of a test's variance that may lie across the cuts between blocks.
MOST_MISSED = 0.03
# Rows whose likeness keeps this share across the cuts are a time series. Blocks held the FDR in simulations
# while it raised the variance by at most this factor.
SERIES, MOST_IN_SERIES = 0.4, 2.5
REMEDY = "If the subject or batch is known, give it as clusters; for independent rows, set clusters to False."


@dataclass(frozen=True, eq=False)
class Dependence:
    """What to do about it: adjust for `stretches` as levels, and compare `clusters`. Either may be None.

    `column` is the feature that gave the clusters, if one did.
    """

    finding: str
    stretches: np.ndarray | None = None
    clusters: np.ndarray | None = None
    column: int | None = None

    @property
    def note(self) -> str:
        steps = (
            [] if self.stretches is None else [f"adjusts for {self.stretches.max() + 1} stretches of rows"]
        )
        steps += [] if self.clusters is None else [f"takes the rows as {self.clusters.max() + 1} clusters"]
        return f"{self.finding}. So the run {' and '.join(steps)}. {REMEDY}"


@dataclass(frozen=True, eq=False)
class _Examined:
    """The table as `serial_dependence` needs it, on any rows."""

    table: Table
    numeric: np.ndarray
    labels: np.ndarray
    outcome: Response
    covariates: np.ndarray | None

    def _cells(self, rows: np.ndarray) -> np.ndarray:
        values = self.table.values
        return values[rows] if len(self.numeric) == values.shape[1] else values[np.ix_(rows, self.numeric)]

    def along(self, rows: np.ndarray, stretches: np.ndarray | None = None) -> Serial | None:
        rows = rows[:EXAMINED_ROWS]
        if not neighbours_alike(self._cells(rows[:SCREENED_ROWS])):
            return None
        X = self._cells(rows)
        y, kind = self.outcome.values[rows], self.outcome.kind
        if kind == "survival" and np.ptp(np.sign(np.diff(y[:, 0]))) > 1:  # unless it is sorted by time
            y = null_residuals(y, kind).ravel()
        factors = [
            *self.table.values[np.ix_(rows, self.labels)].T,
            *([] if stretches is None else [stretches[rows]]),
        ]
        codes = [pd.factorize(each, use_na_sentinel=False)[0] for each in factors]
        known = [np.empty((len(rows), 0)) if self.covariates is None else self.covariates[rows]]
        known += [indicators(each, each.max() + 1) for each in codes]
        return serial_dependence(X, 1.0 * y.reshape(len(y), -1)[:, 0], kind == "multiclass", np.hstack(known))


def find_dependence(
    table: Table, tested: np.ndarray, outcome: Response, covariates: np.ndarray | None
) -> Dependence | None:
    """None unless the rows are dependent enough to harm the tests."""
    n, levels = len(table.values), table.level_counts()[tested]
    numeric = tested[levels == 0]
    if n < LEAST_ROWS or not len(numeric):
        return None
    large = (levels > 0) & (levels * ROWS_PER_LEVEL <= n)
    labels = tested[large][np.cumsum(levels[large]) <= min(MOST_KNOWN, n // 4)]
    examined = _Examined(table, numeric[:: -(-len(numeric) // EXAMINED_COLUMNS)], labels, outcome, covariates)
    for j in tested[~large & (levels >= LEAST_CLUSTERS)].tolist():
        codes = pd.factorize(table.values[:, j], use_na_sentinel=False)[0]
        if examined.along(np.argsort(codes, kind="stable")):
            return Dependence(
                f"Rows that share {table.names[j]!r} are alike, as a subject's are", None, codes, j
            )
    codes = _replicates(table, tested)
    if codes is not None and examined.along(np.argsort(codes, kind="stable")):
        return Dependence("Rows with the same features are alike in y too, as replicates are", None, codes)
    return _in_order(examined)


def _replicates(table: Table, tested: np.ndarray) -> np.ndarray | None:
    """Codes for the rows that agree in all features beyond chance, if a tenth of the rows do."""
    columns, rows = [table.values[:, j] for j in tested], np.arange(len(table.values))
    codes = identical_rows(columns, rows)
    if codes is None or codes.max() > 0.9 * len(rows) or codes.max() < LEAST_CLUSTERS:
        return None
    repeated = beyond_chance(columns, rows, codes)[codes]
    return pd.factorize(np.where(repeated, codes, -1 - rows))[0] if repeated.mean() > 0.1 else None


def _in_order(examined: _Examined) -> Dependence | None:
    rows = np.arange(len(examined.table.values))
    first = left = examined.along(rows)
    if first is None:
        return None
    finding = (
        f"Rows up to {first.reach} apart are alike in X and in y, as visits, batches and time series are, "
        f"which gives a test {first.inflation:.1f} times the variance that it assumes"
    )
    columns = examined.numeric[:: -(-len(examined.numeric) * len(rows) // MOST_CELLS)]
    Z, stretches = rank_scores(examined.table.values[:, columns]), None
    count = min(2 * len(rows) // first.reach, len(rows) // ROWS_PER_LEVEL, MOST_STRETCHES)
    if first.reach >= LONG_REACH and not first.y_is_sorted and count * len(rows) <= MOST_CELLS:
        stretches = _stretches(Z, count)
        left = examined.along(rows, stretches)
    if left is None:
        return Dependence(finding, stretches)
    blocks = _independent_blocks(Z, left, first.inflation)
    if blocks is None:
        raise InputError(
            f"{finding}. No blocks of rows are independent enough to compare. {REMEDY} For a time series, "
            "use the changes from row to row.",
            Remedy("clusters", None),
        )
    return Dependence(finding, stretches, blocks)


def _independent_blocks(Z: np.ndarray, serial: Serial, inflation: float) -> np.ndarray | None:
    """The shortest blocks that hold nearly all of the dependence, if enough of them fit in the table."""
    products = np.einsum("ij,ij->i", Z[1:], Z[:-1])
    longest = len(Z) // (LEAST_CLUSTERS * 5 // 4)
    length = min(2 * serial.reach + 2, longest)
    while max(serial.reach, 2) <= length <= longest:
        blocks = _blocks(Z, length)
        # Cuts between subjects part nothing. In a time series they miss reach / (4.6 length) of the excess.
        across = products[np.diff(blocks) > 0].mean() / products.mean()
        if across > SERIES and inflation > MOST_IN_SERIES:
            return None
        if across * serial.reach / (4.6 * length) * (1 - 1 / serial.inflation) < MOST_MISSED:
            return blocks
        length += 1 + length // 4
    return None


def _stretches(Z: np.ndarray, count: int) -> np.ndarray:
    """Codes of up to `count` stretches of rows, each cut made where the columns' means change most."""
    sums = np.cumsum(np.pad(Z, ((1, 0), (0, 0))), axis=0)

    def best_cut(start: int, stop: int) -> tuple[float, int, int, int]:
        share = np.arange(1, stop - start) / (stop - start)
        gaps = sums[start + 1 : stop] - sums[start] - np.outer(share, sums[stop] - sums[start])
        gains = np.einsum("ij,ij->i", gaps, gaps) / (share * (1 - share) * (stop - start))
        return -float(gains.max()), start, start + 1 + int(gains.argmax()), stop

    cuts, waiting = np.zeros(len(Z), np.int64), [best_cut(0, len(Z))]
    by_chance = Z.shape[1] + CLEAR_CUT * np.sqrt(2 * np.square(gram(Z, 1 / len(Z))).sum())
    for _ in range(count - 1):
        loss, start, cut, stop = heapq.heappop(waiting)
        if -loss < by_chance and cuts.any():
            break
        cuts[cut] = 1
        for piece in ((start, cut), (cut, stop)):
            if piece[1] - piece[0] > 1:
                heapq.heappush(waiting, best_cut(*piece))
    return np.cumsum(cuts)


def _blocks(Z: np.ndarray, length: int) -> np.ndarray:
    """Codes of blocks of about this length, each cut made between the least alike neighbours nearby."""
    steps = np.diff(Z, axis=0)
    jumps = np.einsum("ij,ij->i", steps, steps)
    windows = jumps[: len(jumps) // length * length].reshape(-1, length)
    cuts = np.zeros(len(Z), np.int64)
    cuts[1 + length * np.arange(len(windows)) + windows.argmax(axis=1)] = 1
    return np.cumsum(cuts)
