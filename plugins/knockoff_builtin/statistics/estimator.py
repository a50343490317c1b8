"""Importance in any scikit-learn estimator."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.pipeline import Pipeline

import knockoff_plugins as kp
from knockoff_plugins.numerics.lasso import fold_labels
from knockoff_plugins.numerics.linalg import standardise
from knockoff_plugins.toolkit import progress, require_choice, require_count

from .options import has_classes, sklearn_seed, with_covariates

ATTRIBUTES = {"coefficients": "coef_", "importances": "feature_importances_"}


def estimator(
    problem: kp.Problem, estimator: Any = None, importance: str = "auto", repeats: int = 3
) -> np.ndarray:
    """Each column's importance in a clone of `estimator`.

    Parameters
    ----------
    estimator
        A scikit-learn estimator, pipeline or parameter search; by default extremely randomised trees. Each
        ``random_state`` left at None is seeded from the run's generator.
    importance
        ``"coefficients"`` (absolute, summed over classes), ``"importances"``, or ``"permutation"``: the fall
        in the estimator's score on a held-out third of the rows when the column is shuffled. ``"auto"``
        takes the first that the fitted estimator offers.
    repeats
        Shuffles of each column.
    """
    require_choice("importance", importance, ("auto", *ATTRIBUTES, "permutation"))
    require_count("repeats", repeats)
    if estimator is None and not has_classes(problem):
        # Trees take a tiny variance for none. A user's own estimator may have settings in y's units.
        problem = replace(problem, y=standardise(problem.y))
    model, Z = _seeded_clone(estimator, problem), with_covariates(problem)
    if importance != "permutation":
        wanted = list(ATTRIBUTES.values()) if importance == "auto" else [ATTRIBUTES[importance]]
        weights = _weights(clone(model).fit(Z.copy(), problem.y.copy()), wanted, Z.shape[1])
        if weights is not None:
            return weights[: problem.Z.shape[1]]
        if importance != "auto":
            raise kp.InputError(
                f"{type(model).__name__} has no {wanted[0]} with a value for each column. "
                "Use importance='permutation'."
            )
    return _permutation_scores(model, Z, problem, repeats)


def _seeded_clone(model: Any, problem: kp.Problem) -> Any:
    if model is None:
        kind = ExtraTreesClassifier if has_classes(problem) else ExtraTreesRegressor
        model = kind(max_features=0.3, min_samples_leaf=min(5, 1 + problem.n // 20), n_jobs=problem.threads)
    if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "get_params")):
        raise kp.InputError(f"estimator must be a scikit-learn estimator such as Lasso(), not {model!r}.")
    if problem.response == "continuous" and is_classifier(model):
        raise kp.InputError(f"{type(model).__name__} is a classifier, and the response is continuous.")
    if problem.response == "multiclass" and is_regressor(model):
        raise kp.InputError(f"{type(model).__name__} is a regressor, and the response has unordered classes.")
    model = clone(model)
    unset = [name for name, value in model.get_params().items() if value is None]
    return model.set_params(
        **{name: sklearn_seed(problem) for name in unset if name.endswith("random_state")}
    )


def _weights(model: Any, attributes: list[str], width: int) -> np.ndarray | None:
    """The first of the attributes that weighs Z's own columns, if there is one."""
    if hasattr(model, "best_estimator_"):
        return _weights(model.best_estimator_, attributes, width)
    if isinstance(model, Pipeline):
        return _weights(model[-1], attributes, width) if _keeps_columns(model[:-1], width) else None
    for attribute in attributes:
        values = getattr(model, attribute, None)
        if values is not None and np.shape(values)[-1] == width:
            return np.abs(np.atleast_2d(values)).sum(axis=0)
    return None


def _keeps_columns(steps: Pipeline, width: int) -> bool:
    """Whether the steps map each column to itself, as a scaler does and a rotation does not."""
    names = [f"x{column}" for column in range(width)]
    try:
        return list(steps.get_feature_names_out(names)) == names
    except AttributeError:
        return False


def _permutation_scores(model: Any, Z: np.ndarray, problem: kp.Problem, repeats: int) -> np.ndarray:
    strata = problem.y.astype(int) if has_classes(problem) else np.zeros(problem.n, int)
    held = fold_labels(strata, 3, problem.rng) == 0
    if held.sum() < 2:
        raise kp.InputError(f"{problem.n} rows are too few to hold some out for permutation importance.")
    model.fit(Z[~held], problem.y[~held])
    Z, y = Z[held], problem.y[held]
    # Every column gets the same shuffles, so that a feature and its knockoff differ by less noise.
    orders = [problem.rng.permutation(len(y)) for _ in range(repeats)]
    fall = np.full(problem.Z.shape[1], _score(model, Z, y))
    for column in progress(range(len(fall)), "Shuffling columns"):
        values = Z[:, column].copy()
        for order in orders:
            Z[:, column] = values[order]
            fall[column] -= _score(model, Z, y) / repeats
        Z[:, column] = values
    return np.where(fall > 1e-12, fall, 0.0)


def _score(model: Any, Z: np.ndarray, y: np.ndarray) -> float:
    """Minus the Brier score where there are probabilities, as accuracy moves in coarse steps."""
    if hasattr(model, "predict_proba"):
        return -float(np.square(model.predict_proba(Z.copy()) - (y[:, None] == model.classes_)).mean())
    return float(model.score(Z.copy(), y))
