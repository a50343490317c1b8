import argparse
import inspect
import io
import json
import os
import shlex
import subprocess
import sys
import warnings
from importlib.metadata import EntryPoint
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import knockoff_plugins as kp
from knockoff_plugins.cli import dispatch, main
from knockoff_plugins.contract.registry import registry

SELECT = "select data.csv --target y --seed 1 "


@pytest.fixture
def table(tmp_path, monkeypatch):
    """The table in data.csv, in an empty working folder."""
    monkeypatch.chdir(tmp_path)
    data = kp.datasets.simulate(300, 24, signals=12, amplitude=12, rng=0)
    frame = pd.DataFrame(data.X, columns=[f"f{j}" for j in range(24)]).assign(y=data.y)
    frame.to_csv("data.csv", index=False)
    return frame


@pytest.fixture
def knockoffs(capsys):
    """Runs a command line, and gives what it printed: standard output, or standard error if it must fail."""

    def run(line, status=0):
        try:
            got = main(shlex.split(line))
        except SystemExit as stop:
            got = stop.code
        out, err = capsys.readouterr()
        assert got == status, err
        return err or out if status else out

    return run


@pytest.fixture
def own_registry():
    registry.cache_clear()
    yield registry()
    registry.cache_clear()


def test_select_prints_what_the_function_gives(table, knockoffs):
    result = kp.knockoff_filter(table.drop(columns="y"), table["y"], rng=1)
    assert len(result.selected) >= 12
    assert knockoffs(SELECT) == f"{result}\n"


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        (
            "-q 0.2 --offset 0 --sampler gaussian --sampler-option method=equi --jobs 1",
            {"fdr": 0.2, "offset": 0, "sampler": "gaussian", "sampler_options": {"method": "equi"}},
        ),
        (
            "--statistic lasso_coefdiff --statistic-option folds=3 --response continuous",
            {"statistic": "lasso_coefdiff", "statistic_options": {"folds": 3}},
        ),
        ("--draws 2 --copies 2 --pfer 2", {"draws": 2, "copies": 2, "pfer": 2}),
        ("--kfwer 5 0.2 --covariates f0 f1", {"kfwer": (5, 0.2), "covariates": ["f0", "f1"]}),
        ("--groups auto", {"groups": "auto"}),
        (
            "--group a=f0,f1 --group 'b=f2?'",
            {"groups": {"a": ["f0", "f1"], "b": ["f20", "f21", "f22", "f23"]}},
        ),
        ("--groups groups.csv", {"groups": {"f0": "a", "f5": "a"}}),
        (
            "--sampler gaussian --sampler-option covariance=@S.npy --sampler-option mean=@mean.csv",
            {"sampler": "gaussian", "sampler_options": {"covariance": np.eye(24), "mean": np.zeros(24)}},
        ),
    ],
)
def test_flags_reach_the_function(table, knockoffs, flags, settings):
    Path("groups.csv").write_text("column,group\nf0,a\nf5,a\nf6,\n")
    Path("mean.csv").write_text("mean\n" + "0\n" * 24)
    np.save("S.npy", np.eye(24))
    printed = json.loads(knockoffs(f"{SELECT} {flags} --format json"))
    result = kp.knockoff_filter(table.drop(columns="y"), table["y"], rng=1, **settings)
    assert printed["selected"] == result.selected_names
    assert printed["error_rate"] == result.error_rate
    np.testing.assert_allclose([row["W"] for row in printed["table"]], result.W, atol=1e-6)


def test_no_parameter_of_the_function_is_out_of_reach(table, knockoffs, monkeypatch):
    wanted, seen = set(inspect.signature(kp.knockoff_filter).parameters), {"X", "y"}

    def spy(X, y, **settings):
        seen.update(settings)
        raise KeyboardInterrupt

    monkeypatch.setattr(kp, "knockoff_filter", spy)
    assert knockoffs(SELECT + "-o out.csv", status=130) == ""
    assert seen == wanted
    assert os.listdir() == ["data.csv"]


