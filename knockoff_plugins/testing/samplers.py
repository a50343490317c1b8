"""The checks of a sampler."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ..checking.diagnosis import diagnose
from ..contract.problem import Knockoffs
from ..contract.specs import SamplerSpec
from ..datasets.simulated import autoregressive
from ..inputs.dataset import Dataset, make_dataset
from ..inputs.table import read_only, read_table
from ..numerics.linalg import standardise
from ..pipeline.methods import Method
from ..pipeline.sampling import FittedSampler, fit_sampler
from .harness import (
    FALSE_ALARM,
    Check,
    Fault,
    check_global_generators,
    check_repeats,
    inputs_guarded,
    through_pickle,
)

ROWS, FEATURES = 1500, 8
GRAM_ERROR = 1e-6


def sampler_checks(method: Method[SamplerSpec], X: Any = None) -> list[Check]:
    """The checks that apply to what this sampler declares."""
    spec = method.spec
    table = read_table((spec.example or _gaussian_table)() if X is None else X).values
    subject = Subject(method, table)
    variants: dict[str, Callable[[], Subject]] = {
        "groups": partial(replace, subject, groups=np.arange(table.shape[1]) // 2),
        "copies": partial(replace, subject, copies=2),
        "covariates": partial(replace, subject, covariates=[0]),
        "missing": lambda: replace(subject, X=_with_missing_cells(table)),
        "categorical": lambda: replace(subject, X=_with_category(table)),
    }
    checks: dict[str, Callable[[], object]] = {
        "shape, finiteness and read-only inputs": lambda: subject.baseline,
        "repeatable seeds": subject.check_seeds,
        "global generators": lambda: check_global_generators(lambda: subject.draw(subject.fit())),
        "pickling": lambda: check_repeats(subject.baseline, subject.draw(through_pickle(subject.fitted))),
        "Gram identities" if spec.kind == "fixed_x" else "exchangeability": subject.check_validity,
        "differs from X": subject.check_distance,
        **{name: partial(_check_variant, make) for name, make in variants.items() if getattr(spec, name)},
    }
    return [Check(spec.label, name, run) for name, run in checks.items()]


def _check_variant(make: Callable[[], Subject]) -> None:
    make().check_validity()


def _gaussian_table() -> np.ndarray:
    """Columns that differ in mean and scale, and are correlated."""
    X = autoregressive(ROWS, FEATURES, 0.6, np.random.default_rng(20))
    return X * np.geomspace(0.3, 3, FEATURES) + np.arange(FEATURES)


def _with_missing_cells(X: np.ndarray) -> np.ndarray:
    return np.where(np.random.default_rng(21).random(X.shape) < 0.05, np.nan, X)


def _with_category(X: np.ndarray) -> pd.DataFrame:
    levels = np.random.default_rng(22).choice(["a", "b", "c"], len(X), p=[0.3, 0.5, 0.2])
    return pd.DataFrame(X).assign(category=levels)


@dataclass(frozen=True, eq=False)
class Subject:
    """A sampler under test, with its input."""

    method: Method[SamplerSpec]
    X: Any
    copies: int = 1
    groups: np.ndarray | None = None
    covariates: list[int] | None = None

    @cached_property
    def data(self) -> Dataset:
        return make_dataset(self.X, groups=self.groups, covariates=self.covariates)

    @cached_property
    def fitted(self) -> FittedSampler:
        return self.fit()

    @cached_property
    def baseline(self) -> np.ndarray:
        return self.draw(self.fitted)

    def fit(self) -> FittedSampler:
        data = replace(self.data, X=read_only(self.data.X.copy()))
        with inputs_guarded(data.X, data.covariates):
            return fit_sampler(self.method, data, self.copies, seed=0, threads=1)

    def knockoffs(self, fitted: FittedSampler, seed: int = 0) -> Knockoffs:
        with inputs_guarded(fitted.X):
            return fitted.draw(np.random.default_rng(seed))

    def draw(self, fitted: FittedSampler, seed: int = 0) -> np.ndarray:
        return self.knockoffs(fitted, seed).X_tilde.copy()

    def check_seeds(self) -> None:
        check_repeats(self.baseline, self.draw(self.fitted))
        check_repeats(self.baseline, self.draw(self.fit()))
        if self.method.spec.kind == "model_x" and np.array_equal(self.baseline, self.draw(self.fitted, 1)):
            raise Fault(
                "Two seeds gave the same knockoffs, so several draws would be one.",
                "drawing while fitting, or a fixed seed. Draw from the rng that sample(rng) receives.",
            )

    def check_distance(self) -> None:
        drawn = self.knockoffs(self.fitted)
        similarity = np.median(np.mean(standardise(drawn.X) * standardise(drawn.X_tilde), axis=0))
        if similarity > 0.99:
            raise Fault(
                f"The knockoffs copy X (correlation {similarity:.3f}), so nothing could be found.",
                "an s vector near zero, or one on the wrong scale.",
            )

    def check_validity(self) -> None:
        drawn = self.knockoffs(self.fitted)
        members = [drawn.X, *np.hsplit(drawn.X_tilde, self.copies)]
        self._check_cells(members)
        check = self._check_gram if self.method.spec.kind == "fixed_x" else self._check_exchangeable
        for first, second in combinations(members, 2):
            check(first, second)

    def _check_cells(self, members: list[np.ndarray]) -> None:
        seen, levels = ~np.isnan(self.data.X), self.data.levels
        if not seen.all() and not np.allclose(members[0][: len(seen)][seen], self.data.X[seen]):
            raise Fault("Filling in X changed its observed cells.", "returning a transformed X.")
        if np.isnan(members[0]).any():
            raise Fault(
                "X still has missing cells.", "not returning Knockoffs(X, X_tilde), with X filled in."
            )
        for j in np.flatnonzero(levels):
            if not all(np.isin(member[:, j], np.arange(levels[j])).all() for member in members):
                raise Fault("A category's knockoff is not one of its codes.", "ignoring design.levels.")

    def _check_exchangeable(self, X: np.ndarray, X_tilde: np.ndarray) -> None:
        groups = self.data.units[self.data.columns]
        if (covariates := self.data.covariates) is not None:  # A covariate is its own knockoff.
            X, X_tilde = np.hstack([X, covariates]), np.hstack([X_tilde, covariates])
            groups = np.concatenate([groups, np.full(covariates.shape[1], -1)])
        diagnosis = diagnose(X, X_tilde, level=FALSE_ALARM, groups=groups, rng=0)
        if failed := [f"{check.name}: {check.finding}" for check in diagnosis.checks if not check.passed]:
            raise Fault(
                f"The knockoffs are not exchangeable with X ({'; '.join(failed)}).",
                "permuting or resampling each column on its own, a transposed Cholesky factor, a forgotten "
                "mean or scale, or ignoring part of the design. If the sampler is meant for another kind of "
                "table, pass one to check_sampler as X.",
            )

    def _check_gram(self, X: np.ndarray, X_tilde: np.ndarray) -> None:
        """The identities must hold beside the intercept and the covariates, which statistics adjust for."""
        groups, covariates = self.data.units[self.data.columns], self.data.covariates
        fixed = np.ones((len(self.data.X), 1))
        fixed = fixed if covariates is None else np.hstack([fixed, covariates])
        scale = np.linalg.norm(X, axis=0)
        X, X_tilde = X / scale, X_tilde / scale
        gram, crossed = X.T @ X, X.T @ X_tilde
        errors = {
            "X̃'X̃ differs from X'X": X_tilde.T @ X_tilde - gram,
            "X'X̃ differs from X'X between features": (crossed - gram) * (groups[:, None] != groups),
            "X'X̃ is not symmetric": crossed - crossed.T,
            "X̃ and X differ along the intercept or a covariate": (
                (fixed / np.linalg.norm(fixed, axis=0)).T @ (X - X_tilde)[: len(fixed)]
            ),
        }
        for what, error in errors.items():
            if (size := np.abs(error).max()) > GRAM_ERROR:
                raise Fault(
                    f"{what}, by {size:.2g} on columns of unit norm.",
                    "noise that is not orthogonal to X, the intercept and the covariates; or a rescaled X "
                    "that is not returned as Knockoffs(X, X_tilde).",
                )
