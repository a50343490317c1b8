"""What a run returns: its findings, with their forms as text and pictures."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..contract.decision import Decision
from ..errors import require_choice
from ..inputs.assumptions import qualified
from ..inputs.dataset import Dataset
from ..pipeline.direction import directions
from ..pipeline.plan import Plan
from ..results import text
from ..results.findings import Findings
from ..results.source import Source

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Result(Findings):
    __doc__ = Findings.__doc__

    @classmethod
    def of(cls, data: Dataset, plan: Plan, decision: Decision, seed: int, notes: list[str]) -> Result:
        """A decision, in terms of the user's columns."""
        selected = np.flatnonzero((data.units >= 0) & decision.chosen[data.units])
        return cls(
            names=data.table.names,
            groups=data.units,
            group_labels=data.labels,
            decision=decision,
            direction=directions(data, selected),
            towards={j: levels[1] for j, levels in data.table.levels.items() if len(levels) == 2},
            rows=len(data.X),
            classes=data.outcome.classes,
            class_counts=np.bincount(data.outcome.values).tolist() if data.outcome.classes else [],
            guarantee=qualified(decision.guarantee, data),
            methods={role: method.spec.name for role, method in plan.methods.items()},
            reasons={role: method.reason for role, method in plan.methods.items() if method.reason},
            notes=[*data.notes, *notes],
            settings=_repeating(plan, data.outcome.kind, seed),
            _source=Source(data, selected),
        )

    def plot(self, ax: Axes | None = None, *, kind: str = "statistics") -> Axes:
        """Draw a picture, on `ax` or on a new figure.

        Parameters
        ----------
        kind
            "statistics" ranks the evidence, "importance" shows the scores behind it, "discoveries" counts the
            selections at each target FDR, and "effects" is a forest plot of `effects`.
        """
        from ..plots.kinds import KINDS

        require_choice("kind of plot", kind, KINDS)
        return KINDS[kind](self, ax)

    def to_html(self) -> str:
        """One self-contained page: the selection, effects, figures, assumptions and a methods paragraph."""
        from ..plots.report import page

        return page(self)

    def __repr__(self) -> str:
        return text.as_text(self)

    def _repr_html_(self) -> str:
        return text.as_html(self)


def _repeating(plan: Plan, response: str, seed: int) -> dict[str, Any]:
    """The keywords that repeat a run, with all that was left open filled in."""
    settings = plan.settings.keywords() | {"response": response, "rng": seed}
    del settings["n_jobs"]
    for name in {"offset", "draws", "copies"}.intersection(plan.rule.spec.takes):
        settings[name] = 1 if settings[name] is None else settings[name]
    for role, method in plan.methods.items():
        settings |= {role: method.setting, f"{role}_options": dict(method.options)}
    return settings
