"""The knockoff filter: draw knockoffs, score them, and keep the features that clearly beat theirs."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import partial
from math import ceil

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.toolkit import listing, note

from .error_rates import Cut, FalseCount, FalseDiscoveryRate, error_rate
from .wording import MODEL_X

WEAK = (
    "The features do not stand out from their knockoffs: there may be no signal, or too few rows. If "
    'columns are highly correlated, groups="auto" tests them in clusters.'
)
MOST_COPIES_ADVISED = 20
# At this distance from its knockoff, a feature whose effect equals the noise still loses one time in six.
LEAST_SEPARATION = 2.0
REFERENCES = (
    "Barber RF, Candès EJ (2015). Controlling the false discovery rate via knockoffs. Annals of Statistics "
    "43:2055-2085.",
    MODEL_X,
)


def threshold(study: kp.Study | kp.Summary) -> kp.Decision:
    """Knockoff+, or the rule for ``pfer`` or ``kfwer``, on one draw of knockoffs or several."""
    draws, copies = study.settings.get("draws", 1), study.settings.get("copies", 1)
    rate = error_rate(study.fdr, **study.settings)
    if len(study.names) < rate.least_selection(draws):
        message = f"Nothing can be selected, whatever the data. {_too_few(rate, draws, len(study.names))}"
        warnings.warn(message, kp.KnockoffWarning, stacklevel=1)
    scores = study.score(draws)
    W = np.array([each.W for each in scores])
    real, knockoff = np.mean([(each.real, each.knockoff) for each in scores], axis=0)
    mean = f", mean of {draws} draws" if draws > 1 else ""
    rival = f"the best of its {copies} knockoffs" if copies > 1 else "its knockoff"
    comparison = kp.Comparison(real, knockoff, f"Its own importance{mean}", f"Importance of {rival}{mean}")
    decision = _decision(rate, W, comparison, str(study.statistic), study.guarantee())
    _note_hidden(study.names, scores, decision)
    return decision


def _note_hidden(names: list[str], scores: list[kp.Scores], decision: kp.Decision) -> None:
    """Name the features that were passed over, and that even a strong effect would not have revealed."""
    separation = np.mean([each.separation for each in scores if each.separation is not None], axis=0)
    hidden = np.flatnonzero((separation < LEAST_SEPARATION) & (decision.evidence < decision.threshold))
    if len(hidden):
        closest = listing(repr(names[j]) for j in hidden[np.argsort(separation[hidden], kind="stable")])
        note(
            f"Nearly equal to their knockoffs, so even a strong effect could not be found: {closest}. Such a "
            'column is nearly determined by others, or varies in few rows. If so, try groups="auto".'
        )


def _decision(
    rate: FalseDiscoveryRate | FalseCount,
    W: np.ndarray,
    comparison: kp.Comparison,
    statistic: str,
    guarantee: str,
    fdr: float | None = None,
) -> kp.Decision:
    """`W` has a row per draw. `fdr` replaces the rate's own target."""
    target = None
    if isinstance(rate, FalseDiscoveryRate):
        rate = replace(rate, level=fdr or rate.level)
        target = rate.level
    cut = rate.decide(W)
    return kp.Decision(
        evidence=cut.evidence,
        threshold=cut.threshold,
        evidence_label=_label(cut, statistic, len(W), rate.copies),
        error_rate=str(rate),
        guarantee=guarantee,
        q_values=cut.q_values,
        target=target,
        explanation=_why_empty(rate, W),
        method=_method(statistic, len(W), rate.copies),
        references=REFERENCES,
        statistics=W.mean(axis=0),
        mirrored=len(W) == 1,
        comparison=comparison,
        e_values=cut.e_values,
        frequencies=cut.frequencies,
        least_selection=rate.least_selection(len(W)),
        redecide=partial(_decision, rate, W, comparison, statistic, guarantee),
    )


def _label(cut: Cut, statistic: str, draws: int, copies: int) -> str:
    if cut.e_values is not None:
        return f"Mean e-value over {draws} draws"
    if cut.frequencies is not None:
        return f"Share of the {draws} draws that keep it"
    return f"W ({statistic}, against {copies} knockoffs)" if copies > 1 else f"W ({statistic})"


def _method(statistic: str, draws: int, copies: int) -> str:
    rivals = f"{copies} simultaneous knockoffs" if copies > 1 else "its knockoff"
    combined = f" The results of {draws} independent draws of knockoffs were combined." if draws > 1 else ""
    return (
        "Variables were selected by the knockoff filter (Barber and Candès 2015; Candès et al. 2018), which "
        f"compared each with {rivals} by the statistic {statistic}.{combined}"
    )


def _floor(rate: FalseDiscoveryRate | FalseCount, draws: int) -> str:
    return f"With {rate}, knockoff+ cannot return fewer than {rate.least_selection(draws)} features"


def _lower_floor(rate: FalseDiscoveryRate | FalseCount, draws: int, wanted: int) -> str:
    copies = min(ceil(rate.least_selection(draws) * rate.copies / max(wanted, 2)), MOST_COPIES_ADVISED)
    return f'copies={copies} lowers that floor, and pfer=1 has none. Nor has the default, rule="crt".'


def _too_few(rate: FalseDiscoveryRate | FalseCount, draws: int, tested: int) -> str:
    return f"{_floor(rate, draws)}, and only {tested} were tested. {_lower_floor(rate, draws, tested)}"


def _why_empty(rate: FalseDiscoveryRate | FalseCount, W: np.ndarray) -> str:
    """The likeliest cause of an empty selection, and the option that addresses it."""
    (draws, tested), mean = W.shape, W.mean(axis=0)
    least, leading = rate.least_selection(draws), int(np.count_nonzero(-mean.min(initial=0.0) < mean))
    if least <= 1:
        return WEAK
    if leading >= least:
        return WEAK if draws == 1 else "The draws disagree. More copies make each draw more decisive."
    if tested < least:
        return _too_few(rate, draws, tested)
    if leading >= 2:
        remedy = f"If signals are few, {_lower_floor(rate, draws, leading)}"
        return f"{_floor(rate, draws)}, and only {leading} rank above every knockoff. {remedy}"
    return f"{WEAK} {_floor(rate, draws)}; copies=5 lowers that floor."
