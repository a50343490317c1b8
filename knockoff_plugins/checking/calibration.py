"""Measures FDR and power on a given table, by planting signals in it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import product
from math import inf
from numbers import Real
from typing import Any

import numpy as np

from ..api.filter import Draws, choose_methods
from ..contract.specs import SamplerSpec
from ..datasets.simulated import simulate
from ..errors import InputError, require_choice, require_count
from ..inputs.dataset import Dataset, make_dataset
from ..inputs.groups import members_of
from ..parallel import limited, repeat, thread_budget
from ..parallel.limits import require_memory
from ..pipeline.error_rates import FalseDiscoveryRate, error_rate
from ..pipeline.methods import Method
from ..pipeline.sampling import FittedSampler, fit_sampler
from ..pipeline.scoring import Scorer
from ..pipeline.seeds import stream, to_seed
from .calibration_result import Calibration, Trial
from .planting import SCENARIOS, plant

DEFAULT_AMPLITUDE = 6.0


def calibrate(
    X: Any = None,
    *,
    sampler: Any = "auto",
    statistic: Any = "auto",
    sampler_options: Mapping[str, Any] | None = None,
    statistic_options: Mapping[str, Any] | None = None,
    methods: Mapping[str, Mapping[str, Any]] | None = None,
    responses: str | Sequence[str] = ("linear", "nonlinear", "heteroscedastic"),
    fdr: float = 0.1,
    offset: int = 1,
    runs: int = 20,
    signals: int | None = None,
    amplitude: float | None = None,
    groups: Any = None,
    covariates: Any = None,
    draws: int = 1,
    copies: int = 1,
    n: int = 500,
    p: int = 100,
    correlation: float = 0.5,
    rng: Any = None,
    n_jobs: int | None = None,
) -> Calibration:
    """Plant signals in X, and measure each method's FDR and power.

    Each run picks new signals, noise and knockoffs, and gives every method the same y. A sampler never sees
    y, so it is fitted once. Parameters that are not listed here are those of `knockoff_filter`.

    Parameters
    ----------
    X : array, sparse matrix, data frame or None
        The features, as `knockoff_filter` takes them. None simulates them.
    sampler, statistic
        One, or a list. Every pair is tried.
    methods
        ``{label: settings}``, for methods that differ in more than their names. Settings may hold sampler,
        statistic, their options, offset, draws and copies; the arguments above are the defaults.
    responses
        Any of linear, nonlinear, curved, skewed, heteroscedastic, binary, multiclass, count and survival.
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
    shared = _Settings(sampler, statistic, sampler_options, statistic_options, offset, draws, copies)
    settings = _every_pair(shared) if methods is None else _labelled(methods, shared)
    seed, threads = to_seed(rng), thread_budget(n_jobs)
    with limited(threads):
        X = simulate(n, p, signals=0, correlation=correlation, rng=seed).X if X is None else X
        data = make_dataset(X, groups=groups, covariates=covariates)
        units = _unit_names(data)
        signals, amplitude = _signal_count(signals, len(units)), _amplitude(amplitude)
        plans = [
            _plan(data, label, settings[label], name, fdr, seed) for label, name in product(settings, names)
        ]
        kept = runs * len(units) * sum(plan.settings.draws for plan in plans)
        require_memory(2.0 * kept, f"Keeping the statistics of {runs:,} runs", "Use fewer runs or methods.")
        job = _Runs(data, plans, _fit_each_once(data, plans, seed, threads), signals, amplitude, seed)
        outcomes = repeat(job, runs * len(plans), threads, "Calibration runs")
    trials = [plan.trial(outcomes[k :: len(plans)]) for k, plan in enumerate(plans)]
    return Calibration(trials, units, len(data.X), fdr, signals, amplitude, seed, data.notes)


@dataclass(frozen=True, eq=False)
class _Settings:
    """What may differ between the methods compared."""

    sampler: Any
    statistic: Any
    sampler_options: Mapping[str, Any] | None
    statistic_options: Mapping[str, Any] | None
    offset: int
    draws: int
    copies: int


@dataclass(frozen=True, eq=False)
class _Plan:
    """One method on one kind of response, checked but not yet fitted."""

    label: str
    scenario: str
    settings: _Settings
    sampling: Method[SamplerSpec]
    scorer: Scorer
    rate: FalseDiscoveryRate

    def trial(self, outcomes: list[tuple[np.ndarray, np.ndarray]]) -> Trial:
        W, truth = (np.array(each) for each in zip(*outcomes, strict=True))
        names = self.sampling.spec.name, self.scorer.method.spec.name
        return Trial(self.label, self.scenario, *names, self.rate, W, truth)


