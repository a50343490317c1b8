"""``knockoffs gwas``: loci from genotypes, or from summary statistics and a reference panel."""

from __future__ import annotations

import argparse
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import knockoff_genetics as kg
import knockoff_plugins as kp
from knockoff_plugins.cli import data

if TYPE_CHECKING:
    import pandas as pd

EXAMPLES = """examples:
  knockoffs gwas --genotypes study --phenotypes traits.txt --target height --out height
  knockoffs gwas --reference 1000g --save-panel 1000g.panel
  knockoffs gwas --summary height.glm.linear.gz --reference 1000g.panel --out height"""
OF_GENOTYPES = (
    "phenotypes",
    "target",
    "covariate_file",
    "covariates",
    "categorical",
    "method",
    "locus_size",
    "no_ancestry",
)
OF_SUMMARY = ("summary", "n", "save_panel")
# The files that --out names, by the flag that each stands for.
ENDINGS = {"output": ".loci.tsv", "plot": ".manhattan.png", "report": ".html"}
RECORDED = ("data", "guarantee", "left_out", "notes", "explanation")


def run(argv: list[str]) -> int:
    """Select loci, print them, and write the files asked for."""
    args = _arguments(argv)
    from .files.formats import file_set
    from .manhattan import SIZE

    named = (args.phenotypes, args.covariate_file, args.summary)
    inputs = [*file_set(args.genotypes or args.reference), *filter(None, named)]
    data.check_writable([args.output, args.plot, args.report, args.save_panel], inputs)
    with kp.toolkit.on_cluster(args.scheduler) if args.scheduler else nullcontext():
        loci = _from_genotypes(args) if args.genotypes else _from_summary(args)
    if loci is not None:
        record = data.run_record(["gwas", *argv], loci.settings["rng"], loci.settings, inputs)
        record |= {name: getattr(loci, name) for name in RECORDED}
        table = loci.to_frame()
        page = (args.report, lambda: loci.to_html(record["command"]))

        def draw(ax: Any) -> None:
            ax.figure.set_size_inches(SIZE)
            loci.plot(ax)

        data.deliver(args, str(loci), table.assign(snps=table["snps"].map(" ".join)), record, draw, page)
    return 0


def _given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def _from_genotypes(args: argparse.Namespace) -> kg.Loci:
    from .files.phenotypes import case_control

    genotypes = kg.read_genotypes(args.genotypes)
    own = genotypes.people.drop(columns=["family", "id", "PAT", "MAT"], errors="ignore")
    traits, notes = kg.read_phenotypes(args.phenotypes) if args.phenotypes else own, list[str]()
    target = data.find_column("--target", args.target, list(traits))
    loci = kg.select(
        genotypes,
        case_control(traits[target], notes),
        _covariates(args, traits.drop(columns=target)),
        ancestry=not args.no_ancestry,
        rng=args.seed,
        n_jobs=args.jobs,
        **_given(args, "fdr", "method", "locus_size", "maf", "max_missing", "region"),
    )
    loci.notes[:0] = notes
    return loci


def _covariates(args: argparse.Namespace, traits: pd.DataFrame) -> pd.DataFrame | None:
    """The named columns of the covariate file or else of the phenotypes; all of a file if none is named."""
    if not (args.covariate_file or args.covariates or args.categorical):
        return None
    table = kg.read_phenotypes(args.covariate_file) if args.covariate_file else traits
    named = data.match_columns("--covariates", args.covariates or [], list(table))
    labels = data.match_columns("--categorical", args.categorical or [], list(table))
    table = table[list(dict.fromkeys(named + labels))] if named or not args.covariate_file else table
    return table.assign(**{name: table[name].mask(table[name] == -9).astype("category") for name in labels})


