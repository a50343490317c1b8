"""Blemishes of everyday tables. Each must give the clean table's answer, or stop the run and be named."""

import numpy as np
import pandas as pd
import pytest

import knockoff_plugins as kp
from knockoff_plugins.errors import Remedy
from knockoff_plugins.inputs.dataset import make_dataset
from knockoff_plugins.inputs.identifiers import role_of
from knockoff_plugins.numerics.linalg import basis, project_out, standardise

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(400, 20)).round(3)).add_prefix("v")
Y = pd.Series(FRAME.iloc[:, :12].sum(axis=1) * 0.4 + RNG.normal(size=400), name="y")
AGE, BATCH = RNG.normal(size=400), RNG.integers(8, size=400)


def dataset(X=FRAME, y=Y, **keywords):
    return make_dataset(X, y, **{"response": "auto", **keywords})


def refusal(X=FRAME, y=Y, **keywords):
    with pytest.raises(kp.InputError) as caught:
        dataset(X, y, **keywords)
    return caught.value


def statistics(X=FRAME, y=Y, **keywords):
    return kp.knockoff_filter(X, y, rule="threshold", rng=0, **keywords).W


def unexplained(effect, covariates):
    left = standardise(effect)
    project_out(left, basis(covariates))
    return left.var()


def test_rows_that_lack_a_covariate_are_left_out():
    seen = np.arange(400) % 5 > 0
    result = kp.knockoff_filter(FRAME, Y, covariates=np.where(seen, AGE, np.nan), rule="threshold", rng=0)
    np.testing.assert_allclose(result.W, statistics(FRAME[seen], Y[seen], covariates=AGE[seen]), atol=1e-6)
    assert "Left out 80 row(s) with missing covariates" in result.notes[0]
    assert "once the covariates are taken out" in result.guarantee


@pytest.mark.parametrize(
    ("covariates", "effect"),
    [
        (np.exp(2 * AGE), AGE),
        (AGE, AGE**2),
        (BATCH, RNG.normal(size=8)[BATCH]),
        (np.arange(400) % 40, RNG.normal(size=40)[np.arange(400) % 40]),
        (np.column_stack([AGE, BATCH % 2]), AGE * (BATCH % 2)),
    ],
)
def test_a_covariate_is_adjusted_for_in_whatever_shape_it_moves_the_features(covariates, effect):
    terms = dataset(FRAME + 0.5 * standardise(effect)[:, None], covariates=covariates).covariates
    assert unexplained(effect, np.c_[covariates]) > 0.3 > 0.02 > unexplained(effect, terms)


def test_a_short_table_spends_its_few_terms_on_the_covariate_that_needs_them():
    covariates = np.column_stack([RNG.normal(size=(64, 9)), AGE[:64]])
    terms = dataset(FRAME[:64] + AGE[:64, None] ** 2, Y[:64], covariates=covariates).covariates
    assert terms.shape[1] <= 10 + 8
    assert unexplained(AGE[:64] ** 2, terms) < 0.1


