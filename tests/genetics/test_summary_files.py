import numpy as np
import pandas as pd
import pytest
from scipy import stats

import knockoff_genetics as kg
import knockoff_plugins as kp
from knockoff_genetics.files import panel as panel_file
from knockoff_genetics.harmonise import harmonise
from knockoff_plugins.cli import main


def statistics(genotypes, X, y):
    fits = [stats.linregress(x, y) for x in X.T]
    columns = {"beta": [fit.slope for fit in fits], "se": [fit.stderr for fit in fits]}
    table = genotypes.snps.assign(**columns, frequency=X.mean(axis=0) / 2, n=len(y))
    return table.assign(
        z=table["beta"] / table["se"], p=2 * stats.norm.sf(np.abs(table["beta"] / table["se"]))
    )


@pytest.fixture(scope="module")
def table(study):
    return statistics(*study)


@pytest.fixture(scope="module")
def panel(simulate, describe):
    return kg.prepare_panel(describe(simulate(1501, 200, 9)))


def as_plink2(t):
    added = {"#CHROM": t.chromosome, "POS": t.position, "ID": t.id, "REF": "A", "ALT": "G", "A1": "A"}
    rows = pd.DataFrame(
        added | {"TEST": "ADD", "OBS_CT": t.n, "OR": np.exp(t.beta), "LOG(OR)_SE": t.se, "P": t.p}
    )
    return pd.concat([rows, rows.assign(TEST="AGE", OR=9.0)]), "\t"


def as_regenie(t):
    added = {"CHROM": t.chromosome, "GENPOS": t.position, "ID": t.id, "ALLELE0": "G", "ALLELE1": "A"}
    rest = {"A1FREQ": t.frequency, "N": t.n, "TEST": "ADD", "BETA": t.beta, "SE": t.se}
    return pd.DataFrame(added | rest | {"LOG10P": -np.log10(t.p), "EXTRA": "NA"}), " "


def as_bolt(t):
    added = {
        "SNP": t.id,
        "CHR": t.chromosome,
        "BP": t.position,
        "GENPOS": 0.1,
        "ALLELE1": "A",
        "ALLELE0": "G",
    }
    return pd.DataFrame(added | {"BETA": t.beta, "SE": t.se, "P_BOLT_LMM_INF": t.p}), "\t"


def as_catalog(t):
    added = {"chromosome": t.chromosome, "base_pair_location": t.position, "effect_allele": "a"}
    return pd.DataFrame(
        added | {"other_allele": "g", "beta": t.beta, "standard_error": "NA", "p_value": t.p}
    ), "\t"


@pytest.mark.parametrize("form", [as_plink2, as_regenie, as_bolt, as_catalog])
@pytest.mark.parametrize("name", ["study.glm.linear", "study.txt.gz"])
def test_each_programs_file_gives_the_same_z(table, tmp_path, form, name):
    rows, separator = form(table)
    rows.to_csv(tmp_path / name, sep=separator, index=False)
    read = kg.read_summary(tmp_path / name)
    np.testing.assert_allclose(read["z"], table["z"], atol=1e-6)
    for column in ("chromosome", "position", "allele", "other_allele"):
        assert read[column].tolist() == table[column].tolist()