def test_a_python_function_as_the_statistic(table, knockoffs, monkeypatch):
    Path("mine.py").write_text(
        "def gap(X, K, y, power):\n    return abs(y @ X) ** power - abs(y @ K) ** power\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    assert "Statistic: gap" in knockoffs(SELECT + "--statistic py:mine:gap --statistic-option power=2")


def test_survival(table, knockoffs):
    table.assign(y=np.exp(-table["y"] / 2), dead=np.arange(300) % 5 > 0).to_csv("data.csv", index=False)
    printed = json.loads(knockoffs("select data.csv --time y --event dead --seed 1 -q 0.2 --format json"))
    assert printed["settings"]["response"] == "survival"
    assert len(printed["selected"]) >= 10


def test_the_recorded_command_repeats_an_unseeded_run(table, knockoffs):
    knockoffs("select data.csv -t y -o out.csv")
    first = pd.read_csv("out.csv")
    record = json.loads(first["run"][0])
    assert record["format_version"] == 1
    assert record["settings"]["rng"] == record["seed"] == first["seed"][0]
    assert record["versions"]["knockoff-plugins"] == kp.__version__
    knockoffs(record["command"].removeprefix("knockoffs"))
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), first)


def test_an_empty_selection_is_strict_json_and_names_flags(table, knockoffs):
    assert "--copies" in knockoffs(SELECT + "--rule threshold -q 0.01 -o out.json")
    written = json.loads(Path("out.json").read_text(), parse_constant=pytest.fail)
    assert (written["selected"], written["threshold"]) == ([], None)


def test_a_file_says_which_label_a_direction_points_to(table, knockoffs):
    smoker = np.resize(["yes", "no"], 300)
    table.assign(smoker=smoker, y=table["y"] + 3 * (smoker == "yes")).to_csv("data.csv", index=False)
    written = json.loads(knockoffs(SELECT + "--format json"))
    assert (written["towards"], written["table"][-1]["direction"]) == ({"smoker": "yes"}, 1)


def test_names_stay_text_in_a_spreadsheet(table, knockoffs):
    table.rename(columns={"f0": "=1+1", "f1": "@a", "f2": "-b"}).to_csv("data.csv", index=False)
    written = pd.read_csv(
        io.StringIO(knockoffs(SELECT + "--rule threshold --group +g=f3,f4 --format tsv")), sep="\t"
    )
    assert written["feature"].tolist()[:4] == ["'=1+1", "'@a", "'-b", "f3"]
    assert written["group"][3] == "'+g"
    assert written["W"].min() < 0


@pytest.mark.parametrize(("name", "start"), [("w.png", b"\x89PNG"), ("w.svg", b"<?xml"), ("w.PDF", b"%PDF")])
def test_figures_carry_the_record(table, knockoffs, name, start):
    knockoffs(f"{SELECT} --plot {name} --plot-kind importance")
    assert Path(name).read_bytes().startswith(start)
    assert b"format_version" in Path(name).read_bytes()


def test_the_report_holds_the_command_and_the_notes_on_reading(table, knockoffs):
    table.assign(id=range(300)).to_csv("data.csv", index=False)
    knockoffs(SELECT + "--report r.html --plot f.png --plot-kind effects")
    page = Path("r.html").read_text(encoding="utf-8")
    assert f"<pre>knockoffs {SELECT}--report r.html" in page
    assert "<li>Set aside as an id" in page
    assert '"format_version": 1' in page.splitlines()[-1]


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("data.csv", "is an input"),
        ("link.csv", "is an input"),
        ("no/out.csv", "folder"),
        ("dir.csv", "plain file"),
    ],
)
def test_a_bad_output_is_refused_before_the_work(table, knockoffs, monkeypatch, output, cause):
    os.link("data.csv", "link.csv")
    Path("dir.csv").mkdir()
    monkeypatch.setattr(kp, "knockoff_filter", pytest.fail)
    assert cause in knockoffs(f"{SELECT} -o {output}", status=1)


