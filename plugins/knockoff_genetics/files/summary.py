"""Summary statistics, as plink2, REGENIE, BOLT-LMM and the GWAS Catalog write them."""

from __future__ import annotations

import os
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri_exp

import knockoff_plugins as kp
from knockoff_plugins.cli.data import read_frame

from ..genotypes import chromosome_names
from .names import column_called, spellings

# Each column's names, the preferred first. GENPOS is a position in REGENIE, but centimorgans in BOLT-LMM.
WORDS = {
    "chromosome": ("chrom", "chr", "chromosome"),
    "id": ("rsid", "rs_id", "snp", "id", "variant_id"),
    "allele": ("effect_allele", "a1", "allele1", "ea", "allele"),
    "other_allele": ("other_allele", "allele0", "a2", "omitted", "ax", "oa", "nea"),
    "ref": ("ref",),
    "alt": ("alt", "alt1"),
    "test": ("test",),
    "p": ("p", "p_value", "p_bolt_lmm", "p_bolt_lmm_inf", "pval"),
}
NUMBERS = {
    "position": ("pos", "bp", "base_pair_location", "position", "genpos"),
    "z": ("z", "z_stat", "t_stat", "t_or_z_stat", "zscore"),
    "beta": ("beta",),
    "ratio": ("or", "odds_ratio", "hazard_ratio"),
    "se": ("se", "log(or)_se", "standard_error"),
    "minus_log10_p": ("log10p", "neg_log10_p", "log10_p", "neg_log_10_p_value"),
    "n": ("n", "obs_ct"),
    "frequency": ("a1_freq", "a1freq", "effect_allele_frequency", "eaf", "frequency"),
}
# Where slopes over errors differ from the p-values by more than this, the errors are on another scale.
MOST_DISAGREEMENT = 0.2


def read_summary(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a file of summary statistics, which may be gzipped.

    Returns
    -------
    DataFrame
        A row a SNP: ``chromosome``, ``position``, ``id``, the effect ``allele``, the ``other_allele``, ``z``,
        ``n`` and the allele's ``frequency``. What the file does not give is missing.
    """
    text, numbers = (spellings(chain(*names.values())) for names in (WORDS, NUMBERS))
    return summary_table(read_frame(Path(path), text=text, columns=text + numbers, notes=[]), str(path))


def summary_table(given: pd.DataFrame, source: str = "The table") -> pd.DataFrame:
    """As `read_summary`, from a frame with any of the usual column names."""
    found = {role: column_called(names, given) for role, names in (WORDS | NUMBERS).items()}
    _require_columns({role for role, name in found.items() if name}, source)
    if found["test"]:  # plink2 adds a row for each covariate.
        given = given[given[found["test"]].astype(str).str.upper().str.fullmatch("ADD(-WGR.*)?")]
    if given.empty:
        raise kp.InputError(f"{source} has no rows of an additive test.")
    absent = pd.Series(np.nan, index=given.index)
    words = {role: (given[name] if (name := found[role]) else absent).astype("string") for role in WORDS}
    numbers = {role: _numbers(given[name], source) if (name := found[role]) else absent for role in NUMBERS}
    allele, ref, alt = (words[role].str.upper() for role in ("allele", "ref", "alt"))
    other = words["other_allele"].str.upper().fillna(ref.mask((allele == ref).fillna(False), alt))
    columns = {
        "chromosome": chromosome_names(words["chromosome"].str.removesuffix(".0")),
        "position": numbers["position"],
        "id": words["id"],
        "allele": allele,
        "other_allele": other,
        "z": _z_scores(numbers, words["p"].str.replace(",", "."), source),
        "n": numbers["n"],
        "frequency": numbers["frequency"],
    }
    return pd.DataFrame(columns).reset_index(drop=True)


def _require_columns(roles: set[str], source: str) -> None:
    effect, size = roles & {"beta", "ratio"}, roles & {"se", "p", "minus_log10_p"}
    needs = {
        "the SNP's chromosome and position, or its id": "id" in roles or {"chromosome", "position"} <= roles,
        "the effect allele (such as A1 or effect_allele)": "allele" in roles,
        "the other allele (such as A2 or other_allele)": "other_allele" in roles or {"ref", "alt"} <= roles,
        "Z, or else BETA or OR with SE or P": "z" in roles or (effect and size),
    }
    if lacking := [need for need, met in needs.items() if not met]:
        raise kp.InputError(f"{source} has no column for {'; nor for '.join(lacking)}.")


def _numbers(column: pd.Series, source: str) -> pd.Series:
    try:
        return column.mask(column.isin([".", "NA", "nan", "-nan", "#NA"])).astype(float)
    except ValueError as error:
        raise kp.InputError(f"Column {column.name!r} of {source} must hold numbers: {error}.") from error


def _z_scores(numbers: dict[str, pd.Series], p: pd.Series, source: str) -> pd.Series:
    """The file's own z; else the slope over its error; else the z of the p-value, with the slope's sign."""
    slope = numbers["beta"].fillna(np.log(numbers["ratio"].where(numbers["ratio"] > 0)))
    z = numbers["z"].fillna(slope / numbers["se"].where(numbers["se"] > 0))
    log_p = (-np.log(10) * numbers["minus_log10_p"].abs()).fillna(_log_of(p, source))
    from_p = -np.sign(slope) * ndtri_exp(log_p - np.log(2))
    clear = from_p.abs().between(1, 5)
    if ((z / from_p)[clear] - 1).abs().median() > MOST_DISAGREEMENT:
        z = z * np.nan
    z = z.fillna(from_p)
    if lost := int(np.isinf(z).sum()):
        raise kp.InputError(
            f"{lost:,} SNPs of {source} have a p-value of 0, and no standard error to give their z. Without "
            "the strongest SNPs, loci would be misplaced."
        )
    return z


def _log_of(p: pd.Series, source: str) -> pd.Series:
    """Natural logarithms, from text, so that 1e-500 does not become 0."""
    values = _numbers(p.astype(object).where(p.notna(), np.nan), source)
    if (wrong := values.notna() & ~values.between(0, 1)).any():
        raise kp.InputError(f"Column {p.name!r} of {source} has the p-value {values[wrong].iloc[0]:g}.")
    parts = p[values < 1e-300].str.extract(r"(?i)^\s*([\d.]+)e(-\d+)\s*$").astype(float)
    with np.errstate(divide="ignore"):
        return (np.log(parts[0]) + np.log(10) * parts[1]).reindex(p.index).fillna(np.log(values))
