"""Importance in a random forest."""

from __future__ import annotations

from typing import Any

import joblib
import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import knockoff_plugins as kp
from knockoff_plugins.numerics.linalg import standardise
from knockoff_plugins.toolkit import progress, require_choice, require_count, require_flag

from .options import has_classes, with_covariates


def random_forest(
    problem: kp.Problem,
    trees: int = 500,
    importance: str = "impurity",
    candidates: int | None = None,
    leaf: int = 5,
    bins: int | None = None,
    bootstrap: bool = False,
) -> np.ndarray:
    """Each column's mean importance over scikit-learn trees, each grown on a random half of the rows.

    Each tree is scored and dropped as soon as it is grown, so memory does not grow with the forest.

    Parameters
    ----------
    trees
        The number of trees.
    importance
        ``"impurity"``: the impurity that the column's splits remove. ``"permutation"``: the rise in
        out-of-bag squared error (of class probabilities, for classes) when the column is shuffled.
    candidates
        Columns tried at each split; by default the square root of their number.
    leaf
        The least number of distinct rows in a leaf.
    bins
        Splits fall between this many quantile bins of a column: by default √n, and at least 32.
    bootstrap
        Whether to grow trees on bootstrap samples instead, which takes longer.
    """
    require_choice("importance", importance, ("impurity", "permutation"))
    require_count("trees", trees)
    require_count("leaf", leaf)
    require_flag("bootstrap", bootstrap)
    bins = max(32, int(np.sqrt(problem.n))) if bins is None else bins
    require_count("bins", bins, 2)
    Z = _binned(with_covariates(problem), bins)
    candidates = int(np.sqrt(Z.shape[1])) if candidates is None else candidates
    require_count("candidates", candidates)
    kind = DecisionTreeClassifier if problem.response == "multiclass" else DecisionTreeRegressor
    # The variance of √2 times a 0/1 response is its Gini impurity, and the regressor has less to check.
    y = problem.y * (np.sqrt(2) if problem.response == "binary" else 1)
    y = y if has_classes(problem) else standardise(y)
    # A few rows must still allow a split.
    settings = {"max_features": min(candidates, Z.shape[1]), "min_samples_leaf": min(leaf, 1 + len(Z) // 20)}

    def grow(rng: np.random.Generator) -> np.ndarray:
        rows = rng.choice(len(Z), len(Z) if bootstrap else (len(Z) + 1) // 2, replace=bootstrap)
        counts = np.bincount(rows, minlength=len(Z))
        tree = kind(random_state=np.random.RandomState(rng.bit_generator), **settings)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            tree.fit(Z, y, sample_weight=counts.astype(float), check_input=False)
        if importance == "impurity":
            return tree.tree_.compute_feature_importances(normalize=False)
        return _out_of_bag_rise(tree, np.ascontiguousarray(Z[counts == 0]), y[counts == 0], rng)

    run = joblib.Parallel(n_jobs=problem.threads, require="sharedmem", return_as="generator")
    streams = map(np.random.default_rng, problem.rng.integers(2**63, size=trees))
    total = sum(progress(run(map(joblib.delayed(grow), streams)), "Growing trees", trees))
    return np.maximum(total, 0)[: problem.Z.shape[1]] / trees


def _binned(Z: np.ndarray, bins: int) -> np.ndarray:
    """Each column's quantile bins, or its own levels if they are as few. Trees sort tied values faster."""
    codes = np.empty(Z.shape, np.float32, order="F")
    for column in range(Z.shape[1]):
        _, levels, counts = np.unique(Z[:, column], return_inverse=True, return_counts=True)
        middles = (np.cumsum(counts) - counts / 2) / len(Z)
        codes[:, column] = levels if len(counts) <= bins else np.floor(bins * middles)[levels]
    return codes


def _out_of_bag_rise(tree: Any, Z: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How much shuffling each column that the tree uses raises its error on these rows."""
    rise = np.zeros(Z.shape[1])
    if not len(Z):
        return rise
    truth = y[:, None] == tree.classes_ if hasattr(tree, "classes_") else y[:, None]

    def error() -> float:
        return float(np.square(tree.tree_.predict(Z) - truth).sum() / len(Z))

    base, order = error(), rng.permutation(len(Z))
    for column in np.unique(tree.tree_.feature[tree.tree_.feature >= 0]):
        values = Z[:, column].copy()
        Z[:, column] = values[order]
        rise[column] = error() - base
        Z[:, column] = values
    return rise