def _from_summary(args: argparse.Namespace) -> kg.Loci | None:
    from .files.panel import is_panel

    filters = _given(args, "maf", "max_missing")
    if filters and is_panel(args.reference):
        raise kp.InputError("A saved panel is already filtered. Give --maf and --max-missing when saving it.")
    summary = kg.read_summary(args.summary) if args.summary else None
    panel = kg.prepare_panel(args.reference, n_jobs=args.jobs, **filters)
    if args.save_panel:
        panel.save(args.save_panel)
    if summary is None:
        print("Saved a panel of {:,} people at {:,} SNPs.".format(*panel.genotypes.shape))
        return None
    return kg.select_summary(
        summary, panel, rng=args.seed, n_jobs=args.jobs, **_given(args, "n", "fdr", "region")
    )


def _arguments(argv: list[str]) -> argparse.Namespace:
    parser = _parser()
    args = parser.parse_args(argv)
    source, others = ("--genotypes", OF_SUMMARY) if args.genotypes else ("--reference", OF_GENOTYPES)
    for name in _given(args, *others):
        parser.error(f"--{name.replace('_', '-')} does not go with {source}")
    if args.genotypes and not args.target:
        parser.error("--genotypes needs --target, such as PHENO1 for the first trait of the .fam file")
    if args.reference and not (args.summary or args.save_panel):
        parser.error("--reference needs --summary or --save-panel")
    for name, ending in ENDINGS.items():
        if args.out and not getattr(args, name):
            setattr(args, name, Path(args.out + ending))
    return args


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="knockoffs gwas",
        usage="%(prog)s (--genotypes PREFIX --target NAME | --summary FILE --reference PREFIX) [options]",
        description="Find the loci that affect a trait, with the false discovery rate under control.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--genotypes", type=Path, metavar="PREFIX", help="the study's PLINK 1 or 2, VCF or BGEN files")
    add("--reference", type=Path, metavar="PREFIX", help="a panel's genotypes, or a saved panel")
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add = parser.add_argument_group("with --genotypes").add_argument
    add("--phenotypes", type=Path, metavar="FILE", help="traits by id (default: those of .fam or .psam)")
    add("-t", "--target", metavar="NAME", help="the trait")
    add("--covariates", **many, metavar="NAME", help="columns to adjust for; patterns like 'PC*' work")
    add("--covariate-file", type=Path, metavar="FILE", help="take them from here: all, if none is named")
    add("--categorical", **many, metavar="NAME", help="covariates that are labels, though numbers")
    add("--method", metavar="NAME", help="crt (the default), or hmm for knockoffs")
    add("--locus-size", type=int, metavar="N", help="for hmm: the most SNPs in a locus (default: 20)")
    add("--no-ancestry", action="store_true", default=None, help="use no components and no mixed model")
    add = parser.add_argument_group("with --reference").add_argument
    add("--summary", type=Path, metavar="FILE", help="of plink2, REGENIE, BOLT-LMM or the GWAS Catalog")
    add("--n", type=int, metavar="N", help="the study's size, if the file does not give it")
    add("--save-panel", type=Path, metavar="FILE", help="write the prepared panel, for later runs")
    add = parser.add_argument_group("selection").add_argument
    add("-q", "--fdr", type=float, metavar="Q", help="the target FDR (default: 0.1)")
    add("--maf", type=float, metavar="F", help="the least minor allele frequency (default: 0.01)")
    add("--max-missing", type=float, metavar="F", help="the largest share of missing calls (default: 0.1)")
    add("--region", **many, metavar="REGION", help="such as 17, or 17:30000000-40000000")
    add("--seed", type=int, metavar="N", help="repeats a run (default: a new one, reported)")
    add("--jobs", type=int, metavar="N", help="the number of cores (default: all)")
    add("--scheduler", metavar="ADDRESS", help="send the windows to this Dask cluster")
    add = data.add_output_arguments(parser)
    add("--report", type=data.ending_in(["html"]), metavar="FILE", help="write a report: .html")
    add("--out", metavar="PREFIX", help=f"write all three: {', '.join(ENDINGS.values())}")
    return parser
