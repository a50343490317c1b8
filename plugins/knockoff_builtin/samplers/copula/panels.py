"""Panels: columns that are missing in the same rows, as when an assay was run for some patients only.

With zeros in a panel's gaps, its columns would seem to share a factor of their own, and EM would take
hundreds of rounds to undo that. So the model is chosen on a table whose panels are filled by regressions.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from knockoff_plugins.numerics.covariance.factors import leading_eigenpairs
from knockoff_plugins.numerics.covariance.scaled_lasso import scaled_lasso_refit, support_limit
from knockoff_plugins.numerics.linalg import chunks, cross, gram, matmul, standardise, standardise_in_place
from knockoff_plugins.toolkit import components

# Columns form a panel if their gaps correlate this much. It is absent where this share of its cells is.
TOGETHER, ABSENT_SHARE = 0.5, 0.25
# A panel is filled if it is absent in this share of the rows, and present in this many.
OFTEN, LEAST_ROWS = 0.1, 20
# Each regression chooses among this many principal components, and this many columns.
COMPONENTS, NEAREST = 10, 30


@dataclass(frozen=True, eq=False)
class Panel:
    """The latent variables of its columns, and whether it is absent in each row."""

    variables: np.ndarray
    absent: np.ndarray

    @property
    def is_filled(self) -> bool:
        return bool(self.absent.mean() > OFTEN and np.count_nonzero(~self.absent) >= LEAST_ROWS)


def find_panels(missing: np.ndarray, owners: np.ndarray) -> list[Panel]:
    """The panels of two or more columns, the least often absent first. `owners` has an entry a variable."""
    columns = np.flatnonzero(missing.sum(axis=0) > 1)
    if len(columns) < 2:
        return []
    gaps, labels = standardise(missing[:, columns]).astype(np.float32, order="F"), np.arange(len(columns))
    for part in chunks(len(columns), len(columns)):
        links = np.argwhere(cross(gaps[:, part], gaps[:, : part.stop]) > TOGETHER * len(gaps))
        labels = components(len(columns), labels[links + np.array([part.start, 0])])[labels]
    panels = [
        Panel(np.flatnonzero(np.isin(owners, members)), missing[:, members].mean(axis=1) >= ABSENT_SHARE)
        for members in (columns[labels == label] for label in np.flatnonzero(np.bincount(labels) > 1))
    ]
    return sorted(panels, key=lambda panel: panel.absent.sum())


def panel_gaps(panels: list[Panel], missing: np.ndarray) -> np.ndarray:
    """Which of the `missing` cells to fill. Variables are rows."""
    gaps = np.zeros_like(missing)
    for panel in panels:
        if panel.is_filled:
            gaps[panel.variables] = missing[panel.variables] & panel.absent
    return gaps


def filled(scores: np.ndarray, gaps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A copy of `scores` in which each variable's gaps are drawn given the variables with fewer gaps."""
    order = np.argsort(gaps.sum(axis=1), kind="stable")
    whole = max(1, int(np.count_nonzero(~gaps.any(axis=1))))
    leading = _principal_components(scores[order[:whole]].T)
    table = np.vstack([leading.T, scores[order]])
    for place, variable in enumerate(order[whole:], len(leading.T) + whole):
        earlier, target = table[len(leading.T) : place], table[place]
        nearest = len(leading.T) + np.argsort(-np.abs(matmul(earlier, target)), kind="stable")[:NEAREST]
        predictors = table[np.append(np.arange(len(leading.T)), nearest)]
        target[gaps[variable]] = _draw(predictors, target, gaps[variable], rng)
    return table[len(leading.T) + np.argsort(order)]


def _principal_components(S: np.ndarray) -> np.ndarray:
    vectors = leading_eigenpairs(lambda V: cross(S, matmul(S, V)), S.shape[1], COMPONENTS)[1]
    return matmul(S, vectors)


def _draw(
    predictors: np.ndarray, target: np.ndarray, gaps: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The target's values in its gaps, from a scaled lasso on its other rows."""
    seen = np.vstack([predictors[:, ~gaps], target[~gaps]]).T
    means, deviations = standardise_in_place(seen)
    n, count = len(seen), len(predictors)
    if not deviations[-1]:
        return means[-1:]
    chosen, weights = np.zeros(support_limit(n, count), np.int64), np.zeros(support_limit(n, count))
    penalty = np.sqrt(2 * np.log(count + 1) / n)
    size, variance = scaled_lasso_refit(
        gram(seen, 1 / n), count, deviations[:-1] > 0, penalty, penalty, chosen, weights
    )
    used = chosen[:size]
    fit = matmul((predictors[used][:, gaps].T - means[used]) / deviations[used], weights[:size])
    return means[-1] + deviations[-1] * (fit + np.sqrt(variance) * rng.standard_normal(len(fit)))