def test_a_failed_write_keeps_the_earlier_file_and_still_prints(table, capsys, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    Path("out.csv").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    assert main(shlex.split(SELECT + "-o out.csv")) == 1
    out, err = capsys.readouterr()
    assert "Selected" in out
    assert "No space left" in err
    assert Path("out.csv").read_text() == "earlier"
    assert sorted(os.listdir()) == ["data.csv", "out.csv"]


@pytest.mark.parametrize(
    "column",
    [[f"P{row}" for row in range(300)], range(300), pd.date_range("2020-01-01", periods=300)],
    ids=["text id", "row number", "date"],
)
def test_an_id_or_a_date_is_set_aside_with_a_note(table, knockoffs, column):
    clean = json.loads(knockoffs(SELECT + "--format json"))
    table.assign(extra=column).to_csv("data.csv", index=False)
    printed = json.loads(knockoffs(SELECT + "--format json"))
    assert printed["table"] == clean["table"]
    assert printed["notes"][0].startswith("Set aside as a")


def test_one_message_names_every_fault_and_a_command_that_works(table, knockoffs):
    faulty = table.assign(**{"my $col response=partial": table["y"], "µ": 1.5}).astype({"f1": object})
    faulty.loc[3, "f1"] = "1.9."
    faulty.loc[::10, "f2"] = -999
    faulty.to_csv("data.csv", index=False, encoding="cp1252")
    message = knockoffs(SELECT, status=1)
    assert all(word in message for word in ("--encoding", "'1.9.'", "-999", "'my $col response=partial'"))
    assert "Selected" in knockoffs(message.splitlines()[-1].strip().removeprefix("knockoffs"))


def test_a_value_that_looks_like_a_code_can_be_declared_real_in_the_response(table, knockoffs):
    table.assign(y=table["y"].mask(table.index % 10 == 0, -999)).to_csv("data.csv", index=False)
    assert "-999" in knockoffs(SELECT, status=1)
    assert "270 rows" in knockoffs(SELECT + "--missing y=-999")
    assert "300 rows" in knockoffs(SELECT + "--not-missing y=-999")


def test_no_command_is_offered_that_cannot_help(table, knockoffs):
    table.assign(y=[f"<{row}" for row in range(300)]).to_csv("data.csv", index=False)
    assert "knockoffs select" not in knockoffs(SELECT, status=1)


@pytest.mark.parametrize("transposed", [False, True])
def test_outcomes_join_by_sample_in_any_order(table, knockoffs, transposed):
    table[:290].to_csv("data.csv", index=False)
    expected = json.loads(knockoffs(SELECT + "--covariates f0 --format json"))
    table.index = [f"s{row}" for row in range(300)]
    features = table.drop(columns=["y", "f0"])[:295]
    (features.T if transposed else features).rename_axis("name").to_csv("data.csv")
    outcomes = table[["f0", "y"]].drop(table.index[290:295]).assign(unused="<1")
    outcomes.sample(frac=1, random_state=0).rename_axis("sample").to_csv("outcomes.tsv", sep="\t")
    line = SELECT + "--outcomes outcomes.tsv --covariates f0 --format json"
    if transposed:
        assert knockoffs(line, status=1).rstrip().endswith("--transpose")
    printed = json.loads(knockoffs(line + " --transpose" * transposed))
    assert printed["table"][:-1] == [pytest.approx(row) for row in expected["table"][1:]]
    assert sum("Left out 5 sample(s)" in note for note in printed["notes"]) == 2
    assert list(printed["input_sha256"]) == ["data.csv", "outcomes.tsv"]
    pd.concat([outcomes, outcomes[:1]]).to_csv("outcomes.tsv", sep="\t")
    assert "repeat the id 's0'" in knockoffs(line + " --transpose" * transposed, status=1)


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("", {"clusters": ["subject"]}),
        ("--ignore subject", {"clusters": ["subject"]}),
        ("--features 'f*'", {"clusters": ["subject"]}),
        ("--independent --no-composition", {"clusters": False, "composition": False}),
        ("--clusters f0 f1 --weights f2 --exposure F3", {"clusters": ["f0", "f1"], "exposure": ["f3"]}),
        ("--composition --response ordinal", {"composition": True, "response": "ordinal"}),
        ("--composition f1 f2 --event-value 2 3", {"composition": ["f1", "f2"], "event": ["2", "3"]}),
    ],
)
def test_the_design_reaches_the_function(table, knockoffs, monkeypatch, flags, settings):
    seen = {}

    def spy(X, y, **given):
        seen.update(given, columns=list(X))
        raise KeyboardInterrupt

    table.assign(subject=np.arange(300) % 60).to_csv("data.csv", index=False)
    monkeypatch.setattr(kp, "knockoff_filter", spy)
    knockoffs(SELECT + flags, status=130)
    assert {key: seen[key] for key in settings} == settings
    assert ("subject" in seen["columns"]) == (seen["clusters"] == ["subject"])


