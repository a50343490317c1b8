"""Matches the rows of a file of features with those of a file of outcomes, by sample id."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..errors import InputError, Remedy, listing
from .names import find_column, lookalikes
from .readers.layout import HEAD
from .readers.tables import Table

# Columns that share fewer of their values than this are not taken for the same ids.
LEAST_OVERLAP = 0.5


def join(
    features: Table, outcomes: Table, asked: str | None, notes: list[str]
) -> tuple[Table, Table, str, pd.Series]:
    """Both tables on the samples that they share, in the order of the first; its id column; and the ids."""
    left, right = _id_columns(features, outcomes, asked)
    ids, known = features.labels(left), outcomes.labels(right)
    if len(repeated := known[known.duplicated() & known.isin(ids) & (known != "")].unique()):
        raise InputError(f"The outcomes repeat the id {listing(map(repr, repeated))}. Give each one row.")
    rows = ids.map(dict(zip(known, range(len(known)), strict=True))).where(ids != "")
    matched = rows.notna().to_numpy()
    if not matched.any():
        examples = f"{listing(map(repr, ids[:2]))} against {listing(map(repr, known[:2]))}"
        raise InputError(f"No id of {left!r} is among the outcomes' {right!r}: {examples}.")
    notes.append(f"Joined {matched.sum()} rows to their outcomes, by {right!r}.")
    for kind, lost in (("outcome", ids[~matched]), ("features", known[~known.isin(ids[matched])])):
        if len(lost):
            notes.append(f"Left out {len(lost)} sample(s) with no {kind}: {listing(map(repr, lost), 3)}.")
    return (
        features.take(np.flatnonzero(matched)),
        outcomes.take(rows[matched].to_numpy(int)),
        left,
        ids[matched],
    )


def _id_columns(features: Table, outcomes: Table, asked: str | None) -> tuple[str, str]:
    """The one pair of columns with the same ids. `asked` may name either of them."""
    if asked is not None:
        find_column("--id", asked, list(dict.fromkeys(features.names + outcomes.names)))
    named = [lookalikes(asked or "\0", table.names) for table in (features, outcomes)]
    if all(named):
        return named[0][0], named[1][0]
    lefts, rights = (_candidates(*each) for each in zip((features, outcomes), named, strict=True))
    pairs = [(left, right) for left in lefts for right in rights if _overlap(lefts[left], rights[right])]
    pairs = [(left, right) for left, right in pairs if left == right] or pairs
    if len(pairs) == 1:
        return pairs[0]
    if pairs:
        choices = listing(dict.fromkeys(repr(name) for pair in pairs for name in pair))
        raise InputError(f"Several columns could join the two files: {choices}.", Remedy("id", None))
    if any(_overlap(set(features.names), ids) for ids in rights.values()):
        raise InputError(
            "The outcomes' ids are the names of the features' columns, so samples stand in columns there.",
            Remedy("transpose", True),
        )
    firsts = [listing(map(repr, table.labels(table.names[0])[:2])) for table in (features, outcomes)]
    raise InputError(
        f"No column of the features has the outcomes' ids. The files start with {firsts[0]} and with "
        f"{firsts[1]}. Write the ids alike, or name their column with --id."
    )


def _candidates(table: Table, named: list[str]) -> dict[str, set[str]]:
    """The values of the columns that could be ids: they mostly differ, and are no fractions."""
    found = {}
    for name in named or dict.fromkeys(table.names[:HEAD] + table.names[-HEAD:]):
        values = set(table.labels(name)) - {""}
        numbers = pd.to_numeric(pd.Series(list(values)[:HEAD]), errors="coerce")
        if named or (2 * len(values) > len(table.lines) and not (numbers % 1 > 0).any()):
            found[name] = values
    return found


def _overlap(first: set[str], second: set[str]) -> bool:
    return len(first & second) > LEAST_OVERLAP * min(len(first), len(second))