def test_a_covariate_may_have_many_levels_if_they_fit_in_memory():
    subjects = [f"s{i % 250}" for i in range(400)]
    assert dataset(covariates=subjects).covariates.shape == (400, 249)
    with pytest.raises(kp.InputError, match="make 498 columns"):
        dataset(covariates={"first": subjects, "second": subjects[::-1]})
    rows = np.arange(400_000)
    with pytest.raises(kp.LimitError, match="199,999 columns"):
        dataset(np.c_[np.sin(rows)], np.cos(rows), covariates={"subject": rows // 2})


def test_covariates_as_a_mask_or_of_the_wrong_length():
    mask = [name in ("v3", "v7") for name in FRAME]
    for given in (mask, np.array(mask), pd.Series(mask, FRAME.columns)[::-1]):
        assert dataset(covariates=given).covariate_columns.tolist() == [3, 7]
    assert "400 rows, but covariates has 399" in str(refusal(covariates=BATCH[1:] % 2))
    assert "19 booleans" in str(refusal(covariates=mask[1:]))
    assert dataset(covariates=pd.Index([])).covariates is None


@pytest.mark.parametrize("y", [Y, Y > 0])
def test_copied_rows_count_once(y):
    rows = np.append(np.arange(400), RNG.integers(100, size=300))
    copied = FRAME.iloc[rows].reset_index(drop=True), y.to_numpy()[rows]
    np.testing.assert_allclose(statistics(*copied), statistics(y=y), atol=1e-6)
    assert "Left out 300 row(s) that repeat" in dataset(*copied).notes[0]
    assert len(dataset(*copied, clusters=False).X) == 700


def test_copies_are_found_among_few_coarse_columns():
    X = np.random.default_rng(0).integers(2, size=(400, 4))
    assert dataset(np.tile(X, (2, 1)), np.tile(Y, 2)).kept.sum() == 400


@pytest.mark.parametrize(
    "X",
    [
        RNG.integers(2, size=(2000, 6)),
        RNG.random((1000, 60)) < 0.02,
        RNG.integers(3, size=(12, 40))[RNG.integers(12, size=1000)],
        RNG.normal(size=(40, 10)).repeat(8, axis=0),
    ],
    ids=["few columns", "rare ones", "few haplotypes", "retested compounds"],
)
def test_rows_that_agree_by_chance_are_kept(X):
    assert dataset(X, RNG.random(len(X)) < 0.3).kept.all()


@pytest.mark.parametrize(
    ("values", "code"),
    [
        (AGE, -999),
        (RNG.integers(1, 6, 400), 9),
        (RNG.integers(18, 90, 400), -1),
        (RNG.lognormal(10, 1, 400).round(), -99),
        (RNG.integers(0, 31, 400), 99),
    ],
)
def test_a_code_for_missing_cells_stops_the_run_until_the_user_says_what_it_is(values, code):
    frame = FRAME.assign(odd=np.where(np.arange(400) % 20 == 0, code, values))
    error = refusal(frame)
    assert f"{code} looks like a code" in str(error)
    assert "'odd'" in str(error)
    (remedy,) = error.remedies
    assert np.isnan(dataset(frame, missing=remedy.value).X).sum(axis=0).tolist() == [0] * 20 + [20]
    assert not np.isnan(dataset(frame, not_missing=str(code)).X).any()


def test_real_values_that_look_like_codes_pass():
    counts = RNG.negative_binomial(0.1, 0.3, (100, 3000))
    assert np.isin(counts.max(axis=0), (7, 8, 9)).sum() > 100
    dataset(counts, Y[:100].to_numpy())
    dataset(FRAME.assign(a=RNG.choice([-1, 0, 0.3, 1], 400), b=RNG.choice([-1, -0.3, 0, 1], 400)))
    dataset(FRAME.assign(sign=RNG.choice([-1, 0, 1], 400), dose=RNG.choice([1, 3, 9], 400), top=BATCH + 92))


def test_marks_of_missing_cells_in_y_and_in_text():
    status = np.where(np.arange(400) < 9, -9, 1 + (Y > 0))
    assert "-9 looks like a code" in str(refusal(y=status))
    assert dataset(y=status, missing=-9).outcome.classes == [1, 2]
    answers = np.where(np.arange(400) < 9, "?", np.where(Y > 0, "yes", "no"))
    assert refusal(y=answers).remedies == (Remedy("missing", "?"),)
    assert dataset(y=answers, not_missing="?").outcome.kind == "multiclass"
    result = kp.knockoff_filter(FRAME, answers, missing="?")
    assert f"('no': {(Y[9:] <= 0).sum()}, 'yes': {(Y[9:] > 0).sum()})" in " ".join(str(result).split())
    broken = dataset(
        FRAME.assign(sum=np.where(Y > 0, "#NAME?", "#DIV/0!"), k=np.where(Y > 0, 0.3, 0.1 + 0.2))
    )
    assert broken.notes == ["Set aside as constant or empty: 'sum', 'k'."]


def test_one_error_names_every_fault_with_its_remedy():
    frame = FRAME.assign(
        serial=np.delete(np.arange(401), 77),
        seen=pd.date_range("2020-01-01", periods=400),
        raw=[b"\xff", b"a"] * 200,
        weight=np.where(BATCH == 0, -999, AGE),
    )
    error = refusal(frame, Y[1:])
    assert error.remedies == (
        *(Remedy("ignore", name) for name in ("serial", "seen", "raw")),
        Remedy("missing", -999),
    )
    assert "y has 399" in str(error)


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("Sl. No", np.delete(np.arange(401), 77), "id"),
        ("PID", RNG.permutation(10**5)[:400], "id"),
        ("code", [f"P{i}" for i in range(400)], "id"),
        ("seen", ["2021-03-04", "2021-03-05"] * 200, "date"),
        ("remark", ["none"] * 100 + [f"called back {i}" for i in range(300)], "text"),
        ("patient_no", np.arange(400) % 90, "repeated id"),
        ("code", [f"P{i % 250}" for i in range(400)], "repeated id"),
        ("arm_id", BATCH % 3, None),
        ("acid", RNG.integers(300, size=400), None),
        ("income", RNG.permutation(10**5)[:400], None),
        ("age", np.sort(RNG.integers(18, 90, 400)), None),
    ],
)
def test_ids_dates_and_free_text_are_told_from_features(name, values, role):
    assert role_of(name, pd.Series(values)) == role


