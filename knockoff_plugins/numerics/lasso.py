"""Lasso paths for any response kind: cross-validation that stops early, and entry penalties.

Penalties are on glmnet's scale: minus the mean log-likelihood (for a continuous y, half the mean squared
error) plus λ‖β‖₁. Columns are centred, and are not scaled again within a fold.

Examples
--------
>>> rng = np.random.default_rng(0)
>>> Z = rng.standard_normal((100, 5))
>>> model = lasso_model(Z - Z.mean(axis=0), 3 * Z[:, 2] + rng.standard_normal(100))
>>> penalties = penalty_grid(model, 100)
>>> best = cross_validate(model, penalties, fold_labels(model, 10, rng)).argmin()
>>> int(coefficients(model, penalties[: best + 1]).argmax())
2
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, require_choice, require_count
from ..progress import progress

ENGINES = ("auto", "numba", "glmnet")
GRID_DEPTH = 2000
# Cross-validation stops this far below the best penalty if the loss has clearly risen, or else the next.
CLEARLY_PAST, FAR_PAST = 0.7, 0.25


class Path(Protocol):
    """The solutions on one training set. Successive calls go on down from the last penalty."""

    def solve(self, penalties: np.ndarray, exact: bool = False) -> np.ndarray:
        """Coefficients, a row for each of the decreasing penalties; `exact` asks for many more digits."""

    def losses(self, penalties: np.ndarray) -> np.ndarray:
        """The held-out rows' total loss at each penalty."""


class Model(Protocol):
    """A lasso problem, bound to an engine.

    Attributes
    ----------
    largest_penalty
        The penalty at which the first column enters.
    strata
        A code for each row. Every training set must hold every code.
    """

    largest_penalty: float
    strata: np.ndarray

    def path(self, held: np.ndarray | None = None) -> Path:
        """A path on all rows but those at the positions `held`."""

    def stride(self, penalties: np.ndarray, done: int) -> int:
        """How many penalties to solve in one call, after the first `done`."""


def lasso_model(
    Z: np.ndarray,
    y: np.ndarray,
    response: str = "continuous",
    *,
    covariates: np.ndarray | None = None,
    intercept: bool = True,
    engine: str = "auto",
) -> Model:
    """The lasso of y on the centred columns Z.

    Parameters
    ----------
    Z, y, response, covariates
        As in a `Problem`. Covariates are left unpenalised; a continuous y is taken as adjusted for them.
    intercept
        Whether to fit one. A Cox model has none.
    engine
        ``"numba"`` (continuous responses only, and their default) or ``"glmnet"``.
    """
    require_choice("engine", engine, ENGINES)
    if not isinstance(intercept, bool | np.bool_):
        raise InputError(f"intercept must be True or False, not {intercept!r}.")
    if response == "continuous" and engine != "glmnet":
        from .lasso_descent import GaussianLasso

        return GaussianLasso(Z, y, bool(intercept))
    if engine == "numba":
        raise InputError(f"engine='numba' fits continuous responses only. Use 'glmnet' for a {response} y.")
    from .lasso_glmnet import GlmnetLasso

    return GlmnetLasso(Z, y, response, bool(intercept), None if response == "continuous" else covariates)


def positive_numbers(name: str, values: ArrayLike) -> np.ndarray:
    """`values` as a flat array, or an error that names the option."""
    numbers = np.ravel(values)
    if (
        numbers.dtype.kind not in "iuf"
        or not numbers.size
        or not np.all(np.isfinite(numbers) & (numbers > 0))
    ):
        raise InputError(f"{name} must be positive and finite, not {values!r}.")
    return numbers.astype(float)


def penalty_grid(model: Model, grid: int | ArrayLike) -> np.ndarray:
    """Decreasing penalties: those given, or that many, log-spaced from the largest down to 1/2000 of it."""
    if np.ndim(grid):
        return np.unique(positive_numbers("The penalties of grid", grid))[::-1].copy()
    require_count("grid", grid, 2)
    count = np.asarray(grid).item()
    return (model.largest_penalty or 1.0) * float(GRID_DEPTH) ** (-np.arange(count) / count)


