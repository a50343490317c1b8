"""Several ReLU networks side by side, so that one batched product serves them all."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

import knockoff_plugins as kp

from .settings import Settings

# The ridge falls mostly on the first layer, where it joins the filters' L1 penalty to drop whole features.
LATER_RIDGE = 0.1
# Under an L1 penalty Adam leaves a dead filter weight jittering below this, never exactly at 0.
DEAD_FILTER = 1e-3
# Adam moves each weight at one pace, so a lone coefficient needs a gain to keep up with a whole network.
COVARIATE_GAIN = 10.0


def as_tensor(values: np.ndarray, device: torch.device) -> Tensor:
    """A single-precision copy in row order."""
    return torch.from_numpy(np.array(values, dtype=np.float32, order="C")).to(device)


class Parameter(NamedTuple):
    """A trained tensor, and the factors of its penalties l1 · |w| and l2 · w²/2."""

    value: Tensor
    l1: float
    l2: float


class Networks:
    """Two hidden layers each. Tensors lead with the network's index, and weights are outputs × inputs.

    With `coupled`, input j is DeepPINK's filter w⁰_j Σ_c z_cj Z_cj, over the members c of set j.
    """

    def __init__(
        self, problem: kp.Problem, settings: Settings, outputs: int, coupled: bool, device: torch.device
    ) -> None:
        self.coupled, self.device = coupled, device
        self.parameters: list[Parameter] = []
        count, members, p = settings.networks, problem.copies + 1, problem.p
        sizes = [p if coupled else members * p, settings.width, settings.width, outputs]
        ridges = settings.ridge * np.array([1, LATER_RIDGE, LATER_RIDGE])
        self.weights = [
            self.add(problem.rng.normal(0, fan_in**-0.5, (count, size, fan_in)), settings.penalty, ridge)
            for fan_in, size, ridge in zip(sizes[:-1], sizes[1:], ridges, strict=True)
        ]
        self.biases = [self.add(np.zeros((count, 1, size))) for size in sizes[1:]]
        if coupled:
            self.z = self.add(np.full((members, count, 1, p), members**-0.5), settings.filter_penalty)
            # A trained w⁰ would grow to dodge the filters' penalty, so it stays at 1 when there is one.
            self.w0 = 1.0 if settings.filter_penalty else self.add(np.ones((count, 1, p)))
        if problem.covariates is not None:
            self.adjustment = self.add(np.zeros((count, problem.covariates.shape[1], outputs)))

    def add(self, start: np.ndarray, l1: float = 0.0, l2: float = 0.0) -> Tensor:
        """Register a tensor to be trained."""
        value = as_tensor(start, self.device).requires_grad_()
        self.parameters.append(Parameter(value, float(l1), float(l2)))
        return value

    def inputs(self, Z: Tensor) -> Tensor:
        """What each network's first layer sees of these rows."""
        if not self.coupled:
            return Z.expand(len(self.weights[0]), -1, -1)
        blocks, filters = Z.chunk(len(self.z), dim=1), (self.z * self.w0).unbind()
        mixed = blocks[0] * filters[0]
        for block, weights in zip(blocks[1:], filters[1:], strict=True):
            mixed = mixed.addcmul_(block, weights)
        return mixed

    def layers(self, Z: Tensor) -> list[Tensor]:
        """Both hidden layers before their ReLU, and the output: each networks × rows × units."""
        values: list[Tensor] = []
        for weights, bias in zip(self.weights, self.biases, strict=True):
            values.append(torch.baddbmm(bias, values[-1].relu() if values else self.inputs(Z), weights.mT))
        return values

    def predict(self, Z: Tensor, covariates: Tensor | None) -> Tensor:
        """The output, with an unpenalised linear term in the covariates."""
        output = self.layers(Z)[-1]
        return output if covariates is None else output + covariates @ (COVARIATE_GAIN * self.adjustment)

    def per_column(self, importance: Tensor) -> Tensor:
        """Turn each network's squared importance of its inputs into that of the columns of Z."""
        if not self.coupled:
            return importance
        live = torch.nn.functional.hardshrink(self.z, DEAD_FILTER) * self.w0
        return torch.cat([filters[:, 0] ** 2 * importance for filters in live], dim=1)
