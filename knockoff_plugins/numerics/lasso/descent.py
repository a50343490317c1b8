"""The Gaussian lasso by coordinate descent on a working set's own Gram matrix.

The objective is ‖y − Zβ‖² / 2n + λ‖β‖₁. A training set's products are the whole table's minus those of
its held-out rows, so cross-validation forms Z'Z once. For p far above n it is never formed.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg.blas import get_blas_funcs

from ..jit import kernel
from ..linalg import cross, gram

# Up to this many columns, all of them are the working set, and no optimality check is needed.
FEW_COLUMNS = 500
# Z'Z pays for itself up to this many columns per row, and is kept under 800 MB.
GRAM_ASPECT, GRAM_COLUMNS = 4, 10_000
# Descent stops when a sweep moves no gradient by more than this share of the penalty.
ROUGH, EXACT = 1e-3, 1e-10
MOST_SWEEPS = 2000
CONSTANT = 1e-10


class GaussianLasso:
    """The lasso of y on centred columns Z. See `lasso.Model`."""

    failed_at = 0.0

    def __init__(self, Z: np.ndarray, y: np.ndarray, intercept: bool = True) -> None:
        self.Z, self.intercept = np.asfortranarray(Z), intercept
        self.y = y - y.mean() if intercept else y
        n, k = Z.shape
        self.gram = gram(self.Z) if k <= min(max(GRAM_ASPECT * n, FEW_COLUMNS), GRAM_COLUMNS) else None
        self.Zy = cross(self.Z, self.y)
        self.largest_penalty = float(np.abs(self.Zy).max() / n)
        self.strata = np.zeros(n, int)

    def path(self, held: np.ndarray | None = None) -> GaussianPath:
        """A path on all rows but those at the positions `held`."""
        return GaussianPath(self, np.zeros(0, int) if held is None else held)

    def stride(self, penalties: np.ndarray, done: int) -> int:
        """Warm starts are free here, so steps are short."""
        return 8

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Part of Z'Z."""
        if self.gram is None:
            return cross(self.Z[:, rows], self.Z[:, columns])
        return _gather(self.gram, rows, columns)

    def times(self, columns: np.ndarray, B: np.ndarray) -> np.ndarray:
        """Z'Z β for each row β of B, which holds the coefficients of `columns`."""
        if self.gram is None:
            return cross(self.Z, combine(self.Z.T, columns, B).T).T
        return combine(self.gram, columns, B)


class GaussianPath:
    """One training set's solutions, each started from the last. See `lasso.Path`."""

    def __init__(self, model: GaussianLasso, held: np.ndarray) -> None:
        self.model, self.size = model, len(model.y) - len(held)
        # The held-out rows, then one whose subtraction centres the training rows.
        self.out = _held_rows(model.Z.T, held, model.intercept).T
        self.out_y = _held_rows(model.y[None].copy(), held, model.intercept)[0]
        self.target = (model.Zy - cross(self.out, self.out_y)) / self.size
        self.columns, self.gram, self.beta = np.zeros(0, int), np.zeros((0, 0)), np.zeros(0)
        self.pull = np.abs(self.target)
        if model.gram is not None and len(self.target) <= FEW_COLUMNS:
            self.columns, self.beta = np.arange(len(self.target)), np.zeros(len(self.target))
            # A fold only ranks penalties, so single precision will do, and its matrix then stays in cache.
            whole = model.gram.astype(np.float32 if len(held) else np.float64).T
            gemm, share = get_blas_funcs("gemm", (whole,)), 1 / self.size
            self.gram = gemm(-share, self.out, self.out, share, whole, trans_a=True, overwrite_c=True).T

    def solve(self, penalties: np.ndarray, exact: bool = False) -> np.ndarray:
        """Coefficients, a row for each penalty."""
        B = self._advance(penalties, EXACT if exact else ROUGH)
        coefficients = np.zeros((len(penalties), len(self.target)))
        coefficients[:, self.columns] = B
        return coefficients

    def losses(self, penalties: np.ndarray) -> np.ndarray:
        """The held-out rows' sum of squared errors at each penalty."""
        B = self._advance(penalties, ROUGH)
        residuals = self.out_y - combine(self.out.T, self.columns, B)
        return np.square(residuals[:, :-1] - residuals[:, -1:] / np.sqrt(self.size)).sum(axis=1)

    def _advance(self, penalties: np.ndarray, tolerance: float) -> np.ndarray:
        """Solve on the working set, and widen it until no other column wants to enter."""
        self._admit(self.pull / penalties[-1], 0.9)
        B = np.tile(self.beta, (len(penalties), 1))
        first = True
        while True:
            _descend(self.gram, self.target[self.columns], penalties, B, first, tolerance)
            if len(self.columns) == len(self.target):
                break
            pulls = np.abs(self._gradients(B))
            pulls[:, self.columns] = 0
            self.pull, ratios = pulls[-1], (pulls / penalties[:, None]).max(axis=0)
            if ratios.max() <= 1 + tolerance:
                break
            added = self._admit(ratios, 0.97)
            B, first = np.hstack([B, np.zeros((len(B), added))]), False
        self.beta = B[-1]
        return B

    def _gradients(self, B: np.ndarray) -> np.ndarray:
        held = cross(self.out, combine(self.out.T, self.columns, B).T).T
        return self.target - (self.model.times(self.columns, B) - held) / self.size

    def _admit(self, ratios: np.ndarray, least: float) -> int:
        """Add the columns whose gradient is above `least` of the penalty, the strongest if there are many."""
        if len(self.columns) == len(self.target):
            return 0
        ratios[self.columns] = 0
        new = np.flatnonzero(ratios > least)
        new = new[np.argsort(-ratios[new])[: 100 + len(self.columns)]]
        if len(new):
            self._widen(np.sort(new))
        return len(new)

    def _widen(self, new: np.ndarray) -> None:
        old, self.columns = len(self.columns), np.concatenate([self.columns, new])
        rows = self.model.block(new, self.columns)
        rows -= cross(self.out[:, self.columns], self.out[:, new]).T
        rows /= self.size
        if old:
            rows = np.block([[self.gram, rows[:, :old].T], [rows]])
        self.gram, self.beta = np.ascontiguousarray(rows), np.concatenate([self.beta, np.zeros(len(new))])


