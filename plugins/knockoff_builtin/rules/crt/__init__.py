"""The default rule: a conditional randomisation test of each unit, ranked with the help of the others.

The stages: `terms` lists how a column may act. `working` fits y on them once. `screen` finds the units that
could be selected, and `examine` tests each against a refit that never saw it. `numerics.crt.counting` then
counts how many null units would rank as high.
"""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr, ndtri

import knockoff_plugins as kp
from knockoff_plugins.numerics.crt.counting import LEAST_Z, adjusted_log_p
from knockoff_plugins.numerics.linalg import with_intercept
from knockoff_plugins.toolkit import listing, note, require_memory, stream

from ..wording import CRT_REFERENCES, decision_from, why_empty
from .responses import responses_for
from .rows import Rows
from .terms import Terms
from .together import inseparable
from .units import CURVES, Tests, run_tests
from .working import Working

# The share of a unit's p-value that its curve gets; its trends split the rest. Bonferroni's bound joins them.
CURVE_SHARE = 0.1
# No unit is selected with a larger p-value.
LARGEST_P = 0.1
# A unit's test takes time with the cube of its columns.
WIDEST_UNIT = 1000
# The table, and in single precision its values, its curves and the terms of the fit.
COPIES_HELD = 2.5
# A mostly missing column that is seen in fewer rows than this can hide which columns predict it.
NEARLY_EMPTY = 50
METHOD = (
    "Each variable was tested against its distribution given all the others, by a distilled conditional "
    "randomisation test (Candès et al. 2018; Liu et al. 2022) that allows for monotone and for U-shaped "
    "effects. The tests were ranked by likelihood ratios from a sparse working model, and the list was cut "
    "where the expected number of false selections reached the target share of it (Benjamini and Hochberg "
    "1995)."
)


def crt(study: kp.Study) -> kp.Decision:
    """Select the units that clearly predict y beyond what the other columns do."""
    _check_size(study)
    works = _working_fits(study)
    labels = study.units[works[0].terms.owners]
    tests = run_tests(works, labels)
    shares, made = _shares(tests), tests.examined
    least_z = np.maximum(LEAST_Z, -ndtri(LARGEST_P * shares[made] / 2))
    z = np.where(tests.weights == 1, tests.z[made], 0)
    log_p = adjusted_log_p(tests.forecast, z, tests.unit[made], len(study.names), tests.weights, least_z)
    p_values = np.ones(len(study.names))
    np.minimum.at(p_values, tests.unit, 2 * ndtr(-np.abs(tests.z)) / shares)
    decision = decision_from(
        log_p,
        p_values,
        study.fdr,
        guarantee=_guarantee(study),
        method=METHOD,
        references=CRT_REFERENCES,
        explanation=why_empty(p_values, study.names),
    )
    _note_curves(study, tests, decision.chosen)
    _note_scarce(study, works, labels, decision.chosen)
    if sets := inseparable(works, labels, decision.chosen, study.fdr):
        named = (f"({listing((study.names[unit] for unit in units), 6)})" for units in sets)
        note(
            f"These matter together, but are too alike to tell which does: {listing(named)}. They are "
            "outside the list and its guarantee; give them as groups to select them as wholes."
        )
    return decision


def _check_size(study: kp.Study) -> None:
    widths = np.bincount(study.units, np.maximum(study.design.levels - 1, 1))
    if widths.max() > WIDEST_UNIT:
        raise kp.LimitError(
            f"The group {study.names[widths.argmax()][:60]!r} has {widths.max():,.0f} columns and "
            f"levels, and the limit is {WIDEST_UNIT:,}. Split it."
        )
    n, width = len(study.y), int(widths.sum())
    require_memory(
        COPIES_HELD * n * width, f"Testing {n:,} rows of {width:,} columns", "Use fewer rows or columns."
    )


def _working_fits(study: kp.Study) -> list[Working]:
    terms, rows, covariates = Terms(study.laws(), study.design), Rows.of(study), study.design.covariates
    known = np.asfortranarray(with_intercept(covariates, terms.n), terms.law.values.dtype)
    # The chains only approximate averages, and the test holds for any fit. So they take a fixed stream, and
    # the list depends on no seed.
    rng = stream(0, "rule")
    return [Working(terms, known, response, rows, rng) for response in responses_for(study.y, study.response)]


def _shares(tests: Tests) -> np.ndarray:
    """Each test's share of its unit's p-value."""
    curved = tests.shape == CURVES
    has_curve, trends = (
        np.bincount(tests.unit, curved)[tests.unit],
        np.bincount(tests.unit, ~curved)[tests.unit],
    )
    return np.where(curved, CURVE_SHARE, (1 - CURVE_SHARE * has_curve) / trends)


def _note_curves(study: kp.Study, tests: Tests, chosen: np.ndarray) -> None:
    trending = np.bincount(tests.unit, (tests.shape != CURVES) & (np.abs(tests.z) >= LEAST_Z)) > 0
    if (curved := np.flatnonzero(chosen & ~trending)).size:
        names = listing((study.names[unit] for unit in curved), 20)
        note(f"Selected for a curve with no clear trend, so that a direction or slope says little: {names}.")


def _note_scarce(study: kp.Study, works: list[Working], labels: np.ndarray, chosen: np.ndarray) -> None:
    def named(columns: np.ndarray) -> str:
        return listing((study.names[unit] for unit in np.unique(labels[columns])), 20)

    terms = works[0].terms
    if terms.gaps is None:
        return
    doubted = np.any([work.doubted() for work in works], axis=0) & ~chosen[labels]
    if doubted.any():
        note(
            f"These predict y, but may only stand in for mostly missing columns: {named(doubted)}. To test "
            f"them without holding those fixed, leave out {named(terms.gaps.scarce)}."
        )
    if (empty := terms.gaps.scarce & (terms.n * (1 - terms.gaps.rates) < NEARLY_EMPTY)).any():
        note(f"Nearly empty, so that a selected variable may stand in for them unnoticed: {named(empty)}.")


def _guarantee(study: kp.Study) -> str:
    parts = "rows" if study.clusters is None else "clusters"
    given = "the others" if study.design.covariates is None else "the others and the covariates"
    text = (
        f"Approximate: it assumes many independent {parts}, and that either each column's mean given {given} "
        "is modelled well, or y's is."
    )
    if study.design.incomplete:
        text += " Whether a cell is missing must not depend on both its own value and y."
    return text
