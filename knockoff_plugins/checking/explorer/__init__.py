"""A calibration as one self-contained page. The page only looks up what is computed here."""

from __future__ import annotations

import json
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from ...pipeline.settings import ROLES
from ..trials import Outcomes, Trial, Trials, above_target

LEVELS = np.arange(1, 51) / 100
RUNS_SHOWN, BARS_SHOWN = 20, 300


def page(calibration: Trials) -> str:
    """The text of the page."""
    levels = sorted({*LEVELS.tolist(), float(calibration.fdr)})
    data = {
        "description": calibration.description,
        "names": calibration.names,
        "remarks": calibration.remarks(),
        "levels": levels,
        "start": levels.index(calibration.fdr),
        "trials": [_trial(trial, levels) for trial in calibration.trials],
    }
    # Without "<", no name can end the script element that holds the data.
    text = json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", r"\u003c")
    template, style, script = (
        (files(__name__) / f"page.{suffix}").read_text("utf-8") for suffix in ("html", "css", "js")
    )
    return Template(template).substitute(data=text, style=style, script=script)


def _rounded(values: Any) -> list[float | None]:
    return [float(f"{value:.6g}") if np.isfinite(value) else None for value in values]


def _trial(trial: Trial, levels: list[float]) -> dict[str, Any]:
    outcomes = [trial.at(level) for level in levels]
    summaries = [each.summary() for each in outcomes]
    return {
        "method": trial.method,
        "response": trial.response,
        "parts": ", ".join(f"{role} {name}" for role in ROLES if (name := getattr(trial, role))),
        "evidence": trial.decisions[0].evidence_label,
        "mirrored": trial.decisions[0].mirrored,
        "cutsW": bool(np.array_equal(trial.decisions[0].W, trial.decisions[0].evidence)),
        "means": {name: _rounded(each[name] for each in summaries) for name in summaries[0]},
        "above": [bool(above_target(each, level)) for each, level in zip(summaries, levels, strict=True)],
        "runs": [_run(trial, outcomes, run) for run in range(min(len(trial.decisions), RUNS_SHOWN))],
    }


def _run(trial: Trial, outcomes: list[Outcomes], run: int) -> dict[str, Any]:
    """The largest W, and for each level its figures and which of the distinct selections it makes."""
    W = trial.decisions[run].W
    ranked = np.argsort(-np.abs(W) if trial.decisions[run].mirrored else -W, kind="stable")
    chosen = [tuple(ranked[each.chosen[run, ranked]].tolist()) for each in outcomes]
    selections = list(dict.fromkeys(chosen))
    return {
        "bars": ranked[:BARS_SHOWN].tolist(),
        "W": _rounded(np.nan_to_num(W[ranked[:BARS_SHOWN]])),
        "signals": np.flatnonzero(trial.truth[run]).tolist(),
        "selections": selections,
        "selection": [selections.index(each) for each in chosen],
        "threshold": _rounded(each.thresholds[run] for each in outcomes),
        "fdp": _rounded(each.fdp[run] for each in outcomes),
        "power": _rounded(each.power[run] for each in outcomes),
    }
