"""The exact Gaussian lasso path, knot by knot, and greedy least-squares selection.

Both keep the rows of a Cholesky factor of Z'Z/n, with the columns in the model moved to the front. Row i
holds every column's component along the i-th orthonormalised model column, so a column enters in one pass
over the factor, and leaves by Givens rotations.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...parallel.progress import progress
from ..jit import kernel
from ..linalg import cross, gram

# A column with less variance than this outside the model's span cannot enter.
DEPENDENT = 1e-9
# The path ends at this share of the largest penalty.
FLOOR = 1e-6
# Multiplications between returns to Python.
WORK = 5e8
# Rows of the state, which holds one value for each column, in the factor's order.
GRADIENT, SLOPE, LEFT, BETA, SIGN, WHITE, COLUMN, ENTRY, NOISE = range(9)
# Fields of the position along the path: the penalty, the mean squared residual, the number of columns in the
# model, and the number that have ever entered it.
PENALTY, RESIDUAL, SIZE, ENTERED = range(4)


@dataclass(frozen=True)
class ExactPath:
    """What a path leaves behind, for each column.

    Attributes
    ----------
    entries
        The largest penalty at which it is in the model, or 0.
    noise
        The residual's root mean square at that penalty.
    beta
        Its coefficient where the path ended.
    """

    entries: np.ndarray
    noise: np.ndarray
    beta: np.ndarray


def exact_path(Z: np.ndarray, y: np.ndarray, most: int | None = None, ratio: float = 0.0) -> ExactPath:
    """Follow the lasso of y on centred columns Z, with an intercept.

    Parameters
    ----------
    most
        Stop once this many columns have entered.
    ratio
        Stop where the penalty is this multiple of the residual's root mean square. The coefficients there
        solve the square-root lasso with that penalty.
    """
    y = y - y.mean()
    scale = float(np.abs(y).max()) or 1.0
    source, is_gram, factor, state = _start(Z, y / scale, most, lazy=ratio > 0)
    top = np.abs(state[GRADIENT]).max()
    position = np.zeros(4)
    position[PENALTY], position[RESIDUAL] = top, np.square(y / scale).mean()
    burst, most = _burst(source, is_gram, factor), most or Z.shape[1]
    # The bound on the knots only guards against cycling among exactly tied columns.
    for _ in progress(range(0, 20 * len(factor) + 20, burst), "Following the lasso path"):
        if _follow(source, is_gram, factor, state, position, FLOOR * top, ratio, most, burst):
            break
    found = scale * state[:, np.argsort(state[COLUMN])]
    return ExactPath(found[ENTRY], found[NOISE], found[BETA])


def greedy_order(Z: np.ndarray, y: np.ndarray, most: int | None = None, refit: bool = True) -> np.ndarray:
    """The columns in the order that matching pursuit takes them, until the fit is perfect or has `most`.

    Each step takes the column most correlated with the residual. The residual then loses its projection on
    all the columns taken (orthogonal matching pursuit), or without `refit` on that column only.
    """
    y = y - y.mean()
    source, is_gram, factor, state = _start(Z, y / (np.abs(y).max() or 1.0), most, lazy=False)
    floor, order = 1e-10 * np.abs(state[GRADIENT]).max(), []
    for size in progress(range(len(factor)), "Forward selection"):
        pull = np.abs(state[GRADIENT]) * (state[LEFT] > DEPENDENT)
        best = int(pull.argmax())
        if pull[best] <= floor:
            break
        order.append(int(state[COLUMN, best]))
        if refit:
            _enter(source, is_gram, factor, state, size, best)
            row, best = factor[size], size
        else:
            row = source[best] if is_gram else cross(Z, source[best])
        state[GRADIENT] -= row * (state[GRADIENT, best] / row[best])
        state[LEFT, best] = 0
    return np.array(order, int)


def _start(
    Z: np.ndarray, y: np.ndarray, most: int | None, lazy: bool
) -> tuple[np.ndarray, bool, np.ndarray, np.ndarray]:
    """Z'Z/n, or Z' if few of its rows will be needed; which of them it is; an empty factor; the state."""
    n, k = Z.shape
    size = min(n - 1, k, most or k)
    is_gram = k <= 30 * size and k <= (2000 if lazy else 4 * n)
    source = gram(Z, 1 / n) if is_gram else np.asfortranarray(Z).T
    # One compiled kernel then serves read-only and writable input alike.
    source = source.view()
    source.flags.writeable = False
    state = np.zeros((9, k))
    state[GRADIENT], state[COLUMN] = cross(Z, y) / n, np.arange(k)
    state[LEFT] = source.diagonal() if is_gram else np.einsum("ij,ij->j", Z, Z) / n
    return source, is_gram, np.zeros((size, k)), state


def _burst(source: np.ndarray, is_gram: bool, factor: np.ndarray) -> int:
    return 1 + int(WORK / (1 + factor.size + (0 if is_gram else source.size)))


@kernel
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def _add(into: np.ndarray, weight: float, values: np.ndarray) -> None:
    for i in range(len(into)):
        into[i] += weight * values[i]


@kernel
def _move(matrix: np.ndarray, start: int, stop: int) -> None:
    """Move column `start` to `stop`, and those after it one place back."""
    for i in range(len(matrix)):
        row = matrix[i, start : stop + 1]
        moved = row[0]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
        row[-1] = moved


@kernel
def _enter(
    source: np.ndarray, is_gram: bool, factor: np.ndarray, state: np.ndarray, size: int, new: int
) -> None:
    """Bring the column at position `new` to position `size`, and add its row to the factor."""
    for i in range(size):
        factor[i, size], factor[i, new] = factor[i, new], factor[i, size]
    for i in range(len(state)):
        state[i, size], state[i, new] = state[i, new], state[i, size]
    row, columns, left = factor[size, size:], state[COLUMN, size:], state[LEFT, size:]
    own = source[int(columns[0])]
    for j in range(len(row)):
        row[j] = own[int(columns[j])] if is_gram else _dot(own, source[int(columns[j])]) / len(own)
    for i in range(size):
        _add(row, -factor[i, size], factor[i, size:])
    scale = 1 / np.sqrt(left[0])
    for j in range(len(row)):
        row[j] *= scale
        left[j] -= row[j] ** 2


@kernel
def _leave(factor: np.ndarray, state: np.ndarray, size: int, old: int) -> None:
    """Take the column at position `old` out of the model, and make the factor triangular again."""
    last, white = size - 1, state[WHITE].copy()
    _move(factor[:size], old, last)
    _move(state, old, last)
    for i in range(old, last):
        upper, lower = factor[i, i:], factor[i + 1, i:]
        length = np.hypot(upper[0], lower[0])
        cos, sin = upper[0] / length, lower[0] / length
        for j in range(len(upper)):
            upper[j], lower[j] = cos * upper[j] + sin * lower[j], cos * lower[j] - sin * upper[j]
        white[i], white[i + 1] = cos * white[i] + sin * white[i + 1], cos * white[i + 1] - sin * white[i]
    state[BETA, last], state[LEFT, last], state[SLOPE, last] = 0.0, 0.0, state[SIGN, last]
    for j in range(last, factor.shape[1]):
        state[SLOPE, j] -= white[last] * factor[last, j]
        state[LEFT, j] += factor[last, j] ** 2
    for j in range(factor.shape[1]):
        state[WHITE, j], factor[last, j] = white[j], 0.0


@kernel
def _next_knot(
    state: np.ndarray, direction: np.ndarray, size: int, room: bool, penalty: float, step: float
) -> tuple[float, int]:
    """How far the penalty falls before a column enters or leaves, and its position; or `step` and −1."""
    who = -1
    for j in range(size):
        if state[SIGN, j] * direction[j] < 0 and abs(state[BETA, j] / direction[j]) < step:
            step, who = abs(state[BETA, j] / direction[j]), j
    for j in range(size, state.shape[1] if room else size):
        for sign in (-1.0, 1.0):
            gap, speed = max(penalty - sign * state[GRADIENT, j], 0.0), 1 - sign * state[SLOPE, j]
            if gap < step * speed and speed > 1e-12 and state[LEFT, j] > DEPENDENT:
                step, who = gap / speed, j
    return step, who


@kernel
def _follow(
    source: np.ndarray,
    is_gram: bool,
    factor: np.ndarray,
    state: np.ndarray,
    position: np.ndarray,
    floor: float,
    ratio: float,
    most: int,
    knots: int,
) -> bool:
    """Pass up to `knots` knots. Returns whether the path has ended.

    With R the model's triangle of the factor, WHITE solves R'u = SIGN. As the penalty λ falls, coefficients
    grow by R⁻¹u, gradients fall by SLOPE, and the mean squared residual is a constant plus λ²u'u.
    """
    direction = np.zeros(len(factor))
    for _ in range(knots):
        penalty, size = position[PENALTY], int(position[SIZE])
        for i in range(size - 1, -1, -1):
            later = _dot(factor[i, i + 1 : size], direction[i + 1 : size])
            direction[i] = (state[WHITE, i] - later) / factor[i, i]
        curve = _dot(state[WHITE, :size], state[WHITE, :size])
        least = max(position[RESIDUAL] - penalty**2 * curve, 0.0)
        end = max(floor, ratio * np.sqrt(least / max(1 - ratio**2 * curve, 1e-300)))
        step, who = _next_knot(state, direction, size, size < len(factor), penalty, max(penalty - end, 0.0))
        _add(state[BETA, :size], step, direction[:size])
        _add(state[GRADIENT, size:], -step, state[SLOPE, size:])
        penalty -= step
        position[PENALTY], position[RESIDUAL] = penalty, least + penalty**2 * curve
        if who < 0:
            return True
        if who < size:
            state[GRADIENT, who] = penalty * state[SIGN, who]
            _leave(factor, state, size, who)
            position[SIZE] -= 1
            continue
        # Columns that tie with the new one, such as its exact copies, enter the record with it.
        for j in range(size, state.shape[1]):
            if state[ENTRY, j] == 0 and (j == who or abs(state[GRADIENT, j]) >= penalty * (1 - 1e-10)):
                state[ENTRY, j], state[NOISE, j] = penalty, np.sqrt(position[RESIDUAL])
                position[ENTERED] += 1
        if position[ENTERED] >= most and ratio == 0:
            return True
        _enter(source, is_gram, factor, state, size, who)
        state[SIGN, size] = np.sign(state[GRADIENT, size])
        state[WHITE, size] = (state[SIGN, size] - state[SLOPE, size]) / factor[size, size]
        _add(state[SLOPE, size:], state[WHITE, size], factor[size, size:])
        position[SIZE] += 1
    return False
