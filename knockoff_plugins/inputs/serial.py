"""How far the order of the rows shows dependence that would harm a test.

Every test rests on sums Σ xᵢ rᵢ, of a column times a residual of y. Dependence multiplies their variance by
1 + Σ ρₓ ρᵣ / n over pairs of rows (Moulton 1990), so it does harm only if both are dependent. In a table that
is merely sorted, that factor is 1 once the trends along the sort keys are taken out.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ..numerics.linalg import basis, cross, gram, matmul, project_out, standardise
from .columns import indicators
from .covariates import FEW_VALUES, rank_scores, shape_terms

# The rise in variance that calls for action, on average or among the ten worst columns. At 0.3 a p-value
# near 0.01 is too small by a factor of 2.4. The HIV tables, taken as independent, come near 0.2.
HARMFUL, HARMFUL_IN_FEW, FEW = 0.3, 1.75, 10
# Rows within a short reach that are this alike look like visits. The estimate misses about half of their
# harm, since it takes pairs of rows from one subject and from two together.
ALIKE, LONG_REACH, HARMFUL_IN_VISITS = 0.15, 10, 0.1
# In standard errors.
CLEAR = 4.0
# A sort key steps one way this much more often than the other.
SORTED = 0.8
LEAST_RIDGE = 0.02


@dataclass(frozen=True)
class Serial:
    """Rows up to `reach` apart are alike, and tests have `inflation` times the variance that they assume."""

    inflation: float
    reach: int
    y_is_sorted: bool


def neighbours_alike(X: np.ndarray) -> bool:
    """A quick screen, which independent rows in random order rarely pass."""
    n, p = X.shape
    with np.errstate(all="ignore"):
        S = X - X.mean(axis=0)
        S = rank_scores(X) if np.isnan(S[0]).any() else S
        z = np.nan_to_num(np.einsum("ij,ij->j", S[1:], S[:-1]) / np.einsum("ij,ij->j", S, S)) * np.sqrt(n)
    return bool(z.max() > CLEAR + 1 or z.mean() > max(3 / np.sqrt(p), 0.02 * np.sqrt(n)))


def serial_dependence(X: np.ndarray, y: np.ndarray, classes: bool, known: np.ndarray) -> Serial | None:
    """The dependence along the rows of numeric X and y that the `known` terms leave, if it is harmful."""
    Z, r = rank_scores(X), rank_scores(y[:, None])[:, 0]
    is_key, y_is_sorted = _is_key(X), bool(_is_key(y[:, None])[0])
    of_y = _levels(y) if classes else np.column_stack([r, shape_terms(y)])
    trends = _trends([*X.T[is_key], *[y] * y_is_sorted], len(y), always=y_is_sorted)
    terms = np.hstack([known, trends])
    Z = _without(Z[:, ~is_key], terms)
    if not Z.size:
        return None
    r = _residual(Z, _without(r, known if y_is_sorted else terms))
    # Rows may be sorted by any function of y, so the evidence must come from what y leaves of the columns.
    evidence = _Excess.of(_without(Z, np.hstack([terms, of_y])), r)
    if evidence is None or evidence.by_column.mean() < CLEAR * evidence.error:
        return None
    found = evidence if y_is_sorted else _Excess.of(Z, r) or evidence
    mean, worst = found.by_column.mean(), np.sort(found.by_column)[-FEW:].mean()
    like_visits = found.reach < LONG_REACH and found.next_row > ALIKE and not y_is_sorted
    if mean >= (HARMFUL_IN_VISITS if like_visits else HARMFUL):
        return Serial(1 + float(mean), found.reach, y_is_sorted)
    return Serial(1 + float(worst), found.reach, y_is_sorted) if worst >= HARMFUL_IN_FEW else None


@dataclass(frozen=True, eq=False)
class _Excess:
    """Each column's factor less 1, and the standard error of their mean if either side were independent.

    The columns' mean correlation with the `next_row` falls to a tenth of that within `reach` rows.
    """

    by_column: np.ndarray
    error: float
    reach: int
    next_row: float

    @classmethod
    def of(cls, Z: np.ndarray, r: np.ndarray) -> _Excess | None:
        Z = Z[:, Z.std(axis=0) > 0.1]
        if not Z.size:
            return None
        Z, (n, p) = standardise(Z), Z.shape
        of_columns = _autocorrelations(Z)
        typical = of_columns.mean(axis=1)
        reach = int(np.argmax(np.append(typical, 0) <= max(typical[0], 0) / 10))
        if not reach:
            return None
        of_residual = _autocorrelations(r[:, None])[:reach, 0]
        independent_columns = p**2 / np.square(gram(Z, 1 / n)).sum()
        variance = max(np.sum(of_residual**2) / independent_columns, np.sum(typical[:reach] ** 2)) / n
        return cls(2 * of_residual @ of_columns[:reach], 2 * np.sqrt(variance), reach, typical[0])


def _is_key(X: np.ndarray) -> np.ndarray:
    steps = np.nan_to_num(np.sign(np.diff(X, axis=0)))
    return np.abs(steps.sum(axis=0)) > SORTED * np.abs(steps).sum(axis=0)


def _trends(keys: list[np.ndarray], n: int, always: bool) -> np.ndarray:
    """A level for each run of rows that is sorted by the keys, and a curve in it if a key has many values."""
    cuts, smooth = np.zeros(n - 1, bool), always
    for key in keys:
        steps = np.nan_to_num(np.sign(np.diff(key)))
        own = steps != 0 if np.count_nonzero(steps) < FEW_VALUES else steps * steps.sum() < 0
        smooth |= bool(np.count_nonzero(steps) >= FEW_VALUES)
        cuts |= own if np.count_nonzero(cuts | own) < FEW_VALUES else False
    runs = np.append(0, np.cumsum(cuts))
    terms = [_levels(runs)]
    for rows in np.split(np.arange(n), np.flatnonzero(cuts) + 1) if smooth else ():
        if len(rows) > FEW_VALUES:
            curve = np.column_stack([rows, shape_terms(1.0 * rows)])
            terms.append(np.pad(curve, ((rows[0], n - 1 - rows[-1]), (0, 0))))
    return np.hstack(terms)


def _levels(column: np.ndarray) -> np.ndarray:
    codes = np.unique(column, return_inverse=True)[1]
    return indicators(codes, codes.max() + 1)


def _without(A: np.ndarray, terms: np.ndarray) -> np.ndarray:
    left = A.copy()
    if terms.size:
        project_out(left, basis(terms))
    return left


def _residual(Z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The slopes come from differences of neighbouring rows, so that they absorb no batch's effect."""
    steps, (n, p) = np.diff(Z, axis=0), Z.shape
    G = gram(steps, 0.5 / n) + max(LEAST_RIDGE, 0.2 * p / n) * np.eye(p)
    return standardise(y - matmul(Z, linalg.solve(G, cross(steps, np.diff(y)) * 0.5 / n, assume_a="pos")))


def _autocorrelations(S: np.ndarray) -> np.ndarray:
    """Of standardised columns, at the lags from 1 to a quarter of the rows."""
    n = len(S)
    step = 2 ** max(n.bit_length() - 3, 0)  # a small multiple of a power of 2 is quick to transform
    size = (5 * n // 4 // step + 1) * step
    return np.fft.irfft(np.abs(np.fft.rfft(S, size, axis=0)) ** 2, size, axis=0)[1 : n // 4] / n
