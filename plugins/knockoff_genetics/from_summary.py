"""From summary statistics and a reference panel to loci."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
import pandas as pd

import knockoff_plugins as kp
from knockoff_plugins.numerics import mismatch
from knockoff_plugins.numerics.signals import inflation_of, lead_cut

from .files.panel import Panel, prepare_panel
from .files.summary import read_summary, summary_table
from .filters import Regions, chromosome_runs, counted
from .genotypes import Genotypes
from .harmonise import harmonise
from .loci import Loci, locus_table
from .mapping import conditional
from .mapping.narrowing import Candidate, candidates, q_values
from .mapping.regions import MOST_SNPS, Linkage, Partners, Region, regions_of
from .passes import standardised

# A SNP with this r² to a stronger lead is no lead itself.
CLUMPED_R2 = 0.5
# With this many SNPs, most are far from any signal, and their median z² measures confounding.
GENOME_WIDE_SNPS, LEAST_QUIET_SNPS = 20_000, 200
NOTED_INFLATION, MOST_LEAK = 1.05, 2.0
GUARANTEE = f"{conditional.GUARANTEE} The panel must be of the study's ancestry; its size is allowed for."
METHOD = (
    "Summary statistics were harmonised with a reference panel, checked against its correlations, and scaled "
    f"down for its sampling noise. {conditional.METHOD}"
)


def select_summary(
    summary: pd.DataFrame | str | os.PathLike[str],
    reference: Panel | Genotypes | str | os.PathLike[str],
    *,
    n: int | None = None,
    fdr: float = 0.1,
    region: Regions = None,
    rng: Any = None,
    n_jobs: int | None = None,
) -> Loci:
    """Find loci from a study's summary statistics, with the FDR controlled over the list.

    Parameters
    ----------
    summary
        A file of plink2, REGENIE, BOLT-LMM or the GWAS Catalog, or a frame with their column names.
    reference
        Genotypes of people like the study's, or a prepared panel, or the path of either.
    n
        The study's size, if the file does not give it.
    fdr, region, rng, n_jobs
        As in `select`.
    """
    kp.toolkit.require_level("fdr", fdr)
    seed, threads = kp.toolkit.to_seed(rng), kp.toolkit.thread_budget(n_jobs)
    study = summary_table(summary) if isinstance(summary, pd.DataFrame) else read_summary(summary)
    size = _study_size(study, n)
    with kp.toolkit.limited(1):
        panel = prepare_panel(reference, n_jobs=n_jobs)
        matched = harmonise(study, panel.genotypes.snps, region)
        genotypes, z, notes = panel.genotypes.take(snps=matched.snps), matched.z, matched.notes
        control = inflation_of(z) if len(z) >= GENOME_WIDE_SNPS else 1.0
        regions = regions_of(_leads(genotypes, z / np.sqrt(control), fdr, threads))
        together = _leak(z, regions, panel.dependence) > MOST_LEAK
        if together:
            regions, inflation = [_joined(regions, z)], control
            notes.append("Unlinked regions are dependent in this panel, so they were fitted together.")
        else:
            inflation = max(control, _leak(z, regions, panel.dependence), _quiet_inflation(z, regions))
        if inflation >= NOTED_INFLATION:
            notes.append(f"The statistics were inflated {inflation:.2f}-fold, and were scaled down.")

        def narrow(k: int, _: int) -> tuple[list[Candidate], list[str]]:
            snps, stream = regions[k].snps, kp.toolkit.stream(seed, "statistic", k)
            block, remarks = _checked(regions[k], genotypes, z, size)
            if block is None:
                return [], remarks
            block = (block.without_confounding() if together else block).deflated(inflation)
            return candidates(genotypes, snps, block.z, block.R, len(block.leads), fdr, stream), remarks

        by_region = kp.toolkit.repeat(narrow, len(regions), threads, "Narrowing loci")
    loci = [each for found, _ in by_region for each in found]
    filtered = [f"SNPs left out of the panel: {counted(panel.left_out)}."] if panel.left_out else []
    return Loci(
        candidates=locus_table(genotypes.snps, loci, q_values(loci, len(z))),
        snps=genotypes.snps.assign(z=z).reset_index(drop=True),
        left_out=matched.left_out,
        data=f"summary statistics of {size:,} people, and a panel of {genotypes.shape[0]:,}",
        guarantee=GUARANTEE,
        description=METHOD,
        references=conditional.REFERENCES,
        notes=[*filtered, *notes, *(note for _, remarks in by_region for note in remarks)],
        settings={"fdr": fdr, "method": "crt", "n": size, "region": region, "rng": seed},
    )


def _study_size(study: pd.DataFrame, n: int | None) -> int:
    if n is None and study["n"].isna().all():
        raise kp.InputError(
            "The file has no column N, so give the study's size.", kp.toolkit.Remedy("n", None)
        )
    size = round(study["n"].median()) if n is None else n
    kp.toolkit.require_count("The study's size", size, 10)
    return int(size)


def _leads(genotypes: Genotypes, z: np.ndarray, fdr: float, threads: int) -> list[Partners]:
    """Clump the SNPs that may be signals. The cut falls as more leads are found, as the FDR allows."""
    linkage, runs = Linkage(genotypes), chromosome_runs(genotypes.snps)
    # Far-apart hits give a rough count of the leads before any correlation is computed.
    hits = np.flatnonzero(np.abs(z) > lead_cut(len(z)))
    cut = lead_cut(len(z), len(np.unique(hits // 50)), fdr)

    def clump(k: int, _: int) -> list[Partners]:
        free = runs[k].start + np.flatnonzero(np.abs(z[runs[k]]) > cut)
        free, leads = free[np.argsort(-np.abs(z[free]), kind="stable")], []
        while len(free):
            leads.append(partners := linkage.partners(int(free[0]), z[free[0]]))
            free = free[~np.isin(free, partners.snps[partners.r2 >= CLUMPED_R2])]
        return leads

    return [
        each for leads in kp.toolkit.repeat(clump, len(runs), threads, "Finding regions") for each in leads
    ]


def _leak(z: np.ndarray, regions: list[Region], dependence: float) -> float:
    """The inflation that regions would owe to each other, if they were treated as independent.

    A signal of chi-square H adds `dependence` · H to the variance of each unlinked z, unless the study
    adjusted for relatedness, and then its z are not inflated.
    """
    return min(1 + dependence * sum(np.max(z[each.leads] ** 2) for each in regions), inflation_of(z))


def _quiet_inflation(z: np.ndarray, regions: list[Region]) -> float:
    quiet = np.delete(z, np.concatenate([np.zeros(0, dtype=int), *(each.snps for each in regions)]))
    return inflation_of(quiet) if len(quiet) >= LEAST_QUIET_SNPS else 1.0


def _joined(regions: list[Region], z: np.ndarray) -> Region:
    snps = np.concatenate([each.snps for each in regions])
    if len(snps) > MOST_SNPS:
        raise kp.InputError(
            "Unlinked regions are dependent, and too large to be fitted together: the panel's people are "
            f"related or of mixed ancestry, and z² is {inflation_of(z):.1f} times what chance gives. No "
            "selection would be safe. Use statistics from a mixed model, or the genotypes themselves."
        )
    return Region(np.concatenate([each.leads for each in regions]), np.sort(snps))


def _checked(
    region: Region, genotypes: Genotypes, z: np.ndarray, n: int
) -> tuple[mismatch.Reconciled | None, list[str]]:
    """A region's moments, unless it must be left out, and the notes on it."""
    snps = genotypes.snps.iloc[region.snps]
    start, end = (f"{snps['chromosome'].iloc[j]}:{snps['position'].iloc[j]}" for j in (0, -1))
    where = f"The region from {start} to {end}"
    if region.split:
        return None, [
            f"{where} is left out: too many of its SNPs are linked to signals to be fitted at once."
        ]
    rows = standardised(genotypes, region.snps).astype(float)
    block = mismatch.reconcile(z[region.snps], rows @ rows.T, n, genotypes.shape[0])
    finding = f"{where} is mismatched with the panel ({block.mismatch:.2f}; {mismatch.HIGH_MISMATCH} is high)"
    if block.mismatch > mismatch.MOST_MISMATCH:
        return None, [f"{finding}, and is left out."]
    notes = [f"{finding}, which costs power."] if block.mismatch > mismatch.HIGH_MISMATCH else []
    if block.unlikeness > mismatch.NOTED_UNLIKENESS:
        notes.append(f"{where} is unlike the panel, so its z were divided by {block.unlikeness:.1f}.")
    if len(block.flipped):
        flipped = kp.toolkit.listing(snps["id"].iloc[block.flipped])
        notes.append(f"{where}: the alleles of {flipped} look flipped, and were turned.")
    return block, notes
