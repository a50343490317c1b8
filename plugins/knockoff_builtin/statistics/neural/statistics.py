"""DeepPINK (Lu, Fan, Lv and Noble 2018), and the two plain networks that its paper compares it with."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

import knockoff_plugins as kp
from knockoff_plugins.toolkit import require_choice, require_memory

from .importance import SLOPES, importances
from .losses import TRANSFORMS, choose_loss
from .network import Networks, as_tensor
from .settings import PRESETS, Settings
from .training import train


def network_statistic(coupled: bool, own_importance: str | None) -> Callable[..., np.ndarray]:
    """A statistic with or without the coupling layer. `own_importance` replaces the preset's."""

    def statistic(
        problem: kp.Problem,
        preset: str = "fast",
        importance: str | None = own_importance,
        transform: str | None = None,
        width: int | None = None,
        networks: int | None = None,
        batch_size: int | None = None,
        steps: int | None = None,
        learning_rate: float | None = None,
        penalty: float | None = None,
        filter_penalty: float | None = None,
        ridge: float | None = None,
        device: str = "auto",
    ) -> np.ndarray:
        """Train several networks, and score each column by its mean squared effect on their output.

        Parameters
        ----------
        preset
            ``"fast"`` or ``"paper"``. It fills in every option that is None.
        importance
            ``"gradient"``, ``"weights"`` (the paper's signed product of weights) or ``"deeplift"``.
        transform
            ``"ranks"`` trains on the normal scores of a continuous y, and ``"none"`` on y standardised.
            ``"auto"`` takes ranks when y's kurtosis is above 5.
        width, networks
            The units in each of two hidden layers, and how many networks are averaged.
        batch_size, steps, learning_rate
            Adam's settings.
        penalty, filter_penalty, ridge
            Multiples of √(2 log p / n): L1 on the weights, L1 on the coupling layer if any, and L2.
        device
            A torch device. ``"auto"`` is a CUDA GPU when there is one.
        """
        require_choice("preset", preset, PRESETS)
        given: dict[str, Any] = {
            "importance": importance,
            "transform": transform,
            "width": width,
            "networks": networks,
            "batch_size": batch_size,
            "steps": steps,
            "learning_rate": learning_rate,
            "penalty": penalty,
            "filter_penalty": filter_penalty,
            "ridge": ridge,
        }
        changes = {name: value for name, value in given.items() if value is not None}
        settings = replace(PRESETS[preset](problem.n, problem.p, coupled), **changes)
        return scores(problem, settings, coupled, choose_device(device))

    return statistic


deeppink = network_statistic(coupled=True, own_importance=None)
mlp = network_statistic(coupled=False, own_importance="weights")
deeplift = network_statistic(coupled=False, own_importance="deeplift")


def scores(problem: kp.Problem, settings: Settings, coupled: bool, device: torch.device) -> np.ndarray:
    require_choice("importance", settings.importance, SLOPES)
    require_choice("transform", settings.transform, TRANSFORMS)
    require_room(problem, settings)
    loss = choose_loss(problem, settings)
    with repeatable_training():
        Z = as_tensor(problem.Z, device)
        networks = Networks(problem, settings, loss.outputs, coupled, device)
        train(networks, Z, loss, problem, settings)
        values = importances(networks, Z, SLOPES[settings.importance]).cpu().numpy()
    # The weights of an all-zero column are only what is left of their start.
    return np.where(problem.Z.any(axis=0), values.astype(np.float64), 0.0)


def require_room(problem: kp.Problem, settings: Settings) -> None:
    """Training holds about six single-precision copies of the weights, and four of a batch's layers."""
    units = problem.Z.shape[1] + settings.width
    each = (3 * settings.width + 2 * min(settings.batch_size, problem.n)) * units
    task = f"Training {settings.networks} networks of width {settings.width}"
    require_memory(1.5 * problem.Z.size + settings.networks * each, task, "Lower width or networks.")


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.ones(1, device=name).item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise kp.InputError(f"torch cannot use the device {name!r}: {str(error).splitlines()[0]}") from error
    return torch.device(name)


@contextmanager
def repeatable_training() -> Iterator[None]:
    """Gradients on, and one thread, for the calling thread only.

    Training magnifies the rounding of sums split over threads, so W would otherwise depend on ``n_jobs``.
    """
    torch.get_num_threads()  # torch sets up a thread at its first call there, which would undo the limit
    with threadpool_limits(1, user_api="openmp"), torch.inference_mode(False), torch.enable_grad():
        yield
