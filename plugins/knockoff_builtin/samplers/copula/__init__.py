"""Gaussian-copula knockoffs, for columns of any kind and for missing cells."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import knockoff_plugins as kp
from knockoff_plugins.numerics.s import METHODS
from knockoff_plugins.toolkit import note, require_choice, require_count

from ..gaussian import extra_rows
from .latent import Effort
from .sampler import CopulaSampler, fit_copula
from .strips import StripSampler, fit_strips, strip_count

GUARANTEE = (
    "Approximate: for any y, it assumes independent rows whose columns are monotone functions of Gaussian "
    "ones, and estimates their dependence."
)
UNROUNDED = (
    " For {count} few-valued columns that others nearly determine, the knockoffs match only means and "
    "correlations."
)
MISSING = " A missing cell is taken to be like the observed ones in rows that are otherwise alike."
# The EM rounds. Above LARGE cells one is run: the starting values are accurate by then.
ROUNDS, LARGE = 4, 5e6


def copula(
    design: kp.Design,
    *,
    method: str = "maxent",
    factors: int | None = None,
    rounds: int | None = None,
    sweeps: int = 2,
    unlabelled: Any = None,
) -> CopulaSampler | StripSampler:
    """Fit the sampler.

    Parameters
    ----------
    method
        How to solve for s: "maxent", "mvr", "sdp", "asdp" or "equi".
    factors
        The number of leading factors. By default it is chosen from X.
    rounds, sweeps
        The number of EM rounds (by default 4, or 1 for a large table), and of Gibbs sweeps in each.
    unlabelled
        Further rows of X, without a response, to improve the estimate.
    """
    require_choice("s method", method, METHODS)
    if rounds is None:
        rounds = ROUNDS if design.X.size < LARGE else 1
        if rounds < ROUNDS:
            note(
                f"X is large, so the copula was fitted in 1 round of EM, not {ROUNDS}. Its option is rounds."
            )
    for name, count, least in (("rounds", rounds, 1), ("sweeps", sweeps, 1), ("factors", factors or 0, 0)):
        require_count(name, count, least)
    fit = partial(fit_copula, method=method, effort=Effort(factors, rounds, sweeps))
    if unlabelled is None and (strips := strip_count(*design.X.shape)) > 1:
        note(f"X is very tall, so its rows were dealt into {strips} strips, each with a copula of its own.")
        tall = fit_strips(design, fit, strips)
        unrounded = max((strip.copula.unrounded for strip in tall.strips), default=0)
        return replace(tall, guarantee=_guarantee(design, unrounded))
    sampler = fit(design, extra=None if unlabelled is None else extra_rows(design, unlabelled))
    return replace(sampler, guarantee=_guarantee(design, sampler.copula.unrounded))


def _guarantee(design: kp.Design, unrounded: int) -> str:
    linear = UNROUNDED.format(count=unrounded) if unrounded else ""
    return GUARANTEE + linear + (MISSING if design.incomplete else "")