def test_a_p_value_that_underflows_gives_its_z(tmp_path):
    (path := tmp_path / "study.tsv").write_text(
        "SNP A1 A2 BETA P\na T C -1 2.5E-500\nb T C 1 0.05\nc T C NA NA\n"
    )
    z = kg.read_summary(path)["z"]
    assert (stats.norm.logsf(-z[0]) + np.log(2)) / np.log(10) == pytest.approx(np.log10(2.5) - 500)
    assert z[1] == pytest.approx(1.96, abs=1e-3)
    assert np.isnan(z[2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SNP A1 A2 BETA P\na T C 1 0\nb T C 1 0.5\n", "p-value of 0"),
        ("SNP A1 A2 BETA P\na T C 1 7.3\nb T C 1 0.5\n", "has the p-value 7.3"),
        ("SNP A1 A2 BETA SE\na T C big 1\nb T C 1 0.5\n", "'BETA' .* must hold numbers"),
        ("SNP A1 BETA\na T 1\nb T 2\n", "other allele.*nor for Z"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    (path := tmp_path / "study.tsv").write_text(text)
    with pytest.raises(kp.InputError, match=message):
        kg.read_summary(path)


def test_alleles_are_harmonised_and_the_rest_counted():
    cases = [  # the study's alleles and frequency; the panel's alleles; z for the panel's allele
        ("AG", 0.2, "AG", 1),
        ("GA", 0.8, "AG", -1),
        ("TC", 0.2, "AG", 1),
        ("CT", 0.8, "AG", -1),
        ("AT", 0.8, "AT", -1),
        ("AT", 0.45, "AT", None),
        ("AC", 0.2, "AG", None),
        ("AG", 0.6, "AG", None),
    ]
    sites = pd.DataFrame({"chromosome": "1", "position": np.arange(8), "id": list("abcdefgh")})

    def alleles(k):
        return sites.assign(
            allele=[case[k][0] for case in cases], other_allele=[case[k][1] for case in cases]
        )

    study = alleles(0).assign(frequency=[case[1] for case in cases], z=1.0, n=100)
    for shift in (0, 5000):
        matched = harmonise(
            study.assign(position=study["position"] + shift), alleles(2).assign(frequency=0.2), None
        )
        assert matched.z.tolist() == [case[3] for case in cases[:5]]
        assert list(matched.left_out.values()) == [1, 1, 1]
        assert any("matched by id" in note for note in matched.notes) == bool(shift)


def test_loci_survive_a_flipped_allele(table, panel):
    strongest = table["z"].drop([20, 150]).abs().idxmax()
    flipped = table.assign(z=table["z"] * np.where(table.index == strongest, -1, 1))
    loci = kg.select_summary(flipped.sample(frac=1, random_state=0), panel, rng=0)
    assert loci.to_frame()[["lead", "direction"]].values.tolist() == [["rs20", 1], ["rs150", -1]]
    assert any(f"rs{strongest} look flipped" in note for note in loci.notes)


def test_dependent_regions_are_fitted_together_or_refused(simulate, describe, monkeypatch):
    X = np.vstack([simulate(300, 200, 1, tilt=0.9), simulate(300, 200, 2, tilt=-0.9)])
    y = np.repeat([0, 2], 300) + np.random.default_rng(0).normal(size=600)
    together = kg.select_summary(statistics(describe(X), X, y), describe(X), rng=0)
    assert any("fitted together" in note for note in together.notes)
    assert len(together) == 0
    monkeypatch.setattr("knockoff_genetics.from_summary.MOST_SNPS", 50)
    with pytest.raises(kp.InputError, match="regions are dependent"):
        kg.select_summary(statistics(describe(X), X, y), describe(X))


def test_a_saved_panel_gives_the_same_loci(table, panel, tmp_path, monkeypatch):
    panel.save(path := tmp_path / "people.panel")
    expected = kg.select_summary(table, panel, rng=0).candidates
    pd.testing.assert_frame_equal(kg.select_summary(table, path, rng=0).candidates, expected)
    (cut := tmp_path / "cut.panel").write_bytes(path.read_bytes()[:-100])
    with pytest.raises(kp.InputError, match="cut short or damaged"):
        kg.prepare_panel(cut)
    monkeypatch.setattr(panel_file, "VERSION", 2)
    with pytest.raises(kp.InputError, match="panel of version 1"):
        kg.prepare_panel(path)


def test_the_command_saves_a_panel_and_uses_it(table, panel, bed, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    bed(tmp_path / "people", panel.genotypes)
    as_bolt(table)[0].to_csv("bolt.stats.gz", sep="\t", index=False)
    assert main(["gwas", "--reference", "people", "--save-panel", "people.bed"]) == 1
    assert main(["gwas", "--reference", "people", "--save-panel", "people.panel"]) == 0
    command = ["gwas", "--summary", "bolt.stats.gz", "--reference", "people.panel", "-o", "loci.csv"]
    assert main(command) == 1
    assert "--n VALUE" in capsys.readouterr().err
    assert main([*command, "--n", "602", "--seed", "0"]) == 0
    assert pd.read_csv("loci.csv")["lead"].tolist() == ["rs20", "rs150"]
