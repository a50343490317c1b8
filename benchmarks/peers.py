"""The peers' own calls: R's knockoff package, through the bridge; knockpy and IPSS."""

import contextlib
import io
import warnings

import numpy as np

from knockoff_r.worker import call

R_DEFAULT = """function(X, y, binary, fdr) {
  family <- if (binary) "binomial" else "gaussian"
  statistic <- function(X, X_k, y) knockoff::stat.glmnet_coefdiff(X, X_k, y, family = family, cores = 1)
  knockoff::knockoff.filter(X, y, statistic = statistic, fdr = fdr)$selected
}"""


@contextlib.contextmanager
def quiet():
    """Hides the peers' warnings and chatter."""
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        yield


def r_default(X, y, fdr=0.1, seed=0):
    """The positions that R's ``knockoff.filter`` selects, on one core. A binary y gets the logistic lasso."""
    X, y = np.asarray(X, float), np.asarray(y, float)
    with quiet():
        selected = call(R_DEFAULT, X, y, len(np.unique(y)) == 2, fdr, seed=seed % (2**31 - 1), n_jobs=1)
    return selected.astype(int) - 1


def knockpy_default(X, y, fdr=0.1, seed=0):
    """The positions that knockpy's ``KnockoffFilter`` selects. It recognises a binary y itself."""
    return np.flatnonzero(knockpy_filter(X, y, seed, fdr=fdr))


def ipss_lasso(X, y, fdr=0.1, seed=0, selector="l1"):
    """The positions that integrated path stability selection selects."""
    from ipss import ipss

    np.random.seed(seed % 2**32)  # noqa: NPY002 (IPSS draws from the global generator)
    with quiet():
        found = ipss(np.array(X, float), np.array(y, float), selector=selector, target_fdr=fdr)
    return np.array(found["selected_features"], int)


def ipss_boosting(X, y, fdr=0.1, seed=0):
    return ipss_lasso(X, y, fdr, seed, selector="gb")


def knockpy_filter(X, y, seed=0, ksampler="gaussian", fstat="lasso", **forward):
    """knockpy's filter: 1 for each selected feature, 0 for the others."""
    import knockpy

    np.random.seed(seed % 2**32)  # noqa: NPY002 (knockpy draws from the global generator)
    with quiet():
        run = knockpy.KnockoffFilter(ksampler=ksampler, fstat=fstat)
        return run.forward(X=np.array(X, float), y=np.array(y, float), **forward)


# R's clock, after the packages are loaded. mclapply gets its default of two cores back.
R_TIMED = """function(source, kind, y, ...) {
  list2env(list(...), environment())
  y <- as_response(y, kind)
  for (package in c("knockoff", "glmnet", "ranger", "stabs", "lars", "doParallel")) loadNamespace(package)
  library(knockoff)
  options(mc.cores = 2)
  capture.output(seconds <- system.time(eval(parse(text = source)))[["elapsed"]])
  seconds
}"""


def r_seconds(source, y, kind, matrices):
    """The seconds that R takes over the expression `source`, which sees y and the named `matrices`."""
    with quiet():
        # R's clock counts whole milliseconds.
        return max(float(call(R_TIMED, source, kind, y, options=matrices, seed=0)[0]), 0.001)