def test_a_column_without_a_group_stands_alone():
    labels = pd.Series({"v19": "pair", "v18": "pair"}).reindex(FRAME.columns[::-1])
    for groups in (labels, labels.to_dict(), pd.concat([labels, pd.Series({"other": "pair"})])):
        assert dataset(groups=groups).units.tolist() == [*range(19), 18]


def test_a_covariance_and_a_mean_are_matched_by_name():
    frame = FRAME * np.arange(1, 21) + np.arange(20)
    moments = {"covariance": frame.cov(), "mean": frame.mean()}
    by_position = {name: values.to_numpy() for name, values in moments.items()}
    reversed_ = {"covariance": frame.cov().iloc[::-1, ::-1], "mean": frame.mean()[::-1]}
    drawn = [
        kp.sample_knockoffs(frame, sampler_options=each, covariates="v5", rng=0)
        for each in (by_position, reversed_)
    ]
    pd.testing.assert_frame_equal(drawn[0].X_tilde, drawn[1].X_tilde)
    assert kp.diagnose(drawn[1].X, drawn[1].X_tilde, rng=0).names == list(frame)
    with pytest.raises(kp.InputError, match="lacks 'v0'"):
        kp.sample_knockoffs(frame, sampler_options={"covariance": frame.cov().iloc[1:, 1:]})


def test_rows_in_another_order_are_matched_by_label():
    beside = {
        "covariates": pd.Series(AGE),
        "weights": pd.Series(BATCH + 1),
        "clusters": pd.Series(np.arange(400) // 4),
    }
    order = RNG.permutation(400)
    plain, shuffled = (
        dataset(**beside),
        dataset(y=Y[order], **{key: each[order] for key, each in beside.items()}),
    )
    for name in beside:
        np.testing.assert_array_equal(getattr(shuffled, name), getattr(plain, name))
    np.testing.assert_array_equal(shuffled.outcome.values, Y)


def test_indicators_of_classes_are_no_survival_response():
    outcome = dataset(y=pd.get_dummies(np.where(Y > 0, "sick", "healthy"))).outcome
    assert (outcome.kind, outcome.classes) == ("binary", ["healthy", "sick"])
    np.testing.assert_array_equal(outcome.values, Y > 0)
    assert "only 0 and 1" in str(refusal(y=np.column_stack([Y > 0, AGE > 0])))


@pytest.mark.parametrize("parts", [np.arange(40, 110), np.array([3, 50, 51, 120, 170, 199])])
@pytest.mark.parametrize("place", [0, 110, 200])
def test_a_total_is_found_in_a_wide_table(parts, place):
    X = np.random.default_rng(0).normal(size=(80, 200))
    data = dataset(np.insert(X, place, X[:, parts].sum(axis=1), axis=1), Y[:80].to_numpy())
    assert list(data.redundant) == [place]
    assert np.count_nonzero(data.units == data.units[place]) == len(parts) + 1


def test_a_total_is_found_despite_missing_cells():
    frame = FRAME.assign(v0=FRAME.v0.mask(BATCH == 0))
    assert dataset(frame.assign(total=frame.v0 + frame.v1)).redundant[20][0].tolist() == [0, 1]


def test_exact_relations_do_not_chain_a_table_into_one_group():
    subscales = {f"scale{k}": FRAME.iloc[:, 5 * k : 5 * k + 5].sum(axis=1) for k in range(4)}
    data = dataset(pd.DataFrame({"total": FRAME.sum(axis=1)}).join(FRAME).assign(**subscales))
    assert data.units.tolist() == [-1, *range(20), -1, -1, -1, -1]
    # Ten SNPs each have a twin that differs in the same animal.
    snps = RNG.integers(2, size=(400, 10))
    twins = snps + (np.arange(400) == 7)[:, None]
    assert dataset(np.hstack([snps, twins])).units[[1, 5, 11, 15]].tolist() == [1, 5, 1, 5]


def test_a_table_that_is_one_group_says_so():
    X = FRAME.to_numpy()[:, :5]
    text = str(kp.knockoff_filter(np.hstack([X, X @ RNG.normal(size=(5, 5))]), Y, copies=10, rng=0))
    assert "10 columns in 1 group," in text
    assert "features" not in text.splitlines()[0]
