"""One computation, as we do it and as R does."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from knockoff_plugins import KnockoffError

from .case import Case
from .measures import Measure
from .report import Row

Side = Callable[[Case, int], np.ndarray]


@dataclass(frozen=True)
class Answers:
    """One side's answers, a row for each run, and the seconds of its quickest run."""

    values: np.ndarray
    seconds: float = np.nan


@dataclass(frozen=True)
class Stage:
    """Two functions of a case and a seed that should agree.

    Attributes
    ----------
    random
        Whether each side is run with several seeds.
    obstacle
        Why it cannot run on a case, or None.
    """

    name: str
    ours: Side
    theirs: Side
    measures: Sequence[Measure]
    random: bool = False
    obstacle: Callable[[Case], str | None] = lambda case: None

    def answers(self, side: Side, case: Case, seeds: Sequence[int]) -> Answers:
        """Run one side."""
        values, times = [], []
        for seed in seeds if self.random else seeds[:1]:
            start = time.perf_counter()
            values.append(np.ravel(side(case, seed)))
            times.append(time.perf_counter() - start)
        return Answers(np.array(values, dtype=float), min(times))

    def judge(self, ours: Answers, theirs: Answers) -> list[Row]:
        """A row for each measure."""
        return [
            Row(self.name, each.name, *each.apply(ours.values, theirs.values), ours.seconds, theirs.seconds)
            for each in self.measures
        ]

    def run(self, case: Case, seeds: Sequence[int]) -> list[Row]:
        """Compare the sides. An error on either is a failed row, so that the other stages still run."""
        if reason := self.obstacle(case):
            return [Row(self.name, reason, skipped=True)]
        try:
            return self.judge(self.answers(self.ours, case, seeds), self.answers(self.theirs, case, seeds))
        except KnockoffError as error:
            return [Row(self.name, " ".join(str(error).split()))]
