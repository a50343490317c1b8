"""The report's prose: its assumptions, and a methods paragraph to paste into a paper."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ... import __version__
from ...errors import listing
from ...results.findings import Findings

FALSE_COVERAGE = (
    "Benjamini Y, Yekutieli D (2005). False discovery rate-adjusted multiple confidence intervals for "
    "selected parameters. Journal of the American Statistical Association 100:71-81."
)
# Each setting that a reader must be told of. {} takes its columns.
DESIGN = {
    "covariates": "The analysis was adjusted for {}.",
    "clusters": "Rows were clustered by {}.",
    "weights": "Rows were weighted by {}.",
    "exposure": "Counts were modelled as rates, with {} as the exposure.",
    "composition": "The parts of a whole were analysed as a composition.",
}


def assumptions(result: Findings) -> list[str]:
    """What the selection rests on, and what it does not say."""
    return [
        result.guarantee,
        f"{result.error_rate} is a statement about many studies like this one. In this one, the false "
        "selections may be more or fewer.",
        "A selected feature tells something about the response that all the others do not. That is no "
        "proof of cause. A feature that was not selected may still matter, above all if another is like it.",
        "The settings must have been chosen before any result was seen.",
    ]


def reading_effects(effects: pd.DataFrame) -> str:
    """How to read the table of effects."""
    share = f"{effects.attrs['level']:.0%}"
    return (
        "An effect is for one more unit of the feature, or for a level against the first, with the other "
        f"features held fixed. The intervals are wider than ordinary ones, so that {share} "
        "of them are expected to cover their effect, though the same data chose the features."
    )


def methods(result: Findings, effects: pd.DataFrame | None) -> tuple[str, list[str]]:
    """The paragraph, and the works that it cites."""
    decision, columns = result.decision, np.count_nonzero(result.groups >= 0)
    grouped = f", in {len(decision.chosen):,} groups," * result.is_grouped
    units = "groups" if grouped else "variables"
    sentences = [
        f"We tested {columns:,} variables{grouped} against the {result.response} response, "
        f"in {result.rows:,} observations.",
        *(
            sentence.format(_named(value, result))
            for setting, sentence in DESIGN.items()
            if (value := result.settings.get(setting)) is not None and value is not False
        ),
        decision.method or f"Variables were selected by the rule {result.rule!r}.",
        f"The variables' joint distribution was modelled by the sampler {result.sampler!r}."
        if result.sampler
        else "Only z-scores and correlations were used.",
        f"With {result.error_rate}, {decision.chosen.sum():,} of the {units} were selected.",
    ]
    references = list(decision.references)
    if effects is not None:
        sentences.append(
            f"Effects were estimated by a multivariable regression, with {effects.attrs['level']:.0%} "
            "intervals adjusted for the false coverage rate (Benjamini and Yekutieli 2005)."
        )
        references.append(FALSE_COVERAGE)
    sentences.append(f"The analysis used knockoff-plugins {__version__}, with the seed {result.seed}.")
    return " ".join(sentences), sorted(references)


def _named(given: Any, result: Findings) -> str:
    """The names of a setting's columns, and never its values."""
    if hasattr(given, "columns"):
        return listing(given.columns, 30)
    keys = [given] if isinstance(given, str) else list(given) if isinstance(given, list | tuple) else []
    known = set(result.names)
    if keys and all(isinstance(key, str) and key in known for key in keys):
        return listing(keys, 30)
    return str(getattr(given, "name", None) or "the values given")
