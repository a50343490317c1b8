"""Finds which reader a path needs."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

import knockoff_plugins as kp

from ..genotypes import Genotypes
from . import plink, streamed

READERS: dict[str, Callable[[Path], Genotypes]] = {
    ".bed": plink.read_bed,
    ".pgen": plink.read_pgen,
    ".bgen": streamed.read_bgen,
    ".vcf.gz": streamed.read_vcf,
    ".vcf.bgz": streamed.read_vcf,
    ".vcf": streamed.read_vcf,
    ".bcf": streamed.read_vcf,
}
COMPANIONS = {".bim": ".bed", ".fam": ".bed", ".pvar": ".pgen", ".psam": ".pgen", ".sample": ".bgen"}


def read_genotypes(path: str | os.PathLike[str]) -> Genotypes:
    """Open genotypes: PLINK 1 or 2, VCF, BCF or BGEN.

    Parameters
    ----------
    path
        A file, or its name without the ending. PLINK's calls stay on disk; the others are packed in memory.
    """
    if (found := _main_file(Path(path))) is None:
        raise kp.InputError(f"No genotypes at {path}. Looked for a file that ends in {', '.join(READERS)}.")
    file, ending = found
    genotypes = READERS[ending](file.absolute())
    if 0 in genotypes.shape:
        raise kp.InputError(f"{file} holds no genotypes.")
    return genotypes


def file_set(path: Path) -> list[Path]:
    """The files that a path or prefix stands for."""
    if (found := _main_file(path)) is None:
        return [path]
    companions = [found[0].with_suffix(each) for each, main in COMPANIONS.items() if main == found[1]]
    return [found[0], *filter(Path.is_file, companions)]


def _main_file(path: Path) -> tuple[Path, str] | None:
    """The file with the calls, and its ending."""
    given = path.expanduser()
    given = given.with_suffix(COMPANIONS[given.suffix]) if given.suffix in COMPANIONS else given
    for file in [given, *(Path(f"{given}{ending}") for ending in READERS)]:
        for ending in READERS:
            if file.name.lower().endswith(ending) and file.is_file():
                return file, ending
    return None
