"""From W to a selection: thresholds for each error rate, q-values and e-values."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, require_count, require_level

# Lets a ratio that equals the level exactly, such as 3/30 at 0.1, pass whatever the rounding.
SLACK = 1 + 1e-12


def _checked(W: ArrayLike, offset: int, copies: int) -> np.ndarray:
    require_count("copies", copies)
    if np.ndim(offset) or offset not in (0, 1):
        raise InputError(f"offset must be 1 (knockoff+) or 0 (the original threshold), not {offset!r}.")
    try:
        values = np.asarray(W, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"W must be a vector of numbers: {error}") from error
    if values.ndim != 1 or not np.isfinite(values).all():
        raise InputError("W must be a vector of finite numbers.")
    return values


def _counts(W: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct positive |W| in ascending order, and at each t of them #{W ≥ t} and #{W ≤ −t}."""
    ordered = W[np.argsort(np.abs(W))][np.count_nonzero(W == 0) :]
    sizes, wins = np.abs(ordered), np.cumsum(ordered[::-1] > 0)[::-1]
    firsts = np.flatnonzero(sizes > np.append(0, sizes[:-1]))
    return sizes[firsts], wins[firsts], len(sizes) - firsts - wins[firsts]


def _estimated_fdp(positives: np.ndarray, negatives: np.ndarray, offset: int, copies: int) -> np.ndarray:
    return (offset + negatives) / (copies * np.maximum(1, positives))


def _least(candidates: np.ndarray, passes: np.ndarray) -> float:
    return float(min(candidates[passes][:1], default=np.inf))


def threshold(W: ArrayLike, fdr: float = 0.1, offset: int = 1, copies: int = 1) -> float:
    """The least t at which selecting ``W >= t`` controls the FDR; infinity when nothing passes.

    Examples
    --------
    >>> threshold([5, 4, 3, 2, -1.5, 1], fdr=0.25)
    2.0
    """
    require_level("fdr", fdr)
    candidates, positives, negatives = _counts(_checked(W, offset, copies))
    fdp = _estimated_fdp(positives, negatives, offset, copies)
    return _least(candidates, (fdp <= fdr * SLACK) & (positives > 0))


def q_values(W: ArrayLike, offset: int = 1, copies: int = 1) -> np.ndarray:
    """For each feature, the least target FDR at which it is selected; 1 if there is none.

    Examples
    --------
    >>> q_values([5, 4, 3, 2, -1.5, 1])
    array([0.25, 0.25, 0.25, 0.25, 1.  , 0.4 ])
    """
    values = _checked(W, offset, copies)
    candidates, positives, negatives = _counts(values)
    least = np.minimum.accumulate(_estimated_fdp(positives, negatives, offset, copies))
    q = np.ones(len(values))
    q[values > 0] = least[np.searchsorted(candidates, values[values > 0])].clip(max=1.0)
    return q


def threshold_before(W: np.ndarray, negatives: int) -> float:
    """The least t that keeps only the positives ranked above this many negatives."""
    candidates, positives, below = _counts(W)
    return _least(candidates, (below < negatives) & (positives > 0))


def e_values(W: np.ndarray, level: float, copies: int) -> np.ndarray:
    """One draw's e-values (Ren and Barber 2024), which also stop once a selection at `level` is hopeless."""
    candidates, positives, negatives = _counts(W)
    passes = _estimated_fdp(positives, negatives, 1, copies) <= level * SLACK
    cut = _least(candidates, passes | (positives * copies * level * SLACK < 1))
    return len(W) * copies * (cut <= W) / (1 + np.count_nonzero(-cut >= W))


def bh_levels(p: np.ndarray) -> np.ndarray:
    """For each p-value, the least level at which Benjamini and Hochberg's procedure selects it."""
    # scipy.stats has this too, but importing it would add a third to the time of a small run of the command.
    order, levels = np.argsort(p), np.empty(len(p))
    needed = p[order] * len(p) / np.arange(1, len(p) + 1)
    levels[order] = np.minimum.accumulate(needed[::-1])[::-1].clip(max=1.0)
    return levels


def e_bh_levels(e: np.ndarray) -> np.ndarray:
    """For each e-value, the least level at which the e-BH procedure selects it; 1 if there is none."""
    return bh_levels(1 / np.maximum(e, 1.0))