def test_a_patient_id_among_the_outcomes_makes_clusters(table, knockoffs):
    table.drop(columns="y").to_csv("data.csv", index_label="sample")
    table[["y"]].assign(patient_id=np.arange(300) % 100).to_csv("outcomes.csv", index_label="sample")
    printed = json.loads(knockoffs(SELECT + "--outcomes outcomes.csv --format json"))
    assert printed["settings"]["clusters"] == ["patient_id"]


@pytest.mark.parametrize("row_names", [False, True])
def test_a_covariance_and_a_mean_from_files_are_matched_by_name(table, knockoffs, row_names):
    X = table.drop(columns="y")
    X.cov().iloc[::-1, ::-1].to_csv("S.csv", index=row_names)
    mean = X.mean()[::-1]
    (mean if row_names else mean.to_frame().T).to_csv("m.csv", index=row_names)
    flags = "--sampler gaussian --sampler-option covariance=@S.csv --sampler-option mean=@m.csv"
    printed = json.loads(knockoffs(f"{SELECT} {flags} --format json"))
    options = {"covariance": X.cov().to_numpy(), "mean": X.mean().to_numpy()}
    result = kp.knockoff_filter(X, table["y"], rng=1, sampler="gaussian", sampler_options=options)
    np.testing.assert_allclose([row["W"] for row in printed["table"]], result.W, atol=1e-4)


def test_a_table_is_printed_as_utf8_whatever_the_terminal(table, monkeypatch):
    table.rename(columns={"f0": "größe 温度"}).to_csv("data.csv", index=False)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert main(shlex.split(SELECT + "--format csv")) == 0
    assert "größe 温度" in sys.stdout.buffer.getvalue().decode()


def test_only_our_own_warnings_are_shown(table, capsys, monkeypatch):
    def noisy(*_, **__):
        warnings.warn("theirs", FutureWarning, stacklevel=1)
        warnings.warn("ours", kp.KnockoffWarning, stacklevel=1)
        raise KeyboardInterrupt

    monkeypatch.setattr(kp, "knockoff_filter", noisy)
    main(shlex.split(SELECT))
    assert capsys.readouterr().err == "knockoffs: warning: ours\n"


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("selct", 2, "Did you mean 'select'"),
        ("select absent.csv -t y", 1, "absent.csv: No such file"),
        ("select . -t y", 1, "directory"),
        ("select data.csv", 1, "--target"),
        (SELECT + "-q 10", 1, "between 0 and 1"),
        (SELECT + "-o out.txt", 2, ".csv"),
        (SELECT + "--statistic lasso_coefdif", 1, "Did you mean 'lasso_coefdiff'"),
        (SELECT + "--statistic py:absent:f", 1, "PYTHONPATH"),
        (SELECT + "--statistic-option folds", 2, "a name, = and a value"),
        (SELECT + "--draws 2 --offset 0", 1, "offset=0"),
        (SELECT + "--kfwer 0.05 5", 1, "whole number"),
        (SELECT + "--encoding rot13", 2, "rot13"),
        ("calibrate data.csv --p 10", 1, "do not go with FILE"),
        ("calibrate --ignore id data.csv", 1, "no FILE"),
        ("plugins mrl", 1, "Did you mean 'mlr'"),
    ],
)
def test_errors_are_messages(table, knockoffs, line, status, cause):
    assert cause in knockoffs(line, status)


def test_demo_counts_its_selections_against_the_truth(knockoffs):
    selected = set(json.loads(knockoffs("demo --seed 2 --format json"))["selected"])
    truth = {f"x{j}" for j in kp.datasets.simulate(600, 100, signals=20, rng=2).support}
    assert len(selected & truth) >= 15
    simulated, _, real = knockoffs("demo --seed 2").partition("A real table")
    assert f"Found {len(selected & truth)} of the 20" in simulated
    assert " bmi " in real


