"""The terms through which a column can act on y, and their innovations.

Every column has a trend, and a curve if it has more than two values. A skewed column has two trends: its
values and its normal scores. Each of these is tested. Gaps and products are only adjusted for.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

import knockoff_plugins as kp
from knockoff_plugins.numerics.blocks import Blocks
from knockoff_plugins.numerics.crt.fit import Kinds
from knockoff_plugins.numerics.linalg import chunks, cross, matmul
from knockoff_plugins.numerics.precision import SparsePrecision

from .gaps import Gaps

TREND, VALUES, SCORES, CURVE, GAP, PRODUCT = range(6)
# The signals expected of each kind before y is seen, if every column had such a term. Curves are rare, so
# that they take little of the error budget until the other columns show some.
EXPECTED = np.array([1.0, 0.4, 0.6, 0.1, 0.3, 0.2])
# A column's two scales count as one if they correlate more than this.
SAME_SCALE = 0.98
# A curve is kept if this share of its variance is not the trend's.
LEAST_BEND = 0.05
# A column with this share of its values at their least, such as 0, may act by its presence. That is
# judged on FLOOR_ROWS rows.
AT_FLOOR, FLOOR_ROWS = 0.15, 5000


class Terms:
    """Term t is of kind ``kind[t]``, and is made from column ``source[t]`` of the laws' values.

    A product has a second factor, ``partner[t]``. Terms are stored in blocks, to which products are added.
    """

    def __init__(self, laws: Sequence[kp.ColumnLaws], design: kp.Design) -> None:
        self.raw, self.law = laws[0], laws[-1]
        values, self.owners = self.law.values, self.law.owners
        (self.n, width), self.categorical = values.shape, design.levels[self.owners] > 0
        self.gaps = Gaps(values, np.isnan(design.X)[:, self.owners]) if design.incomplete else None
        skewed = np.zeros(width, bool)
        if self.raw is not self.law:
            skewed = np.einsum("ij,ij->j", values, self.raw.values) < SAME_SCALE * self.n
        self.blocks: list[np.ndarray] = []
        self._columns: list[np.ndarray] = []
        self.kind, self.source, self.partner = np.empty((3, 0), np.int64)
        self.products_tried, self.splined = 0, list[int]()
        self._add(values, np.where(skewed, SCORES, TREND), np.arange(width))
        self._add(self.raw.values[:, skewed], VALUES, np.flatnonzero(skewed))
        self._add(*self._curves())
        self.tested = len(self.kind)
        self.row_sizes = np.log1p(np.einsum("ij,ij->i", self.raw.values, self.raw.values) / width)
        if self.gaps is not None:
            self._add(self.gaps.terms(), GAP, -1)

    def _add(self, block: np.ndarray, kind: object, source: object, partner: object = -1) -> None:
        self.blocks.append(np.asfortranarray(block, self.law.values.dtype))
        self._columns.extend(self.blocks[-1].T)
        self.kind, self.source, self.partner = (
            np.append(old, np.broadcast_to(new, block.shape[1]))  # type: ignore[call-overload]
            for old, new in ((self.kind, kind), (self.source, source), (self.partner, partner))
        )

    def _curves(self) -> tuple[np.ndarray, int, np.ndarray]:
        """Each column's curve, less its trend. It follows x², |x| and the like."""
        values, numeric = self.law.values, np.flatnonzero(~self.categorical)
        curves, kept = np.empty((self.n, len(numeric)), values.dtype, order="F"), list[int]()
        for part in chunks(len(numeric), self.n, 2**17):
            x = values[:, part if len(numeric) == len(self.owners) else numeric[part]]
            curve = _bent(x)
            curve -= curve.mean(axis=0)
            before = np.einsum("ij,ij->j", curve, curve)
            if self.gaps is not None:
                x = self.gaps.seen_only(x, numeric[part])
                curve = self.gaps.seen_only(curve, numeric[part])
            _take_out(curve, x)
            after = np.einsum("ij,ij->j", curve, curve)
            bent = after > LEAST_BEND * before + 1e-6 * self.n
            place = curves[:, len(kept) : len(kept) + bent.sum()]
            np.multiply(curve if bent.all() else curve[:, bent], np.sqrt(self.n / after[bent]), out=place)
            kept += numeric[part][bent].tolist()
        return curves[:, : len(kept)], CURVE, np.array(kept, np.int64)

    def add_products(self, columns: np.ndarray, left: object, right: object, tried: int) -> None:
        """Add products of the sources `left` and `right`, which were the best of `tried`."""
        self.products_tried = max(self.products_tried, tried)
        self._add(columns, PRODUCT, left, right)

    @property
    def kinds(self) -> Kinds:
        """How many terms each kind has, and what is expected of them."""
        counts = np.bincount(self.kind, minlength=len(EXPECTED))
        counts[PRODUCT] = max(counts[PRODUCT], self.products_tried)
        expected = EXPECTED * (counts + 2) / (np.maximum(counts, len(self.owners)) + 2)
        return Kinds(counts, expected, np.arange(len(EXPECTED)) < CURVE)

    def columns(self, terms: np.ndarray) -> np.ndarray:
        """The values of some terms."""
        found = np.empty((self.n, len(terms)), self.law.values.dtype, order="F")
        self.copy(terms, found, np.arange(len(terms)))
        return found

    def copy(self, terms: np.ndarray, matrix: np.ndarray, places: np.ndarray) -> None:
        """Write them into these columns of a matrix."""
        for term, place in zip(terms.tolist(), places.tolist(), strict=True):
            matrix[:, place] = self._columns[term]

    def cross(self, vector: np.ndarray) -> np.ndarray:
        """Each term's inner product with a vector."""
        vector = vector.astype(self.law.values.dtype)
        return np.concatenate([cross(block, vector) for block in self.blocks]).astype(np.float64)

    def innovations(self, terms: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each term less its mean given the other units; 0 where its cell is missing.

        `labels` gives each term's unit. Every term of those units must be there.
        """
        kind, source = self.kind[terms], self.source[terms]
        U, linear = (
            np.empty((self.n, len(terms)), self.law.values.dtype, order="F"),
            np.isin(kind, (TREND, SCORES)),
        )
        sources, labels = source[linear], labels[linear]
        U[:, linear] = _combined(self.law.values, contrasts(self.law, sources, labels))
        place = np.zeros(len(self.owners), np.int64)
        place[sources] = np.arange(len(sources))
        if (raw := kind == VALUES).any():
            weights = contrasts(self.raw, sources, labels)[:, place[source[raw]]]
            U[:, raw] = _combined(self.raw.values, weights)
        if (curved := kind == CURVE).any():
            own = U[:, np.flatnonzero(linear)[place[source[curved]]]]
            U[:, curved] = _curve_innovations(
                self.columns(terms[curved]), self.law.values[:, source[curved]], own
            )
        return U if self.gaps is None else self.gaps.seen_only(U, source)


def conditional_covariance(law: kp.ColumnLaws, columns: np.ndarray, labels: np.ndarray) -> sparse.csr_array:
    """Of each unit's columns, given all the others. `labels` gives the unit of each of `columns`."""
    blocks, precision = Blocks(np.unique(labels, return_inverse=True)[1]), law.precision
    places = columns[blocks.rows], columns[blocks.columns]
    if isinstance(precision, SparsePrecision):
        factors = precision.low_rank[columns]
        entries = np.asarray(precision.sparse[places]) - blocks.of_product(factors, factors)
    else:
        entries = precision[places]
    return blocks.matrix(blocks.map(np.linalg.inv, entries))


def contrasts(law: kp.ColumnLaws, columns: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The weights that turn the law's values into the innovations of `columns`."""
    spread = np.zeros((len(law.owners), len(columns)))
    spread[columns] = conditional_covariance(law, columns, labels).toarray()
    return law.precision @ spread


def _bent(x: np.ndarray) -> np.ndarray:
    """Each value's distance from the centre. A column that is often at its floor bends there instead."""
    curve, sample = np.abs(x), x[:: -(-len(x) // FLOOR_ROWS)]
    floors = sample.min(axis=0)
    piled = np.flatnonzero(np.mean(sample == floors, axis=0) > max(AT_FLOOR, 2 / len(sample)))
    curve[:, piled] = x[:, piled] <= floors[piled]
    return curve


def _combined(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The product. Under a sparse law, most columns of a large table need not be read."""
    if values.size > 2**20 and np.count_nonzero(weights) < weights.size / 10:
        return (sparse.csr_array(weights.T, dtype=values.dtype) @ values.T).T
    return matmul(values, weights.astype(values.dtype))


def _curve_innovations(curves: np.ndarray, x: np.ndarray, u: np.ndarray) -> np.ndarray:
    """The curves, less what the columns' conditional means say about them."""
    mean = x - u
    distance = np.sqrt(mean**2 + 2 / np.pi * np.mean(u**2, axis=0))  # close to E|x| for a Gaussian u
    distance -= distance.mean(axis=0)
    _take_out(distance, mean)
    _take_out(curves, mean)
    _take_out(curves, distance)
    return curves


def _take_out(A: np.ndarray, B: np.ndarray) -> None:
    """Regress each column of A on the same column of B, and leave the residual in its place."""
    A -= B * (np.einsum("ij,ij->j", A, B) / (np.einsum("ij,ij->j", B, B) + 1e-8 * len(B)))
