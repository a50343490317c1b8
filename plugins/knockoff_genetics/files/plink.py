"""PLINK 1 and 2 file sets. pgenlib reads the calls of both, a window at a time."""

from __future__ import annotations

import csv
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import knockoff_plugins as kp

from ..genotypes import SNP_COLUMNS, Genotypes, snp_frame
from .names import library
from .phenotypes import plink_values

BED_MAGIC = b"\x6c\x1b\x01"
BIM_COLUMNS = ["chromosome", "id", "centimorgans", "position", "allele", "other_allele"]
FAM_COLUMNS = ["family", "id", "PAT", "MAT", "SEX"]


@dataclass(frozen=True, eq=False)
class PlinkCalls:
    """The calls of a .bed or .pgen file. It travels to a cluster as a path."""

    path: Path
    people: int
    snps: int
    allele_offsets: np.ndarray | None = None

    def read(self, snps: np.ndarray, people: np.ndarray) -> np.ndarray:
        calls = np.empty((len(snps), len(people)), dtype=np.int8)
        subset = people.astype(np.uint32) if len(people) < self.people else None
        try:
            with library("pgenlib", "pgenlib").PgenReader(
                os.fsencode(self.path), self.people, self.snps, subset, self.allele_offsets
            ) as reader:
                reader.read_list(snps.astype(np.uint32), calls)
        except RuntimeError as error:
            raise kp.InputError(
                f"Cannot read {self.path} as {self.people:,} people and {self.snps:,} SNPs. It is cut short, "
                f"damaged, or not of this file set. ({_reason(error)})"
            ) from error
        return calls


def read_bed(path: Path) -> Genotypes:
    """A .bed file with its .bim and .fam. The allele counted is A1, the fifth column of .bim."""
    bim, fam = _companion(path, ".bim"), _companion(path, ".fam")
    snps, people = _fields(bim), _fam(fam)
    if snps.shape[1] != len(BIM_COLUMNS):
        raise kp.InputError(f"{bim} has {snps.shape[1]} columns, and a .bim file has {len(BIM_COLUMNS)}.")
    with path.open("rb") as file:
        if file.read(len(BED_MAGIC)) != BED_MAGIC:
            raise kp.InputError(f"{path} is not a SNP-major PLINK file. Write it again with --make-bed.")
    n, p = len(people), len(snps)
    size, expected = path.stat().st_size, len(BED_MAGIC) + p * -(-n // 4)
    if size != expected:
        raise kp.InputError(
            f"{path} has {size:,} bytes, but the {n:,} people of {fam.name} and the {p:,} SNPs of {bim.name} "
            f"need {expected:,}. A file is cut short, or they are not of one set."
        )
    source = PlinkCalls(path, n, p)
    _require_no_more_people(source, fam)
    return Genotypes(people, snp_frame(snps.set_axis(BIM_COLUMNS, axis=1)), source)


def read_pgen(path: Path) -> Genotypes:
    """A .pgen file with its .pvar and .psam. The allele counted is ALT."""
    pvar = _companion(path, ".pvar", ".pvar.zst", ".bim")
    people = _psam(_companion(path, ".psam", ".fam"))
    try:
        with library("pgenlib", "pgenlib").PvarReader(os.fsencode(pvar)) as reader:
            rows = [_variant(reader, j) for j in range(reader.get_variant_ct())]
            offsets = reader.get_allele_idx_offsets() if reader.get_max_allele_ct() > 2 else None
    except RuntimeError as error:
        raise kp.InputError(f"Cannot read {pvar}: {_reason(error)}") from error
    source = PlinkCalls(path, len(people), len(rows), offsets)
    source.read(np.array([len(rows) - 1]), np.arange(len(people)))  # A file that is cut short fails here.
    return Genotypes(people, snp_frame(pd.DataFrame(rows, columns=SNP_COLUMNS)), source)


def _variant(reader: Any, j: int) -> tuple[str, str, int, str, str]:
    other, *counted = (reader.get_allele_code(j, k).decode() for k in range(reader.get_allele_ct(j)))
    chromosome, name = reader.get_variant_chrom(j).decode(), reader.get_variant_id(j).decode()
    return chromosome, name, reader.get_variant_pos(j), ",".join(counted), other


def _require_no_more_people(source: PlinkCalls, fam: Path) -> None:
    """A .fam that lacks up to three lines gives the same size, but calls then lie in each SNP's padding."""
    if not (used := source.people % 4):
        return
    width = -(-source.people // 4)
    content = np.memmap(source.path, np.uint8, "r", offset=len(BED_MAGIC), shape=(source.snps, width))
    if len(np.unique(content[:1000, -1] >> 2 * used)) > 2:
        raise kp.InputError(f"{source.path} has calls for more people than the {source.people:,} of {fam}.")


def _companion(path: Path, *endings: str) -> Path:
    for ending in endings:
        if (file := path.with_suffix(ending)).is_file():
            return file
    raise kp.InputError(f"{path} needs {path.with_suffix(endings[0]).name} beside it.")


def _fields(path: Path, skip: int = 0) -> pd.DataFrame:
    """The words of each line."""
    try:
        table = pd.read_csv(
            path, sep=r"\s+", header=None, dtype=str, na_filter=False, quoting=csv.QUOTE_NONE, skiprows=skip
        )
    except ValueError as error:
        raise kp.InputError(f"Cannot read {path}: {str(error).strip()}") from error
    if (short := table.iloc[:, -1] == "").any():
        raise kp.InputError(f"Line {skip + short.argmax() + 1:,} of {path} has too few fields.")
    return table


def _fam(path: Path) -> pd.DataFrame:
    people = _fields(path)
    if (traits := people.shape[1] - len(FAM_COLUMNS)) < 0:
        raise kp.InputError(f"{path} has {people.shape[1]} columns, and a .fam file has six or more.")
    return _typed(people.set_axis([*FAM_COLUMNS, *(f"PHENO{k + 1}" for k in range(traits))], axis=1))


def _psam(path: Path) -> pd.DataFrame:
    with path.open("rb") as file:
        header = next((k for k, line in enumerate(file) if line.startswith((b"#FID", b"#IID"))), None)
    if header is None:
        return _fam(path)
    table = _fields(path, skip=header)
    people = table[1:].set_axis(table.iloc[0].str.lstrip("#").tolist(), axis=1).reset_index(drop=True)
    people = people.rename(columns={"FID": "family", "IID": "id"})
    return _typed(people if "family" in people else people.assign(family="0"))


def _typed(people: pd.DataFrame) -> pd.DataFrame:
    return people.assign(
        **{name: plink_values(people[name]) for name in people if name not in FAM_COLUMNS[:4]}
    )


def _reason(error: RuntimeError) -> str:
    reason = error.args[0] if error.args else ""
    return (reason.decode(errors="replace") if isinstance(reason, bytes) else str(reason)).strip()
