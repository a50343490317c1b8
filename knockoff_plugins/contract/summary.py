"""What a rule receives when there are no rows: z-scores and correlations."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .study import Scores


@dataclass(frozen=True, eq=False)
class Block:
    """Columns that are independent of all the others, with z ~ N(Rb, R) and b zero for a null column.

    Flipped signs, a panel's noise and the residual variance are already allowed for.

    Attributes
    ----------
    units
        The hypothesis that each column belongs to.
    leads
        The columns that a stepwise search picks.
    noise
        The variance, as a share of y's, that z was scaled by.
    """

    z: np.ndarray
    R: np.ndarray
    units: np.ndarray
    leads: np.ndarray
    noise: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Summary:
    """The input of a rule's `on_moments`. What it shares with a `Study` means the same.

    Attributes
    ----------
    n, reference_rows
        The study's size; and the panel's, or None if the correlations are the study's own.
    score
        ``score(draws)`` draws ghost knockoffs, which are z-scores, and gives the `Scores` of each draw.
    """

    blocks: list[Block]
    n: int
    reference_rows: int | None
    names: list[str]
    fdr: float
    settings: Mapping[str, Any]
    statistic: str | None
    score: Callable[[int], list[Scores]]
    guarantee: Callable[[], str]
    rng: np.random.Generator
    threads: int
