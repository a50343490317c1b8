"""How early and how often the lasso picks each column in half-samples."""

from __future__ import annotations

import joblib
import numpy as np
from scipy.stats import rankdata

import knockoff_plugins as kp
from knockoff_plugins.numerics.families import FAMILIES
from knockoff_plugins.numerics.lasso import ENTRY_GRID, SolverError, entry_penalties, fold_labels
from knockoff_plugins.numerics.linalg import standardise_in_place
from knockoff_plugins.toolkit import limited, note, progress, require_count

from .options import with_wild_counts_lowered

WIDEST_EXACT = 10_000


def stability_selection(problem: kp.Problem, pairs: int = 50, steps: int | None = None) -> np.ndarray:
    """The share of half-samples in which each column has entered the lasso, averaged over the path's steps.

    Parameters
    ----------
    pairs
        The number of splits into complementary halves. Classes and events are split evenly.
    steps
        How many columns enter each fit. The default, √(0.98 · columns), is what Shah and Samworth's
        unimodal bound allows for one false selection at a cutoff of 0.75.
    """
    steps = max(1, int(np.sqrt(0.98 * problem.Z.shape[1]))) if steps is None else steps
    require_count("pairs", pairs)
    require_count("steps", steps)
    problem = with_wild_counts_lowered(problem)
    strata = FAMILIES[problem.response](problem.y).strata()
    splits = (fold_labels(strata, 2, problem.rng) for _ in range(pairs))
    halves = (np.flatnonzero(labels != half) for labels in splits for half in (0, 1))
    # glmnet holds the interpreter lock, so only the numba path gains from threads.
    threads = problem.threads if problem.response == "continuous" else 1
    with limited(1):
        run = joblib.Parallel(n_jobs=threads, require="sharedmem", return_as="generator")
        shares = run(joblib.delayed(_share_of_steps)(problem, rows, steps) for rows in halves)
        return np.asarray(sum(progress(shares, "Fitting half-samples", 2 * pairs))) / (2 * pairs)


def _share_of_steps(problem: kp.Problem, rows: np.ndarray, steps: int) -> np.ndarray:
    Z = problem.Z.T.take(rows, axis=1).T
    standardise_in_place(Z)
    covariates = None if problem.covariates is None else problem.covariates[rows]
    # The exact path reads all of Z at each knot. On a wide table a grid is quicker, and ties average out.
    grid = ENTRY_GRID if Z.shape[1] > WIDEST_EXACT and problem.response == "continuous" else None
    try:
        entries = entry_penalties(
            Z, problem.y[rows], problem.response, covariates=covariates, grid=grid, most=steps
        )
    except SolverError:
        note("glmnet failed on some half-samples, which then counted for no column.")
        return np.zeros(Z.shape[1])
    return (entries > 0) * np.maximum(steps + 1 - rankdata(-entries), 0) / steps
