"""Gaussian-copula knockoffs, for columns of any kind and for missing cells."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.numerics.linalg import chunks, matmul
from knockoff_plugins.numerics.s import METHODS
from knockoff_plugins.numerics.s.law import KnockoffLaw, knockoff_law
from knockoff_plugins.toolkit import require_choice, require_count

from ..gaussian import extra_rows
from .latent import Latent, fit_latent
from .levels import Questions
from .margins import Margins, match_ranks
from .missing import Gaps, plan_gaps
from .strips import StripSampler, strip_count

WITH_MISSING = (
    "Approximate: for any y, it assumes independent rows whose columns are monotone functions of Gaussian "
    "ones, and estimates their dependence. Whether a cell is missing must depend neither on y nor on the "
    "cell's own value."
)
# Above this many cells, fewer rounds are run: the starting values are accurate by then.
LARGE = 5e6


@dataclass(frozen=True, eq=False)
class CopulaSampler:
    """Draws Gaussian knockoffs of the latent values, and gives them each column's own values by rank."""

    questions: Questions
    variables: np.ndarray
    latent: Latent
    effects: np.ndarray
    law: KnockoffLaw
    sweeps: int
    rows: int
    gaps: Gaps | None

    @property
    def guarantee(self) -> str | None:
        return None if self.gaps is None else WITH_MISSING

    def sample(self, rng: np.random.Generator) -> kp.Knockoffs:
        latent = replace(self.latent, Z=self.latent.Z.copy()) if len(self.latent.free) else self.latent
        latent.advance(self.sweeps, rng)
        roots, Z = np.split(latent.Z[:, : self.rows], [latent.roots])
        knockoffs = rng.standard_normal((self.law.copies * len(Z), self.rows))
        knockoffs *= latent.row_scales()[: self.rows]
        for rows in chunks(self.rows, len(Z), max(2**21, 128 * len(Z))):
            centred = Z[:, rows].T - matmul(roots[:, rows].T, self.effects.T)
            self.law.displace(centred, knockoffs[:, rows].T)
        variables = latent.margins.complete(self.variables[:, : self.rows], Z)
        X, blocks = self.questions.decode(variables), []
        if self.gaps is not None:
            X[self.gaps.expected] = self.gaps.values
        for block in np.split(knockoffs, self.law.copies):
            block += Z
            match_ranks(block, variables)
            blocks.append(self.questions.decode(block))
            if self.gaps is not None:
                np.copyto(blocks[-1], X, where=self.gaps.tied)
        return kp.Knockoffs(X, blocks[0] if len(blocks) == 1 else np.hstack(blocks))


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
    rounds = (4 if design.X.size < LARGE else 1) if rounds is None else rounds
    for name, count, least in (("rounds", rounds, 1), ("sweeps", sweeps, 1), ("factors", factors or 0, 0)):
        require_count(name, count, least)
    fit = partial(_fit, method=method, factors=factors, rounds=rounds, sweeps=sweeps, unlabelled=unlabelled)
    if unlabelled is None and (strips := strip_count(*design.X.shape)) > 1:
        return StripSampler(design, fit, strips, WITH_MISSING if np.isnan(design.X.min()) else None)
    return fit(design)


def _fit(
    design: kp.Design, method: str, factors: int | None, rounds: int, sweeps: int, unlabelled: Any
) -> CopulaSampler:
    X = design.X if unlabelled is None else np.vstack([design.X, extra_rows(design, unlabelled)])
    questions = Questions(X, design.levels)
    variables = questions.ask(X)
    latent = fit_latent(Margins(variables), design.covariates, factors, rounds, sweeps, design.rng)
    units = np.arange(X.shape[1]) if design.groups is None else design.groups
    groups = units[questions.owners] if len(variables) > units.max() + 1 else None
    law = knockoff_law(latent.precision(), method, design.copies, groups)
    gaps = plan_gaps(design.X, latent, questions, units, design.rng) if np.isnan(design.X.min()) else None
    return CopulaSampler(
        questions, variables, latent, latent.root_effects(), law, sweeps, len(design.X), gaps
    )
