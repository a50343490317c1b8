"""Matches a study's SNPs to a panel's, and gives each z the sign of the panel's allele."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

import knockoff_plugins as kp

from .filters import Regions, Sieve, counted, in_region

COMPLEMENTS = {"A": "T", "T": "A", "C": "G", "G": "C"}
# If more than this share of the other SNPs are on the opposite strand, A/T and C/G SNPs may be too.
MOST_OPPOSITE = 0.001
# Their frequency then settles the strand, if the minor allele is rarer than this.
TELLING_FREQUENCY = 0.4
MOST_FREQUENCY_GAP = 0.2
# As in LD score regression, a SNP with fewer people than this share of the usual number is left out.
LEAST_SHARE_OF_N = 2 / 3
# Ids are matched instead of positions if they match this many times more SNPs: the builds then differ.
BETTER_MATCH = 1.5
GENOME_WIDE_Z = 5.45


@dataclass(frozen=True, eq=False)
class Harmonised:
    """`snps` are ascending positions in the panel, and `z` is for the panel's allele of each."""

    snps: np.ndarray
    z: np.ndarray
    left_out: dict[str, int]
    notes: list[str]


def harmonise(study: pd.DataFrame, panel: pd.DataFrame, region: Regions) -> Harmonised:
    """Keep the study's SNPs that the panel has with the same alleles, and count the others by cause."""
    notes: list[str] = []
    rows, places = _pairs(study, panel, notes)
    sign, opposite = _orientation(study.iloc[rows], panel.iloc[places])
    # A site with several records pairs with each; one whose alleles agree as they stand comes last, and wins.
    order = np.argsort(np.where(sign == 0, 0, 2 - opposite), kind="stable")
    place, signs, turned = np.full(len(study), -1), np.zeros(len(study)), np.zeros(len(study), dtype=bool)
    place[rows[order]], signs[rows[order]], turned[rows[order]] = places[order], sign[order], opposite[order]

    sieve, z = Sieve(np.ones(len(study), dtype=bool)), study["z"].to_numpy()
    sieve.drop("without a statistic", ~np.isfinite(z))
    sieve.drop("not among the panel's usable SNPs", place < 0)
    sieve.drop("outside the region", outside := (place >= 0) & ~in_region(panel, region)[place])
    sieve.drop("with other alleles than the panel's", signs == 0)
    sieve.drop("repeated", pd.Series(np.where(sieve.kept, place, -1)).duplicated(keep=False))
    own, theirs = study["frequency"].to_numpy(), panel["frequency"].to_numpy()[place]
    if turned[sieve.kept].sum() > MOST_OPPOSITE * sieve.kept.sum():
        notes.append(f"{turned[sieve.kept].sum():,} SNPs were on the other strand from the panel's.")
        palindromic = (study["allele"].map(COMPLEMENTS) == study["other_allele"]).fillna(False).to_numpy(bool)
        telling = np.minimum(np.abs(own - 0.5), np.abs(theirs - 0.5)) > 0.5 - TELLING_FREQUENCY
        sieve.drop("A/T or C/G, of unknown strand", palindromic & ~telling)
        signs = np.where(palindromic, np.where((own < 0.5) == (theirs < 0.5), 1, -1), signs)
    gap = np.abs(np.where(signs > 0, own, 1 - own) - theirs)
    sieve.drop(f"with a frequency over {MOST_FREQUENCY_GAP} from the panel's", gap > MOST_FREQUENCY_GAP)
    sieve.drop("measured in too few people", study["n"] < LEAST_SHARE_OF_N * study["n"].median())
    if sieve.kept.sum() < 2:
        raise kp.InputError(f"The study and the panel share too few SNPs: {counted(sieve.counts)}.")
    if lost := np.count_nonzero(~sieve.kept & ~outside & (np.abs(z) > GENOME_WIDE_Z)):
        notes.append(
            f"{lost:,} SNPs that were left out are significant. A locus may stand in for one of them."
        )
    kept = np.flatnonzero(sieve.kept)[np.argsort(place[sieve.kept])]
    return Harmonised(place[kept], (signs * z)[kept], sieve.counts, notes)


def _pairs(study: pd.DataFrame, panel: pd.DataFrame, notes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Rows of the study, and rows of the panel at the same site."""

    def joined(keys: list[str]) -> pd.DataFrame:
        left, right = (_keys(table, keys) for table in (study, panel))
        return left.merge(right, on=keys, suffixes=("_study", "_panel"))

    pairs = joined(["chromosome", "position"])
    if BETTER_MATCH * len(pairs) < len(study) and len(by_id := joined(["id"])) > BETTER_MATCH * len(pairs):
        notes.append("SNPs were matched by id, since their positions differ. Positions are the panel's.")
        pairs = by_id
    return pairs["row_study"].to_numpy(), pairs["row_panel"].to_numpy()


def _keys(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    columns = {
        "chromosome": lambda: table["chromosome"].astype("string").replace("23", "X"),
        "position": lambda: table["position"].astype(float),
        "id": lambda: table["id"].astype("string").mask(table["id"].duplicated(keep=False)),
    }
    return pd.DataFrame({key: columns[key]() for key in keys}).assign(row=np.arange(len(table))).dropna()


def _orientation(study: pd.DataFrame, panel: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """+1 if the alleles agree, -1 if they are exchanged, else 0; and whether that is on the other strand."""
    first, second = (panel[name].to_numpy(dtype=object) for name in ("allele", "other_allele"))

    def sign(alleles: list[pd.Series]) -> np.ndarray:
        one, other = (each.to_numpy(dtype=object, na_value="?") for each in alleles)
        return 1 * ((one == first) & (other == second)) - ((one == second) & (other == first))

    alleles = [study["allele"], study["other_allele"]]
    direct, opposite = sign(alleles), sign([each.map(COMPLEMENTS) for each in alleles])
    return np.where(direct != 0, direct, opposite), (direct == 0) & (opposite != 0)