def fold_labels(model: Model, folds: int | ArrayLike, rng: np.random.Generator) -> np.ndarray:
    """A fold for each row: those given, or that many at random, with classes and events spread evenly.

    A class that lies in a single fold could not be learnt there. Its rows get −1, and are never held out.
    """
    n = len(model.strata)
    if np.ndim(folds):
        names, labels = np.unique(folds, return_inverse=True)
        if np.shape(folds) != (n,) or len(names) < 2:
            raise InputError(
                f"folds must be a count, or {n} labels (one a row) of at least 2 distinct values."
            )
    else:
        require_count("folds", folds, 2)
        labels = np.empty(n, int)
        labels[np.lexsort((rng.random(n), model.strata))] = np.arange(n) % np.asarray(folds)
    for stratum in np.unique(model.strata):
        members = model.strata == stratum
        if np.ptp(labels[members]) == 0:
            labels[members] = -1
    return labels


def stretches(model: Model, penalties: np.ndarray) -> Iterator[np.ndarray]:
    """The penalties, cut into the pieces that the engine solves best."""
    done = 0
    while done < len(penalties):
        stop = done + model.stride(penalties, done)
        yield penalties[done:stop]
        done = stop


def cross_validate(model: Model, penalties: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The total held-out loss at each penalty, as far as the point where it has clearly turned up."""
    paths = [model.path(np.flatnonzero(labels == fold)) for fold in np.unique(labels[labels >= 0])]
    if not paths:
        return np.zeros(1)
    losses = np.zeros((len(paths), 0))
    for stretch in progress(stretches(model, penalties), "Cross-validating the lasso"):
        losses = np.hstack([losses, [path.losses(stretch) for path in paths]])
        if _has_turned(losses, penalties):
            break
    return losses.sum(axis=0)


def _has_turned(losses: np.ndarray, penalties: np.ndarray) -> bool:
    """Whether the last loss is well past the least, and above it by a standard error over the folds."""
    best = losses.sum(axis=0).argmin()
    depth, rise = penalties[losses.shape[1] - 1] / penalties[best], losses[:, -1] - losses[:, best]
    return bool(depth <= FAR_PAST or (depth <= CLEARLY_PAST and rise.mean() > rise.std() / len(rise) ** 0.5))


def coefficients(model: Model, penalties: np.ndarray) -> np.ndarray:
    """The solution at the last of the decreasing penalties. The others lead the way to it."""
    path = model.path()
    for stretch in stretches(model, penalties[:-1]):
        path.solve(stretch)
    # Rounding must not decide whether the first column enters at the largest penalty.
    at_top = penalties[-1] >= model.largest_penalty * (1 - 1e-12)
    return path.solve(penalties[-1:] * (2 if at_top else 1), exact=True)[0]


def sizes(beta: np.ndarray, axes: int = 1) -> np.ndarray:
    """Absolute coefficients, summed over any axis of classes after the first `axes`."""
    return np.abs(beta).reshape(*beta.shape[:axes], -1).sum(axis=-1)


def grid_entries(model: Model, penalties: np.ndarray, interpolate: bool = False) -> np.ndarray:
    """For each column, the largest of the penalties at which it is in the model, or 0.

    With `interpolate`, the line through its first two coefficients places it between grid points, which
    breaks ties.
    """
    path = model.path()
    steps = progress(stretches(model, penalties), "Following the lasso path")
    size = np.concatenate([sizes(path.solve(stretch), 2) for stretch in steps])
    size[penalties >= model.largest_penalty * (1 - 1e-12)] = 0
    first, columns = (size > 0).argmax(axis=0), np.arange(size.shape[1])
    entry, start = penalties[first], size[first, columns]
    if interpolate:
        growth = size[np.minimum(first + 1, len(size) - 1), columns] - start
        share = start / np.maximum(np.maximum(growth, start), np.finfo(float).tiny)
        entry = entry + share * (penalties[np.maximum(first - 1, 0)] - entry)
    return np.where(start > 0, entry, 0.0)
