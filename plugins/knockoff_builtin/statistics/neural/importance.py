"""How much a trained network's output depends on each column.

All three measures multiply the weights along every path from a column to an output. They differ in the
slope that they give each ReLU on the way.
"""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

from knockoff_plugins.numerics.linalg import chunks

from .network import Networks

Slope = Callable[[Tensor, Tensor], Tensor]


def tangent(value: Tensor, reference: Tensor) -> Tensor:
    """The derivative at each row. It is squared before averaging, so opposite slopes cannot cancel."""
    return (value > 0).to(value.dtype)


def linear(value: Tensor, reference: Tensor) -> Tensor:
    """The paper's rule, which takes every ReLU for the identity."""
    return torch.ones_like(value)


def secant(value: Tensor, reference: Tensor) -> Tensor:
    """DeepLIFT's rescale rule: the slope from the average row to each row."""
    run = value - reference
    return torch.where(run != 0, (value.relu() - reference.relu()) / run, tangent(value, reference))


SLOPES: dict[str, Slope] = {"gradient": tangent, "weights": linear, "deeplift": secant}


@torch.no_grad()
def importances(networks: Networks, Z: Tensor, slope: Slope) -> Tensor:
    """Each column's squared multiplier, summed over outputs and averaged over rows and networks."""
    first, second, last = networks.weights
    references = networks.layers(torch.zeros_like(Z[:1]))
    # Second moments of the first hidden layer's multipliers spare us a rows × columns array per output.
    moments = torch.zeros_like(second)
    for rows in chunks(len(Z), len(first) * max(first.shape[1:])):
        lower, upper = map(slope, networks.layers(Z[rows])[:2], references)
        for output in last.split(1, dim=1):
            multipliers = ((upper * output) @ second) * lower
            moments.baddbmm_(multipliers.mT, multipliers, alpha=1 / len(Z))
    return networks.per_column(((moments @ first) * first).sum(dim=1).clamp(min=0)).mean(dim=0)
