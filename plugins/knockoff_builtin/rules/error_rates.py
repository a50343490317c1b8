"""The error rates that can be controlled, each turning the W of one or more draws into a selection."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil, comb, floor, inf
from numbers import Real

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins import InputError
from knockoff_plugins.toolkit import (
    SLACK,
    e_bh_levels,
    e_values,
    require_count,
    require_level,
    threshold_before,
)


@dataclass(frozen=True)
class Cut:
    """A threshold on W. With several draws it cuts e-values (FDR) or frequencies (other error rates)."""

    evidence: np.ndarray
    threshold: float
    q_values: np.ndarray
    e_values: np.ndarray | None = None
    frequencies: np.ndarray | None = None


@dataclass(frozen=True)
class FalseDiscoveryRate:
    """The expected share of false selections."""

    level: float
    offset: int
    copies: int

    def __str__(self) -> str:
        return f"{'FDR' if self.offset else 'modified FDR'} ≤ {self.level:g}"

    def least_selection(self, draws: int) -> int:
        """The fewest units that can be selected. Each of several draws runs at half the level."""
        return max(1, ceil(self.offset * min(draws, 2) / (self.level * self.copies * SLACK)))

    def decide(self, W: np.ndarray) -> Cut:
        """`W` has a row per draw."""
        if len(W) == 1:
            cut = kp.threshold(W[0], self.level, self.offset, self.copies)
            return Cut(W[0], cut, kp.q_values(W[0], self.offset, self.copies))
        each = np.array([e_values(draw, self.level / 2, self.copies) for draw in W])
        mean = each.mean(axis=0)
        levels = e_bh_levels(mean)
        chosen = levels <= self.level * SLACK
        return Cut(mean, float(mean[chosen].min(initial=inf)), levels, mean, (each > 0).mean(axis=0))


@dataclass(frozen=True)
class FalseCount:
    """The number of false selections, bounded by stopping at a number of negatives (Janson and Su 2016)."""

    label: str
    negatives: int
    copies: int

    def __str__(self) -> str:
        return self.label

    def least_selection(self, draws: int) -> int:
        """The fewest units that can be selected."""
        return 1

    def decide(self, W: np.ndarray) -> Cut:
        """`W` has a row per draw."""
        cuts = np.array([threshold_before(draw, self.negatives) for draw in W])
        frequencies = (cuts[:, None] <= W).mean(axis=0)
        if len(W) == 1:
            return Cut(W[0], float(cuts[0]), kp.q_values(W[0], 1, self.copies))
        return Cut(frequencies, 0.5, np.full(W.shape[1], np.nan), None, frequencies)


def error_rate(
    fdr: float,
    pfer: float | None = None,
    kfwer: tuple[int, float] | None = None,
    offset: int = 1,
    copies: int = 1,
    draws: int = 1,
) -> FalseDiscoveryRate | FalseCount:
    """Check the request, and give the rule that meets it."""
    require_count("draws", draws)
    kp.threshold([], fdr, offset, copies)
    if pfer is not None and kfwer is not None:
        raise InputError("Give pfer or kfwer, not both.")
    if pfer is not None:
        return _pfer(pfer, copies, draws)
    if kfwer is not None:
        return _kfwer(kfwer, copies, draws)
    if draws > 1 and offset == 0:
        raise InputError("offset=0 cannot be used with draws above 1: e-values need knockoff+.")
    return FalseDiscoveryRate(fdr, offset, copies)


def _negatives_for_mean(expected: float, copies: int, draws: int) -> int:
    """A negative costs 1/copies false selections, and keeping what half the draws chose doubles that."""
    return floor(expected * copies / min(draws, 2) * SLACK)


def _pfer(pfer: float, copies: int, draws: int) -> FalseCount:
    if not isinstance(pfer, Real) or not 0 < pfer < inf:
        raise InputError(f"pfer must be a positive number, not {pfer!r}.")
    negatives = _negatives_for_mean(pfer, copies, draws)
    if negatives < 1:
        least = min(draws, 2) / copies
        raise InputError(f"pfer={pfer:g} cannot be met: the least is {least:g} here. More copies lower it.")
    return FalseCount(f"expected number of false selections ≤ {pfer:g}", negatives, copies)


def _kfwer(kfwer: tuple[int, float], copies: int, draws: int) -> FalseCount:
    if not isinstance(kfwer, tuple | list) or len(kfwer) != 2:
        raise InputError(f"kfwer must be a pair (k, level), such as (5, 0.05), not {kfwer!r}.")
    k, level = kfwer
    require_count("The k of kfwer", k)
    require_level("The level of kfwer", level)
    if draws > 1:  # Markov's inequality
        negatives = _negatives_for_mean(k * level, copies, draws)
    else:
        negatives = 0
        while _tail(k, negatives + 1, copies) <= level * SLACK:
            negatives += 1
    if negatives < 1:
        remedy = "Raise k, the level or copies" + (", or use one draw." if draws > 1 else ".")
        raise InputError(f"kfwer=({k}, {level:g}) is too strict: nothing could ever be selected. {remedy}")
    return FalseCount(f"P({k} or more false selections) ≤ {level:g}", negatives, copies)


def _tail(k: int, negatives: int, copies: int) -> float:
    """The chance that k null features win before this many lose."""
    trials = int(k) + negatives - 1
    return sum(comb(trials, i) * int(copies) ** i for i in range(negatives)) / (int(copies) + 1) ** trials
