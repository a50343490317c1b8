import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import knockoff_genetics as kg
import knockoff_plugins as kp
from knockoff_genetics.mapping import kinship, regions
from knockoff_genetics.mapping.mixed import Response
from knockoff_genetics.mapping.tails import randomised_p_value
from knockoff_plugins.cli import main


def leads(loci):
    return dict(zip(loci.to_frame()["lead"], loci.to_frame()["direction"], strict=True))


def false_share(loci, causal):
    return np.mean([not causal & set(snps) for snps in loci.to_frame()["snps"]] or [0])


def test_loci_are_narrow_and_have_their_directions(study):
    genotypes, _, y = study
    loci = kg.select(genotypes, y, rng=0)
    table = loci.to_frame()
    assert leads(loci) == {"rs20": 1, "rs150": -1}
    assert table["chromosome"].tolist() == ["1", "2"]
    assert table["size"].max() <= 3
    assert (table["start"] <= table["position"]).all()
    assert (table["position"] <= table["end"]).all()
    pd.testing.assert_frame_equal(
        kg.select(genotypes, y, **loci.settings, n_jobs=1).candidates, loci.candidates
    )


def test_copies_share_a_locus_but_never_across_chromosomes(study, describe):
    _, X, y = study
    X = X.copy()
    X[:, 23] = 2 - X[:, 20]
    X[:, 99] = X[:, 150]
    table = kg.select(describe(X), y, rng=0).to_frame()
    assert {"rs20", "rs23"} <= set(table["snps"][0])
    assert not any({"rs99", "rs150"} <= set(snps) for snps in table["snps"])


def test_a_handful_of_snps_a_trait_without_noise_and_named_classes(study):
    genotypes, X, y = study
    assert leads(kg.select(genotypes.take(snps=[20, 21]), y, rng=0)) == {"rs20": 1}
    assert leads(kg.select(genotypes, X[:, 20] - X[:, 150], rng=0)) == {"rs20": 1, "rs150": -1}
    assert leads(kg.select(genotypes, np.where(y > 0, "case", "control"), rng=0))["rs20"] == 1


def test_the_fdr_holds_by_locus(study):
    genotypes, X, _ = study
    shares, found = [], []
    for seed in range(15):
        rng = np.random.default_rng(seed)
        causal = rng.choice(200, 6, replace=False)
        loci = kg.select(
            genotypes, X[:, causal] @ rng.choice([-0.45, 0.45], 6) + rng.normal(size=602), rng=seed
        )
        shares.append(false_share(loci, {f"rs{j}" for j in causal}))
        found.append(len(loci))
    assert np.mean(shares) <= 0.1
    assert np.mean(found) >= 3


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("most_in_full", [4000, 100])
def test_a_trait_that_follows_population_gives_no_locus(
    simulate, describe, monkeypatch, binary, most_in_full
):
    monkeypatch.setattr(kinship, "MOST_PEOPLE_IN_FULL", most_in_full)
    genotypes = describe(np.vstack([simulate(250, 400, 1, tilt=0.8), simulate(250, 400, 2, tilt=-0.8)]))
    y = np.repeat([0, 1.5], 250) + np.random.default_rng(0).normal(size=500)
    y = y > 1.5 if binary else y
    assert len(kg.select(genotypes, y, rng=0)) == 0
    assert kg.select(genotypes, y, ancestry=False, rng=0).snps["z"].abs().max() > 6


