"""The one place where the stages are wired: a data set and a model of X go to a rule, which decides."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..contract.decision import Decision
from ..contract.notes import collected_notes, note
from ..contract.study import Scores, Study
from ..errors import PluginError
from ..inputs.dataset import Dataset
from ..inputs.groups import members_of
from ..parallel import repeat
from .model import Model
from .plan import Plan
from .sampling import FittedSampler, design_of, extend_response
from .scoring import Scorer
from .seeds import stream


@dataclass(frozen=True, eq=False)
class Draws:
    """Samples knockoffs and scores them. It holds all that a worker needs, and sends back any notes."""

    sampler: FittedSampler
    scorer: Scorer
    y: np.ndarray
    covariates: np.ndarray | None

    def __call__(self, draw: int, threads: int) -> tuple[Scores, list[str]]:
        seed, y, covariates = self.scorer.seed, self.y, self.covariates
        with collected_notes() as notes:
            knockoffs = self.sampler.draw(stream(seed, "sample", draw))
            if len(knockoffs.X) > len(y):
                y, covariates = extend_response(knockoffs.X, y, covariates, stream(seed, "rows", draw)), None
            return self.scorer(knockoffs, y, covariates, draw, threads), notes


def decide(plan: Plan, model: Model, data: Dataset, seed: int, threads: int) -> Decision:
    """Run the plan's rule on a data set with a response."""
    study = _study(plan, model, data, seed, threads)
    return checked_decision(plan.rule(study), len(study.names), plan.rule.spec.label)


def unit_names(data: Dataset) -> list[str]:
    """Each unit's name: the user's label for it, or its columns joined by " + "."""
    names, labels = data.table.names, data.labels
    return [
        " + ".join([str(names[j]) for j in columns])
        if labels[columns[0]] is None
        else str(labels[columns[0]])
        for columns in map(np.ndarray.tolist, members_of(data.units + 1)[1:])
    ]


def _study(plan: Plan, model: Model, data: Dataset, seed: int, threads: int) -> Study:
    outcome, units, given = data.outcome, data.units[data.columns], plan.settings.given()

    def score(draws: int) -> list[Scores]:
        if plan.statistic is None:
            raise PluginError(f"The {plan.rule.spec.label} declares that it uses laws, but asked for scores.")
        scorer = Scorer(plan.statistic, outcome.kind, data.levels, units, seed)
        job = Draws(model.sampler(), scorer, outcome.values, data.covariates)
        drawn = repeat(job, draws, threads, "Knockoff draws")
        note(*(text for _, notes in drawn for text in notes))
        return [scores for scores, _ in drawn]

    return Study(
        design=design_of(data, stream(seed, "fit"), model.copies, threads),
        y=outcome.values,
        response=outcome.kind,
        units=units,
        names=unit_names(data),
        fdr=plan.settings.fdr,
        settings={name: given[name] for name in plan.rule.spec.takes if name in given},
        clusters=data.clusters,
        weights=data.weights,
        exposure=data.exposure,
        statistic=plan.statistic.spec.name if plan.statistic else None,
        score=score,
        laws=model.laws,
        guarantee=lambda: model.sampler().guarantee,
        rng=stream(seed, "rule"),
        threads=threads,
    )


def checked_decision(decision: object, units: int, label: str) -> Decision:
    """What a rule returned, if it keeps the contract."""
    if not isinstance(decision, Decision):
        raise PluginError(f"The {label} must return a Decision, not {type(decision).__name__}.")
    for name in ("evidence", "q_values", "statistics", "p_values", "e_values", "frequencies"):
        values = getattr(decision, name)
        if values is not None and not (isinstance(values, np.ndarray) and values.shape == (units,)):
            raise PluginError(f"The {label} must give {name} as an array of {units} numbers, one a unit.")
    if np.isnan(decision.evidence).any() or np.isnan(decision.threshold):
        raise PluginError(f"The {label} returned evidence or a threshold that is NaN.")
    return decision
