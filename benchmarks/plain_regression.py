"""The regression that an analyst would run on a design of `designs_studies`, with statsmodels' defaults."""

from __future__ import annotations

import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

FAMILIES = {"continuous": sm.families.Gaussian, "binary": sm.families.Binomial, "count": sm.families.Poisson}


def plain_regression(X, y: np.ndarray, settings: dict, fdr: float = 0.1) -> np.ndarray:
    """The columns that Benjamini-Hochberg selects."""
    frame, kind = pd.DataFrame(X).copy(), settings["response"]
    clusters, weights, exposure = (
        frame.pop(settings[name]).to_numpy() if name in settings else None
        for name in ("clusters", "weights", "exposure")
    )
    X = frame.to_numpy(float)
    with warnings.catch_warnings(action="ignore"):
        if kind == "ordinal":
            p_values = OrderedModel(y, X, distr="logit").fit(method="bfgs", maxiter=300, disp=False).pvalues
        elif kind == "survival":
            p_values = sm.PHReg(y[:, 0], X, y[:, 1]).fit(groups=clusters).pvalues
        elif (X >= 0).all():
            p_values = _log_contrast(X, y, kind)
        else:
            model = sm.GLM(
                y, sm.add_constant(X, prepend=False), FAMILIES[kind](), exposure=exposure, var_weights=weights
            )
            errors = {"cov_type": "nonrobust" if weights is None else "HC0"}
            if clusters is not None:
                errors = {"cov_type": "cluster", "cov_kwds": {"groups": clusters}, "use_t": True}
            p_values = model.fit(**errors).pvalues
    return np.flatnonzero(stats.false_discovery_control(np.nan_to_num(p_values[: X.shape[1]], nan=1)) <= fdr)


def _log_contrast(parts: np.ndarray, y: np.ndarray, kind: str) -> np.ndarray:
    """Coefficients that sum to zero, with half of the least positive value added to each cell."""
    logs, p = np.log(parts + parts[parts > 0].min() / 2), parts.shape[1]
    fitted = sm.GLM(y, sm.add_constant(logs[:, :-1] - logs[:, -1:], prepend=False), FAMILIES[kind]()).fit()
    return np.append(fitted.pvalues[: p - 1], fitted.t_test(np.append(np.ones(p - 1), 0)).pvalue)
