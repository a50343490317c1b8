"""A model of X that is fitted once, and serves many draws and many responses."""

from __future__ import annotations

import copy
import warnings
from dataclasses import dataclass, replace
from typing import Any

from ..contract.notes import collected_notes
from ..contract.problem import Knockoffs
from ..errors import KnockoffWarning
from ..parallel import limited, thread_budget
from ..pipeline.model import Model
from ..pipeline.plan import choose_sampler, make_plan
from ..pipeline.restore import in_user_columns
from ..pipeline.run import decide
from ..pipeline.seeds import stream, to_seed
from ..pipeline.settings import OF_DATA, Settings, takes_settings
from .result import Result

OF_SAMPLER = ("sampler", "sampler_options", "copies")
OF_MODEL = (*OF_SAMPLER, *OF_DATA, "rng", "n_jobs")


@dataclass(frozen=True, eq=False, repr=False)
class KnockoffModel:
    """What `fit_knockoffs` returns."""

    _X: Any
    _settings: Settings
    _model: Model

    @classmethod
    def of(cls, X: Any, settings: Settings) -> KnockoffModel:
        """Check X, and settle the sampler."""
        seed, threads = to_seed(settings.rng), thread_budget(settings.n_jobs)
        with limited(threads):
            data = settings.dataset(X, with_response=False)
            method = choose_sampler(data, settings)
        return cls(X, settings, Model(data, method, settings.copies or 1, seed, threads))

    @property
    def sampler(self) -> str:
        """The sampler's name."""
        return self._model.method.spec.name

    def sample(self, rng: Any = None) -> Knockoffs:
        """One draw of knockoffs, as `sample_knockoffs` gives it."""
        model = self._model
        with limited(model.threads):
            drawn = model.sampler().draw(stream(to_seed(rng), "sample"))
        if len(model.data.parts) or not model.data.kept.all():
            warnings.warn(
                " ".join(["The knockoffs belong to a changed X.", *model.data.notes]), KnockoffWarning, 3
            )
        return in_user_columns(model.data, drawn, rescaled=model.method.spec.kind == "fixed_x")

    @takes_settings(without=(*OF_SAMPLER, "groups", "covariates"))
    def select(self, y: Any, **settings: Any) -> Result:
        """Select the columns that matter for y. The keywords are those of `knockoff_filter`.

        If y is missing in some rows, the model is fitted anew on the others, for this call alone.
        """
        settings.setdefault("rng", None)
        return select(self._X, y, replace(self._settings, **settings), self._model)

    def __repr__(self) -> str:
        n, p = self._model.data.X.shape
        return f"KnockoffModel({n:,} rows, {p:,} columns, sampler={self.sampler!r})"


@takes_settings(only=OF_MODEL)
def fit_knockoffs(X: Any, **settings: Any) -> KnockoffModel:
    """Model X once, for many draws or responses. The keywords are those of `knockoff_filter`.

    The model keeps a copy of X. The numerical fit happens at its first use, in the form that is needed.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(200, 12))
    >>> model = fit_knockoffs(X[:, :10], rng=0)
    >>> model.sample(rng=1).X_tilde.shape
    (200, 10)
    >>> [int(model.select(X[:, j] + X[:, 10], rng=2).W.argmax()) for j in (3, 7)]
    [3, 7]
    """
    return KnockoffModel.of(copy.deepcopy(X), Settings(**settings))


def select(X: Any, y: Any, settings: Settings, model: Model | None = None) -> Result:
    """One run. It uses `model` if that was made for the same features."""
    seed, threads = to_seed(settings.rng), thread_budget(settings.n_jobs)
    with limited(threads), collected_notes() as notes:
        data = settings.dataset(X, y)
        plan = make_plan(data, settings, data.outcome.kind)
        if model is None or model.method.spec != plan.sampler.spec or not model.serves(data):
            model = Model(data, plan.sampler, settings.copies or 1, seed, threads)
        return Result.of(data, plan, decide(plan, model, data, seed, threads), seed, notes)
