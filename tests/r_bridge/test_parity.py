import numpy as np
import pandas as pd
import pytest

import knockoff_plugins as kp
import knockoff_r
from knockoff_plugins.cli import main
from knockoff_plugins.datasets import load_hiv, simulate
from knockoff_r.comparison.run import STAGES

pytestmark = pytest.mark.usefixtures("live_r")
R_CORRELATION = "function(X, X_k, y) abs(cor(X, y)) - abs(cor(X_k, y))"


def test_the_command_passes_on_simulated_data(capsys):
    status, table = main(["parity", "--runs", "5"]), capsys.readouterr().out
    assert status == 0, table
    assert all(stage.name in table for stage in STAGES)
    assert "0 failed, 0 skipped" in table


def test_parity_on_the_hiv_table(data_dir):
    hiv = load_hiv("ATV")
    report = knockoff_r.parity(hiv.X, hiv.y, runs=5)
    assert set(report.to_frame().verdict) == {"pass"}, report


def test_a_wrong_built_in_makes_the_command_fail(monkeypatch, capsys):
    from knockoff_builtin.statistics import correlation, spearman

    monkeypatch.setattr(spearman, "spearman", correlation.correlation)
    assert main(["parity", "--stages", "spearman", "kendall"]) == 1
    assert "1 passed, 1 failed" in capsys.readouterr().out


@pytest.mark.parametrize(("factor", "passes"), [(1, True), (1.01, False), (-1, False)])
def test_a_third_party_statistic_against_an_r_function(data, factor, passes):
    def mine(X, X_tilde, y):
        return factor * (np.abs(X.T @ y) - np.abs(X_tilde.T @ y)) / (len(y) * y.std())

    assert knockoff_r.parity(data.X, data.y, statistic=mine, r_function=R_CORRELATION).passed == passes


@pytest.mark.parametrize(("function", "cause"), [("function(...) 1:3", "3 values"), ("no_such", "not found")])
def test_a_faulty_r_function_fails_with_its_cause(data, function, cause):
    report = knockoff_r.parity(data.X, data.y, statistic="correlation", r_function=function)
    assert not report
    assert cause in str(report)


def test_the_command_reads_a_wide_file_with_classes(tmp_path, capsys):
    data = simulate(60, 70, signals=3, amplitude=15, response="binary", rng=0)
    pd.DataFrame(data.X).add_prefix("x").assign(y=data.y).to_csv(tmp_path / "wide.csv", index=False)
    arguments = ["parity", str(tmp_path / "wide.csv"), "--target", "y", "--stages", "fixed"]
    assert main([*arguments, "coefdiff, binary"]) == 0
    assert "1 passed, 0 failed, 1 skipped" in capsys.readouterr().out
    assert main(arguments) == 1  # nothing was compared


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"stages": "treshold"}, "Did you mean 'threshold'"),
        ({"statistic": "ols"}, "both statistic and r_function"),
        ({"statistic": "olz", "r_function": R_CORRELATION}, "Did you mean 'ols'"),
        ({"runs": 1}, "at least 5"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(kp.InputError, match=message):
        knockoff_r.parity(**settings)


def test_a_table_that_r_cannot_take(data):
    X = pd.DataFrame(data.X).add_prefix("x")
    X.loc[0, "x3"] = np.nan
    with pytest.raises(kp.InputError, match=r"complete numeric columns\. Leave out 'x3'"):
        knockoff_r.parity(X, data.y)