@kernel
def combine(rows: np.ndarray, chosen: np.ndarray, B: np.ndarray) -> np.ndarray:
    """``B @ rows[chosen]``, without the copy and skipping B's zeros."""
    total = np.zeros((B.shape[0], rows.shape[1]))
    for j in range(len(chosen)):
        row = rows[chosen[j]]
        for step in range(B.shape[0]):
            weight = B[step, j]
            if weight != 0:
                for i in range(len(row)):
                    total[step, i] += weight * row[i]
    return total


@kernel
def _gather(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    block = np.zeros((len(rows), len(columns)))
    for i in range(len(rows)):
        for j in range(len(columns)):
            block[i, j] = matrix[rows[i], columns[j]]
    return block


def _held_rows(columns: np.ndarray, held: np.ndarray, intercept: bool) -> np.ndarray:
    """Each centred column's held-out values, then its training mean times √(training rows)."""
    out = columns.take(np.append(held, 0), axis=1)
    out[:, -1] = -intercept * out[:, :-1].sum(axis=1) / np.sqrt(columns.shape[1] - len(held))
    return out


@kernel
def _descend(
    H: np.ndarray, target: np.ndarray, penalties: np.ndarray, B: np.ndarray, chain: bool, tolerance: float
) -> None:
    """Minimise β'Hβ/2 − target'β + λ‖β‖₁ for each λ, from and into B's rows.

    With `chain`, rows after the first start instead on the line through the last two solutions, which is
    exact until the support changes.
    """
    m = len(target)
    gradients = np.zeros((len(penalties), m))
    for step in range(len(penalties)):
        penalty, beta, gradient = penalties[step], B[step], gradients[step]
        if chain and step > 0:
            back, reach = max(step - 2, 0), 0.0
            if step > 1:
                reach = min((penalties[step - 1] - penalty) / (penalties[back] - penalties[step - 1]), 1.0)
            for j in range(m):
                beta[j] = B[step - 1, j] + reach * (B[step - 1, j] - B[back, j])
                gradient[j] = gradients[step - 1, j] + reach * (gradients[step - 1, j] - gradients[back, j])
        else:
            for i in range(m):
                gradient[i] = target[i]
            for j in range(m):
                weight = beta[j]
                if weight != 0:
                    for i in range(m):
                        gradient[i] -= weight * H[j, i]
        for _ in range(MOST_SWEEPS):
            largest = 0.0
            for j in range(m):
                if (beta[j] == 0 and abs(gradient[j]) <= penalty) or H[j, j] < CONSTANT:
                    continue
                free = gradient[j] + H[j, j] * beta[j]
                new = np.sign(free) * max(abs(free) - penalty, 0.0) / H[j, j]
                change = new - beta[j]
                beta[j] = new
                largest = max(largest, abs(change) * H[j, j])
                for i in range(m):
                    gradient[i] -= change * H[j, i]
            if largest <= tolerance * penalty:
                break
