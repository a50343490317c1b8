"""The checks of a statistic. They call the raw plugin, without the core's protective shuffle."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain

import numpy as np
from scipy import linalg, stats

from ..contract.problem import Problem
from ..contract.specs import RESPONSES, StatisticSpec
from ..datasets.simulated import autoregressive, respond
from ..inputs.response import read_response
from ..inputs.table import read_only, read_table
from ..numerics.linalg import basis, project_out, standardise
from ..pipeline.methods import Method
from .harness import (
    FALSE_ALARM,
    Check,
    Fault,
    agree,
    check_global_generators,
    check_repeats,
    gap,
    inputs_guarded,
    through_pickle,
)

ROWS, FEATURES = 300, 12
SIGNALS = {2: 1.0, 7: -1.0}
# Shares of the scores' range. Iterative solvers stop within the first, and grids within the second.
SOLVER_ERROR, GRID_ERROR = 1e-3, 0.05
SWAP_TRIALS, ROTATIONS, ROUNDINGS = 6, 3, 30


def statistic_checks(method: Method[StatisticSpec]) -> list[Check]:
    """The checks that apply to what this statistic declares."""
    spec, subject = method.spec, Subject(method)
    checks = {
        "shape, finiteness and read-only inputs": lambda: subject.baseline,
        "repeatable seeds": lambda: check_repeats(subject.baseline, subject.rerun()),
        "global generators": lambda: check_global_generators(subject.rerun),
        "pickling": lambda: check_repeats(subject.baseline, Subject(through_pickle(method)).baseline),
        **{f"finds signals in a {kind} response": partial(subject.finds, kind) for kind in subject.kinds},
        "flip-sign": subject.check_flip_sign,
        "sufficiency": subject.check_sufficiency if spec.is_sufficient(method.options) else None,
        "a column of zeros": subject.check_zero_column,
        "covariates": subject.check_covariates,
        "groups": subject.check_groups if spec.groups else None,
        "copies": partial(subject.finds, copies=2) if spec.copies else None,
    }
    return [Check(spec.label, name, run) for name, run in checks.items() if run]


def planted(kind: str, copies: int = 1, strength: float = 1.5) -> Problem:
    """Correlated columns, of which the `SIGNALS` of the first block drive y."""
    rng = np.random.default_rng(RESPONSES.index(kind))
    shared = autoregressive(ROWS, FEATURES, 0.4, rng)
    Z = standardise(np.hstack([0.6 * shared + rng.standard_normal(shared.shape) for _ in range(copies + 1)]))
    y = respond(strength * Z[:, list(SIGNALS)] @ list(SIGNALS.values()), kind, rng)
    return Problem(Z, read_response(y, kind, read_table(Z)).values, kind, copies=copies)


@dataclass(frozen=True)
class Subject:
    """A statistic under test."""

    method: Method[StatisticSpec]

    @property
    def kinds(self) -> list[str]:
        return [kind for kind in RESPONSES if kind in self.method.spec.responses]

    @cached_property
    def problem(self) -> Problem:
        return planted(self.kinds[0])

    @cached_property
    def baseline(self) -> np.ndarray:
        return self.rerun()

    def rerun(self) -> np.ndarray:
        return self.scores(self.problem)

    def scores(self, problem: Problem, seed: int = 0) -> np.ndarray:
        Z, y = read_only(np.array(problem.Z, order="F")), read_only(problem.y.copy())
        with inputs_guarded(Z, y, problem.groups, problem.covariates):
            output = self.method(replace(problem, Z=Z, y=y, rng=np.random.default_rng(seed)))
        return self.method.checked(output, (Z.shape[1],), "scores").copy()

    def finds(self, kind: str | None = None, copies: int = 1) -> None:
        problem = planted(kind or self.kinds[0], copies)
        scores = self.scores(problem)
        for j, effect in SIGNALS.items():
            _require_wins(scores, j, f"A strong {'positive' if effect > 0 else 'negative'} signal")
        if copies > 1:
            last = np.roll(np.arange(len(scores)), -FEATURES)
            scores = self.scores(replace(problem, Z=problem.Z[:, last]))[np.argsort(last)]
            _require_wins(scores, next(iter(SIGNALS)), "A strong signal in the last block")

    def swapped_scores(self, swap: np.ndarray, seed: int) -> np.ndarray:
        """Scores with some pairs swapped, put back in the original order."""
        order = (np.arange(2 * FEATURES) + FEATURES * np.tile(swap, 2)) % (2 * FEATURES)
        return self.scores(replace(self.problem, Z=self.problem.Z[:, order]), seed)[order]

    def check_flip_sign(self) -> None:
        swaps = np.random.default_rng(0).random((SWAP_TRIALS, FEATURES)) < 0.5
        pair = self.swapped_scores(swaps[0], 0), self.swapped_scores(~swaps[0], 0)
        if agree(*pair, SOLVER_ERROR):
            return
        cause = (
            "treating the blocks of Z differently, or a result that depends on the order of the columns. "
            "Score every column by the same rule; never guess which is real."
        )
        if agree(self.baseline, self.scores(self.problem, seed=1)) and not agree(*pair, GRID_ERROR):
            raise Fault(
                f"Swapping features with knockoffs moved scores by {gap(*pair):.0%} of their range.", cause
            )
        # A random statistic need only be fair in distribution: as the swaps are random, so is each sign here.
        gains = np.concatenate([self._gains_from_first_place(swap, 2 * k) for k, swap in enumerate(swaps)])
        first, decided = int(np.sum(gains > 0)), int(np.count_nonzero(gains))
        if decided and stats.binomtest(first, decided).pvalue < FALSE_ALARM:
            block = "first" if 2 * first > decided else "second"
            count = max(first, decided - first)
            raise Fault(
                f"It favours the {block} block of Z: that place won {count} of {decided} swaps.", cause
            )

    def _gains_from_first_place(self, swap: np.ndarray, seed: int) -> np.ndarray:
        """For each pair, how much more a member leads by in the first block than in the second."""
        one, other = self.swapped_scores(swap, seed), self.swapped_scores(~swap, seed + 1)
        gains = np.where(swap, -1, 1) * np.subtract(*np.split(one - other, 2))
        return np.where(np.abs(gains) > SOLVER_ERROR * np.ptp([one, other]), gains, 0.0)

    def check_sufficiency(self) -> None:
        """Rotating the rows about the intercept keeps Z'Z, Z'y and y'y.

        It also changes the rounding, which decides a tie: a lasso's grid starts exactly where a column
        enters. So the scores may instead match those for a y that differs by rounding errors alone.
        """
        problem, rng = planted("continuous", strength=0.2), np.random.default_rng(0)
        before, centred = self.scores(problem), linalg.null_space(np.ones((1, ROWS)))
        for _ in range(ROTATIONS):
            rotation = centred @ stats.ortho_group.rvs(ROWS - 1, random_state=rng) @ centred.T + 1 / ROWS
            after = self.scores(replace(problem, Z=rotation @ problem.Z, y=rotation @ problem.y))
            rounded = (problem.y * (1 + 1e-14 * rng.standard_normal(ROWS)) for _ in range(ROUNDINGS))
            answers = chain([before], (self.scores(replace(problem, y=y)) for y in rounded))
            if not any(agree(each, after, SOLVER_ERROR) for each in answers):
                raise Fault(
                    f"It claims to be sufficient, but a rotation of the rows that keeps Z'Z, Z'y and y'y "
                    f"moved scores by {gap(before, after):.1%} of their range.",
                    "cross-validation, subsampling, ranks, trees or a network. Declare sufficient=False.",
                )

    def check_zero_column(self) -> None:
        """A rare column's knockoff can be constant, and then the core passes zeros."""
        Z = self.problem.Z * (np.arange(2 * FEATURES) != FEATURES)
        self._finds_first_signal(replace(self.problem, Z=Z), "Beside a column of zeros")

    def check_covariates(self) -> None:
        covariates = read_only(basis(np.random.default_rng(1).standard_normal((ROWS, 2))))
        Z, y = self.problem.Z.copy(), self.problem.y.copy()
        project_out(Z, covariates)
        if self.problem.response == "continuous":
            project_out(y, covariates)
        self._finds_first_signal(
            replace(self.problem, Z=standardise(Z), y=y, covariates=covariates), "With covariates"
        )

    def check_groups(self) -> None:
        """The signals share a group: beside noise, one signal need not win a sum of ranks."""
        groups = np.arange(FEATURES) // 2
        groups[[0, 1, *SIGNALS]] = *groups[list(SIGNALS)], 0, 0
        scores = self.scores(replace(self.problem, groups=read_only(groups)))
        totals = np.concatenate([np.bincount(groups, block) for block in np.split(scores, 2)])
        if totals[0] <= totals[1:].max():
            raise Fault(
                "A group of strong signals did not outscore the groups of noise.",
                "scores that cannot be summed, or a misreading of problem.groups. Declare groups=False.",
            )

    def _finds_first_signal(self, problem: Problem, setting: str) -> None:
        _require_wins(self.scores(problem), next(iter(SIGNALS)), f"{setting}, a strong signal")


def _require_wins(scores: np.ndarray, signal: int, what: str) -> None:
    """The signal must beat its knockoffs and most other columns."""
    if scores[signal] <= max(scores[signal + FEATURES :: FEATURES].max(), np.quantile(scores, 0.7)):
        raise Fault(
            f"{what} scored no higher than columns of noise.",
            "a missing absolute value, lower scores for more important columns, scores out of order, or a "
            "declaration that the statistic does not honour.",
        )
