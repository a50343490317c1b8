"""What missing cells mean for the fit, once each has been given its expected value."""

from __future__ import annotations

import numpy as np

from knockoff_plugins.numerics.linalg import chunks, matmul, standardise
from knockoff_plugins.numerics.scarcity import SCARCE

# However well a missing cell seems to be imputed, it keeps this share of its column's variance.
LEAST_UNKNOWN = 0.1


class Gaps:
    """`missing` marks the imputed cells of `values`. A column is `scarce` if they are the most."""

    def __init__(self, values: np.ndarray, missing: np.ndarray) -> None:
        self.values, self.missing = values, missing
        counts, imputed = missing.sum(axis=0), np.einsum("ij,ij,ij->j", values, values, missing)
        seen = (np.einsum("ij,ij->j", values, values) - imputed) / (len(values) - counts)
        self.rates = counts / len(values)
        self.scarce = self.rates > SCARCE
        self.unknown = np.maximum(seen - imputed / np.maximum(counts, 1), LEAST_UNKNOWN * seen)

    def terms(self) -> np.ndarray:
        """Each pattern of missing cells, and each column's imputed cells, which may act differently."""
        incomplete = np.flatnonzero(self.rates)
        missing = self.missing[:, incomplete]
        patterns = np.unique(np.packbits(missing, axis=0), axis=1, return_index=True)[1]
        imputed = _centred_within(self.values[:, incomplete], missing)
        imputed = imputed[:, np.einsum("ij,ij->j", imputed, imputed) > 1e-4 * len(imputed)]
        return standardise(np.hstack([missing[:, np.sort(patterns)], imputed]))

    def seen_only(self, A: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Terms made from these columns, centred where the cell is seen and 0 elsewhere."""
        return _centred_within(A, ~self.missing[:, columns])

    def lost(self, effects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The variance that each row's missing cells add to y, and the same for its imputation's errors.

        An imputation is learnt from the rows that have the cell, and its error is shared by those that lack
        it. So it counts as many times as there are of the second for each of the first, up to once. Beyond
        that, the module `scarce` allows for it, in the tests of those columns alone that it concerns.
        """
        own = effects**2 * self.unknown
        both = np.column_stack([own, own * np.minimum(self.rates / (1 - self.rates), 1)])
        parts = chunks(len(self.missing), len(effects))
        added, shared = np.vstack([matmul(1.0 * self.missing[rows], both) for rows in parts]).T
        return added, shared


def _centred_within(A: np.ndarray, mask: np.ndarray) -> np.ndarray:
    means = np.sum(A * mask, axis=0) / mask.sum(axis=0).astype(A.dtype)
    return np.asfortranarray((A - means) * mask)
