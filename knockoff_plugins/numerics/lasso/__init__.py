"""Lasso paths for any response kind: cross-validation that stops early, and entry penalties.

Penalties are on glmnet's scale: minus the mean log-likelihood (for a continuous y, half the mean squared
error) plus λ‖β‖₁. Columns are centred, and are not scaled again within a fold.

Examples
--------
>>> rng = np.random.default_rng(0)
>>> Z = rng.standard_normal((100, 5))
>>> model = lasso_model(Z - Z.mean(axis=0), 3 * Z[:, 2] + rng.standard_normal(100))
>>> penalties = penalty_grid(model, 100)
>>> best = cross_validate(model, penalties, fold_labels(model.strata, 10, rng)).argmin()
>>> int(coefficients(model, penalties[: best + 1]).argmax())
2
"""

from __future__ import annotations

from collections.abc import Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING, Protocol, cast

import numpy as np
from numpy.typing import ArrayLike

from ...errors import InputError, KnockoffError, require_choice, require_count
from ...parallel.progress import progress

if TYPE_CHECKING:
    from .glmnet import GlmnetPath

ENGINES = ("auto", "numba", "glmnet")
WITHOUT_GLMNET = (
    "This lasso of a {response} y needs glmnet: pip install glmstar, which needs a C++ compiler where it has "
    'no wheel. statistic="mlr" and the default rule work without it.'
)
GRID_DEPTH, ENTRY_GRID = 2000, 200
# Cross-validation stops this far below the best penalty if the loss has clearly risen, or else the next.
CLEARLY_PAST, FAR_PAST = 0.7, 0.25


class SolverError(KnockoffError):
    """The solver failed at the start of the path."""


