"""The stages of a run without rows: reconcile each block, then hand the rule a `Summary`."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..contract.notes import note
from ..contract.problem import Knockoffs
from ..contract.specs import StatisticSpec
from ..contract.study import Scores
from ..contract.summary import Block
from ..errors import InputError, KnockoffWarning, listing
from ..inputs.moments import Moments
from ..numerics.ghost import Ghosts, pseudo_lasso_penalty, rows_with
from ..numerics.mismatch import HIGH_MISMATCH, MOST_MISMATCH, NOTED_UNLIKENESS, Reconciled, reconcile
from ..numerics.signals import inflation_of
from ..parallel import repeat
from ..parallel.limits import require_memory
from .methods import Method
from .scoring import Scorer, contrast
from .seeds import stream

# Between blocks, an inflation above the first is allowed for, and one above the second is refused.
NOTED_INFLATION, MOST_INFLATION, INFLATION_ROUNDS = 1.1, 2.0, 8
# A statistic gets this many rows for each column, knockoffs included.
ROWS_PER_COLUMN = 3
PSEUDO_LASSO = "pseudo_lasso"
GHOST_GUARANTEE = (
    "Approximate: it assumes that z is normal with correlations R, up to the panel's noise, and that groups "
    "depend on each other only through their representatives."
)


def reconciled_blocks(
    moments: Moments, n: int, reference_rows: int | None, threads: int
) -> tuple[list[tuple[np.ndarray, Reconciled]], np.ndarray]:
    """The columns and moments of each block that is safe to use, and each column's unit (-1: left out)."""

    def check(k: int, _: int) -> Reconciled:
        columns, R = moments.blocks[k]
        return reconcile(moments.z[columns], R, n, reference_rows)

    checked = repeat(check, len(moments.blocks), threads, "Checking blocks")
    blocks = [(columns, each) for (columns, _), each in zip(moments.blocks, checked, strict=True)]
    flipped = [moments.names[j] for columns, each in blocks for j in columns[each.flipped]]
    if flipped:
        _warn(f"The sign of z looks flipped for {listing(flipped, 20)}, and was turned. Check the coding.")
    blocks = [block for block in blocks if _matches(*block, moments, len(blocks))]
    if not blocks:
        raise InputError("z is mismatched with R in every block, so no selection would be safe.")
    if moments.cut:
        blocks = _allowing_for_dependence(blocks, n, reference_rows)
    used = np.concatenate([columns for columns, _ in blocks])
    units = np.full(len(moments.z), -1)
    units[used] = np.unique(moments.units[used], return_inverse=True)[1]
    return blocks, units


def _warn(text: str) -> None:
    note(text)
    warnings.warn(text, KnockoffWarning, stacklevel=1)


def _matches(columns: np.ndarray, block: Reconciled, moments: Moments, blocks: int) -> bool:
    where = f" from {moments.names[columns[0]]!r} to {moments.names[columns[-1]]!r}" if blocks > 1 else ""
    finding = (
        f"z is mismatched with R{where}: the mismatch is {block.mismatch:.2f}, and {HIGH_MISMATCH} is high. "
        "R may be from too few rows or another population, or in another order than z."
    )
    if block.mismatch > MOST_MISMATCH and blocks == 1:
        raise InputError(f"{finding} No selection would be safe.")
    if block.mismatch > HIGH_MISMATCH:
        _warn(
            f"{finding} {'The block is left out.' if block.mismatch > MOST_MISMATCH else 'That costs power.'}"
        )
    elif block.unlikeness > NOTED_UNLIKENESS:
        _warn(f"z is mismatched with the panel{where}, and was divided by {block.unlikeness:.1f}.")
    return block.mismatch <= MOST_MISMATCH


