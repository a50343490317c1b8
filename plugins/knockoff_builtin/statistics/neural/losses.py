"""A loss for each kind of response.

Each is scaled by the spread of the null model's residuals, so that one penalty suits them all, whatever the
units of y. An output of 0 is the null model.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy import special, stats
from torch import Tensor

import knockoff_plugins as kp
from knockoff_plugins.numerics.linalg import standardise
from knockoff_plugins.numerics.ranks import normal_scores

from ..options import with_wild_counts_lowered
from .settings import Settings

HEAVY_KURTOSIS = 5.0


@dataclass(frozen=True, eq=False)
class Loss:
    """``of(output, targets)`` gives each network's mean loss, from networks × rows × `outputs`."""

    targets: np.ndarray
    of: Callable[[Tensor, Tensor], Tensor]
    outputs: int = 1


def tamed(y: np.ndarray) -> np.ndarray:
    """Normal scores if y has heavy tails. Otherwise y, since any transform bends effects that add up."""
    return normal_scores(y) if np.mean(standardise(y) ** 4) > HEAVY_KURTOSIS else y


def squared_error(y: np.ndarray) -> Loss:
    return Loss(standardise(y), lambda output, targets: (output[..., 0] - targets).square().mean(dim=1))


def root_squared_error(y: np.ndarray) -> Loss:
    """As in the square-root lasso, penalties then follow the noise, and a huge effect hides no small one."""
    squared = squared_error(y)
    return Loss(squared.targets, lambda output, targets: (squared.of(output, targets) + 1e-4).sqrt())


def logistic(y: np.ndarray) -> Loss:
    null, spread = float(special.logit(y.mean())), float(y.std())

    def of(output: Tensor, targets: Tensor) -> Tensor:
        eta = output[..., 0] + null
        return (torch.nn.functional.softplus(eta) - targets * eta).mean(dim=1) / spread

    return Loss(y, of)


def multinomial(y: np.ndarray) -> Loss:
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    shares = counts / len(y)
    null, spread = np.log(shares).tolist(), float(np.sqrt(1 - shares @ shares))

    def of(output: Tensor, targets: Tensor) -> Tensor:
        logs = (output + output.new_tensor(null)).log_softmax(dim=2)
        return -logs.take_along_dim(targets.long()[None, :, None], dim=2).mean(dim=(1, 2)) / spread

    return Loss(codes, of, len(counts))


def poisson(y: np.ndarray) -> Loss:
    relative = y / y.mean()
    # Halved, since the spread of counts grows with the signal and overstates their noise.
    top, spread = float(np.log(relative.max())), float(relative.std()) / 2
    # Large counts vary by a small share of their mean, so the output must too.
    gain = min(1.0, float(relative.std()))

    def of(output: Tensor, targets: Tensor) -> Tensor:
        eta = gain * output[..., 0]
        # Past the largest count the exponential goes on as a line, so that one outlying row cannot overflow.
        mean = eta.clamp(max=top).exp() * (1 + (eta - top).relu())
        return (mean - 1 - targets * eta).mean(dim=1) / (gain * spread)

    return Loss(relative, of)


def cox(y: np.ndarray) -> Loss:
    """Breslow's partial likelihood, with the risk sets of the batch."""
    spread = float(np.sqrt(y[:, 1].mean()))

    def of(output: Tensor, targets: Tensor) -> Tensor:
        ranks, order = targets[:, 0].sort()
        eta, events = output[:, order, 0], targets[order, 1]
        at_risk = eta.logcumsumexp(dim=1)[:, torch.searchsorted(ranks, ranks, right=True) - 1]
        return ((at_risk - eta) * events).mean(dim=1) / spread

    # Ranks, latest first, stay distinct in single precision where times may not.
    return Loss(np.column_stack([stats.rankdata(-y[:, 0], "dense"), y[:, 1]]), of)


TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "auto": tamed,
    "ranks": normal_scores,
    "none": np.asarray,
}
LIKELIHOODS = {"binary": logistic, "multiclass": multinomial, "count": poisson, "survival": cox}


def choose_loss(problem: kp.Problem, settings: Settings) -> Loss:
    if problem.response in LIKELIHOODS:
        return LIKELIHOODS[problem.response](with_wild_counts_lowered(problem).y)
    y = TRANSFORMS[settings.transform](problem.y)
    return root_squared_error(y) if settings.root_loss else squared_error(y)
