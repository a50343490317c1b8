"""Which columns are tested together."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..errors import InputError, require_choice
from ..numerics.linalg import chunks, cross, gram
from .redundancy import comparable
from .table import Table

# groups="auto" merges clusters while their mean |correlation| is at least this.
AUTO_CORRELATION = 0.7
LARGEST_CLUSTERED = 5000


def labels_of(groups: Any, table: Table) -> list[Hashable | None]:
    """The user's label of each column, or None for a column that stands alone."""
    p = len(table.names)
    if groups is None or isinstance(groups, str):
        require_choice("groups", groups or "auto", ["auto"])
        return [None] * p
    if isinstance(groups, pd.Series):
        groups = _by_label(groups, table)
    if isinstance(groups, Mapping):
        return _from_mapping(groups, table)
    labels = np.asarray(groups, dtype=object)
    if labels.shape != (p,) or not all(isinstance(label, Hashable) for label in labels):
        raise InputError(f"groups must be 'auto', a mapping, or one label for each of the {p} columns.")
    return [None if pd.isna(label) else label for label in labels]


def _by_label(groups: pd.Series, table: Table) -> Any:
    """A series whose index names columns is a mapping. It may describe further columns than X has."""
    known = groups.index.isin(table.names)
    unlabelled = isinstance(groups.index, pd.RangeIndex) or not table.named
    if unlabelled and not known.all():
        return groups
    if groups.index.has_duplicates:
        raise InputError("The index of groups names some columns more than once.")
    return (groups[known] if known.sum() == len(table.names) else groups).to_dict()


def _from_mapping(groups: Mapping[Any, Any], table: Table) -> list[Hashable | None]:
    """Takes both {column: label} and {label: [columns]}."""
    labels: list[Hashable | None] = [None] * len(table.names)
    for key, value in groups.items():
        lists_members = isinstance(value, Iterable) and not isinstance(value, str)
        label, members = (key, value) if lists_members else (value, [key])
        label = None if pd.isna(label) is True else label
        for j in map(table.position, members):
            if label is None:
                continue
            if labels[j] not in (None, label):
                raise InputError(f"Column {table.names[j]!r} is in two groups: {labels[j]!r} and {label!r}.")
            labels[j] = label
    return labels


def links_of(labels: Iterable[Hashable | None]) -> list[tuple[int, int]]:
    """Pairs that join each labelled column to the first with its label."""
    first: dict[Hashable, int] = {}
    return [(j, first.setdefault(label, j)) for j, label in enumerate(labels) if label is not None]


def components(size: int, links: Any) -> np.ndarray:
    """A label for each item, shared by those that are linked, and numbered in order of appearance."""
    if not len(links):
        return np.arange(size)
    rows, columns = np.reshape(np.asarray(links, dtype=np.int64), (-1, 2)).T
    graph = sparse.coo_array((np.ones(len(rows)), (rows, columns)), shape=(size, size))
    return pd.factorize(sparse.csgraph.connected_components(graph, directed=False)[1])[0]


def members_of(labels: np.ndarray) -> list[np.ndarray]:
    """The positions that have each label 0, 1, ..."""
    order, ends = np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels)).tolist()
    return [order[start:end] for start, end in pairwise([0, *ends])]


def correlated_clusters(X: np.ndarray) -> list[tuple[int, int]]:
    """Links within clusters of correlated columns, by average linkage.

    A cluster lies within one connected component of the strong correlations, so no p × p matrix is needed.
    """
    n, p = X.shape
    if p < 2:
        return []
    S = np.asfortranarray(comparable(X, np.zeros(p)))
    connected = np.arange(p)
    for part in chunks(p, p):
        strong = np.argwhere(np.abs(cross(S[:, part], S[:, : part.stop])) >= AUTO_CORRELATION * n)
        strong[:, 0] += part.start
        connected = components(p, connected[strong])[connected]
    links = []
    for members in members_of(connected):
        for part in chunks(len(members) if len(members) > 1 else 0, 1, LARGEST_CLUSTERED):
            columns = members[part]
            links += [(columns[a], columns[b]) for a, b in cluster_links(gram(S[:, columns], 1 / n))]
    return links


def cluster_links(correlations: np.ndarray) -> list[tuple[int, int]]:
    """As `correlated_clusters`, from the correlations."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    distances = squareform((1 - np.abs(correlations)).clip(0), checks=False)
    if not len(distances):
        return []
    return links_of(fcluster(linkage(distances, "average"), 1 - AUTO_CORRELATION, "distance"))
