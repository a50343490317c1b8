"""Measures FDR and power on a given table, by planting signals in it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from ..contract.decision import Decision
from ..contract.notes import collected_notes
from ..datasets.simulated import simulate
from ..errors import InputError, require_choice, require_count, require_positive
from ..inputs.dataset import Dataset
from ..parallel import limited, repeat, thread_budget
from ..parallel.limits import require_memory
from ..pipeline.model import Model
from ..pipeline.plan import Plan, make_plan
from ..pipeline.run import decide, unit_names
from ..pipeline.seeds import stream, to_seed
from ..pipeline.settings import OF_DATA, ROLES, Settings, takes_settings
from .calibration_result import Calibration
from .planting import SCENARIOS, plant
from .trials import Trial

# Every method compared sees the same table and the same planted responses.
SHARED = (*OF_DATA, "fdr", "response", "rng", "n_jobs")
DEFAULT_AMPLITUDE = 6.0


@takes_settings(without=("response",))
def calibrate(
    X: Any = None,
    *,
    methods: Mapping[str, Mapping[str, Any]] | None = None,
    responses: str | Sequence[str] = ("linear", "nonlinear", "heteroscedastic"),
    runs: int = 20,
    signals: int | None = None,
    amplitude: float | None = None,
    n: int = 500,
    p: int = 100,
    correlation: float = 0.5,
    **settings: Any,
) -> Calibration:
    """Plant signals in X, and measure each method's FDR and power.

    Each run picks new signals, noise and knockoffs, and gives every method the same y. A sampler never sees
    y, so it is fitted once. Parameters that are not listed here are those of `knockoff_filter`.

    Parameters
    ----------
    X : array, sparse matrix, data frame or None
        The features, as `knockoff_filter` takes them. None simulates them.
    rule, sampler, statistic
        One, or a list. Every combination is tried.
    methods
        ``{label: settings}``, for methods that differ in more than their names. Settings may hold the
        keywords that choose and tune a method; the other arguments are their defaults.
    responses
        Any of linear, nonlinear, curved, skewed, heteroscedastic, binary, ordinal, multiclass, count and
        survival. With clusters, each adds an effect of its own to y, as large as the noise.
    runs
        The number of planted responses of each kind.
    signals
        How many features (or groups) y depends on. By default about a quarter of them, and at most 30.
    amplitude
        Coefficients are ±amplitude/√n on standardised columns, beside noise of variance 1. By default 6.
    n, p, correlation
        Without X: the size of a Gaussian design, and the correlation of its neighbouring columns.

    Examples
    --------
    >>> found = calibrate(n=300, p=60, statistic=["mlr", "correlation"], responses="linear", runs=5, rng=0)
    >>> list(found.to_frame()["method"])
    ['mlr', 'correlation']
    """
    require_count("runs", runs, 2)
    names = _scenario_names(responses)
    shared = Settings(**settings)
    compared = _every_combination(shared) if methods is None else _labelled(methods, shared)
    seed, threads = to_seed(shared.rng), thread_budget(shared.n_jobs)
    with limited(threads):
        X = simulate(n, p, signals=0, correlation=correlation, rng=seed).X if X is None else X
        data = shared.dataset(X, with_response=False)
        units = unit_names(data)
        signals, amplitude = _signal_count(signals, len(units)), _amplitude(amplitude)
        cases = _cases(data, compared, names, seed, threads)
        kept = runs * len(units) * sum(4 + (case.plan.settings.draws or 1) for case in cases)
        require_memory(2.0 * kept, f"Keeping the statistics of {runs:,} runs", "Use fewer runs or methods.")
        with collected_notes() as notes:
            for case in cases:
                case.fit()
        outcomes = repeat(
            _Runs(data, cases, signals, amplitude, seed), runs * len(cases), threads, "Calibration runs"
        )
    return Calibration(
        [case.trial(outcomes[k :: len(cases)]) for k, case in enumerate(cases)],
        units,
        len(data.X),
        shared.fdr,
        signals,
        amplitude,
        seed,
        [*data.notes, *notes],
    )


@dataclass(frozen=True, eq=False)
class _Case:
    """One method on one kind of response."""

    label: str
    scenario: str
    plan: Plan
    model: Model

    def fit(self) -> None:
        """Fit the model here, so that the workers need not."""
        (self.model.laws if self.plan.statistic is None else self.model.sampler)()

    def trial(self, outcomes: list[tuple[Decision, np.ndarray]]) -> Trial:
        decisions, truth = zip(*outcomes, strict=True)
        names = {role: method.spec.name for role, method in self.plan.methods.items()}
        rule, sampler, statistic = (names.get(role, "") for role in ROLES)
        return Trial(self.label, self.scenario, rule, sampler, statistic, list(decisions), np.array(truth))


@dataclass(frozen=True, eq=False)
class _Runs:
    """One case's decision on one planted response, and the truth. It holds all that a worker needs."""

    data: Dataset
    cases: list[_Case]
    signals: int
    amplitude: float
    seed: int

    def __call__(self, index: int, threads: int) -> tuple[Decision, np.ndarray]:
        run, k = divmod(index, len(self.cases))
        case, seed = self.cases[k], to_seed(stream(self.seed, "simulate", run + 1))
        scenario = SCENARIOS[case.scenario]
        y, truth = plant(self.data, scenario, self.signals, self.amplitude, stream(seed, "simulate"))
        data = replace(self.data, response=y, exposure=self.data.exposure if y.kind == "count" else None)
        return decide(case.plan, case.model, data, seed, threads), truth


