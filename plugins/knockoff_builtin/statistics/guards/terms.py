"""Squares and products of the columns of Z, and how well each predicts y or a column."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import knockoff_plugins as kp
from knockoff_plugins.numerics.linalg import basis, chunks, cross, gram, inverse, matmul, standardise

OWN_SQUARE, PRODUCT, OTHER_SQUARE = KINDS = range(3)
MOST_COVARIATES = 20
# Variances, and the dependence among columns, are estimated on this many rows.
SAMPLE = 2000
CACHE_CELLS, RIDGE = 2**17, 1e-8
# A term that columns explain to all but this share adds nothing to them.
LEAST_NEW = 0.01
# The gap between a leader and its partners is cut off at this many standard deviations.
GAP_LIMIT = 1.5


class Terms:
    """The candidates: products among the leaders and covariates, and the square of every column.

    Term t multiplies the columns ``left[t]`` and ``right[t]`` of Z, or past Z's width, of the covariates.
    """

    def __init__(self, problem: kp.Problem, leaders: np.ndarray, covariates: np.ndarray) -> None:
        self.problem, self.leaders, self.covariates = problem, leaders, covariates
        width = problem.Z.shape[1]
        self.factors = np.append(leaders, width + np.arange(min(covariates.shape[1], MOST_COVARIATES)))
        self.pairs = np.triu_indices(len(self.factors))
        self.others = np.setdiff1d(np.arange(width), leaders)
        self.left, self.right = (np.append(self.factors[side], self.others) for side in self.pairs)
        self.kinds = np.where(self.left == self.right, OWN_SQUARE, PRODUCT)
        self.kinds[len(self.pairs[0]) :] = OTHER_SQUARE
        self.rows = slice(None, None, -(-problem.n // SAMPLE))
        self.sample = np.vstack([problem.Z[self.rows].T, covariates[self.rows].T], dtype=np.float32)
        self.linear = (
            np.hstack([problem.Z[:, leaders], covariates]) if covariates.size else problem.Z[:, leaders]
        )
        self.usable = np.ones(len(self.left), bool)
        for part in chunks(len(self.others), self.sample.shape[1], CACHE_CELLS):
            terms = len(self.pairs[0]) + np.arange(part.start, part.stop)
            self.usable[terms] = _square_is_new(self.sample[self.others[part]])

    def z_scores(self, y: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Each term's score on each column of y, given the leaders and `known`, robust to unequal noise."""
        X = np.hstack([self.linear, known]) if known.size else self.linear
        residuals, shapes = _beyond_link(X, y)
        if residuals.var(axis=0).max() < 1e-10:
            return np.zeros((len(self.left), y.shape[1]))
        sampled = np.hstack([X[self.rows], shapes[self.rows]])
        Q = np.asfortranarray(basis(sampled) / np.sqrt(len(sampled)), np.float32)
        # Least squares shrinks the residuals of extreme rows, which are those that matter most to a product.
        leverages = np.einsum("ij,ij->i", Q, Q) * (len(Q) / len(X))
        squares = (residuals[self.rows] / (1 - leverages.clip(max=0.99))[:, None]) ** 2
        weights = np.column_stack([np.ones(len(squares)), squares]).astype(np.float32)
        totals, sums = np.empty(len(self.left)), np.empty((len(self.left), weights.shape[1]))
        for part, terms in self._sampled():
            totals[part] = np.einsum("ij,ij->j", terms, terms)
            terms -= matmul(Q, cross(Q, terms))
            sums[part] = cross(np.square(terms, out=terms), weights)
        self.usable &= sums[:, 0] > LEAST_NEW * totals + 1e-6 * len(sampled)
        variances = np.maximum(sums[:, 1:], sums[:, :1] * squares.mean(axis=0)) * len(X) / len(Q) + 1e-30
        sizes = np.column_stack([self._sums(residual) for residual in residuals.T])
        return np.where(self.usable[:, None], sizes / np.sqrt(variances), 0.0)

    def _sums(self, residual: np.ndarray) -> np.ndarray:
        """Each term's inner product with the residual, over all rows."""
        Z, factors = self.problem.Z, self.linear[:, : len(self.factors)]
        parts = chunks(len(factors), factors.shape[1])
        products = sum(cross(factors[rows] * residual[rows, None], factors[rows]) for rows in parts)
        squares = np.einsum("ij,ij,i->j", Z, Z, residual)[self.others]
        return np.append(np.asarray(products)[self.pairs], squares)

    def _sampled(self) -> Iterator[tuple[slice, np.ndarray]]:
        """The centred terms on the sample's rows, a cacheful at a time."""
        for part in chunks(len(self.left), self.sample.shape[1], CACHE_CELLS):
            terms = self.sample[self.left[part]]
            terms *= self.sample[self.right[part]]
            terms -= terms.mean(axis=1, keepdims=True)
            yield part, terms.T

    def gap_scores(self) -> np.ndarray:
        """How well each term in other features tells each leader from its partners, as an unsigned z-score.

        With exact knockoffs, no term can. A few extreme rows would swamp a score, so both sides are damped.
        """
        count, problem = len(self.leaders), self.problem
        members = self.sample[: problem.Z.shape[1]].reshape(problem.copies + 1, problem.p, -1)
        gaps = self.sample[self.leaders] - members[:, self.leaders % problem.p].mean(axis=0)
        own = standardise(standardise(gaps.T).clip(-GAP_LIMIT, GAP_LIMIT)).astype(np.float32)
        z = np.empty((len(self.left), count))
        for part, terms in self._sampled():
            np.arcsinh(terms, out=terms)
            terms -= terms.mean(axis=0)
            squares = terms**2
            variances = np.maximum(cross(squares, own**2), squares.sum(axis=0)[:, None]) + 1e-30
            z[part] = np.abs(cross(terms, own)) / np.sqrt(variances)
        units = np.tile(
            np.arange(problem.p) if problem.groups is None else problem.groups, problem.copies + 1
        )
        units = np.append(units, np.full(self.covariates.shape[1], -1))
        for side in (self.left, self.right):
            z[units[side, None] == units[self.leaders]] = 0.0
        z[~self.usable] = 0.0
        return z

    def columns(self, terms: np.ndarray) -> np.ndarray:
        """The terms on all rows, each without its own factors' linear part, which stays theirs to explain."""
        Z, found = self.problem.Z, np.empty((self.problem.n, len(terms)), order="F")
        for column, term in zip(found.T, terms, strict=True):
            sides = (self.left[term], self.right[term])
            pair = np.array(
                [Z[:, j] if j < Z.shape[1] else self.covariates[:, j - Z.shape[1]] for j in sides]
            )
            column[:] = standardise(_residuals(pair.T, (pair[0] * pair[1])[:, None])[:, 0])
        return found


def _square_is_new(rows: np.ndarray) -> np.ndarray:
    """Whether each row's square adds to the row. That of a two-valued one does not."""
    x, squares = rows - rows.mean(axis=1, keepdims=True), rows**2
    explained = np.einsum("ij,ij->i", x, squares) ** 2 / (np.einsum("ij,ij->i", x, x) + 1e-12)
    return explained < (1 - LEAST_NEW) * squares.var(axis=1) * rows.shape[1]


def _beyond_link(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The residuals of y on X and on powers of its fit, which allow for a link function; and those powers."""
    residuals = _residuals(X, y)
    fit = standardise(y - residuals)
    shapes = standardise(_residuals(X, standardise(np.hstack([fit**2, fit**2 * fit]))))
    return _residuals(shapes, residuals), shapes


def _residuals(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of least squares on columns of variance 1, which may be collinear."""
    return y - matmul(X, matmul(inverse(gram(X) + RIDGE * len(X) * np.eye(X.shape[1])), cross(X, y)))
