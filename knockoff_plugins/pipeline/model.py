"""The model of X: fitted once, when first needed, in the form that is asked for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..contract.notes import collected_notes, note
from ..contract.specs import SamplerSpec
from ..contract.study import ColumnLaws
from ..errors import PluginError
from ..inputs.dataset import Dataset
from .methods import Method, resolve
from .sampling import FittedSampler, design_of, fit_sampler
from .seeds import stream


@dataclass(frozen=True, eq=False)
class Model:
    """A sampler and its data. `fits` keeps each fitted form, with the notes made while fitting it."""

    data: Dataset
    method: Method[SamplerSpec]
    copies: int
    seed: int
    threads: int
    fits: dict[str, tuple[Any, list[str]]] = field(default_factory=dict)

    def sampler(self) -> FittedSampler:
        """The form that draws knockoffs."""
        arguments = self.method, self.data, self.copies, self.seed, self.threads
        return self._once("sampler", lambda: fit_sampler(*arguments))

    def laws(self) -> list[ColumnLaws]:
        """Each column's law given the others."""
        return self._once("laws", self._fit_laws)

    def serves(self, data: Dataset) -> bool:
        """Whether another data set has the same features, groups and covariates."""
        return all(
            ours is theirs or np.array_equal(ours, theirs, equal_nan=ours is not None and theirs is not None)
            for name in ("X", "columns", "groups", "covariates")
            for ours, theirs in [(getattr(self.data, name), getattr(data, name))]
        )

    def _once(self, form: str, fit: Callable[[], Any]) -> Any:
        if form not in self.fits:
            with collected_notes() as notes:
                self.fits[form] = fit(), notes
        fitted, notes = self.fits[form]
        note(*notes)
        return fitted

    def _fit_laws(self) -> list[ColumnLaws]:
        spec = self.method.spec
        if spec.laws is None:
            raise PluginError(f"The {spec.label} does not give each column's law.")
        design = design_of(self.data, stream(self.seed, "fit"), 1, self.threads)
        laws = resolve(SamplerSpec, replace(spec, target=spec.laws), self.method.options)(design)
        if not (isinstance(laws, list) and laws and all(isinstance(each, ColumnLaws) for each in laws)):
            raise PluginError(f"The laws of the {spec.label} must be a list of ColumnLaws.")
        return laws
