"""Writes genotypes in each format that can be read, for the timings and the tests."""

import gzip

import numpy as np


def write_bed(prefix, genotypes):
    """By PLINK's own description of the format, and with nothing from the plugin's packing."""
    codes = np.select([genotypes.calls() == count for count in (2, 1, 0)], [0, 2, 3], 1)
    codes = np.pad(codes, [(0, 0), (0, -codes.shape[1] % 4)]).reshape(len(codes), -1, 4)
    prefix.with_suffix(".bed").write_bytes(b"\x6c\x1b\x01" + (codes @ [1, 4, 16, 64]).astype("u1").tobytes())
    bim = genotypes.snps.assign(cM=0)[["chromosome", "id", "cM", "position", "allele", "other_allele"]]
    fam = genotypes.people[["family", "id"]].assign(PAT=0, MAT=0, SEX=1, PHENO=-9)
    for table, ending in ((bim, ".bim"), (fam, ".fam")):
        table.to_csv(prefix.with_suffix(ending), sep="\t", header=False, index=False)
    return prefix


def write_pgen(prefix, genotypes):
    import pgenlib

    with pgenlib.PgenWriter(
        bytes(prefix.with_suffix(".pgen")), *genotypes.shape, nonref_flags=False
    ) as writer:
        writer.append_biallelic_batch(genotypes.calls())
    rows = [f"chr{s.chromosome}\t{s.position}\t{s.id}\tG\tA\n" for s in genotypes.snps.itertuples()]
    prefix.with_suffix(".pvar").write_text("##source=test\n#CHROM\tPOS\tID\tREF\tALT\n" + "".join(rows))
    prefix.with_suffix(".psam").write_text(
        "#IID\tSEX\n" + "".join(f"{i}\tNA\n" for i in genotypes.people["id"])
    )


def write_vcf(prefix, genotypes):
    words = {0: "0/0", 1: "0|1", 2: "1/1", -9: "./."}
    lines = ["##fileformat=VCFv4.2", *map("##contig=<ID={}>".format, genotypes.snps["chromosome"].unique())]
    lines.append('##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">')
    lines.append(
        "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *genotypes.people["id"]])
    )
    for s, calls in zip(genotypes.snps.itertuples(), genotypes.calls(), strict=True):
        lines.append(
            "\t".join([f"{s.chromosome}\t{s.position}\t{s.id}\tG\tA\t.\t.\t.\tGT", *map(words.get, calls)])
        )
    prefix.with_suffix(".vcf.gz").write_bytes(gzip.compress("\n".join([*lines, ""]).encode()))


def write_bgen(prefix, genotypes):
    import bgen

    ids = genotypes.people["id"].tolist()
    with bgen.BgenWriter(str(prefix.with_suffix(".bgen")), len(ids), samples=ids) as writer:
        for s, calls in zip(genotypes.snps.itertuples(), genotypes.calls(), strict=True):
            chances = np.where(calls[:, None] < 0, np.nan, calls[:, None] == np.arange(3))
            writer.add_variant(s.id, s.id, s.chromosome, s.position, ["G", "A"], chances)


WRITERS = {".bed": write_bed, ".pgen": write_pgen, ".vcf.gz": write_vcf, ".bgen": write_bgen}
