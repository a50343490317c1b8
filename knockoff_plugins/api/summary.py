"""Selection from z-scores and correlations, without the rows."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..contract.decision import Decision
from ..contract.notes import collected_notes
from ..contract.summary import Block, Summary
from ..errors import InputError, require_count
from ..inputs.groups import members_of
from ..inputs.moments import Moments, read_moments
from ..numerics.mismatch import LEAST_PANEL_ROWS
from ..parallel import limited, thread_budget
from ..pipeline.moments import GHOST_GUARANTEE, PSEUDO_LASSO, GhostDraws, reconciled_blocks
from ..pipeline.plan import choose_rule_on_moments, choose_statistic
from ..pipeline.run import checked_decision
from ..pipeline.seeds import stream, to_seed
from ..pipeline.settings import Settings
from .result import Result

# Knockoffs of each column for the pseudo-lasso, as in CITLasso. They cost it little.
COPIES = 5


def summary_filter(
    z: Any,
    R: Any,
    *,
    n: int,
    reference_rows: int | None,
    fdr: float = 0.1,
    groups: Any = "auto",
    rule: Any = "auto",
    statistic: Any = "auto",
    statistic_options: Mapping[str, Any] | None = None,
    copies: int | None = None,
    draws: int | None = None,
    rng: Any = None,
    n_jobs: int | None = None,
) -> Result:
    """Select the columns that matter from their z-scores and correlations, with the FDR under control.

    Parameters
    ----------
    z : vector
        Each column's statistic on its own, such as a slope over its standard error.
    R : matrix, or a list of independent blocks
        The columns' correlations. A series and a frame are lined up by name.
    n
        The number of rows behind z.
    reference_rows
        The number of rows behind R if those are a reference panel's, or None if R is the study's own.
    groups
        As in `knockoff_filter`. "auto" clusters correlated columns, and None tests each alone.
    rule
        "crt", the default, or "threshold" for ghost knockoffs.
    statistic, statistic_options, copies, draws
        For ghost knockoffs: "pseudo_lasso" with five copies by default, or any sufficient statistic.
    fdr, rng, n_jobs
        As in `knockoff_filter`.

    Examples
    --------
    >>> z = [6.1, 2.9, 1.2, 0.3]
    >>> R = [[0.5 ** abs(i - j) for j in range(4)] for i in range(4)]
    >>> summary_filter(z, R, n=2000, reference_rows=5000, rng=0).selected_names
    ['x0']
    """
    n = _size("n", n, 10)
    reference_rows = None if reference_rows is None else _size("reference_rows", reference_rows, 1)
    if reference_rows is not None and reference_rows < LEAST_PANEL_ROWS:
        raise InputError(
            f"A panel of {reference_rows} rows is too small to be safe: {LEAST_PANEL_ROWS} are needed."
        )
    keywords = {"fdr": fdr, "groups": groups, "rule": rule, "statistic": statistic, "copies": copies}
    keywords |= {"statistic_options": statistic_options, "draws": draws, "rng": to_seed(rng)}
    settings, seed, threads = Settings(**keywords), keywords["rng"], thread_budget(n_jobs)
    chosen, scorer, methods = choose_rule_on_moments(settings), None, {}
    moments = read_moments(z, R, groups)
    if chosen.spec.uses == "scores":
        if statistic in ("auto", PSEUDO_LASSO) and not statistic_options:
            settings = replace(settings, copies=copies or COPIES)
        else:
            grouped = moments.units.max() + 1 < len(moments.z)
            scorer = choose_statistic(settings, "continuous", "ghost", grouped, copies or 1, adjusted=False)
        methods = {"sampler": "ghost", "statistic": scorer.spec.name if scorer else PSEUDO_LASSO}

    with collected_notes() as notes, limited(threads):
        checked, units = reconciled_blocks(moments, n, reference_rows, threads)
        blocks = [Block(each.z, each.R, units[columns], each.leads, each.noise) for columns, each in checked]
        given = settings.given()
        summary = Summary(
            blocks=blocks,
            n=n,
            reference_rows=reference_rows,
            names=[_unit_name(moments, columns) for columns in members_of(units + 1)[1:]],
            fdr=fdr,
            settings={name: given[name] for name in chosen.spec.takes if name in given},
            statistic=methods.get("statistic"),
            score=GhostDraws(blocks, scorer, settings.copies or 1, seed, threads),
            guarantee=lambda: GHOST_GUARANTEE,
            rng=stream(seed, "rule"),
            threads=threads,
        )
        decision = checked_decision(chosen(summary), len(summary.names), chosen.spec.label)
    direction = np.zeros(len(units), dtype=int)
    for (columns, _), block in zip(checked, blocks, strict=True):
        direction[columns] = _directions(block, decision)
    panel = "the study's own" if reference_rows is None else f"those of a panel of {reference_rows:,} rows"
    return Result(
        names=moments.names,
        groups=units,
        group_labels=moments.labels,
        decision=decision,
        direction=direction,
        towards={},
        rows=n,
        classes=[],
        class_counts=[],
        guarantee=decision.guarantee,
        methods={"rule": chosen.spec.name, **methods},
        reasons={"rule": chosen.reason} if chosen.reason else {},
        notes=[f"Only z-scores and correlations were used. The correlations are {panel}.", *notes],
        settings=keywords
        | {"rule": chosen.setting, "copies": settings.copies, "n": n, "reference_rows": reference_rows},
        _source=None,
    )


def _size(name: str, value: Any, least: int) -> int:
    """A count of rows. Files and R give it as a float, and an effective size is not even whole."""
    if np.size(value) == 1 and np.asarray(value).dtype.kind in "fi" and np.isfinite(value).all():
        value = round(np.asarray(value).item())
    require_count(name, value, least)
    return int(value)


def _unit_name(moments: Moments, columns: np.ndarray) -> str:
    label: Hashable = moments.labels[columns[0]]
    return " + ".join(str(moments.names[j]) for j in columns) if label is None else str(label)


def _directions(block: Block, decision: Decision) -> np.ndarray:
    """Signs in a joint fit of each selected unit's strongest column; the others follow their link to it."""
    signs, chosen = np.zeros(len(block.z)), np.unique(block.units[decision.chosen[block.units]])
    members = [np.flatnonzero(block.units == unit) for unit in chosen]
    leads = np.array([each[np.abs(block.z[each]).argmax()] for each in members], dtype=int)
    slopes = np.linalg.lstsq(block.R[np.ix_(leads, leads)], block.z[leads])[0]
    for each, lead, slope in zip(members, leads, slopes, strict=True):
        signs[each] = np.sign(slope * block.R[lead, each])
    return signs
