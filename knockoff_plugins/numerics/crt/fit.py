"""The working fit: a spike-and-slab regression on moments, whose prior is learnt from the data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..linalg import matmul
from ..spike_slab import MOST_SHARE, ROWS_PER_SIGNAL
from .chain import average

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

    @property
    def scalars(self) -> tuple[float, float, float]:
        """`total`, `n` and `noise`, as the chain takes them."""
        return float(self.total), float(self.n), float(self.noise)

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
    """Each kind's share of positive and of negative signals, and the effects' mean size and variance.

    Several priors are stacked along a first axis.
    """

    shares: np.ndarray
    size: np.ndarray
    slab: np.ndarray


@dataclass(frozen=True, eq=False)
class Fit:
    """For each term: its kind, its sides as `chain` gives them, and a draw of its coefficient."""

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

    def information(self, moments: Moments) -> float:
        """One over the squared standard error of a typical term, fitted alone."""
        return moments.mean_square / self.noise

    def prior(self, moments: Moments, without: np.ndarray | None = None) -> Prior:
        """The prior that the fitted terms suggest; or one for each row of `without`, apart from its terms."""
        kinds, error = self.kinds, 1 / self.information(moments)
        of_kind = self.kind[:, None] == np.arange(len(kinds.counts))
        chances = (self.sides[:, 0].T[:, None] * of_kind[:, :, None]).reshape(len(of_kind), -1)
        parts = np.column_stack([self.sides[0, 1] - self.sides[1, 1], self.sides[:, 2].sum(axis=0), chances])
        sums = parts.sum(axis=0) if without is None else matmul(1.0 - without, parts)
        entered = sums[..., 2:].reshape(*sums.shape[:-1], -1, 2)  # by kind and sign
        count = sums[..., 2:].sum(axis=-1) + PRIOR_EFFECTS
        size = (sums[..., 0] + PRIOR_EFFECTS * PRIOR_SIZE * error**0.5) / count
        square = (sums[..., 1] + PRIOR_EFFECTS * (PRIOR_SIZE**2 + PRIOR_DEVIATION**2) * error) / count
        shares = (kinds.expected + entered.sum(axis=-1)) / (kinds.counts + 2)
        room = np.minimum(1.0, moments.n / ROWS_PER_SIGNAL / (shares @ kinds.counts))
        shares = np.minimum(shares * room[..., None], MOST_SHARE)
        signs = (kinds.signed @ entered + PRIOR_EFFECTS)[..., None, :]
        signs = np.where(kinds.signed[:, None], signs / signs.sum(axis=-1, keepdims=True), 0.5)
        slab = np.maximum(square - size**2, np.maximum((LEAST_SPREAD * size) ** 2, error))
        return Prior(shares[..., None] * signs, size, slab)


def improve(fit: Fit, moments: Moments, steps: int, rng: np.random.Generator, last_sweeps: int = 0) -> Fit:
    """Alternate short chains with learning the prior. The last chain runs `last_sweeps` longer."""
    draw, watched = fit.draw.copy(), np.zeros(len(fit.draw), bool)
    data = (moments.gram, moments.target, *moments.scalars)
    for step in range(steps):
        prior, sweeps = fit.prior(moments), SWEEPS_PER_STEP + last_sweeps * (step == steps - 1)
        given = prior.shares[fit.kind], float(prior.size), float(prior.slab)
        sides, noise = average(*data, draw, *given, watched, 2, sweeps, rng)
        fit = replace(fit, sides=sides, draw=draw, noise=noise)
    return fit