def test_a_trait_that_families_share_gives_few_loci(simulate, describe):
    rng, parents = np.random.default_rng(0), simulate(80, 300, 7)
    # Each stretch of 30 SNPs comes whole from one of a family's two parents.
    chosen = 2 * (np.arange(600) // 15)[:, None] + rng.integers(2, size=(600, 10)).repeat(30, axis=1)
    genotypes = describe(parents[chosen, np.arange(300)])
    traits = [rng.normal(size=40).repeat(15) + rng.normal(size=600) for _ in range(10)]
    assert sum(len(kg.select(genotypes, y, rng=0)) > 0 for y in traits) <= 2
    assert sum(len(kg.select(genotypes, y, ancestry=False, rng=0)) > 0 for y in traits[:4]) >= 3


def test_marginal_z_is_least_squares_t(study):
    genotypes, X, y = study
    age = np.random.default_rng(5).normal(size=602) + X[:, 3]
    z = kg.select(genotypes, y, age, ancestry=False, rng=0).snps["z"]
    for j in (3, 20, 77):
        design = np.column_stack([X[:, j], age, np.ones(602)])
        slopes, squares = np.linalg.lstsq(design, y)[:2]
        error = np.sqrt(squares[0] / 599 * np.linalg.inv(design.T @ design)[0, 0])
        assert z[j] == pytest.approx(slopes[0] / error, abs=1e-3)


def test_the_tail_of_a_rare_allele_beside_few_cases_is_the_resampled_one():
    rng, n = np.random.default_rng(0), 1000
    calls, pull = np.repeat([1, 0], [20, 980]), rng.permutation(np.repeat([0.97, -0.03], [30, 970]))
    response = Response(pull, np.full((1, n), n**-0.5), np.ones(n))
    scores = 0.97 * rng.binomial(60, 0.01, 10**6) - 0.03 * rng.binomial(1940, 0.01, 10**6)
    resampled = np.mean(np.abs(scores) > 5 * scores.std())
    assert resampled > 500 * stats.norm.sf(5)
    assert 0.5 < randomised_p_value(5, 1, calls, pull, response) / resampled < 2


def test_people_join_by_id_and_filters_are_counted(study, describe):
    _, X, y = study
    X = X.copy()
    X[:, 0], X[:100, 1], X[:, 2] = 1, np.nan, np.arange(602) == 50
    genotypes = describe(X)
    genotypes.snps.loc[3, "position"] = -9
    trait = pd.Series(np.where(np.arange(602) < 5, -9, y), genotypes.people["id"]).iloc[:590][::-1]
    loci = kg.select(genotypes, pd.concat([trait, pd.Series({"stranger": 1.0})]), region="chr1", rng=0)
    assert leads(loci) == {"rs20": 1}
    assert list(loci.left_out.values()) == [1, 100, 1, 1, 1]
    assert loci.notes[:2] == [
        "1 ids of the trait have no genotypes.",
        "People left out: 17 without the trait.",
    ]


@pytest.mark.parametrize("as_in_vcf", [False, True])
def test_families_tell_repeated_ids_apart(study, as_in_vcf):
    genotypes, _, y = study
    ids = pd.DataFrame({"family": np.arange(602) // 2, "id": np.arange(602) % 2}).astype(str)
    people = ids.assign(id=ids["family"] + "_" + ids["id"]) if as_in_vcf else ids
    trait = pd.Series(y, pd.MultiIndex.from_frame(ids))[::-1]
    assert leads(kg.select(replace(genotypes, people=people), trait, rng=0)) == {"rs20": 1, "rs150": -1}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda y: {"y": y[:-1]}, "601 rows of the trait"),
        (lambda y: {"y": pd.Series(y, [f"q{i}" for i in range(602)])}, "No id of the trait"),
        (lambda y: {"y": pd.Series(y, [f"p{i // 2}" for i in range(602)])}, "repeated in the trait"),
        (lambda y: {"y": 0 * y}, "same trait"),
        (lambda y: {"y": ["high", *y[1:]]}, "holds 'high'"),
        (lambda y: {"y": y, "covariates": 2 * y}, "determine the trait"),
        (lambda y: {"y": y, "region": "3"}, "Unknown chromosome"),
        (lambda y: {"y": y, "region": "1:5"}, "A region looks like"),
        (lambda y: {"y": y, "maf": 0.6}, "maf must be"),
        (lambda y: {"y": y, "locus_size": 5}, "Only the method hmm"),
    ],
)
def test_bad_input_is_named(study, change, message):
    with pytest.raises(kp.InputError, match=message):
        kg.select(study[0], **change(study[2]))


