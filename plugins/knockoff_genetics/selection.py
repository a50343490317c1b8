"""From genotypes and a trait to loci."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import kurtosis, rankdata, skew

import knockoff_plugins as kp

from .files.formats import read_genotypes
from .filters import MAF, MAX_MISSING, Regions, usable_snps
from .genotypes import Genotypes
from .loci import Loci, locus_table
from .mapping import conditional, knockoffs
from .mapping.kinship import Kinship, kinship_of
from .mapping.narrowing import q_values
from .mapping.regions import Region
from .mapping.search import Fit, Search
from .trait import Trait, join_trait

METHODS = ("crt", "hmm")
LOCUS_SIZE = 20
# A trait whose skewness or excess kurtosis is beyond these is replaced by its normal scores.
MOST_SKEW, MOST_KURTOSIS = 1.0, 3.0
NOTED_INFLATION = 1.05


def select(
    genotypes: Genotypes | str | os.PathLike[str],
    y: Any,
    covariates: Any = None,
    *,
    fdr: float = 0.1,
    method: str = "crt",
    maf: float = MAF,
    max_missing: float = MAX_MISSING,
    region: Regions = None,
    ancestry: bool = True,
    locus_size: int | None = None,
    rng: Any = None,
    n_jobs: int | None = None,
) -> Loci:
    """Find the loci that hold an effect on a trait, with the FDR controlled over the list.

    Parameters
    ----------
    genotypes
        What `read_genotypes` gives, or its path.
    y, covariates
        A row for each genotyped person, in their order; or a series or frame indexed by id, in any order.
        NaN and -9 are missing. A trait with two values is case-control, and text is a category.
    fdr
        The target: the expected share of loci that hold no causal SNP.
    method
        "crt" tests each signal given the others, and narrows it as far as the data allow. "hmm" is the
        knockoff filter on groups of at most `locus_size` adjacent SNPs (20 by default).
    maf, max_missing, region
        SNPs are tested if their minor allele is this frequent, at most this share of their calls is missing,
        and they lie in one of the regions, such as "17" or "17:30000000-40000000".
    ancestry
        Whether to adjust for ancestry and relatedness, with principal components and a mixed model.
    rng, n_jobs
        A seed, and the number of cores, which does not change the result.
    """
    kp.toolkit.require_level("fdr", fdr)
    kp.toolkit.require_choice("method", method, METHODS)
    kp.toolkit.require_flag("ancestry", ancestry)
    if locus_size is not None:
        kp.toolkit.require_count("locus_size", locus_size)
        if method != "hmm":
            raise kp.InputError("Only the method hmm takes a locus size.", kp.toolkit.Remedy("method", "hmm"))
    seed, threads = kp.toolkit.to_seed(rng), kp.toolkit.thread_budget(n_jobs)
    if not isinstance(genotypes, Genotypes):
        genotypes = read_genotypes(genotypes)
    trait = join_trait(genotypes.people, y, covariates)
    values, notes = _well_behaved(trait)

    def searched(among: Genotypes, related: Genotypes, tied: int) -> tuple[Fit, np.ndarray, list[Region]]:
        start = kp.toolkit.stream(seed, "fit")
        kinship = kinship_of(related, start, tied) if ancestry else Kinship.none(len(values))
        fit, z = Search(among, values, trait.covariates, kinship, fdr, threads).run()
        return fit, z, conditional.regions_around(among, fit, z, threads)

    # BLAS rounds differently on more threads, and a chain would amplify that. Windows use the cores instead.
    with kp.toolkit.limited(1):
        analysed = genotypes.take(people=trait.people)
        tested, left_out = usable_snps(analysed, maf, max_missing, region, threads)
        if method == "crt":
            # Kinship comes from the whole genome, however little of it is tested.
            whole = tested if region is None else usable_snps(analysed, maf, max_missing, None, threads)[0]
            fit, z, regions = searched(tested, whole, 1)
            loci = conditional.conditional_loci(tested, fit, regions, fdr, seed, threads)
            levels = q_values(loci, len(z))
        else:
            paired = knockoffs.with_knockoffs(tested, locus_size or LOCUS_SIZE, seed, threads)
            fit, z, regions = searched(paired.genotypes, paired.genotypes, 2)
            z = z.reshape(-1, 2)[np.arange(len(paired.real)), paired.real]
            loci, levels = knockoffs.knockoff_loci(paired, fit, regions, seed, threads)
    words = conditional if method == "crt" else knockoffs
    options = {"fdr": fdr, "method": method, "maf": maf, "max_missing": max_missing, "region": region}
    return Loci(
        candidates=locus_table(tested.snps, loci, levels),
        snps=tested.snps.assign(z=z).reset_index(drop=True),
        left_out=left_out,
        data=_described(trait),
        guarantee=words.GUARANTEE,
        description=words.METHOD,
        references=words.REFERENCES,
        notes=[*trait.notes, *notes, *_adjustments(fit, ancestry)],
        settings=options | {"ancestry": ancestry, "locus_size": locus_size, "rng": seed},
    )


def _well_behaved(trait: Trait) -> tuple[np.ndarray, list[str]]:
    """The trait with variance 1; its normal scores if, given the covariates, it has a long tail."""
    y = (trait.y - trait.y.mean()) / trait.y.std()
    left = y - (trait.covariates @ y) @ trait.covariates
    if trait.classes or (abs(skew(left)) <= MOST_SKEW and kurtosis(left) <= MOST_KURTOSIS):
        return y, []
    return ndtri((rankdata(y) - 0.5) / len(y)), ["The trait has a long tail, so its normal scores were used."]


def _described(trait: Trait) -> str:
    people = f"{len(trait.y):,} people"
    if not trait.classes:
        return f"{people}, continuous trait"
    case = f"{trait.classes[1]:g}" if isinstance(trait.classes[1], float) else repr(trait.classes[1])
    return f"{people}, of whom {int(trait.y.sum()):,} have the class {case}, which + points to"


def _adjustments(fit: Fit, ancestry: bool) -> list[str]:
    model, notes = fit.model, []
    if ancestry and not len(model.kinship.axes):
        notes.append(
            "There are too few SNPs to adjust for ancestry. Give principal components as covariates."
        )
    elif ancestry:
        spread = model.ratio * model.kinship.variances.sum() / len(model.y)
        axes = "" if model.kinship.complete else f" (its {len(model.kinship.axes)} leading axes)"
        notes.append(
            f"Adjusted for {len(fit.components)} principal components, and for kinship{axes}, which "
            f"explains {spread / (1 + spread):.0%} of the variance that they and the signals leave."
        )
    if fit.inflation >= NOTED_INFLATION:
        notes.append(f"The statistics were still inflated {fit.inflation:.2f}-fold, and were scaled down.")
    return notes
