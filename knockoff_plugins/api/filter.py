"""From a table to a result, in one call."""

from __future__ import annotations

from typing import Any

from ..pipeline.settings import Settings, takes_settings
from .model import select
from .result import Result


@takes_settings()
def knockoff_filter(X: Any, y: Any, **settings: Any) -> Result:
    """Select the columns of X that matter for y, with the false discovery rate under control.

    Parameters
    ----------
    X : array, sparse matrix, or pandas or polars data frame
        The features. Columns may be numeric, boolean, categorical or text, and cells may be missing.
    y : vector, or the two columns time and event
        The response. Rows where it is missing are left out.

    Examples
    --------
    >>> from knockoff_plugins.datasets import simulate
    >>> data = simulate(n=600, p=100, signals=20, amplitude=10, rng=0)
    >>> result = knockoff_filter(data.X, data.y, fdr=0.1, rng=0)
    >>> set(data.support) <= set(result.selected)
    True
    """
    return select(X, y, Settings(**settings))


if knockoff_filter.__doc__ and Settings.__doc__:  # `help` then explains each keyword
    knockoff_filter.__doc__ += Settings.__doc__.partition("\n")[2]
