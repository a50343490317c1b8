"""Clusters, weights, further responses and compositions, as far as the data set."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter

import knockoff_plugins as kp
from knockoff_plugins.checking.planting import SCENARIOS, plant
from knockoff_plugins.errors import Remedy
from knockoff_plugins.inputs.dataset import make_dataset

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(400, 30))).add_prefix("v")
SIGNAL = 0.4 * X.iloc[:, :12].sum(axis=1).to_numpy()
Y = SIGNAL + RNG.normal(size=400)
SUBJECT = np.arange(400) // 5
VISITS = X + RNG.normal(size=(80, 30))[SUBJECT]
VISITS_Y = (
    0.4 * VISITS.iloc[:, :12].sum(axis=1).to_numpy() + RNG.normal(size=80)[SUBJECT] + RNG.normal(size=400)
)
TIME = RNG.exponential(size=400)


def dataset(X=X, y=Y, **keywords):
    return make_dataset(X, y, **{"response": "auto", **keywords})


def test_clusters_by_name_by_value_and_within_strata():
    frame = X.assign(who=[f"s{i}" for i in SUBJECT], stratum=SUBJECT // 2, unit=SUBJECT % 2)
    for clusters in ("who", frame.who, SUBJECT.tolist(), ["stratum", "unit"], frame[["stratum", "unit"]]):
        shown = frame[[*X, *np.ravel(clusters)]] if len(clusters) < 400 else X
        data = dataset(shown, clusters=clusters)
        np.testing.assert_array_equal(data.clusters, SUBJECT)
        assert data.X.shape == (400, 30)


def test_clusters_that_are_too_few_or_too_large_are_adjusted_for_instead():
    data = dataset(X.assign(size=SUBJECT // 10 * 1.5), clusters=SUBJECT // 10)
    assert (data.clusters, data.covariates.shape[1], data.units[30]) == (None, 8, -1)
    assert "too few clusters" in data.notes[0]
    data = dataset(clusters=np.maximum(SUBJECT, 39))
    np.testing.assert_array_equal(data.covariates[:, 0], SUBJECT < 40)
    assert data.clusters.max() + 1 == 200 + 40


def test_an_id_with_repeats_gives_the_clusters_unless_the_rows_are_declared_independent():
    frame = VISITS.assign(patient_id=SUBJECT).sample(frac=1, random_state=0)
    data = dataset(frame, VISITS_Y[frame.index])
    np.testing.assert_array_equal(data.clusters, pd.factorize(frame.patient_id)[0])
    assert data.units[30] == -1
    with pytest.raises(kp.InputError, match=r"'patient_id' is an id with repeats.*does not support clusters"):
        kp.knockoff_filter(frame, VISITS_Y[frame.index], rule="threshold")
    assert dataset(frame, VISITS_Y[frame.index], clusters=False).clusters is None


def kept_together(clusters):
    return np.mean([len(set(clusters[each == SUBJECT])) == 1 for each in range(80)])


def test_visits_without_an_id_are_found_from_their_order():
    data = dataset(VISITS, VISITS_Y)
    assert data.clusters.max() >= 20
    assert kept_together(data.clusters) > 0.9
    assert "Rows up to 4 apart are alike" in data.notes[0]


def test_subjects_under_another_name_and_replicates_are_found_in_any_order():
    order = RNG.permutation(400)
    for frame in (VISITS.assign(cage=[f"c{i}" for i in SUBJECT]), VISITS.iloc[5 * SUBJECT]):
        y = 0.4 * frame.iloc[:, :12].sum(axis=1).to_numpy() + RNG.normal(size=80)[SUBJECT] + Y - SIGNAL
        data = dataset(frame.iloc[order], y[order])
        np.testing.assert_array_equal(data.clusters, pd.factorize(SUBJECT[order])[0])


def test_batches_are_found_and_adjusted_for():
    batch = np.repeat(np.arange(6), [40, 100, 60, 50, 90, 60])
    shift = np.array([1, -1, 2, 0, -2, 1])[batch]
    frame = X + RNG.normal(size=(6, 30))[batch] * (np.arange(30) >= 15)
    terms = np.column_stack([np.ones(400), dataset(frame, Y + shift).covariates])
    assert np.linalg.lstsq(terms, shift)[1][0] < 0.02 * 400 * shift.var()
    result = kp.knockoff_filter(frame, Y + shift, sampler="conditional", rng=0)
    assert result.guarantee.startswith("Approximate: which rows depend")


def test_a_time_series_is_cut_into_blocks_or_refused():
    series = lfilter([1], [1, -0.45], np.column_stack([X, Y - SIGNAL]), axis=0)
    assert dataset(series[:, :-1], series[:, -1]).clusters is not None
    with pytest.raises(kp.InputError, match="No blocks of rows are independent"):
        dataset(X.cumsum(), np.cumsum(Y - SIGNAL))


@pytest.mark.parametrize("width", [4, 30])
def test_a_sorted_table_is_taken_as_it_is(width):
    frame = X.iloc[:, :width].add(X.v20, axis=0).assign(sex=X.v21 > 0).to_numpy(float)
    y = frame[:, :3].sum(axis=1) + frame[:, 0] ** 2 + Y - SIGNAL
    cases = [
        ([y], y),
        ([y], y > 1),
        ([frame[:, 0]], y),
        ([y, frame[:, -1]], y),
        ([frame[:, 0], y > 1], y > 1),
    ]
    for keys, response in cases:
        order = np.lexsort(keys)
        assert dataset(frame[order], response[order]).notes == []


def test_weights_have_mean_one_and_zeros_are_left_out():
    data = dataset(X.assign(w=SUBJECT % 4 * 1000.0), weights="w")
    np.testing.assert_allclose(data.weights, (SUBJECT % 4)[SUBJECT % 4 > 0] / 2)
    assert data.notes == ["Left out 100 row(s) with a weight of zero."]
    with pytest.raises(kp.InputError, match="weights must not be negative"):
        dataset(weights=Y)
    with pytest.raises(kp.InputError, match=r"'threshold'.* does not support weights"):
        kp.knockoff_filter(X, Y, weights=TIME, rule="threshold")


def test_an_exposure_makes_a_count_and_is_adjusted_for():
    counts = RNG.poisson(5 * TIME)
    data = dataset(y=counts, exposure=TIME)
    assert data.outcome.kind == "count"
    np.testing.assert_allclose(data.covariates[:, 0], np.log(TIME))
    with pytest.raises(kp.InputError, match="belongs to a count"):
        dataset(exposure=TIME, response="continuous")


def test_an_ordered_categorical_is_ordinal():
    grades, names = np.digitize(Y, [-1, 1]), np.array(["mild", "moderate", "grave"])
    result = kp.knockoff_filter(
        X, pd.Categorical(names[grades], names, ordered=True), rule="threshold", rng=0
    )
    assert (result.response, result.classes) == ("ordinal", names.tolist())
    assert result.direction[:12].tolist() == [1] * 12
    numbered = dataset(y=np.array(["2 low", "10 mid", "11 high"])[grades], response="ordinal")
    np.testing.assert_array_equal(numbered.outcome.values, grades)
    with pytest.raises(kp.InputError, match="needs an order"):
        dataset(y=names[grades], response="ordinal")


@pytest.mark.parametrize(
    ("censored", "event"),
    [(0, 1), (False, True), (1, 2), ("0:LIVING", "1:DECEASED"), ("Alive", "Dead"), ("no", "yes")],
)
def test_usual_codings_of_survival_in_either_order(censored, event):
    frame = pd.DataFrame({"months": TIME, "status": np.where(Y > 0, event, censored)})
    for y in (frame, frame[["status", "months"]]):
        data = dataset(y=y)
        np.testing.assert_array_equal(data.outcome.values, np.column_stack([TIME, Y > 0]))
        assert bool(data.notes) == (event != 1)


def test_any_other_status_needs_its_event():
    y = pd.DataFrame({"months": TIME, "status": SUBJECT % 3})
    with pytest.raises(kp.InputError, match="'status' holds 0, 1, 2") as caught:
        dataset(y=y)
    assert caught.value.remedies == (Remedy("event", None),)
    np.testing.assert_array_equal(dataset(y=y, event="2").outcome.values[:, 1], SUBJECT % 3 == 2)
    with pytest.raises(kp.InputError, match="never has the value 3"):
        dataset(y=y, event=3)


def test_a_composition_depends_on_neither_depth_nor_order_nor_rounding():
    amounts = np.exp(1.5 * X.to_numpy() + RNG.normal(size=30))
    counts = RNG.multinomial(RNG.integers(1000, 9000, 400), amounts / amounts.sum(axis=1, keepdims=True))
    shares, ratios = counts / counts.sum(axis=1, keepdims=True), dataset(counts, composition=True)
    assert (counts == 0).any()
    assert ratios.groups is None
    np.testing.assert_allclose(dataset(shares[:, ::-1]).X[:, ::-1], ratios.X, atol=1e-9)
    rounded = dataset(np.column_stack([TIME / 10, (100 * shares).round(2), TIME]))
    assert rounded.parts.tolist() == list(range(1, 31))
    assert np.abs(rounded.X[:, 1:31] - ratios.X).mean() < 0.02


def test_what_is_no_composition():
    dummies, steady = pd.get_dummies(SUBJECT % 8), RNG.uniform(0.0099, 0.0101, (400, 100))
    assert not len(dataset(dummies).parts)
    assert not len(dataset(steady).parts)
    with pytest.raises(kp.InputError, match="negative values: 'v0'"):
        dataset(composition=True)


def test_calibration_plants_an_effect_for_each_cluster():
    y = plant(dataset(clusters=SUBJECT), SCENARIOS["linear"], 0, 6.0, np.random.default_rng(0))[0].values
    assert y.reshape(80, 5).mean(axis=1).var() == pytest.approx(1.2, abs=0.5)


def test_the_default_keeps_its_fdr_when_subjects_drift():
    rng, shares = np.random.default_rng(0), []
    for _ in range(30):
        drifts = lfilter([0.3], [1, -0.95], rng.normal(size=(24, 80, 21)), axis=1)[:, 40:].reshape(-1, 21)
        y = 0.3 * drifts[:, :4].sum(axis=1) + drifts[:, 20]
        selected = kp.knockoff_filter(drifts[:, :20], y, clusters=np.arange(960) // 40).selected
        shares.append(np.sum(selected >= 4) / max(len(selected), 1))
    assert np.mean(shares) < 0.1 + 2 * stats.sem(shares)


def test_the_selector_and_calibration_take_a_study():
    frame = VISITS.assign(who=SUBJECT, weight=1 + TIME)
    study = {"clusters": "who", "weights": "weight"}
    selector = kp.KnockoffSelector(**study).fit(frame, VISITS_Y)
    assert selector.get_support()[:12].sum() >= 8
    assert not selector.get_support()[30:].any()
    found = kp.calibrate(
        frame, responses=["ordinal", "count"], signals=4, amplitude=12, runs=2, rng=0, **study
    )
    assert (found.to_frame()["power"] > 0.5).all()


@pytest.mark.parametrize("subjects", [12, 40])
def test_an_outcome_of_the_subject_is_analysed_by_subject(subjects):
    rng, subject = np.random.default_rng(0), np.arange(subjects).repeat(30)
    own = rng.normal(size=(subjects, 50))
    X = pd.DataFrame(own[subject] + rng.normal(size=(len(subject), 50)))
    y = 3 * own[:, 0] + 0.3 * rng.normal(size=subjects)
    X["tissue"] = np.where(
        np.arange(len(subject)) % 30 < 5, "fat", np.array(["gut", "skin", "lung"])[subject % 3]
    )
    result = kp.knockoff_filter(X, y[subject], clusters=subject)
    means = (
        X.drop(columns="tissue")
        .groupby(subject)
        .mean()
        .assign(tissue=np.resize(["gut", "skin", "lung"], subjects))
    )
    assert result.rows == subjects
    assert any("reduced" in note for note in result.notes)
    np.testing.assert_allclose(
        result.p_values, kp.knockoff_filter(means, y, clusters=False).p_values, rtol=1e-6
    )


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("controls", [600, 601])
def test_cells_of_controls_and_then_of_cases_are_no_independent_rows(declared, controls):
    """Thirty subjects of 40 cells, sorted by a diagnosis that no column predicts. It may be one cell off."""
    subject, sizes = np.arange(30).repeat(40), []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(30, 60))[subject] + rng.normal(size=(1200, 60)), np.arange(1200) >= controls
        sizes.append(len(kp.knockoff_filter(X, y, clusters=subject if declared else None).selected))
    assert sum(sizes) <= 2
