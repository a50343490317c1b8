"""Joins a trait and its covariates to the genotyped people."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import orth

import knockoff_plugins as kp

from .filters import Sieve, counted

LEAST_PEOPLE, LEAST_CASES = 30, 5
MISSING_CODE = -9
CASE_WORDS = ("case", "affected")


@dataclass(frozen=True, eq=False)
class Trait:
    """What is known of the people who are analysed.

    Attributes
    ----------
    people
        Their positions among the genotyped.
    y
        Numbers; 0 and 1 for the two `classes` of a case-control trait.
    covariates
        Orthonormal rows that span the covariates and a constant.
    """

    people: np.ndarray
    y: np.ndarray
    classes: list[Any]
    covariates: np.ndarray
    notes: list[str]


def join_trait(people: pd.DataFrame, y: Any, covariates: Any) -> Trait:
    """Line up the trait and the covariates with `people`, and leave out those who lack either."""
    notes: list[str] = []
    outcome = _aligned(y, people, "the trait", notes)
    if outcome.shape[1] != 1:
        raise kp.InputError(f"The trait must be one column, not {outcome.shape[1]}.")
    others = outcome[[]] if covariates is None else _aligned(covariates, people, "the covariates", notes)
    sieve = Sieve(np.ones(len(people), dtype=bool))
    sieve.drop("without the trait", outcome.isna().any(axis=1))
    sieve.drop("without a covariate", others.isna().any(axis=1))
    if sieve.kept.sum() < LEAST_PEOPLE:
        lost = f" ({counted(sieve.counts)})" if sieve.counts else ""
        raise kp.InputError(f"Only {sieve.kept.sum()} people can be used{lost}; {LEAST_PEOPLE} are needed.")
    if sieve.counts:
        notes.append(f"People left out: {counted(sieve.counts)}.")
    values, classes = _outcome(outcome.iloc[sieve.kept, 0])
    basis = _basis(others[sieve.kept])
    if np.std(values - (basis @ values) @ basis) < 1e-6 * np.std(values):
        raise kp.InputError("The covariates determine the trait. Is the trait itself among them?")
    return Trait(np.flatnonzero(sieve.kept), values, classes, basis, notes)


def _aligned(values: Any, people: pd.DataFrame, what: str, notes: list[str]) -> pd.DataFrame:
    """A row for each person: by id if the values are indexed by id, and otherwise by position."""
    try:
        table = pd.DataFrame(values)
    except (TypeError, ValueError) as error:
        raise kp.InputError(
            f"Give {what} as a value for each person, not {type(values).__name__}."
        ) from error
    table = table.infer_objects().apply(_without_code)
    if not (table.index.equals(pd.RangeIndex(len(table))) or table.index.equals(people.index)):
        return _by_id(table, people, what, notes)
    if len(table) != len(people):
        raise kp.InputError(
            f"{len(people):,} people are genotyped, but there are {len(table):,} rows of {what}. Give a row "
            "for each, or index them by id."
        )
    return table.reset_index(drop=True)


def _by_id(table: pd.DataFrame, people: pd.DataFrame, what: str, notes: list[str]) -> pd.DataFrame:
    """The family's id is used only where it is given, and a person's own id is not enough."""
    given = table.index.to_frame(index=False).astype(str)
    if given.shape[1] == 2 and (joined := given.iloc[:, 0] + "_" + given.iloc[:, 1]).isin(people["id"]).any():
        given = joined.to_frame()  # as PLINK names people in a VCF file
    levels = min(given.shape[1], 1 if people["id"].is_unique and given.iloc[:, -1].is_unique else 2)
    ids = pd.MultiIndex.from_frame(given.iloc[:, -levels:])
    wanted = pd.MultiIndex.from_frame(people[["family", "id"][-levels:]])
    for index, where in ((ids, what), (wanted, "the genotypes")):
        if len(repeated := index[index.duplicated()].unique()):
            raise kp.InputError(
                f"Ids are repeated in {where}: {kp.toolkit.listing(map(' '.join, repeated))}."
            )
    if not (found := ids.isin(wanted)).any():
        raise kp.InputError(
            f"No id of {what} is among the genotyped. They look like {' '.join(ids[0])!r}, and those of the "
            f"genotypes like {' '.join(wanted[0])!r}."
        )
    if not found.all():
        notes.append(f"{np.count_nonzero(~found):,} ids of {what} have no genotypes.")
    return table.set_axis(ids).reindex(wanted).reset_index(drop=True)


def _without_code(column: pd.Series) -> pd.Series:
    """-9 is PLINK's missing value, unless the column has other values so near that it may be real."""
    if not pd.api.types.is_numeric_dtype(column) or pd.api.types.is_bool_dtype(column):
        return column
    numbers = column.astype(float)
    if np.isinf(numbers).any():
        raise kp.InputError(f"Column {column.name!r} has an infinite value.")
    coded = numbers == MISSING_CODE
    beside = numbers[~coded].between(MISSING_CODE - 1, MISSING_CODE + 1)
    return numbers if coded.sum() <= 2 * beside.sum() else numbers.mask(coded)


def _outcome(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    column = column.astype(str) if column.dtype == object and column.map(type).eq(str).any() else column
    counts = column.value_counts().sort_index().loc[lambda each: each > 0]
    if len(counts) == 1:
        raise kp.InputError(f"Everybody has the same trait, {counts.index.tolist()[0]!r}.")
    if len(counts) == 2:
        if counts.min() < LEAST_CASES:
            raise kp.InputError(
                f"One class of the trait has {counts.min()} people; {LEAST_CASES} are needed."
            )
        classes = sorted(counts.index.tolist(), key=lambda label: str(label).lower() in CASE_WORDS)
        return (column == classes[1]).to_numpy(dtype=float), classes
    if not pd.api.types.is_numeric_dtype(column):
        words = column[pd.to_numeric(column.astype(str), errors="coerce").isna()].unique()
        raise kp.InputError(
            f"The trait must be numbers or two classes, but it holds {kp.toolkit.listing(map(repr, words))}."
        )
    return (column / column.abs().max()).to_numpy(dtype=float), []


def _basis(covariates: pd.DataFrame) -> np.ndarray:
    n, columns = len(covariates), [np.ones((len(covariates), 1))]
    for name, column in covariates.items():
        if pd.api.types.is_numeric_dtype(column):
            columns.append(kp.numerics.linalg.standardise(column.to_numpy(dtype=float)[:, None]))
        elif column.nunique() > n // 4:
            words = column[pd.to_numeric(column.astype(str), errors="coerce").isna()].unique()
            raise kp.InputError(
                f"Covariate {name!r} has {column.nunique():,} categories, too many to adjust for. It is read "
                f"as text because of {kp.toolkit.listing(map(repr, words), 3)}."
            )
        else:
            columns.append(pd.get_dummies(column).to_numpy(dtype=float))
    basis = orth(np.hstack(columns), rcond=1e-8).T
    if len(basis) > n // 2:
        raise kp.InputError(f"The covariates take {len(basis):,} columns, too many for {n:,} people.")
    return basis