def test_plugins_shows_remedies_and_broken_plugins(knockoffs, own_registry):
    kp.register(
        kp.StatisticSpec(name="far", target="far:f", requires=("far_away",), remedy="pip install far")
    )
    own_registry.broken["cracked"] = "ImportError: no such thing"
    listing = knockoffs("plugins")
    assert all(spec.name in listing for spec in [*kp.list_samplers(), *kp.list_statistics()])
    assert "unavailable: it needs far_away: pip install far" in listing
    assert "cracked: ImportError: no such thing" in listing
    assert "pip install far" in knockoffs("plugins far")
    assert "folds=10" in knockoffs("plugins builtin:lasso_coefdiff")


def test_check_fails_for_a_plugin_that_breaks_the_contract(knockoffs, own_registry):
    kp.register(kp.StatisticSpec(name="short", target=lambda problem: np.ones(3)))
    assert "short" in knockoffs("check short", status=1)
    assert "correlation" in knockoffs("check correlation")


def test_calibrate_uses_the_table_without_its_target(table, knockoffs):
    flags = "--statistic mlr correlation --responses linear --runs 3 --seed 4"
    knockoffs(f"calibrate data.csv -t y {flags} --html -o out.csv --plot out.png")
    expected = kp.calibrate(
        table.drop(columns="y"), statistic=["mlr", "correlation"], responses="linear", runs=3, rng=4
    )
    np.testing.assert_allclose(pd.read_csv("out.csv")["power"], expected.to_frame()["power"])
    assert '"seed": 4' in Path("calibration.html").read_text(encoding="utf-8").splitlines()[-1]
    assert "40" in knockoffs(f"calibrate --n 100 --p 40 {flags}")


def test_scheduler_wraps_the_work(table, knockoffs, monkeypatch):
    def refuse(address):
        raise kp.KnockoffError(f"no cluster at {address}")

    monkeypatch.setattr("knockoff_plugins.parallel.on_cluster", refuse)
    for command in (SELECT, "demo ", "calibrate "):
        assert "no cluster at here" in knockoffs(command + "--scheduler here", status=1)


def test_installed_commands_are_listed_unloaded_and_cannot_replace_ours(knockoffs, monkeypatch):
    named = {"count": "builtins:len", "cracked": "absent_package.cli:run", "plugins": "builtins:len"}
    points = [EntryPoint(name, value, dispatch.GROUP) for name, value in named.items()]
    monkeypatch.setattr(dispatch, "entry_points", lambda group: points)
    assert "added by absent_package" in knockoffs("--help")
    knockoffs("count a b --help", status=3)
    assert "failed to import" in knockoffs("cracked", status=1)
    assert "Samplers" in knockoffs("plugins")


@pytest.mark.parametrize("command", dispatch.OWN_COMMANDS)
def test_every_flag_is_in_the_manual(knockoffs, monkeypatch, command):
    flags = []
    monkeypatch.setattr(
        argparse.ArgumentParser,
        "print_help",
        lambda parser: flags.extend(action.option_strings for action in parser._actions),
    )
    knockoffs(f"{command} --help")
    docs = Path(__file__).parents[2] / "docs"
    manual = "".join((docs / page).read_text(encoding="utf-8") for page in ("cli.md", "files.md"))
    long = [next(flag for flag in names if flag.startswith("--")) for names in flags if names]
    assert long
    assert [flag for flag in long if f"`{flag}" not in manual] == []


def test_help_loads_no_numerical_library():
    code = f"""
import contextlib, sys
from knockoff_plugins.cli import main
for command in {[*dispatch.OWN_COMMANDS, "--help"]}:
    with contextlib.suppress(SystemExit):
        main([command, "--help"])
sys.exit(" ".join({{"numpy", "pandas", "pyarrow"}} & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.skipif(os.name == "nt", reason="Windows reports a closed pipe otherwise")
@pytest.mark.parametrize("argument", ["plugins", "--help"])
def test_a_closed_pipe_ends_quietly(argument):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "knockoff_plugins", argument]
    done = subprocess.run(
        command, stdout=writer, stderr=subprocess.PIPE, env=os.environ | {"PYTHONUNBUFFERED": ""}, check=False
    )
    os.close(writer)
    assert done.stderr == b""
    assert done.returncode in (0, 141)
