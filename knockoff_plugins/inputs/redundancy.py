"""Finds columns that add nothing to the others: duplicates and exact linear combinations."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from ..numerics.linalg import chunks, cross, gram, matmul, standardise, standardise_in_place, try_cholesky
from .totals import candidate_sets

# A column is redundant when others explain all but this share of its variance. That covers the rounding of
# float32 storage, and of numbers saved with six digits.
TOLERANCE = 1e-10
SMALLEST_WEIGHT = 10 * TOLERANCE**0.5
# A relation is believed only if it holds on this many more rows than it has columns.
SPARE_ROWS = 10

Relation = tuple[np.ndarray, np.ndarray]


def find_redundant(
    X: np.ndarray, levels: np.ndarray, incomplete: np.ndarray, names: list[Hashable]
) -> dict[int, Relation]:
    """For each redundant column, the kept columns and the standardised weights that rebuild it."""
    # Columns that are unrelated on some of the rows are unrelated on all.
    if len(X) > 10 * (sample := X.shape[1] + 100) and not incomplete.any():
        varies = np.ptp(X[:sample], axis=0) > 0
        if varies.all() and not find_redundant(X[:sample], levels, incomplete, names):
            return {}
    all_plain = not (incomplete.any() or levels.any())
    if all_plain and X.shape[1] < len(X) - 1 and _correlations_if_singular(X) is None:
        return {}
    found = _duplicates(X, levels)
    plain = np.setdiff1d(np.flatnonzero(~incomplete & (levels == 0)), list(found))
    if len(plain) > 2:
        complete = X if len(plain) == X.shape[1] else X[:, plain]
        if len(plain) < len(X) - 1:
            found |= _combinations(complete, plain)
        else:
            found |= _short_combinations(complete, plain, [names[j] for j in plain])
    if incomplete.any():
        found |= _combinations_with_gaps(X, np.setdiff1d(np.flatnonzero(levels == 0), list(found)))
    return {j: _in_kept_columns(j, found) for j in found}


def _in_kept_columns(j: int, found: dict[int, Relation]) -> Relation:
    """Column j's relation, with any source that is redundant itself replaced by its own sources."""
    if j not in found:
        return np.array([j]), np.ones(1)
    deeper = [_in_kept_columns(source, found) for source in found[j][0].tolist()]
    sources, places = np.unique(np.concatenate([each for each, _ in deeper]), return_inverse=True)
    weights = [factor * each for factor, (_, each) in zip(found[j][1], deeper, strict=True)]
    return sources, np.bincount(places, np.concatenate(weights))