def _allowing_for_dependence(
    blocks: list[tuple[np.ndarray, Reconciled]], n: int, reference_rows: int | None
) -> list[tuple[np.ndarray, Reconciled]]:
    """R says nothing of the correlations between blocks, but they make z vary too much given the leads.

    The search starts with no leads at all, so that leaked signal is not mistaken for effects.
    """
    total = sum(each.signal for _, each in blocks)
    # Even independent blocks are correlated by chance in the study, to the tune of 1/n.
    least = [max(1.0, (1 + (total - each.signal) / n) / each.noise) for _, each in blocks]
    blocks = [(columns, each.deflated(factor)) for (columns, each), factor in zip(blocks, least, strict=True)]
    inflation = inflation_of(np.concatenate([each.z for _, each in blocks]))
    for _ in range(INFLATION_ROUNDS):
        left = np.concatenate([each.deflated(inflation).residual_z() for _, each in blocks])
        inflation = inflation_of(left * np.sqrt(inflation))
    finding = (
        f"The blocks of R look dependent: given the signals, z² is {inflation:.1f} times what chance gives."
    )
    # The median of z² errs by 2.3 / √(number of independent columns).
    independent = sum(len(each.R) ** 2 / np.sum(each.R**2) for _, each in blocks)
    if inflation > max(MOST_INFLATION, 1 + 3 * 2.3 / np.sqrt(independent)):
        raise InputError(
            f"{finding} Give R with the correlations between blocks, or adjust the study for them."
        )
    if inflation > NOTED_INFLATION:
        note(f"{finding} Many small effects do the same. z was scaled down to allow for it.")
    return [(columns, each.deflated(inflation)) for columns, each in blocks]


@dataclass(frozen=True, eq=False)
class GhostDraws:
    """Draws ghost knockoffs, and scores them with a sufficient statistic, or else with the pseudo-lasso."""

    blocks: list[Block]
    statistic: Method[StatisticSpec] | None
    copies: int
    seed: int
    threads: int

    @cached_property
    def ghosts(self) -> list[Ghosts]:
        floats = sum(6.0 * len(block.z) ** 2 for block in self.blocks)
        if self.statistic:
            floats += (
                4.0 * ROWS_PER_COLUMN * ((self.copies + 1) * max(len(each.z) for each in self.blocks)) ** 2
            )
        require_memory(floats, "Drawing ghost knockoffs", "The default rule needs less.")

        def fit(k: int, _: int) -> Ghosts:
            return Ghosts.fit(self.blocks[k].R, self.blocks[k].units, self.copies)

        return repeat(fit, len(self.blocks), self.threads, "Fitting ghost knockoffs")

    def __call__(self, draws: int) -> list[Scores]:
        return [self._draw(draw) for draw in range(draws)]

    def _draw(self, draw: int) -> Scores:
        parts = np.zeros((3, max(block.units.max() for block in self.blocks) + 1))
        for k, (block, ghosts) in enumerate(zip(self.blocks, self.ghosts, strict=True)):
            key, (units, local) = draw * len(self.blocks) + k, np.unique(block.units, return_inverse=True)
            Z = ghosts.sample(block.z, stream(self.seed, "sample", key))
            scores = self._scored(ghosts, Z, local, key)
            parts[:, units] = scores.W, scores.real, scores.knockoff
        return Scores(parts[0], parts[1], parts[2], separation=np.full(parts.shape[1], np.inf))

    def _scored(self, ghosts: Ghosts, Z: np.ndarray, units: np.ndarray, key: int) -> Scores:
        if self.statistic:
            rows = ROWS_PER_COLUMN * Z.size + 10
            X, y = rows_with(Z.ravel(), ghosts.gram(), rows, stream(self.seed, "rows", key))
            scorer = Scorer(self.statistic, "continuous", np.zeros(len(units), int), units, self.seed)
            return scorer(Knockoffs(*np.hsplit(X, [len(units)])), y, None, key, self.threads)
        # Version k of unit u stands in row places[k, u], so that the order of descent favours none.
        places = stream(self.seed, "shuffle", key).permuted(np.indices((len(Z), units.max() + 1))[0], axis=0)
        hidden = np.empty_like(Z)
        np.put_along_axis(hidden, places[:, units], Z, axis=0)
        penalty = pseudo_lasso_penalty(len(Z) * sum(len(block.z) for block in self.blocks))
        sizes = np.array([np.bincount(units, np.abs(row)) for row in ghosts.pseudo_lasso(hidden, penalty)])
        return contrast(np.take_along_axis(sizes, places, axis=0), "difference")
