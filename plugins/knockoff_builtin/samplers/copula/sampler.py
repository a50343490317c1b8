"""One fitted copula, and its draws."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.numerics.linalg import chunks, matmul
from knockoff_plugins.numerics.s.law import KnockoffLaw, knockoff_law
from knockoff_plugins.toolkit import require_memory

from .latent import Effort, Latent, fit_latent
from .levels import Questions
from .margins import Margins
from .missing import Gaps, not_applicable, plan_gaps, with_gap_count
from .panels import find_panels

# Beside the knockoffs, a fit holds about this many arrays as large as the table.
TABLES_HELD = 6


@dataclass(frozen=True, eq=False)
class Copula:
    """The fitted model. Only the first `rows` rows of the table get knockoffs.

    `unrounded` counts the columns whose knockoffs lie between their values.
    """

    questions: Questions
    effects: np.ndarray
    law: KnockoffLaw
    sweeps: int
    rows: int
    gaps: Gaps | None
    unrounded: int

    def draw(self, variables: np.ndarray, latent: Latent, rng: np.random.Generator) -> kp.Knockoffs:
        """Gaussian knockoffs of the latent values, which it advances, on each column's own scale."""
        latent.advance(self.sweeps, rng)
        roots, Z = np.split(latent.Z[:, : self.rows], [latent.roots])
        knockoffs = rng.standard_normal((self.law.copies * len(Z), self.rows))
        knockoffs *= latent.row_scales()[: self.rows]
        for rows in chunks(self.rows, len(Z), max(2**21, 128 * len(Z))):
            centred = Z[:, rows].T - matmul(roots[:, rows].T, self.effects.T)
            self.law.displace(centred, knockoffs[:, rows].T)
        variables = latent.margins.complete(variables[:, : self.rows], Z)
        X, blocks = self.questions.decode(variables), []
        if self.gaps is not None:
            X[self.gaps.expected] = self.gaps.values
        for block in np.split(knockoffs, self.law.copies):
            block += Z
            latent.margins.observe(block, variables)
            blocks.append(self.questions.decode(block))
            if self.gaps is not None:
                np.copyto(blocks[-1], X, where=self.gaps.tied)
        return kp.Knockoffs(X, blocks[0] if len(blocks) == 1 else np.hstack(blocks))


@dataclass(frozen=True, eq=False)
class CopulaSampler:
    """A copula with the table's latent values, from which every draw starts."""

    copula: Copula
    variables: np.ndarray
    latent: Latent
    guarantee: str | None = None

    def sample(self, rng: np.random.Generator) -> kp.Knockoffs:
        latent = replace(self.latent, Z=self.latent.Z.copy()) if len(self.latent.free) else self.latent
        return self.copula.draw(self.variables, latent, rng)


def fit_copula(
    design: kp.Design, method: str, effort: Effort, extra: np.ndarray | None = None
) -> CopulaSampler:
    """The copula of the design's rows, and of any `extra` ones."""
    X = design.X if extra is None else np.vstack([design.X, extra])
    questions, incomplete = Questions(X, design.levels, design.origin.labels), design.incomplete
    task = f"A copula of {len(X):,} rows and {len(questions.owners):,} variables"
    require_memory(
        (TABLES_HELD + 2.0 * design.copies) * len(X) * len(questions.owners),
        task,
        "Use fewer rows or columns.",
    )
    variables, numeric = questions.ask(X), ~questions.categorical[questions.owners]
    panels, covariates = [], design.covariates
    if incomplete:
        hidden = np.isnan(X) & ~not_applicable(X, questions)
        panels = find_panels(hidden, questions.owners)
        covariates = with_gap_count(covariates, hidden, panels, questions.owners)
    latent = fit_latent(Margins(variables), numeric, panels, covariates, effort, design.rng)
    units = np.arange(X.shape[1]) if design.groups is None else design.groups
    groups = units[questions.owners] if len(variables) > units.max() + 1 else None
    law = knockoff_law(latent.precision(), method, design.copies, groups)
    gaps = plan_gaps(design.X, latent, questions, panels, units, design.rng) if incomplete else None
    unrounded = int(latent.margins.unrounded.sum())
    copula = Copula(questions, latent.root_effects(), law, effort.sweeps, len(design.X), gaps, unrounded)
    return CopulaSampler(copula, variables, latent)