def comparable(X: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Standardised columns that are equal, up to sign, exactly when they say the same."""
    X = np.array(X)
    for j in np.flatnonzero(levels):  # name each level by the first row that has it
        _, first, codes = np.unique(X[:, j], return_index=True, return_inverse=True)
        X[:, j] = first[codes]
    if np.isnan(X.min()):
        X = np.where(np.isnan(X), np.fmax.reduce(X) / 2 + np.fmin.reduce(X) / 2, X)
    return standardise(X)


def _duplicates(X: np.ndarray, levels: np.ndarray) -> dict[int, Relation]:
    """Sort the columns by a fixed projection, so that only neighbours need comparing."""
    n, p = X.shape
    probe = np.random.default_rng(0).uniform(-1, 1, (n, 3)) / np.sqrt(n)
    keys = np.abs(np.vstack([cross(comparable(X[:, part], levels[part]), probe) for part in chunks(p, n)]))
    reach = 5 * np.sqrt(TOLERANCE)
    order = np.argsort(keys[:, 0], kind="stable")
    found: dict[int, Relation] = {}
    lows, highs = np.searchsorted(keys[order, 0], [keys[:, 0] - reach, keys[:, 0] + reach])
    for j in np.flatnonzero(highs - lows > 1):
        near = np.sort(order[lows[j] : highs[j]])
        for k in near[(near < j) & (np.abs(keys[near] - keys[j]).max(axis=1) < reach)]:
            pair = comparable(X[:, [j, k]], levels[[j, k]])
            correlation = float(np.mean(pair[:, 0] * pair[:, 1]))
            if k not in found and levels[j] == levels[k] and 1 - correlation**2 < TOLERANCE:
                found[int(j)] = np.array([k]), np.sign([correlation])
                break
    return found


def _correlations_if_singular(X: np.ndarray) -> np.ndarray | None:
    for rows in (X[: X.shape[1] + 50], X):  # the first rows usually settle it
        C = gram(standardise(rows), 1 / len(rows))
        factor = try_cholesky(C)
        if factor is not None and factor.diagonal().min() ** 2 > TOLERANCE:
            return None
    return C


def _combinations(X: np.ndarray, columns: np.ndarray) -> dict[int, Relation]:
    if (C := _correlations_if_singular(X)) is None:
        return {}
    C[np.diag_indices_from(C)] -= 1e-13 * np.linspace(0, 1, len(C))  # ties must not turn on rounding
    factor, pivots, rank, _ = lapack.dpstrf(C, tol=TOLERANCE, lower=True)
    kept, dropped = columns[pivots[:rank] - 1], columns[pivots[rank:] - 1]
    weights = linalg.solve_triangular(factor[:rank, :rank], factor[rank:, :rank].T, lower=True, trans="T")
    _drop_totals(kept, dropped, weights)
    used = np.abs(weights) > SMALLEST_WEIGHT
    return {int(j): (kept[used[:, k]], weights[used[:, k], k]) for k, j in enumerate(dropped)}


def _drop_totals(kept: np.ndarray, dropped: np.ndarray, weights: np.ndarray) -> None:
    """Exchange kept and dropped columns in place, so that totals are dropped and not their parts."""

    def exchange(i: int, k: int) -> None:
        row, column = weights[i] / weights[i, k], weights[:, k].copy()
        weights[:] -= np.outer(column, row)
        weights[i], weights[:, k] = row, -column / column[i]
        weights[i, k] = 1 / column[i]
        kept[i], dropped[k] = dropped[k], kept[i]

    while weights.size and np.abs(weights).max() > 1.01:  # a total usually varies more than a part
        exchange(*divmod(int(np.abs(weights).argmax()), len(dropped)))
    for k, column in enumerate(weights.T):  # and a part is the total less the other parts
        if (
            np.count_nonzero(column > SMALLEST_WEIGHT) == 1
            and column.max() > 0.5
            and column.min() < -SMALLEST_WEIGHT
        ):
            exchange(int(column.argmax()), k)


def _combinations_with_gaps(X: np.ndarray, columns: np.ndarray) -> dict[int, Relation]:
    """Sought on the complete rows of the columns with the fewest gaps, then checked on all rows that can."""
    gaps = np.isnan(X)[:, columns]
    order = np.argsort(gaps.sum(axis=0), kind="stable")
    lost = np.logical_or.accumulate(gaps[:, order], axis=1)
    count = np.count_nonzero(len(X) - lost.sum(axis=0) > np.arange(len(columns)) + SPARE_ROWS)
    if count < 3 or not lost[:, count - 1].any():
        return {}
    columns = np.sort(columns[order[:count]])
    complete = X[np.ix_(~lost[:, count - 1], columns)]
    varies = np.ptp(complete, axis=0) > 0
    found = _combinations(complete[:, varies], columns[varies]) if varies.sum() > 2 else {}
    checked = {j: (sources, _exact_weights(X, j, sources)) for j, (sources, _) in found.items()}
    return {j: (sources, weights) for j, (sources, weights) in checked.items() if weights is not None}


def _short_combinations(X: np.ndarray, columns: np.ndarray, names: list[Hashable]) -> dict[int, Relation]:
    """For a wide table, where only short relations and plain sums can be told from chance."""
    found: dict[int, Relation] = {}
    for j, sources in candidate_sets(X, names):
        if len(sources) > 1 and (weights := _exact_weights(X, j, sources)) is not None:
            members, weights = np.append(sources, j), np.append(weights, -1.0)
            total = np.abs(weights).argmax() if np.abs(weights).max() > 1.01 else -1
            relation = columns[np.delete(members, total)], np.delete(weights, total) / -weights[total]
            dropped = int(columns[members[total]])
            rebuilt_from = (_in_kept_columns(k, found)[0] for k in relation[0].tolist())
            if dropped not in found and not any(dropped in each for each in rebuilt_from):
                found[dropped] = relation
    return found


def _exact_weights(X: np.ndarray, j: int, sources: np.ndarray) -> np.ndarray | None:
    """The standardised weights with which the sources rebuild column j where all are seen, if they do."""
    S = X[:, [j, *sources]]
    S = S[~np.isnan(S).any(axis=1)]
    deviations = standardise_in_place(S)[1]
    if len(sources) + SPARE_ROWS < len(S):
        weights = linalg.lstsq(S[:, 1:], S[:, 0], lapack_driver="gelsy")[0]
    else:  # only a multiple of the plain sum can be told from chance
        weights = deviations[1:] / deviations[1:].max()
        total = matmul(S[:, 1:], weights)
        weights *= np.sum(total * S[:, 0]) / max(np.sum(total**2), TOLERANCE)
    exact = (
        len(S) > SPARE_ROWS
        and deviations[0]
        and np.mean((S[:, 0] - matmul(S[:, 1:], weights)) ** 2) < TOLERANCE
    )
    return weights if exact else None
