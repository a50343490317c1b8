import numpy as np
import pandas as pd
import pytest
from genotype_files import WRITERS

import knockoff_genetics as kg
import knockoff_plugins as kp


@pytest.fixture
def small(simulate, describe):
    X = simulate(41, 30, 3)
    X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
    return describe(X), X


@pytest.fixture(params=WRITERS)
def written(request, small, tmp_path):
    WRITERS[request.param](tmp_path / "study", small[0])
    return tmp_path / f"study{request.param}"


def test_every_format_gives_the_same_genotypes(written, small):
    genotypes, X = small
    for path in (written, written.parent / "study"):
        read = kg.read_genotypes(path)
        np.testing.assert_array_equal(read.to_frame(), X)
        pd.testing.assert_frame_equal(read.snps, genotypes.snps)
        assert read.people["id"].tolist() == genotypes.people["id"].tolist()
    for people in ([3, 9, 10, 40], [5, 6, 7, 8, 9]):
        np.testing.assert_array_equal(read.take(people=people, snps=[7, 2]).to_frame(), X[people][:, [7, 2]])


def test_a_file_that_is_cut_short_is_named(written):
    written.write_bytes(written.read_bytes()[:-45])
    with pytest.raises(kp.InputError, match=written.name):
        kg.read_genotypes(written)


@pytest.mark.parametrize(
    ("ending", "change", "message"),
    [
        (".bim", lambda lines: lines[:-1], "not of one set"),
        (".fam", lambda lines: lines[:-4], "not of one set"),
        (".bim", lambda lines: [*lines[:-1], "2 rs29 0"], "Line 30 .* too few"),
        (".bim", lambda lines: [*lines[:-1], "2 rs29 0 far A G"], "'rs29' has the position 'far'"),
        (".fam", lambda lines: [], "Cannot read"),
    ],
)
def test_a_mismatched_set_is_refused(small, bed, tmp_path, ending, change, message):
    path = bed(tmp_path / "study", small[0]).with_suffix(ending)
    path.write_text("\n".join(change(path.read_text().splitlines())))
    with pytest.raises(kp.InputError, match=message):
        kg.read_genotypes(tmp_path / "study")


def test_a_lost_person_is_noticed_though_the_size_is_right(study, bed, tmp_path):
    fam = bed(tmp_path / "study", study[0]).with_suffix(".fam")
    fam.write_text("\n".join(fam.read_text().splitlines()[1:]))
    with pytest.raises(kp.InputError, match="more people than the 601"):
        kg.read_genotypes(fam)


def test_absent_files_are_named(small, bed, tmp_path):
    with pytest.raises(kp.InputError, match="No genotypes at"):
        kg.read_genotypes(tmp_path / "study")
    bed(tmp_path / "study", small[0]).with_suffix(".fam").unlink()
    with pytest.raises(kp.InputError, match=r"needs study\.fam"):
        kg.read_genotypes(tmp_path / "study")


def test_phenotypes_keep_ids_as_text_and_know_plinks_missing_words(tmp_path):
    (path := tmp_path / "traits.txt").write_text("#FID IID y site\n1 007 1.5 a\n1 08 NA -9\n2 1e3 -9 b\n")
    table = kg.read_phenotypes(path)
    assert table.index.tolist() == [("1", "007"), ("1", "08"), ("2", "1e3")]
    assert table["y"].isna().tolist() == table["site"].isna().tolist() == [False, True, False]


def test_z_scores_agree_with_plink2(data_dir):
    folder = data_dir / "genetics" / "eur_subset"
    y = kg.read_phenotypes(folder / "EUR_subset.pheno.covars")["PHENO"]
    ours = kg.select(folder / "EUR_subset", y, region="22", ancestry=False, rng=0).snps
    both = ours.merge(kg.read_summary(folder / "gwas.PHENO.glm.linear.gz"), on="id")
    assert len(both) > 5000
    np.testing.assert_allclose(
        both["z_x"], np.where(both["allele_x"] == both["allele_y"], 1, -1) * both["z_y"], atol=1e-3
    )
