"""VCF and BGEN. They are read once from start to end, and their calls are kept packed in memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import knockoff_plugins as kp

from ..genotypes import MISSING, SNP_COLUMNS, Genotypes, Packed, pack, snp_frame
from .names import library

Variant = tuple[tuple[str, str, int, str, str], np.ndarray]
BATCH = 256
# cyvcf2's codes under gts012.
VCF_CALLS = np.array([0, 1, 2, MISSING], dtype=np.int8)


def read_vcf(path: Path) -> Genotypes:
    """A VCF or BCF file's GT field. The allele counted is ALT."""
    cyvcf2 = library("cyvcf2", "'knockoff-plugins[vcf]'")
    try:
        reader = cyvcf2.VCF(str(path), gts012=True, strict_gt=True)
        return _collect(reader.samples, _vcf_variants(reader) if reader.samples else [], path)
    except kp.KnockoffError:
        raise
    except Exception as error:  # cyvcf2 raises nothing narrower.
        raise kp.InputError(f"Cannot read {path}, which may be cut short or lack GT: {error}") from error


def read_bgen(path: Path) -> Genotypes:
    """A BGEN file, with ids from the .sample beside it if there is one. The second allele is counted."""
    bgen = library("bgen", "'knockoff-plugins[bgen]'")
    sample = path.with_suffix(".sample")
    try:
        with bgen.BgenReader(str(path), delay_parsing=True) as reader:
            ids = _sample_ids(sample) if sample.is_file() else reader.samples
            if len(ids) != reader.header.nsamples:
                raise ValueError(f"it has {reader.header.nsamples:,} people, and {sample.name} {len(ids):,}")
            genotypes = _collect(ids, _bgen_variants(reader), path)
            if len(genotypes.snps) != reader.header.nvariants:
                raise ValueError(f"it ends after {len(genotypes.snps):,} of its variants")
            return genotypes
    except (ValueError, RuntimeError, IndexError) as error:
        raise kp.InputError(f"Cannot read {path}: {error}") from error


def _vcf_variants(reader: Any) -> Iterator[Variant]:
    for each in reader:
        name = each.ID or f"{each.CHROM}:{each.POS}"
        yield (each.CHROM, name, each.POS, ",".join(each.ALT), each.REF), VCF_CALLS[each.gt_types]


def _bgen_variants(reader: Any) -> Iterator[Variant]:
    """A dosage becomes the nearest count."""
    for each in reader:
        other, *counted = each.alleles
        dosage = each.alt_dosage if len(counted) == 1 else np.full(len(each.ploidy), np.nan)
        calls = np.nan_to_num(np.rint(dosage), nan=MISSING).astype(np.int8)
        yield (each.chrom, each.rsid or each.varid, each.pos, ",".join(counted), other), calls


def _sample_ids(path: Path) -> list[str]:
    table = pd.read_csv(path, sep=r"\s+", dtype=str, na_filter=False, skiprows=[1])
    return table["ID_2" if "ID_2" in table else table.columns[0]].tolist()


def _collect(ids: Sequence[str], variants: Iterable[Variant], path: Path) -> Genotypes:
    rows: list[tuple[str, str, int, str, str]] = []
    content = bytearray()
    stream = iter(kp.toolkit.progress(variants, f"Reading {path.name}"))
    while batch := list(islice(stream, BATCH)):
        rows += [row for row, _ in batch]
        content += pack(np.stack([calls for _, calls in batch])).tobytes()
        kp.toolkit.require_memory(len(content) / 4, f"Holding {path.name}", "Convert it to PLINK's format.")
    packed = np.frombuffer(content, dtype=np.uint8).reshape(len(rows), -(-len(ids) // 4))
    people = pd.DataFrame({"family": "0", "id": pd.Series(ids, dtype=str)})
    return Genotypes(people, snp_frame(pd.DataFrame(rows, columns=SNP_COLUMNS)), Packed(packed))
