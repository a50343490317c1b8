"""The knockoff filter on tables with gaps."""

import numpy as np
import pandas as pd
import pytest

import knockoff_plugins as kp
from knockoff_builtin.samplers.copula.panels import find_panels
from knockoff_plugins.datasets import simulate

QUICK = {"rule": "threshold", "statistic_options": {"sweeps": 200}}


def equally_correlated(n, p, rng):
    return (rng.normal(size=(n, 1)) + rng.normal(size=(n, p))) / np.sqrt(2)


def test_missing_cells_do_not_make_neighbours_look_important():
    wins = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = simulate(800, 30, correlation=0.7, rng=seed).X
        y = 2 * X[:, 1::5].sum(axis=1) + rng.normal(size=800)
        W = kp.knockoff_filter(np.where(rng.random(X.shape) < 0.1, np.nan, X), y, rng=seed, **QUICK).W
        wins += [*(W[0::5] > 0), *(W[2::5] > 0)]
    assert np.mean(wins) < 0.5 + 2 * 0.5 / np.sqrt(len(wins))


@pytest.mark.parametrize(("n", "rate"), [(400, 0.3), (1000, 0.7)])
def test_nulls_do_not_stand_in_for_a_missing_panel_through_a_factor(n, rate):
    shares, found = [], 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = equally_correlated(n, 60, rng)
        y = X[:, :12].sum(axis=1) / 2 + rng.normal(size=n)
        X[rng.random(n) < rate, :20] = np.nan
        selected = kp.knockoff_filter(X, y, rng=seed, **QUICK).selected
        shares.append(np.sum(selected >= 12) / max(1, len(selected)))
        found += np.sum(selected < 12)
    assert np.mean(shares) <= 0.1 + 2 * np.std(shares) / np.sqrt(20)
    assert found >= 0.85 * 12 * 20


def test_nulls_do_not_stand_in_for_values_below_a_detection_limit():
    shares, found = [], 0
    for seed in range(15):
        rng = np.random.default_rng(seed)
        X = equally_correlated(800, 50, rng)
        y = X[:, :15].sum(axis=1) / 2 + rng.normal(size=800)
        X[:, :25][X[:, :25] < -0.7] = np.nan
        selected = kp.knockoff_filter(X, y, rng=seed, **QUICK).selected
        shares.append(np.sum(selected >= 15) / max(1, len(selected)))
        found += np.sum(selected < 15)
    assert np.mean(shares) <= 0.1 + 2 * np.std(shares) / np.sqrt(15)
    assert found >= 0.5 * 15 * 15


def test_a_missing_rating_takes_its_expected_value():
    rng = np.random.default_rng(0)
    ratings = 1.0 * np.digitize(equally_correlated(2000, 8, rng), [-0.5, 0.7])
    missing = rng.random(2000) < 0.3
    X = np.column_stack([np.where(missing, np.nan, ratings[:, 0]), ratings[:, 1:]])
    filled = kp.sample_knockoffs(X, rng=0).X[missing, 0]
    assert np.polyfit(filled, ratings[missing, 0], 1)[0] == pytest.approx(1, abs=0.15)


def test_a_column_of_two_labels_keeps_them_in_its_gaps():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(equally_correlated(200, 4, rng))
    X["smoker"] = pd.Series(np.where(X[0] + X[1] > 0, "yes", "no")).where(rng.random(200) < 0.8)
    drawn = kp.sample_knockoffs(X, rng=0)
    assert set(drawn.X["smoker"]) == set(drawn.X_tilde["smoker"]) == {"yes", "no"}


def test_columns_that_are_nearly_always_missing_erase_no_signal():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(equally_correlated(600, 40, rng))
    y = X.loc[:, :14].sum(axis=1) / 2 + rng.normal(size=600)
    X["pool quality"] = pd.cut(X[0] + X[1] + rng.normal(size=600), 3).astype(str).where(X[2] > 1.5)
    X["pool area"] = (X[3] + X[4] + rng.normal(size=600)).where(rng.random(600) < 0.03)
    assert set(range(15)) <= set(kp.knockoff_filter(X, y, rng=0, **QUICK).selected)


def test_panels_are_found_among_scattered_gaps():
    rng = np.random.default_rng(0)
    missing, absent = rng.random((500, 30)) < 0.03, rng.random((500, 2)) < [0.5, 0.2]
    missing[absent[:, 0], :10] = missing[absent[:, 1], 20:] = True
    rarer, commoner = find_panels(missing, np.arange(30))
    assert (rarer.variables.tolist(), commoner.variables.tolist()) == ([*range(20, 30)], [*range(10)])
    assert np.mean(commoner.absent == absent[:, 0]) > 0.99


def test_quality_and_living_area_lead_in_the_ames_houses(data_dir):
    path = data_dir / "tables" / "ames.csv"
    X = pd.read_csv(path, keep_default_na=False, na_values=[""]).drop(columns=["Order", "PID"])
    y = np.log(X.pop("SalePrice"))
    W = pd.Series(kp.knockoff_filter(X, y, rule="threshold", rng=0).W, X.columns)
    assert W[["Overall Qual", "Gr Liv Area"]].min() >= W.drop_duplicates().nlargest(5).min()
