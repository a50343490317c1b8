"""Finds the squares, products and splines that the working fit needs.

If y depends on the product of two columns and so does a null column, that column predicts y in a fit without
the product. So products among the *leaders*, the columns likeliest to matter, join the terms if they predict
the fit's residual, or if they predict another leader.
"""

from __future__ import annotations

import numpy as np
from scipy.special import chdtrc

from knockoff_plugins.numerics.linalg import chunks, cross, gram, matmul, standardise

from .terms import CURVE, PRODUCT, Terms

MOST_LEADERS, LEADING_CHANCE = 60, 0.2
# The z-scores at which a product joins, for the residual and for a leader; and the most that join at once.
FOR_RESIDUAL, FOR_LEADER, MOST_PRODUCTS = 2.5, 4.5, 120
# Dependence among the leaders is sought on this many rows.
SAMPLE = 2000
# A spline's knots span REACH standard deviations either way, and it joins at the level BENT.
FEWEST_KNOTS, MOST_KNOTS, REACH, BENT = 5, 16, 2.5, 0.002


def add_products(
    terms: Terms, chosen: np.ndarray, chance: np.ndarray, score: np.ndarray, known_effect: np.ndarray
) -> None:
    """Add the products that a fit with these terms and this residual `score` calls for.

    The covariates' joint effect counts as a further leader.
    """
    leaders = _leaders(terms, chosen, chance)
    if not len(leaders):
        return
    factors, sources = terms.columns(leaders), terms.source[leaders]
    _add_splines(terms, sources, score)
    if np.ptp(known_effect) > 1e-6:
        factors = np.asfortranarray(np.column_stack([factors, standardise(known_effect)]), factors.dtype)
        sources = np.append(sources, -1)
    left, right = np.triu_indices(len(sources))
    strength = np.maximum(
        _for_residual(factors, score)[left, right] / FOR_RESIDUAL,
        _for_leaders(factors[:: -(-len(factors) // SAMPLE)], left, right) / FOR_LEADER,
    )
    strength[~_worth_adding(terms, sources[left], sources[right])] = 0
    best = np.argsort(-strength, kind="stable")[: min(np.count_nonzero(strength > 1), MOST_PRODUCTS)]
    columns, new = _products(factors, left[best], right[best])
    terms.add_products(columns[:, new], sources[left[best[new]]], sources[right[best[new]]], len(left))


def _worth_adding(terms: Terms, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Whether each pair of sources is new, and not two levels of one category. -1 is no column."""
    old = terms.kind == PRODUCT
    known = set(zip(terms.source[old].tolist(), terms.partner[old].tolist(), strict=True))
    new = np.array([pair not in known for pair in zip(left.tolist(), right.tolist(), strict=True)])
    return new & ~((right >= 0) & terms.categorical[left] & (terms.owners[left] == terms.owners[right]))


def _add_splines(terms: Terms, sources: np.ndarray, score: np.ndarray) -> None:
    """Give a leader a linear spline, if the residual still varies along it."""
    count = int(np.clip(terms.n ** (1 / 3) / 2, FEWEST_KNOTS, MOST_KNOTS))
    for source in np.setdiff1d(sources[~terms.categorical[sources]], terms.splined):
        x = terms.law.values[:, source, None]
        place = np.clip((x + REACH) * ((count - 1) / (2 * REACH)), 0, count - 1)
        nearest = np.rint(place[:, 0]).astype(np.intp)
        knots = np.flatnonzero(sizes := np.bincount(nearest))
        chi_square = terms.n * np.sum(np.bincount(nearest, score)[knots] ** 2 / sizes[knots])
        if len(knots) > 2 and chdtrc(len(knots) - 1, chi_square) < BENT:
            hats = standardise(np.maximum(1 - np.abs(place - knots), 0))
            terms.splined.append(source)
            terms.add_products(standardise(hats - x * cross(x.astype(float), hats) / terms.n), source, -1, 0)


def _leaders(terms: Terms, chosen: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """The best trend of each likely column, in the columns' order. A curve stands for its trend."""
    likely = np.flatnonzero((chosen < terms.tested) & (chance > LEADING_CHANCE))
    ranked = chosen[likely[np.argsort(-chance[likely], kind="stable")]]
    ranked = np.where(terms.kind[ranked] == CURVE, terms.source[ranked], ranked)
    firsts = np.sort(np.unique(terms.source[ranked], return_index=True)[1])
    best = ranked[firsts][: min(MOST_LEADERS, terms.n // 6)]
    return best[np.argsort(terms.source[best])]


def _for_residual(factors: np.ndarray, score: np.ndarray) -> np.ndarray:
    n, count = factors.shape
    sums, means, squares = np.zeros((3, count, count))
    for rows in chunks(n, count, 2**18):
        part = np.asfortranarray(factors[rows])
        sums += cross(part * score[rows, None].astype(part.dtype), part)
        means += gram(part, 1 / n)
        squares += gram(part**2, 1 / n)
    return np.abs(sums) / np.sqrt(np.maximum(squares - means**2, 1e-6))


def _for_leaders(factors: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Each product's largest z-score for a leader other than its factors, given the leaders' trends."""
    rows, n = np.ascontiguousarray(standardise(factors).T, np.float32), len(factors)
    precision = np.linalg.inv(gram(rows.T, 1 / n) + 1e-3 * np.eye(len(rows)))
    own = standardise(matmul(rows.T, precision)).astype(np.float32)
    strength, own_squares = np.empty(len(left)), own**2
    for part in chunks(len(left), n, 2**17):
        products = rows[left[part]] * rows[right[part]]
        products -= products.mean(axis=1, keepdims=True)
        sums = np.abs(matmul(products, own))
        np.square(products, out=products)
        z = sums / np.sqrt(np.maximum(matmul(products, own_squares), products.sum(axis=1)[:, None]) + 1e-9)
        z[np.arange(len(z)), left[part]] = z[np.arange(len(z)), right[part]] = 0
        strength[part] = z.max(axis=1)
    return strength


def _products(factors: np.ndarray, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Standardised products without their factors' linear part, and whether anything else is left of each."""
    columns, new = np.empty((len(factors), len(left)), factors.dtype, order="F"), np.zeros(len(left), bool)
    for k, (a, b) in enumerate(zip(left, right, strict=True)):
        pair, product = factors[:, [a, b]], factors[:, a] * factors[:, b]
        product -= product.mean()
        slopes = np.linalg.solve(cross(pair, pair) + 1e-4 * len(pair) * np.eye(2), cross(pair, product))
        rest = product - matmul(pair, slopes.astype(pair.dtype))
        left = np.mean(rest**2)
        new[k], columns[:, k] = left > 0.01 * np.mean(product**2) + 1e-9, rest / (np.sqrt(left) + 1e-30)
    return columns, new
