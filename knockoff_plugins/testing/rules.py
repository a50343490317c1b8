"""The checks of a rule. Each runs it through the whole pipeline, on simulated Gaussian columns."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from ..api.filter import knockoff_filter
from ..contract.decision import Decision
from ..contract.specs import RESPONSES, RuleSpec
from ..datasets.simulated import simulate
from ..pipeline.methods import Method
from .harness import FALSE_ALARM, Check, Fault, check_global_generators, check_repeats, through_pickle

ROWS, FEATURES, SIGNALS, AMPLITUDE = 600, 30, 14, 12
FDR, NULL_RUNS = 0.2, 30
SUBJECTS = 60


def rule_checks(method: Method[RuleSpec]) -> list[Check]:
    """The checks that apply to what this rule declares."""
    spec = method.spec
    kinds = [kind for kind in RESPONSES if kind in spec.responses]
    run = partial(_with_signals, method, kinds[0])
    checks: dict[str, Callable[[], object]] = {
        "a well-formed decision": lambda: _check_form(run()[0]),
        "repeatable seeds": lambda: check_repeats(run()[0].evidence, run()[0].evidence),
        "global generators": lambda: check_global_generators(run),
        "pickling": lambda: through_pickle((spec, run()[0])),
        "pure noise": partial(_check_noise, method, kinds[0], clustered=False),
        **{f"{kind} response": partial(_check_signals, method, kind) for kind in kinds},
    }
    if spec.groups:
        checks["groups"] = partial(_check_signals, method, kinds[0], groups=np.arange(FEATURES) % 25)
    if spec.clusters and "continuous" in kinds:
        checks["clusters"] = partial(_check_noise, method, "continuous", clustered=True)
    return [Check(spec.label, name, check) for name, check in checks.items()]


def _decide(method: Method[RuleSpec], X: np.ndarray, y: np.ndarray, **settings: Any) -> Decision:
    return knockoff_filter(X, y, rule=method.spec, rule_options=method.options, fdr=FDR, **settings).decision


def _with_signals(method: Method[RuleSpec], kind: str, groups: Any = None) -> tuple[Decision, np.ndarray]:
    """The decision, and the units that hold signals."""
    data = simulate(ROWS, FEATURES, signals=SIGNALS, amplitude=AMPLITUDE, response=kind, rng=30)
    truth = data.support if groups is None else np.unique(groups[data.support])
    return _decide(method, data.X, data.y, response=kind, groups=groups, rng=0), truth


def _check_form(decision: Decision) -> None:
    if not decision.guarantee.startswith(("Exact", "Approximate")):
        raise Fault('Its guarantee starts with neither "Exact" nor "Approximate".', "a missing sentence.")
    if decision.target is not None and (decision.chosen != (decision.q_values <= FDR * (1 + 1e-9))).any():
        raise Fault(
            "It does not select just the units whose q-value is at most the target.",
            "a threshold on other evidence than the q-values rank, or a target other than study.fdr.",
        )


def _check_signals(method: Method[RuleSpec], kind: str, groups: Any = None) -> None:
    decision, truth = _with_signals(method, kind, groups)
    if (found := decision.chosen[truth].sum()) < len(truth) / 4:
        raise Fault(f"It selected {found} of {len(truth)} strong signals.", "evidence of the wrong sign.")


def _check_noise(method: Method[RuleSpec], kind: str, clustered: bool) -> None:
    """With no signal, the FDR is the chance of any selection. Another error rate must keep lists short."""
    alarms, subjects = 0, np.arange(ROWS) % SUBJECTS
    for seed in range(NULL_RUNS):
        data = simulate(ROWS, FEATURES, signals=0, response=kind, rng=seed)
        X, y, settings = data.X, data.y, {}
        if clustered:  # the first rows serve as the subjects' own effects
            X, y, settings = X + X[subjects], y + y[subjects], {"clusters": subjects}
        decision = _decide(method, X, y, response=kind, rng=seed, **settings)
        alarms += decision.chosen.sum() > (0 if decision.target else FEATURES / 4)
    if stats.binom.sf(alarms - 1, NULL_RUNS, FDR) < FALSE_ALARM:
        raise Fault(
            f"It made false discoveries in {alarms} of {NULL_RUNS} tables of pure noise, at fdr={FDR}.",
            "no allowance for the number of tests, or for dependent rows.",
        )
