"""Genotypes: who, which SNPs, and calls that stay packed until a window of them is asked for."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

import knockoff_plugins as kp

MISSING = -9
SNP_COLUMNS = ("chromosome", "id", "position", "allele", "other_allele")
# Calls that are unpacked at once: few enough to stay in the processor's cache.
WINDOW_CALLS = 2**23

_SHIFTS = np.array([0, 2, 4, 6], dtype=np.uint8)
_BYTE_TO_CALLS = np.array([0, 1, 2, MISSING], dtype=np.int8)[np.arange(256)[:, None] >> _SHIFTS & 3]


class Source(Protocol):
    """Where calls are kept."""

    def read(self, snps: np.ndarray, people: np.ndarray) -> np.ndarray:
        """An int8 row of allele counts for each of these SNPs. `people` ascend."""


@dataclass(frozen=True, eq=False)
class Packed:
    """Calls in memory, four to a byte and low bits first: the count, or 3 for a missing call."""

    content: np.ndarray

    def read(self, snps: np.ndarray, people: np.ndarray) -> np.ndarray:
        first, last = people[0] // 4, people[-1] // 4
        calls = _BYTE_TO_CALLS.view(np.int32)[:, 0].take(self.content[snps, first : last + 1]).view(np.int8)
        if people[-1] - people[0] == len(people) - 1:
            return np.ascontiguousarray(calls[:, people[0] % 4 :][:, : len(people)])
        return calls.take(people - 4 * first, axis=1)


def pack(calls: np.ndarray) -> np.ndarray:
    """The content of `Packed`, from a row of calls for each SNP."""
    codes = np.zeros((len(calls), -(-calls.shape[1] // 4) * 4), dtype=np.uint8)
    codes[:, : calls.shape[1]] = np.where(calls < 0, np.int8(3), calls)
    return codes[:, 0::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6


def as_calls(X: np.ndarray) -> np.ndarray:
    """A row of calls for each column of X, which holds 0, 1, 2 and NaN."""
    seen = ~np.isnan(X)
    if (wrong := seen & (X != 0) & (X != 1) & (X != 2)).any():
        raise kp.InputError(f"Genotypes must be 0, 1, 2 or missing, but one is {X[wrong][0]:g}.")
    return np.ascontiguousarray(np.where(seen, X, MISSING).T, dtype=np.int8)


@dataclass(frozen=True, eq=False, repr=False)
class Genotypes:
    """The genotypes of a study or a reference panel.

    Attributes
    ----------
    people
        A row a person: ``family``, ``id``, and what else the sample file holds, such as ``PHENO1``.
    snps
        A row a SNP: ``chromosome``, ``id``, ``position``, the ``allele`` that is counted and the
        ``other_allele``.
    source
        The calls. The two frames' indexes are positions in it.
    """

    people: pd.DataFrame
    snps: pd.DataFrame
    source: Source

    @classmethod
    def from_array(cls, X: Any, snps: pd.DataFrame | None = None) -> Genotypes:
        """Genotypes from a table of 0, 1, 2 and NaN, with a row a person.

        `snps` may have any of the columns of `Genotypes.snps`. By default the columns of X are taken to lie
        in order on one chromosome.
        """
        table = pd.DataFrame(X)
        p = table.shape[1]
        if snps is not None and len(snps) != p:
            raise kp.InputError(f"X has {p:,} columns, but snps has {len(snps):,} rows.")
        described = pd.DataFrame(
            {"chromosome": "1", "id": table.columns, "position": np.arange(1, p + 1)}
        ).assign(allele="", other_allele="")
        if snps is not None:
            described = described.assign(**{name: snps[name].array for name in SNP_COLUMNS if name in snps})
        people = pd.DataFrame({"family": "0", "id": table.index.astype(str)})
        return cls(people, snp_frame(described), Packed(pack(as_calls(table.to_numpy(dtype=float)))))

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of people and of SNPs."""
        return len(self.people), len(self.snps)

    def take(self, *, people: Any = slice(None), snps: Any = slice(None)) -> Genotypes:
        """Some people and some SNPs, by position or by mask. People keep the order of the file."""
        return replace(self, people=self.people.iloc[people].sort_index(), snps=self.snps.iloc[snps])

    def calls(self, snps: Any = slice(None)) -> np.ndarray:
        """An int8 row of allele counts for each SNP at these positions; -9 is a missing call."""
        wanted = self.snps.index.to_numpy()[snps]
        if not len(wanted):
            return np.empty((0, len(self.people)), dtype=np.int8)
        return self.source.read(wanted, self.people.index.to_numpy())

    def windows(self) -> list[slice]:
        """Runs of SNPs that are small enough to unpack."""
        n, p = self.shape
        width = max(16, WINDOW_CALLS // max(n, 1))
        return [slice(start, min(start + width, p)) for start in range(0, p, width)]

    def to_frame(self) -> pd.DataFrame:
        """All counts, unpacked: a row a person, a column a SNP, and NaN for a missing call."""
        n, p = self.shape
        kp.toolkit.require_memory(1.5 * n * p, "Unpacking these genotypes", "Take fewer SNPs first.")
        calls = self.calls().T
        counts = np.where(calls == MISSING, np.nan, calls)
        return pd.DataFrame(counts, index=self.people["id"], columns=self.snps["id"], copy=False)

    def __repr__(self) -> str:
        return "<Genotypes of {:,} people at {:,} SNPs>".format(*self.shape)


def snp_frame(table: pd.DataFrame) -> pd.DataFrame:
    """The SNP columns of a table in one spelling, so that files can be matched."""
    snps = table[list(SNP_COLUMNS)].astype(str).reset_index(drop=True)
    positions = pd.to_numeric(table["position"], errors="coerce").to_numpy(dtype=float)
    if (wrong := ~np.isfinite(positions)).any():
        at = int(wrong.argmax())
        raise kp.InputError(f"SNP {snps['id'][at]!r} has the position {snps['position'][at]!r}.")
    return snps.assign(
        chromosome=chromosome_names(snps["chromosome"]),
        position=positions.astype(np.int64),
        allele=snps["allele"].str.upper(),
        other_allele=snps["other_allele"].str.upper(),
    )


def chromosome_names(names: pd.Series) -> pd.Series:
    """Names without "chr" or leading zeros."""
    return names.str.replace(r"(?i)^(chr)?0*(?=.)", "", regex=True)