@dataclass(frozen=True, eq=False)
class _Runs:
    """One plan's W on one planted response, and the truth. It holds all that a worker needs."""

    data: Dataset
    plans: list[_Plan]
    samplers: list[FittedSampler]
    signals: int
    amplitude: float
    seed: int

    def __call__(self, index: int, threads: int) -> tuple[np.ndarray, np.ndarray]:
        run, k = divmod(index, len(self.plans))
        plan, seed = self.plans[k], to_seed(stream(self.seed, "simulate", run + 1))
        scenario = SCENARIOS[plan.scenario]
        y, truth = plant(self.data, scenario, self.signals, self.amplitude, stream(seed, "simulate"))
        job = Draws(self.samplers[k], replace(plan.scorer, seed=seed), y, self.data.covariates)
        return np.array([job(draw, threads).W for draw in range(plan.settings.draws)]), truth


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


def _every_pair(shared: _Settings) -> dict[str, _Settings]:
    found: dict[str, _Settings] = {}
    for pair in product(_listed("sampler", shared.sampler), _listed("statistic", shared.statistic)):
        names = [getattr(each, "name", getattr(each, "__name__", str(each))) for each in pair]
        label = " + ".join(name for name in names if name != "auto") or "auto"
        label += f" ({len(found) + 1})" if label in found else ""
        found[label] = replace(shared, sampler=pair[0], statistic=pair[1])
    return found


def _labelled(methods: Mapping[str, Mapping[str, Any]], shared: _Settings) -> dict[str, _Settings]:
    given = list(methods.values()) if isinstance(methods, Mapping) else []
    if not given or not all(isinstance(settings, Mapping) for settings in given):
        raise InputError(
            "methods must map labels to settings, such as {'lasso': {'statistic': 'lasso_coefdiff'}}. To "
            "compare methods by name, give sampler or statistic a list."
        )
    for key in (key for settings in given for key in settings):
        require_choice("setting of a method", key, [field.name for field in fields(_Settings)])
    return {str(label): replace(shared, **settings) for label, settings in methods.items()}


def _signal_count(signals: int | None, units: int) -> int:
    if signals is None:  # Knockoff+ at the usual target cannot select fewer than ten.
        return min(30, max(units // 4, min(12, units // 2), 1))
    require_count("signals", signals, 0)
    if signals > units:
        raise InputError(f"signals is {signals}, but X has only {units} feature(s) or group(s) to test.")
    return signals


def _amplitude(amplitude: float | None) -> float:
    if amplitude is not None and not (isinstance(amplitude, Real) and 0 < amplitude < inf):
        raise InputError(f"amplitude must be a positive number, not {amplitude!r}.")
    return DEFAULT_AMPLITUDE if amplitude is None else float(amplitude)


def _unit_names(data: Dataset) -> list[str]:
    members = members_of(data.units + 1)[1:]
    return [" + ".join(str(data.table.names[j]) for j in columns) for columns in members]


def _plan(data: Dataset, label: str, settings: _Settings, scenario: str, fdr: float, seed: int) -> _Plan:
    kind, copies = SCENARIOS[scenario].kind, settings.copies
    error_rate(fdr, None, None, settings.offset, copies, settings.draws)
    choices = settings.sampler, settings.sampler_options, settings.statistic, settings.statistic_options
    sampling, scorer = choose_methods(data, *choices, kind, copies, seed)
    return _Plan(
        label, scenario, settings, sampling, scorer, FalseDiscoveryRate(fdr, settings.offset, copies)
    )


def _fit_each_once(data: Dataset, plans: list[_Plan], seed: int, threads: int) -> list[FittedSampler]:
    """A fitted sampler for each plan. Plans that ask for the same one share it."""
    fitted: dict[tuple[Any, ...], FittedSampler] = {}
    samplers = []
    for plan in plans:
        choice, copies = plan.settings.sampler, plan.settings.copies
        key = choice if isinstance(choice, str) else id(choice), id(plan.settings.sampler_options), copies
        if key not in fitted:
            fitted[key] = fit_sampler(plan.sampling, data, copies, seed, threads)
        samplers.append(fitted[key])
    return samplers