def test_a_crowded_region_is_split_without_overlap(monkeypatch):
    monkeypatch.setattr(regions, "MOST_SNPS", 25)
    chain = [
        regions.Partners(lead, np.arange(lead - 10, lead + 11), np.full(21, 0.9)) for lead in (10, 12, 30, 99)
    ]
    found = regions.regions_of(chain)
    assert [(each.leads.tolist(), each.split) for each in found] == [
        ([10, 12], True),
        ([30], True),
        ([99], False),
    ]
    assert np.concatenate([each.snps for each in found]).tolist() == [*range(41), *range(89, 110)]


def test_hmm_knockoffs_select_groups_of_adjacent_snps(study):
    genotypes, X, _ = study
    rng, causal = np.random.default_rng(0), np.arange(5, 200, 13)
    y = X[:, causal] @ rng.choice([-1, 1], len(causal)) + rng.normal(size=602)
    loci = kg.select(genotypes, y, method="hmm", locus_size=8, rng=0)
    table = loci.to_frame()
    assert len(table) >= 10
    assert false_share(loci, {f"rs{j}" for j in causal}) <= 0.25
    assert (table["end"] - table["start"] == 1000 * (table["size"] - 1)).all()
    assert table["size"].max() <= 8


def test_a_cluster_gives_the_same_loci(study, bed, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("knockoff_genetics.genotypes.WINDOW_CALLS", 602 * 70)
    prefix, y = bed(tmp_path / "study", study[0]), study[2]
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="inproc", dashboard_address=None
    ) as cluster:
        with kp.toolkit.on_cluster(cluster.scheduler_address):
            far = kg.select(prefix, y, rng=0)
        assert cluster.workers[0].state.executed_count > 6
    pd.testing.assert_frame_equal(far.candidates, kg.select(prefix, y, rng=0).candidates)


def test_the_command_writes_the_table_the_plot_and_the_report(study, bed, tmp_path, capsys, monkeypatch):
    genotypes, _, y = study
    monkeypatch.chdir(tmp_path)
    bim = bed(tmp_path / "study", genotypes).with_suffix(".bim")
    bim.write_text(bim.read_text().replace("rs20\t", "=<b>$x$\t"))
    status = np.where(np.arange(602) < 7, 0, 1 + (y > 0))
    noise = np.random.default_rng(0).normal(size=602)
    traits = pd.DataFrame(
        {
            "FID": 0,
            "IID": genotypes.people["id"],
            "sick": status,
            "noise": noise,
            "site": 1 + np.arange(602) % 3,
        }
    )
    traits[::-1].to_csv("traits.txt", sep=" ", index=False)
    command = ["gwas", "--genotypes", "study", "--phenotypes", "traits.txt", "--seed", "0"]
    assert main([*command, "--target", "sick", "--categorical", "site", "--out", "sick"]) == 0
    assert "0 is missing (7 people)" in capsys.readouterr().out
    table = pd.read_csv("sick.loci.tsv", sep="\t")
    assert table[["lead", "direction"]].values.tolist()[:2] == [["'=<b>$x$", 1], ["rs150", -1]]
    assert set(json.loads(table["run"][0])["input_sha256"]) == {
        "study.bed",
        "study.bim",
        "study.fam",
        "traits.txt",
    }
    page = (tmp_path / "sick.html").read_text("utf-8")
    assert "=&lt;b&gt;$x$" in page
    assert "<b>$" not in page
    assert (tmp_path / "sick.manhattan.png").stat().st_size > 10_000
    assert main([*command, "--target", "noise", "--fdr", "1e-4", "--out", "noise"]) == 0
    assert pd.read_csv("noise.loci.tsv", sep="\t").empty
    assert main([*command, "--target", "sik"]) == 1
    assert "Did you mean 'sick'" in capsys.readouterr().err