class Path(Protocol):
    """The solutions on one training set. Successive calls go on down from the last penalty."""

    def solve(self, penalties: np.ndarray, exact: bool = False) -> np.ndarray:
        """Coefficients, a row for each of the decreasing penalties.

        `exact` asks for many more digits. A path with held-out rows may stop at single precision.
        """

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
    failed_at
        The largest penalty at which the solver has failed on any path, or 0.
    """

    largest_penalty: float
    failed_at: float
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
    if _uses_numba(response, engine):
        from .descent import GaussianLasso

        return GaussianLasso(Z, y, bool(intercept))
    if find_spec("glmnet") is None:
        raise KnockoffError(WITHOUT_GLMNET.format(response=response))
    from .glmnet import GlmnetLasso

    return GlmnetLasso(Z, y, response, bool(intercept), None if response == "continuous" else covariates)


def _uses_numba(response: str, engine: str) -> bool:
    require_choice("engine", engine, ENGINES)
    if engine == "numba" and response != "continuous":
        raise InputError(f"engine='numba' fits continuous responses only. Use 'glmnet' for a {response} y.")
    return response == "continuous" and engine != "glmnet"


def _positive_numbers(name: str, values: ArrayLike) -> np.ndarray:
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
        return np.unique(_positive_numbers("The penalties of grid", grid))[::-1].copy()
    require_count("grid", grid, 2)
    count = np.asarray(grid).item()
    return (model.largest_penalty or 1.0) * float(GRID_DEPTH) ** (-np.arange(count) / count)


def fold_labels(strata: np.ndarray, folds: int | ArrayLike, rng: np.random.Generator) -> np.ndarray:
    """A fold for each row: those given, or that many at random, with classes and events spread evenly.

    A class that lies in a single fold could not be learnt there. Its rows get −1, and are never held out.
    """
    n = len(strata)
    if np.ndim(folds):
        names, labels = np.unique(folds, return_inverse=True)
        if np.shape(folds) != (n,) or len(names) < 2:
            raise InputError(
                f"folds must be a count, or {n} labels (one a row) of at least 2 distinct values."
            )
    else:
        require_count("folds", folds, 2)
        labels = np.empty(n, int)
        labels[np.lexsort((rng.random(n), strata))] = np.arange(n) % np.asarray(folds)
    for stratum in np.unique(strata):
        members = strata == stratum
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
    return path.solve(penalties[-1:], exact=True)[0] * _is_below_top(model, penalties)[-1]


def require_started(model: Model) -> None:
    """Raise if the solver failed so early that its answer would pass for an absence of signal."""
    if model.failed_at > CLEARLY_PAST * model.largest_penalty > 0:
        raise SolverError(
            "glmnet failed at the start of the lasso path, as it can when covariates nearly determine y. "
            'statistic="mlr" does not use glmnet.'
        )


def sizes(beta: np.ndarray, axes: int = 1) -> np.ndarray:
    """Absolute coefficients, summed over any axis of classes after the first `axes`."""
    return np.abs(beta).reshape(*beta.shape[:axes], -1).sum(axis=-1)


def entry_limit(Z: np.ndarray) -> int | None:
    """How many entries are worth following: all, unless the columns far outnumber the rows."""
    return len(Z) // 2 + 1 if Z.shape[1] > 4 * len(Z) else None


def entry_penalties(
    Z: np.ndarray,
    y: np.ndarray,
    response: str = "continuous",
    *,
    covariates: np.ndarray | None = None,
    intercept: bool = True,
    engine: str = "auto",
    grid: int | ArrayLike | None = None,
    most: int | None = None,
) -> np.ndarray:
    """For each column, the largest penalty at which it is in the lasso, or 0 if the path ends first.

    Parameters
    ----------
    Z, y, response, covariates, intercept, engine
        As for `lasso_model`.
    grid
        A number of penalties, or the penalties, to round entries down to. Without it the numba engine
        follows the exact path, and glmnet's entries are interpolated on 200 penalties.
    most
        The path may end once this many columns have entered. Without a grid, glmnet's ends by default at
        half the number of columns, rows or events: later entries matter little and converge slowly,
        so they are estimated by the last gradient.
    """
    if _uses_numba(response, engine) and grid is None:
        from .exact import exact_path

        return exact_path(Z, y, most or entry_limit(Z)).entries
    model = lasso_model(Z, y, response, covariates=covariates, intercept=intercept, engine=engine)
    if grid is None:
        most = most or min(int(y[:, 1].sum() if response == "survival" else len(y)), Z.shape[1]) // 2 + 1
    penalties = penalty_grid(model, ENTRY_GRID if grid is None else grid)
    path = model.path()
    size = _path_sizes(model, path, penalties, most or Z.shape[1])
    require_started(model)
    first, columns = (size > 0).argmax(axis=0), np.arange(size.shape[1])
    entry, start = penalties[first], size[first, columns]
    if grid is None:
        # The line through a column's first two coefficients places its entry between grid points.
        growth = size[np.minimum(first + 1, len(size) - 1), columns] - start
        share = start / np.maximum(np.maximum(growth, start), np.finfo(float).tiny)
        entry = entry + share * (penalties[np.maximum(first - 1, 0)] - entry)
        return np.where(start > 0, entry, cast("GlmnetPath", path).pull)
    return np.where(start > 0, entry, 0.0)


def _path_sizes(model: Model, path: Path, penalties: np.ndarray, most: int) -> np.ndarray:
    """The coefficients' sizes at each penalty, until `most` columns have entered."""
    pieces, entered = [], np.False_
    for stretch in progress(stretches(model, penalties), "Following the lasso path"):
        pieces.append(sizes(path.solve(stretch), 2) * _is_below_top(model, stretch)[:, None])
        entered = entered | pieces[-1].any(axis=0)
        if entered.sum() >= most:
            break
    return np.concatenate(pieces)


def _is_below_top(model: Model, penalties: np.ndarray) -> np.ndarray:
    """Rounding must not decide whether the first column is in the model at the largest penalty."""
    return (penalties < model.largest_penalty * (1 - 1e-12)).astype(float)
