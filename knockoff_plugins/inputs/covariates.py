"""The terms through which covariates are adjusted for: levels, curves and products, and not slopes alone.

A covariate confounds only as far as it moves the features. So where terms must be rationed, X decides, and
y plays no part.
"""

from __future__ import annotations

from collections.abc import Hashable
from itertools import combinations

import numpy as np

from ..errors import InputError
from ..numerics.linalg import basis, cross, gram, project_out, standardise
from ..numerics.ranks import normal_scores
from ..parallel.limits import require_memory
from .columns import indicators
from .identifiers import id_role
from .table import Table

# Numbers with this few values are always levels, as batches and grades are.
FEW_VALUES = 12
# Terms beyond the slopes and the declared levels use at most one row in this many.
ROWS_PER_TERM = 8
# Costly terms enter if they explain the features by this many standard errors more than chance does.
CLEAR = 4.0
MOST_PRODUCT_COVARIATES = 8
MOST_OPTIONAL_LEVELS = 500
EXAMINED_ROWS, EXAMINED_COLUMNS = 5000, 200


def covariate_terms(covariates: Table, X: Table, tested: np.ndarray) -> np.ndarray:
    """Numeric columns that span what complete covariates can do to the `tested` columns of X."""
    n = len(covariates.values)
    labelled = [
        j in covariates.levels or id_role(name, covariates.values[:, j], None) == "repeated id"
        for j, name in enumerate(covariates.names)
    ]
    numeric = [
        column for column, is_labels in zip(covariates.values.T, labelled, strict=True) if not is_labels
    ]
    labels = [np.unique(column, return_inverse=True)[1] for column in covariates.values.T[labelled]]
    _require_room(n, len(numeric) + sum(int(codes.max()) for codes in labels), covariates.names)
    base = np.column_stack([*numeric, *(indicators(codes, codes.max() + 1) for codes in labels)])
    curved = [column for column in numeric if len(np.unique(column)) > 2]
    if not curved and len(covariates.names) < 2:
        return base
    judge = _Judge(X, tested, base, n // ROWS_PER_TERM)
    shapes = judge.rationed([shape_terms(column) for column in curved])
    optional = judge.clear(_products(numeric, labels))
    for column in curved:
        optional += judge.clear(_many_levels(column), n // 3)
    return np.column_stack([base, *shapes, *optional])


def _require_room(n: int, width: int, names: list[Hashable]) -> None:
    task = f"Adjusting {n:,} rows for {len(names)} covariate(s), which make {width:,} columns,"
    advice = "Use fewer covariates or levels. Subjects, families and sites can be clusters instead."
    require_memory(6.0 * n * width, task, advice)
    if width >= n - 1:
        raise InputError(f"{task} would leave nothing to test. {advice}")


def shape_terms(column: np.ndarray) -> np.ndarray:
    """Terms beyond the slope: levels, or a natural cubic spline of the normal scores."""
    values, codes = np.unique(column, return_inverse=True)
    if len(values) <= min(FEW_VALUES, len(column) // ROWS_PER_TERM):
        return indicators(codes, len(values))[:, 1:]
    scores = normal_scores(column)
    count = int(np.clip(round(len(column) ** 0.25) + 1, 2, min(9, len(values) - 1)))
    knots = np.unique(np.quantile(scores, np.linspace(0.02, 0.98, count)))
    cubes = np.clip(scores[:, None] - knots, 0, None) ** 3
    # Hastie, Tibshirani and Friedman (2009), equations 5.4 and 5.5.
    d = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.column_stack([scores, d[:, :-1] - d[:, -1:]])


def _many_levels(column: np.ndarray) -> list[np.ndarray]:
    """Whole numbers with many values may be labels too: plates, sites or subjects."""
    values, codes = np.unique(column, return_inverse=True)
    if (values % 1).any() or not 2 < len(values) <= min(len(column) / 3, MOST_OPTIONAL_LEVELS):
        return []
    return [(codes[:, None] == np.arange(1, len(values)))]


def _products(numeric: list[np.ndarray], labels: list[np.ndarray]) -> list[np.ndarray]:
    few = [codes for codes in labels if 0 < codes.max() < FEW_VALUES]
    if not 2 <= len(numeric) + len(few) <= MOST_PRODUCT_COVARIATES:
        return []
    factors = [normal_scores(column)[:, None] for column in numeric]
    factors += [indicators(codes, codes.max() + 1) for codes in few]
    return [(a[:, :, None] * b[:, None, :]).reshape(len(a), -1) for a, b in combinations(factors, 2)]


class _Judge:
    """Admits blocks of terms, within a `budget` of columns, by how much of the features they explain."""

    def __init__(self, X: Table, tested: np.ndarray, base: np.ndarray, budget: int) -> None:
        self.rows = slice(None, None, -(-len(base) // EXAMINED_ROWS))
        columns = tested[:: max(1, -(-len(tested) // EXAMINED_COLUMNS))]
        self.features = rank_scores(X.values[self.rows][:, columns])
        self.terms, self.budget = [base[self.rows]], budget

    def rationed(self, blocks: list[np.ndarray]) -> list[np.ndarray]:
        """All the blocks if they fit, and otherwise those with the most evidence."""
        if sum(block.shape[1] for block in blocks) > self.budget:
            blocks = [blocks[k] for k in np.argsort(-self._evidence(blocks), kind="stable")]
        return [block for block in blocks if self._admit(block, self.budget)]

    def clear(self, blocks: list[np.ndarray], budget: int | None = None) -> list[np.ndarray]:
        """The blocks with clear evidence."""
        clear = [block for block, z in zip(blocks, self._evidence(blocks), strict=True) if z > CLEAR]
        return [block for block in clear if self._admit(block, budget or self.budget)]

    def _admit(self, block: np.ndarray, budget: int) -> bool:
        if block.shape[1] > budget:
            return False
        self.budget -= block.shape[1]
        self.terms.append(block[self.rows])
        return True

    def _evidence(self, blocks: list[np.ndarray]) -> np.ndarray:
        """For each block, the features' mean F statistic as a z-score, given the terms so far."""
        if not blocks or not self.features.size:
            return np.zeros(len(blocks))
        known, left = basis(np.hstack(self.terms)), self.features.copy()
        project_out(left, known)
        left, (n, p) = standardise(left), left.shape
        independent = p**2 / max(np.square(gram(left, 1 / n)).sum(), 1.0)
        found = []
        for block in blocks:
            added = standardise(block[self.rows])
            project_out(added, known)
            added = added[:, added.std(axis=0) > 1e-6]
            added = basis(added) if added.size else added
            mean_f = (
                np.square(cross(added, left) / n).sum() * (n - known.shape[1]) / max(added.shape[1] * p, 1)
            )
            variance = 2 / (9 * independent * max(added.shape[1], 1))
            found.append((np.cbrt(mean_f) - 1 + variance) / np.sqrt(variance))  # Wilson and Hilferty
        return np.array(found)


def rank_scores(X: np.ndarray) -> np.ndarray:
    """Normal scores of each column, with a missing cell at its median, so that no wild cell dominates."""
    if X.size and np.isnan(X.min()):
        middle = np.sort(X, axis=0)[np.count_nonzero(~np.isnan(X), axis=0) // 2, np.arange(X.shape[1])]
        X = np.where(np.isnan(X), np.nan_to_num(middle), X)
    return normal_scores(X) if X.size else X