def _cases(
    data: Dataset, compared: Mapping[str, Settings], scenarios: list[str], seed: int, threads: int
) -> list[_Case]:
    """Each method on each kind of response. Cases that ask for the same sampler share its model."""
    models: dict[tuple[int, int, int], Model] = {}
    cases = []
    for (label, settings), scenario in product(compared.items(), scenarios):
        plan = make_plan(data, replace(settings, rng=seed), SCENARIOS[scenario].kind)
        choice = plan.sampler.spec if isinstance(settings.sampler, str) else settings.sampler
        key = id(choice), id(settings.sampler_options), settings.copies or 1
        model = models.setdefault(key, Model(data, plan.sampler, settings.copies or 1, seed, threads))
        cases.append(_Case(label, scenario, plan, model))
    return cases


def _listed(name: str, choice: Any) -> list[Any]:
    choices = list(choice) if isinstance(choice, list | tuple) else [choice]
    if not choices:
        raise InputError(f"{name} must not be empty.")
    return choices


def _scenario_names(responses: str | Sequence[str]) -> list[str]:
    names = _listed("responses", responses)
    for name in names:
        require_choice("planted response", name, SCENARIOS)
    return list(dict.fromkeys(names))


def _every_combination(shared: Settings) -> dict[str, Settings]:
    found: dict[str, Settings] = {}
    for choices in product(*(_listed(role, getattr(shared, role)) for role in ROLES)):
        names = [getattr(each, "name", getattr(each, "__name__", str(each))) for each in choices]
        label = " + ".join(name for name in names if name != "auto") or "auto"
        label += f" ({len(found) + 1})" if label in found else ""
        found[label] = replace(shared, **dict(zip(ROLES, choices, strict=True)))
    return found


def _labelled(methods: Mapping[str, Mapping[str, Any]], shared: Settings) -> dict[str, Settings]:
    given = list(methods.values()) if isinstance(methods, Mapping) else []
    if not given or not all(isinstance(settings, Mapping) for settings in given):
        raise InputError(
            "methods must map labels to settings, such as {'lasso': {'statistic': 'lasso_coefdiff'}}. To "
            "compare methods by name, give sampler or statistic a list."
        )
    for key in (key for settings in given for key in settings):
        require_choice("setting of a method", key, [name for name in shared.keywords() if name not in SHARED])
    return {str(label): replace(shared, **settings) for label, settings in methods.items()}


def _signal_count(signals: int | None, units: int) -> int:
    if signals is None:  # Knockoff+ at the usual target cannot select fewer than ten.
        return min(30, max(units // 4, min(12, units // 2), 1))
    require_count("signals", signals, 0)
    if signals > units:
        raise InputError(f"signals is {signals}, but X has only {units} feature(s) or group(s) to test.")
    return signals


def _amplitude(amplitude: float | None) -> float:
    if amplitude is None:
        return DEFAULT_AMPLITUDE
    require_positive("amplitude", amplitude)
    return float(amplitude)
