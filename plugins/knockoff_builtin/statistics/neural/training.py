"""Penalised Adam, for all the networks at once."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

import knockoff_plugins as kp
from knockoff_plugins.toolkit import progress

from .losses import Loss
from .network import Networks, Parameter, as_tensor
from .settings import Settings

# Rises of the loss over its start that mean divergence. The null model's loss is about 1.
RISE_ON_THE_WAY = 1e4
RISE_AT_THE_END = 1.0
CHECKED_ROWS = 512
STEPS_BETWEEN_CHECKS = 25


class PenalisedAdam:
    """Adam through torch's function: its optimiser class spends seconds on importing the compiler."""

    def __init__(self, parameters: list[Parameter]) -> None:
        self.parameters = parameters
        self.values = [each.value for each in parameters]
        self.means = [torch.zeros_like(value) for value in self.values]
        self.squares = [torch.zeros_like(value) for value in self.values]
        self.counts = [value.new_zeros(()) for value in self.values]

    def step(self, loss: Tensor, rate: float, strength: float) -> None:
        """Descend on `loss` plus `strength` times the penalties."""
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, self.values)]
        with torch.no_grad():
            for gradient, (value, l1, l2) in zip(gradients, self.parameters, strict=True):
                if l1:
                    gradient.add_(value.sign(), alpha=strength * l1)
                if l2:
                    gradient.add_(value, alpha=strength * l2)
            adam(
                self.values,
                gradients,
                self.means,
                self.squares,
                [],
                self.counts,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate,
                weight_decay=0.0,
                eps=1e-8,
                maximize=False,
            )


def batches(n: int, size: int, rng: np.random.Generator, device: torch.device) -> Iterator[Tensor]:
    """Row numbers without end, reshuffled for each pass. A short last batch is left out."""
    size = min(size, n)
    while True:
        yield from torch.from_numpy(rng.permutation(n)[: n - n % size]).to(device).split(size)


def train(networks: Networks, Z: Tensor, loss: Loss, problem: kp.Problem, settings: Settings) -> None:
    """Fit the networks in place, or raise if one diverges."""
    targets = as_tensor(loss.targets, Z.device)
    covariates = None if problem.covariates is None else as_tensor(problem.covariates, Z.device)

    def loss_on(rows: Tensor) -> Tensor:
        adjusters = None if covariates is None else covariates[rows]
        return loss.of(networks.predict(Z.index_select(0, rows), adjusters), targets[rows])

    checked = next(batches(problem.n, CHECKED_ROWS, problem.rng, Z.device))
    start = loss_on(checked).detach()
    worst, optimiser = start, PenalisedAdam(networks.parameters)
    rows = batches(problem.n, settings.batch_size, problem.rng, Z.device)
    universal = math.sqrt(2 * math.log(max(problem.p, 2)) / problem.n)
    for step in progress(range(settings.steps), "Training networks"):
        rate, share = settings.schedule(step)
        losses = loss_on(next(rows))
        optimiser.step(losses.sum(), rate, share * universal)
        worst = worst.maximum(losses.detach())
        if (step + 1) % STEPS_BETWEEN_CHECKS == 0:  # a check makes a GPU wait
            refuse_divergence(worst, start + RISE_ON_THE_WAY, settings)
    refuse_divergence(worst, start + RISE_ON_THE_WAY, settings)
    refuse_divergence(loss_on(checked).detach(), start + RISE_AT_THE_END, settings)


def refuse_divergence(losses: Tensor, bounds: Tensor, settings: Settings) -> None:
    if not (losses <= bounds).all():  # NaN fails too
        raise kp.InputError(
            f"Training diverged: a network's loss reached {float(losses.max()):.3g}. "
            f"Lower the option learning_rate, which was {settings.learning_rate:g}."
        )
