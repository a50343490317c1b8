"""How the rows are structured: what is adjusted for, and which rows belong together."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .clusters import LEAST_CLUSTERS, combined_codes, split_large
from .columns import indicators
from .covariates import covariate_terms
from .dependence import find_dependence
from .response import Response
from .table import Table, read_only


@dataclass(frozen=True, eq=False)
class Structure:
    """`terms` has a block of columns for each thing that is adjusted for, by its name.

    `finding` is what showed a dependence that nobody declared.
    """

    terms: dict[str, np.ndarray]
    clusters: np.ndarray | None = None
    finding: str = ""

    @property
    def covariates(self) -> np.ndarray | None:
        """All the terms, or None if none of them varies."""
        blocks = list(self.terms.values())
        if not any(np.ptp(block, axis=0).any() for block in blocks):
            return None
        return read_only(blocks[0] if len(blocks) == 1 else np.hstack(blocks))

    def with_levels(self, name: str, codes: np.ndarray | None) -> Structure:
        if codes is None:
            return self
        return replace(self, terms=self.terms | {name: indicators(codes, codes.max() + 1)})

    def with_clusters(self, codes: np.ndarray | None, notes: list[str]) -> Structure:
        """Clusters that are too few to compare are adjusted for instead."""
        if codes is None:
            return self
        large, others = split_large(codes)
        if large is not None:
            notes.append(
                f"There are too few clusters of similar size to compare ({LEAST_CLUSTERS} are needed), so "
                f"{large.max()} of them were adjusted for as a covariate. That assumes that such a cluster "
                "only shifts its rows, and leaves nothing to test in a column that is constant within each."
            )
        return replace(self.with_levels("large clusters", large), clusters=others)


def declared_structure(
    beside: dict[str, Table], table: Table, tested: np.ndarray, notes: list[str]
) -> Structure:
    """X may depend on the exposure of a count, so its logarithm is adjusted for as a covariate is."""
    adjusted = {"covariates": beside["covariates"]} if "covariates" in beside else {}
    if "exposure" in beside:
        adjusted["exposure"] = Table(np.log(beside["exposure"].values), ["exposure"], {})
    terms = {what: covariate_terms(values, table, tested) for what, values in adjusted.items()}
    codes = combined_codes(beside["clusters"].values) if "clusters" in beside else None
    return Structure(terms).with_clusters(codes, notes)


def with_undeclared(
    structure: Structure, table: Table, tested: np.ndarray, outcome: Response, notes: list[str]
) -> tuple[Structure, np.ndarray]:
    """The structure with any dependence that the rows themselves show, and the columns left to test."""
    found = find_dependence(table, tested, outcome, structure.covariates)
    if found is None:
        return structure, tested
    notes.append(found.note)
    structure = structure.with_levels("stretches", found.stretches).with_clusters(found.clusters, notes)
    return replace(structure, finding=found.finding), tested[tested != found.column]
