"""Rows that belong together: subjects, families, sites or sampling units."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from .table import Table

# With fewer clusters, a variance taken across them is too rough for small p-values. The usual advice is 20
# to 50 (Cameron and Miller 2015).
LEAST_CLUSTERS = 20


def combined_codes(labels: np.ndarray) -> np.ndarray:
    """A code 0, 1, ... for each combination of the columns' values, as for sampling units within strata."""
    codes = np.zeros(len(labels), np.int64)
    for column in labels.T:
        own, values = pd.factorize(column, use_na_sentinel=False)
        codes = pd.factorize(codes * len(values) + own)[0]
    return codes


def split_large(codes: np.ndarray) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Give the largest clusters a level of their own, until enough of similar size are left.

    Returns
    -------
    levels
        1, 2, ... on the rows of those clusters, and 0 elsewhere. None if there is no such cluster.
    clusters
        New codes, in which each of those rows stands alone. None if all rows do.
    """
    sizes = np.bincount(codes)
    order = np.argsort(-sizes, kind="stable")
    # Kish's effective number of the clusters from each on, in order of size.
    rows, squares = (np.cumsum(power[::-1])[::-1] for power in (sizes[order], sizes[order] ** 2.0))
    enough = (rows**2 >= (LEAST_CLUSTERS - 1e-9) * squares) | (sizes[order] == 1)
    large = order[: int(enough.argmax()) if enough.any() else len(order)]
    level = np.zeros(len(sizes), np.int64)
    level[large] = np.arange(1, len(large) + 1)
    left = pd.factorize(np.where(level[codes] > 0, -1 - np.arange(len(codes)), codes))[0]
    return (level[codes] if len(large) else None), (left if left.max() + 1 < len(left) else None)


def rows_for_clusters(codes: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """Each cluster's first row, if clusters have several rows and y never differs within one."""
    first = np.unique(codes, return_index=True)[1]
    return first if len(first) < len(codes) and np.array_equal(y, y[first[codes]]) else None


def cluster_means(table: Table, codes: np.ndarray) -> Table:
    """A row for each cluster: the mean of each number that is seen, and the commonest label."""
    values = pd.DataFrame(table.values).groupby(codes).mean().to_numpy(copy=True)
    for j in table.levels:
        seen = ~np.isnan(table.values[:, j])
        pairs = pd.DataFrame({"cluster": codes[seen], "label": table.values[seen, j]}).value_counts(
            sort=False
        )
        for cluster, label in pairs.groupby("cluster").idxmax():
            values[cluster, j] = label
    return replace(table, values=values[codes]).on_rows(np.unique(codes, return_index=True)[1])
