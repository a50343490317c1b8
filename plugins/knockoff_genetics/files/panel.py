"""A prepared reference panel, and its file.

The file is one Arrow table, which is mapped and not loaded. It has a row for each SNP: the columns of
`Genotypes.snps`, ``frequency``, and ``calls`` as `Packed` holds them. Its metadata has, under
``knockoff_panel``, JSON with the ``version``, the number of ``people``, ``left_out`` and ``dependence``.
"""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

import knockoff_plugins as kp
from knockoff_plugins.numerics.mismatch import LEAST_PANEL_ROWS

from ..filters import MAF, MAX_MISSING, usable_snps
from ..genotypes import SNP_COLUMNS, Genotypes, Packed, pack
from ..passes import standardised
from .formats import read_genotypes

VERSION, KEY, MAGIC = 1, b"knockoff_panel", b"ARROW1"
COLUMNS = [*SNP_COLUMNS, "frequency"]
# Dependence is judged from this many SNPs, between those on different chromosomes or this many SNPs apart.
SAMPLED_SNPS, FAR_APART = 300, 10_000


@dataclass(frozen=True, eq=False)
class Panel:
    """Reference genotypes, filtered and in the genome's order.

    Attributes
    ----------
    left_out
        How many SNPs the filters took, by cause.
    dependence
        The mean r² between SNPs that are not linked, beyond chance. Relatives and mixed ancestry raise it.
    """

    genotypes: Genotypes
    left_out: dict[str, int]
    dependence: float

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the panel to one file, whole or not at all. It holds each person's calls, but no ids."""
        n, p = self.genotypes.shape
        width = -(-n // 4)
        kp.toolkit.require_memory(p * width / 4, "Writing this panel", "Prepare one for each chromosome.")
        content = np.empty((p, width), dtype=np.uint8)
        for window in kp.toolkit.progress(self.genotypes.windows(), "Packing the panel"):
            content[window] = pack(self.genotypes.calls(window))
        calls = pa.FixedSizeBinaryArray.from_buffers(pa.binary(width), p, [None, pa.py_buffer(content)])
        about = {"version": VERSION, "people": n, "left_out": self.left_out, "dependence": self.dependence}
        table = pa.Table.from_pandas(self.genotypes.snps[COLUMNS], preserve_index=False).combine_chunks()
        table = table.append_column("calls", calls).replace_schema_metadata({KEY: json.dumps(about)})
        sink = pa.BufferOutputStream()
        with pa.ipc.new_file(sink, table.schema) as writer:
            writer.write_table(table, max_chunksize=p)
        kp.toolkit.write_atomically(Path(path), sink.getvalue())


def prepare_panel(
    reference: Panel | Genotypes | str | os.PathLike[str],
    *,
    maf: float = MAF,
    max_missing: float = MAX_MISSING,
    n_jobs: int | None = None,
) -> Panel:
    """Filter reference genotypes for use with summary statistics. A saved panel is opened as it is."""
    if isinstance(reference, Panel):
        return reference
    if not isinstance(reference, Genotypes):
        if is_panel(Path(reference)):
            return _read(Path(reference))
        reference = read_genotypes(reference)
    if (n := reference.shape[0]) < LEAST_PANEL_ROWS:
        raise kp.InputError(f"A panel of {n} people is too small to be safe: {LEAST_PANEL_ROWS} are needed.")
    genotypes, left_out = usable_snps(reference, maf, max_missing, None, kp.toolkit.thread_budget(n_jobs))
    return Panel(genotypes, left_out, _dependence(genotypes))


def is_panel(path: Path) -> bool:
    """Whether this file starts as a saved panel does."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def _read(path: Path) -> Panel:
    try:
        table = pa.ipc.open_file(pa.memory_map(str(path))).read_all()
        table.validate(full=True)
        about = json.loads((table.schema.metadata or {})[KEY])
        if about["version"] != VERSION:
            raise kp.InputError(
                f"{path} is a panel of version {about['version']}, and this release reads version {VERSION}. "
                "Upgrade, or prepare it again."
            )
        n, calls = about["people"], table["calls"].chunk(0)
        content = np.frombuffer(calls.buffers()[1], np.uint8, len(table) * calls.type.byte_width)
        source = Packed(content.reshape(len(table), -(-n // 4)))
        people = pd.DataFrame({"family": "0", "id": np.arange(n).astype(str)})
        genotypes = Genotypes(people, table.select(COLUMNS).to_pandas(), source)
        return Panel(genotypes, about["left_out"], float(about["dependence"]))
    except kp.InputError:
        raise
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
        raise kp.InputError(f"{path} is not a prepared panel, or is cut short or damaged: {error}") from error


def _dependence(genotypes: Genotypes) -> float:
    n, p = genotypes.shape
    some = np.linspace(0, p - 1, min(p, SAMPLED_SNPS)).astype(int)
    rows, chromosome = standardised(genotypes, some), genotypes.snps["chromosome"].to_numpy()[some]
    unlinked = (chromosome[:, None] != chromosome) | (np.abs(some[:, None] - some) > FAR_APART)
    return max(0.0, float(np.mean((rows @ rows.T)[unlinked] ** 2)) - 1 / (n - 1)) if unlinked.any() else 0.0
