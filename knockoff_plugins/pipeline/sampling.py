"""The sampling stage: fit a sampler once, then draw checked knockoffs from it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..contract.problem import Design, Knockoffs, Origin
from ..contract.specs import SamplerSpec
from ..errors import InputError, PluginError
from ..inputs.dataset import Dataset
from ..inputs.labelled import in_column_order
from ..inputs.table import Table
from ..numerics.linalg import basis, project_out
from ..parallel.limits import require_memory
from .methods import Method
from .seeds import stream

GIVEN_COVARIATES = {
    "model_x": "That is given the covariates, which must only shift X, as their fitted terms can.",
    "fixed_x": "The covariates must only shift y, as their fitted terms can.",
}


@dataclass(frozen=True, eq=False)
class FittedSampler:
    """A sampler's fitted object, behind the checks of its contract."""

    method: Method[SamplerSpec]
    model: Any
    X: np.ndarray
    copies: int
    adjusted: bool

    @property
    def guarantee(self) -> str:
        own = str(getattr(self.model, "guarantee", None) or self.method.spec.guarantee)
        return f"{own} {GIVEN_COVARIATES[self.method.spec.kind]}" if self.adjusted else own

    def draw(self, rng: np.random.Generator) -> Knockoffs:
        with self.method.blamed():
            drawn = self.model.sample(rng)
        X, (n, p) = self.X, self.X.shape
        if isinstance(drawn, Knockoffs):
            n = max(n, len(drawn.X)) if self.method.spec.kind == "fixed_x" else n
            X, drawn = self.method.checked(drawn.X, (n, p), "features"), drawn.X_tilde
        return Knockoffs(X, self.method.checked(drawn, (n, p * self.copies), "knockoffs"))


def design_of(data: Dataset, rng: np.random.Generator, copies: int = 1, threads: int = 1) -> Design:
    """What a sampler may see of a data set."""
    encode = partial(_encode, data.table, data.columns)
    inside = data.covariate_columns
    align = partial(in_column_order, data.table, np.union1d(data.columns, inside))
    plain = len(inside) and set(data.terms) == {"covariates"} and not data.table.level_counts()[inside].any()
    values = data.table.values[:, inside] if plain else None
    labels = np.isin(data.columns, list(data.table.levels))
    origin = Origin(len(data.table.names), data.columns, inside, encode, align, values, labels)
    return Design(data.X, data.levels, origin, rng, copies, data.groups, data.covariates, threads)


def _encode(table: Table, columns: np.ndarray, rows: Any) -> np.ndarray:
    return table.read_like(rows, "the unlabelled table")[:, columns]


def fit_sampler(
    method: Method[SamplerSpec], data: Dataset, copies: int, seed: int, threads: int
) -> FittedSampler:
    """Fit the sampler to X."""
    n, width = len(data.X), int(np.maximum(data.levels - 1, 1).sum())
    task = f"Scoring {n:,} rows of {width:,} columns beside {copies} knockoff(s) of each"
    require_memory((2.0 * copies + 2) * n * width, task, "Use fewer rows, columns or copies.")
    model = method(design_of(data, stream(seed, "fit"), copies, threads))
    if not callable(getattr(model, "sample", None)):
        raise PluginError(f"The {method.spec.label} must return an object with a sample(rng) method.")
    return FittedSampler(method, model, data.X, copies, data.covariates is not None)


def extend_response(
    X: np.ndarray, y: np.ndarray, covariates: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """y for a fixed-X design with added rows: its centred values, then noise of the estimated variance."""
    n = len(y)
    y = y - y.mean()
    if covariates is not None:
        project_out(y, basis(covariates))
    fitted = basis(X[:n] if covariates is None else np.hstack([X[:n], covariates]))
    freedom = n - 1 - fitted.shape[1]
    if freedom < 1:
        raise InputError("Fixed-X knockoffs need a spare row to estimate the noise. Use a model-X sampler.")
    residual = y.copy()
    project_out(residual, fitted)
    return np.concatenate([y, rng.normal(0.0, np.linalg.norm(residual) / np.sqrt(freedom), len(X) - n)])
