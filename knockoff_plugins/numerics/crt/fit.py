"""The working fit: a spike-and-slab regression on moments, whose prior is learnt from the data."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .. import spike_slab
from ..spike_slab import MOST_SHARE, ROWS_PER_SIGNAL

# The prior is learnt again after this many sweeps.
SWEEPS_PER_STEP = 10
# Effects are N(±size, slab). Before the data, it is as if PRIOR_EFFECTS had been seen, half of each sign,
# with this mean size and deviation in standard errors: about what a selection can find.
PRIOR_EFFECTS, PRIOR_SIZE, PRIOR_DEVIATION = 2.0, 4.0, 2.0
# Their deviation is at least this share of their size.
LEAST_SPREAD = 0.25


@dataclass(frozen=True, eq=False)
class Moments:
    """X'X, X'y and y'y over n rows. `noise` is the residual variance if that is known, and otherwise 0."""

    gram: np.ndarray
    target: np.ndarray
    total: float
    n: float
    noise: float = 0.0

    @cached_property
    def norms(self) -> np.ndarray:
        """The length of each column."""
        return np.sqrt(self.gram.diagonal())

    @cached_property
    def mean_square(self) -> float:
        """The mean of their squares."""
        return float(self.gram.diagonal().mean())


@dataclass(frozen=True, eq=False)
class Kinds:
    """Kinds of term, such as trends and curves, each with its own share of signals.

    For each kind: how many terms it has, in the fit or not; how many signals are expected among them before
    the data are seen; and whether they may share a sign.
    """

    counts: np.ndarray
    expected: np.ndarray
    signed: np.ndarray


@dataclass(frozen=True, eq=False)
class Prior:
    """Each kind's share of positive and of negative signals, and the effects' mean size and variance."""

    shares: np.ndarray
    size: float
    slab: float


@dataclass(frozen=True, eq=False)
class Fit:
    """For each term: its kind, its coefficient's moments as `spike_slab.average` gives them, and a draw."""

    kinds: Kinds
    kind: np.ndarray
    sides: np.ndarray
    draw: np.ndarray
    noise: float

    @classmethod
    def empty(cls, kinds: Kinds, kind: np.ndarray, moments: Moments) -> Fit:
        """The start, where no term has entered."""
        noise = moments.noise or moments.total / moments.n
        return cls(kinds, kind, np.zeros((2, 3, len(kind))), np.zeros(len(kind)), noise)

    @cached_property
    def chance(self) -> np.ndarray:
        """Each term's chance of entering."""
        return self.sides[:, 0].sum(axis=0)

    @cached_property
    def mean(self) -> np.ndarray:
        """Each term's mean coefficient."""
        return self.sides[:, 1].sum(axis=0)

    @cached_property
    def ranking(self) -> np.ndarray:
        """The terms' positions, the likeliest first."""
        return np.argsort(-self.chance, kind="stable")

    @cached_property
    def _by_kind(self) -> np.ndarray:
        return self.sides @ (self.kind[:, None] == np.arange(len(self.kinds.counts)))

    def information(self, moments: Moments) -> float:
        """One over the squared standard error of a typical term, fitted alone."""
        return moments.mean_square / self.noise

    def prior(self, moments: Moments, without: Iterable[int] = ()) -> Prior:
        """The prior that the fitted terms suggest, apart from those at the positions `without`."""
        kinds, sums, error = self.kinds, self._by_kind.copy(), 1 / self.information(moments)
        for term in without:
            sums[:, :, self.kind[term]] -= self.sides[:, :, term]
        (up, up_sum, up_square), (down, down_sum, down_square) = sums.sum(axis=2).tolist()
        count = up + down + PRIOR_EFFECTS
        size = (up_sum - down_sum + PRIOR_EFFECTS * PRIOR_SIZE * error**0.5) / count
        square = (
            up_square + down_square + PRIOR_EFFECTS * (PRIOR_SIZE**2 + PRIOR_DEVIATION**2) * error
        ) / count
        shares = (kinds.expected + np.maximum(sums[0, 0] + sums[1, 0], 0)) / (kinds.counts + 2)
        shares = np.minimum(
            shares * min(1.0, moments.n / ROWS_PER_SIGNAL / (shares @ kinds.counts)), MOST_SHARE
        )
        signs = sums[:, 0] @ kinds.signed + PRIOR_EFFECTS
        signs = np.where(kinds.signed[:, None], signs / signs.sum(), 0.5)
        return Prior(shares[:, None] * signs, size, max(square - size**2, (LEAST_SPREAD * size) ** 2, error))


def sample(
    moments: Moments,
    prior: Prior,
    kind: np.ndarray,
    draw: np.ndarray,
    burn_in: int,
    sweeps: int,
    rng: np.random.Generator,
    watched: Sequence[int] | np.ndarray = (),
) -> tuple[np.ndarray, float]:
    """`spike_slab.average` on moments. It moves `draw`."""
    data = moments.gram, moments.target, float(moments.total), float(moments.n)
    centres = np.ones((len(kind), 1)) * (prior.size, -prior.size)
    given = 2 * prior.shares[kind], centres, float(prior.slab), float(moments.noise)
    return spike_slab.average(*data, draw, *given, np.asarray(watched, np.int64), burn_in, sweeps, rng)


def improve(fit: Fit, moments: Moments, steps: int, rng: np.random.Generator, last_sweeps: int = 0) -> Fit:
    """Alternate short chains with learning the prior. The last chain runs `last_sweeps` longer."""
    draw = fit.draw.copy()
    for step in range(steps):
        sweeps = SWEEPS_PER_STEP + last_sweeps * (step == steps - 1)
        sides, noise = sample(moments, fit.prior(moments), fit.kind, draw, 2, sweeps, rng)
        fit = replace(fit, sides=sides, draw=draw, noise=noise)
    return fit
