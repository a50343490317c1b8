"""From the tested columns to hypotheses: which need knockoffs of their own, and which are tested together."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from ..errors import listing
from ..numerics.linalg import cross, matmul
from . import groups as grouping
from .redundancy import Relation, comparable, find_redundant
from .table import Table, read_only

# Exact relations may chain this many columns into a group. One relation alone may join half the table.
LONGEST_CHAIN = 12
# Beyond that, a redundant column joins just one column, if their correlation is at least this.
TWIN = 0.8
# A redundant column's sources are distant below this correlation with it.
DISTANT = 0.5


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """As in a `Dataset`."""

    X: np.ndarray
    columns: np.ndarray
    units: np.ndarray
    redundant: dict[int, Relation]


def make_hypotheses(
    table: Table, tested: np.ndarray, labels: list[Hashable | None], automatic: bool, notes: list[str]
) -> Hypotheses:
    """`labels` are the user's groups, and `automatic` asks for clusters of correlated columns."""
    names, levels = [table.names[j] for j in tested], table.level_counts()
    found = find_redundant(_take(table, tested), levels[tested], table.incomplete[tested], names)
    redundant = {int(tested[j]): (tested[sources], weights) for j, (sources, weights) in found.items()}
    columns = np.setdiff1d(tested, list(redundant))
    partners = _partners(table, redundant, columns)
    if partners:
        sets = (f"({table.quote([j])} with {table.quote(others)})" for j, others in partners.items())
        notes.append(f"Tested together, being duplicated or exactly collinear: {listing(sets)}.")
    if aside := sorted(redundant.keys() - partners.keys()):
        notes.append(
            f"Set aside as exact combinations of many other columns, which are tested: {table.quote(aside)}."
        )
    links = grouping.links_of(labels) + [(j, k) for j, others in partners.items() for k in others]
    if automatic:
        numeric = columns[levels[columns] == 0]
        links += [(numeric[a], numeric[b]) for a, b in grouping.correlated_clusters(_take(table, numeric))]
    units, tested = np.full(len(table.names), -1), np.setdiff1d(tested, aside)
    units[tested] = np.unique(grouping.components(len(units), links)[tested], return_inverse=True)[1]
    return Hypotheses(_take(table, columns), columns, units, {j: redundant[j] for j in partners})


def _take(table: Table, columns: np.ndarray) -> np.ndarray:
    return table.values if len(columns) == len(table.names) else read_only(table.values[:, columns])


def _partners(table: Table, redundant: dict[int, Relation], kept: np.ndarray) -> dict[int, np.ndarray]:
    """For each redundant column, the kept ones that it is tested with. One that is set aside has no entry."""
    partners = {j: _real_sources(table, j, *relation) for j, relation in redundant.items()}
    combined = [j for j, (sources, _) in redundant.items() if len(sources) > 1]
    if not combined:
        return partners
    chains = grouping.components(len(table.names), [(j, k) for j in combined for k in partners[j]])
    sizes, relations = np.bincount(chains), np.bincount(chains[combined])
    for j in combined:
        allowed = LONGEST_CHAIN if relations[chains[j]] > 1 else max(LONGEST_CHAIN, len(kept) // 2)
        if sizes[chains[j]] > allowed or not len(partners[j]):
            sources = redundant[j][0]
            closeness = np.abs(_correlations(table, j, sources)[0])
            partners[j] = sources[[closeness.argmax()]] if closeness.max() >= TWIN else sources[:0]
    return {j: others for j, others in partners.items() if len(others)}


def _real_sources(table: Table, j: int, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The sources, without distant ones that nearly cancel each other.

    Two linked SNPs may differ in just the rows where two others do. That is an exact relation among all four,
    but it is no reason to test them together.
    """
    if len(sources) < 3:
        return sources
    correlations, S = _correlations(table, j, sources)
    distant = np.abs(correlations) < DISTANT
    share = np.mean(matmul(S[:, distant], weights[distant]) ** 2)
    return sources[~distant] if share < 0.5 * min(np.sum(weights[distant] ** 2), 1) else sources


def _correlations(table: Table, j: int, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of column j with the sources, and the sources standardised."""
    S = comparable(table.values[:, [j, *sources]], np.zeros(len(sources) + 1))
    return cross(S[:, 1:], S[:, 0]) / len(S), S[:, 1:]
