"""The knockoff filter, from a table to a result."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..contract.specs import RESPONSES, SamplerSpec
from ..errors import require_choice
from ..inputs.dataset import Dataset, make_dataset
from ..parallel import limited, repeat, thread_budget
from ..pipeline.auto import choose_sampler, choose_statistic
from ..pipeline.direction import directions
from ..pipeline.error_rates import error_rate
from ..pipeline.methods import Method, check_statistic_fits
from ..pipeline.sampling import FittedSampler, extend_response, fit_sampler
from ..pipeline.scoring import Scorer, Scores
from ..pipeline.seeds import stream, to_seed
from ..results.result import Result


@dataclass(frozen=True, eq=False)
class Draws:
    """Samples knockoffs and scores them. It holds all that a worker needs."""

    sampler: FittedSampler
    scorer: Scorer
    y: np.ndarray
    covariates: np.ndarray | None

    def __call__(self, draw: int, threads: int) -> Scores:
        seed, y, covariates = self.scorer.seed, self.y, self.covariates
        knockoffs = self.sampler.draw(stream(seed, "sample", draw))
        if len(knockoffs.X) > len(y):
            y, covariates = extend_response(knockoffs.X, y, covariates, stream(seed, "rows", draw)), None
        return self.scorer(knockoffs, y, covariates, draw, threads)


def knockoff_filter(
    X: Any,
    y: Any,
    *,
    fdr: float = 0.1,
    sampler: Any = "auto",
    statistic: Any = "auto",
    sampler_options: Mapping[str, Any] | None = None,
    statistic_options: Mapping[str, Any] | None = None,
    response: str = "auto",
    offset: int = 1,
    groups: Any = None,
    covariates: Any = None,
    draws: int = 1,
    copies: int = 1,
    pfer: float | None = None,
    kfwer: tuple[int, float] | None = None,
    rng: Any = None,
    n_jobs: int | None = None,
) -> Result:
    """Select the columns of X that matter for y, with the false discovery rate under control.

    Parameters
    ----------
    X : array, sparse matrix, or pandas or polars data frame
        The features. Columns may be numeric, boolean, categorical or text, and cells may be missing.
    y : vector, or the two columns time and event
        The response. Rows where it is missing are left out.
    fdr
        The target: the expected share of false selections.
    sampler, statistic
        A plugin's name, a spec, or a plain function: ``f(X) -> X_tilde`` and ``f(X, X_tilde, y) -> W``.
    sampler_options, statistic_options
        Keyword options of each.
    response
        continuous, binary, multiclass, count or survival. "auto" never guesses counts.
    offset
        1 for knockoff+. 0 gives the original threshold, which controls only a modified FDR.
    groups
        A label per column, ``{column: label}``, ``{label: [columns]}``, or "auto" to cluster correlated
        columns. Selection and error rate are then by group.
    covariates
        Names or positions of columns of X, or a separate table: always adjusted for, never selected.
    draws
        Above 1, that many knockoff draws are combined, so that the selection hardly depends on the seed.
    copies
        Simultaneous knockoffs of each feature. The least possible selection is 1 / (copies · fdr).
    pfer
        Bound the expected number of false selections instead of the FDR.
    kfwer
        ``(k, level)``: bound the chance of k or more false selections instead of the FDR.
    rng
        A seed or a Generator. The result records the seed that repeats it.
    n_jobs
        The number of cores; all by default. It does not change the result.

    Examples
    --------
    >>> from knockoff_plugins.datasets import simulate
    >>> data = simulate(n=600, p=100, signals=20, amplitude=10, rng=0)
    >>> result = knockoff_filter(data.X, data.y, fdr=0.1, rng=0)
    >>> set(data.support) <= set(result.selected)
    True
    """
    rate = error_rate(fdr, pfer, kfwer, offset, copies, draws)
    require_choice("response", response, ("auto", *RESPONSES))
    seed, threads = to_seed(rng), thread_budget(n_jobs)
    with limited(threads):
        data = make_dataset(X, y, response=response, groups=groups, covariates=covariates)
        choices = (sampler, sampler_options, statistic, statistic_options)
        sampling, scorer = choose_methods(data, *choices, data.outcome.kind, copies, seed)
        fitted = fit_sampler(sampling, data, copies, seed, threads)
        job = Draws(fitted, scorer, data.outcome.values, data.covariates)
        scores = repeat(job, draws, threads, "Knockoff draws")
        decision = rate.decide(np.array([each.W for each in scores]))
        selected = np.flatnonzero(_by_column(data, decision.chosen, False))
        direction = directions(data, selected)
    methods: dict[str, Method[Any]] = {"sampler": sampling, "statistic": scorer.method}
    settings = {
        "fdr": fdr,
        "response": job.scorer.response,
        "offset": offset,
        "draws": draws,
        "copies": copies,
    }
    settings |= {"groups": groups, "covariates": covariates, "pfer": pfer, "kfwer": kfwer, "rng": seed}
    for role, method in methods.items():
        settings |= {role: method.spec.name, f"{role}_options": dict(method.options)}
    W, real, knockoff = np.mean([(each.W, each.real, each.knockoff) for each in scores], axis=0)
    return Result(
        names=data.table.names,
        selected=selected,
        W=_by_column(data, W, 0.0),
        threshold=decision.threshold,
        q_values=_by_column(data, decision.q_values, 1.0),
        direction=direction,
        importance=_by_column(data, real, np.nan),
        knockoff_importance=_by_column(data, knockoff, np.nan),
        groups=data.units,
        group_labels=data.labels,
        e_values=None if decision.e_values is None else _by_column(data, decision.e_values, 0.0),
        frequencies=None if decision.frequencies is None else _by_column(data, decision.frequencies, 0.0),
        towards={j: levels[1] for j, levels in data.table.levels.items() if len(levels) == 2},
        rows=len(data.X),
        classes=data.outcome.classes,
        error_rate=str(rate),
        guarantee=job.sampler.guarantee,
        reasons={role: method.reason for role, method in methods.items() if method.reason},
        notes=data.notes,
        settings=settings,
    )


def choose_methods(
    data: Dataset,
    sampler: Any,
    sampler_options: Mapping[str, Any] | None,
    statistic: Any,
    statistic_options: Mapping[str, Any] | None,
    kind: str,
    copies: int,
    seed: int,
) -> tuple[Method[SamplerSpec], Scorer]:
    """The two methods, checked against the data, the kind of response and each other."""
    sampling = choose_sampler(sampler, sampler_options, data, copies)
    fixed_x = sampling.spec.name if sampling.spec.kind == "fixed_x" else None
    scoring = choose_statistic(statistic, statistic_options, kind, fixed_x is not None)
    grouped = data.groups is not None or bool(data.levels.any())
    check_statistic_fits(scoring, kind, fixed_x=fixed_x, grouped=grouped, copies=copies)
    return sampling, Scorer(scoring, kind, data.levels, data.units[data.columns], seed)


def _by_column(data: Dataset, by_unit: np.ndarray, untested: Any) -> np.ndarray:
    return np.where(data.units >= 0, by_unit[data.units], untested)
