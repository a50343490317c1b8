"""The knockoff filter as a scikit-learn feature selector."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from ..errors import InputError
from ..pipeline.settings import Settings, takes_settings
from .filter import knockoff_filter


class KnockoffSelector(SelectorMixin, BaseEstimator):
    """Keeps the features that `knockoff_filter` selects.

    The parameters are that function's, with ``random_state`` for ``rng``, and X may be any table that it
    takes. Give ``covariates`` as columns of X, so that they follow the rows through cross-validation; they
    are not selected, so `transform` drops them.

    Attributes
    ----------
    result_ : Result
        The whole result, to print or plot.
    support_ : ndarray of bool
        Whether each column is selected.
    W_, q_values_, threshold_
        As in the result.
    n_features_in_, feature_names_in_
        As everywhere in scikit-learn.

    Examples
    --------
    >>> from knockoff_plugins.datasets import simulate
    >>> data = simulate(n=600, p=50, signals=15, amplitude=10, rng=0)
    >>> selector = KnockoffSelector(fdr=0.1, random_state=0).fit(data.X, data.y)
    >>> bool(selector.get_support()[data.support].all())
    True
    """

    @takes_settings(without=("rng",))
    def __init__(self, fdr: float = 0.1, *, random_state: Any = None, **settings: Any) -> None:
        defaults = {name: value for name, value in Settings().keywords().items() if name != "rng"}
        self.__dict__.update(defaults, fdr=fdr, random_state=random_state, **settings)

    def fit(self, X: Any, y: Any) -> KnockoffSelector:
        """Run the filter. Nothing of an earlier fit remains, even if this one fails."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        X = self._checked(X, y)
        settings = self.get_params(deep=False)
        result = knockoff_filter(X, y, rng=settings.pop("random_state"), **settings)
        self.support_ = np.isin(np.arange(len(result.W)), result.selected)
        self.result_, self.threshold_ = result, result.threshold
        self.W_, self.q_values_ = result.W, result.q_values
        return self

    def _checked(self, X: Any, y: Any) -> Any:
        """Record X's width and names. A data frame stays one, so that its columns keep their types."""
        try:
            if not hasattr(X, "columns") and not np.ma.isMaskedArray(X):
                X = check_array(
                    X, dtype=None, accept_sparse=True, ensure_all_finite=False, ensure_min_samples=2
                )
            validate_data(self, X, y, skip_check_array=True)
        except ValueError as error:
            raise InputError(str(error)) from error
        return X

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
