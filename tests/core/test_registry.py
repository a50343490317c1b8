"""Other people's plugins cannot break ours. Each is a real distribution, in a temporary folder."""

import importlib
import sys

import numpy as np
import pytest

import knockoff_plugins as kp
from knockoff_plugins.contract.registry import registry
from knockoff_plugins.datasets import simulate

DATA = simulate(100, 10, signals=3, rng=0)
PLUGIN = """
import numpy as np
import knockoff_plugins as kp

def score(problem):
    return {scores}

spec = kp.StatisticSpec(name={name!r}, target={target}, requires={requires!r})

@kp.hookimpl
def {hook}():
    return {returned}
"""
SOUND = {
    "scores": "abs(problem.Z.T @ problem.y)",
    "name": "theirs",
    "target": "score",
    "requires": (),
    "hook": "knockoff_statistics",
    "returned": "[spec]",
}


def source(**changes):
    return PLUGIN.format(**SOUND | changes)


def run(statistic):
    return kp.knockoff_filter(DATA.X, DATA.y, rule="threshold", statistic=statistic, rng=0)


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(text, provider="stranger", module="stranger_plugin"):
        (tmp_path / f"{module}.py").write_text(text)
        info = tmp_path / f"{module}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[knockoff_plugins]\n{provider} = {module}\n")
        monkeypatch.syspath_prepend(tmp_path)

    registry.cache_clear()
    yield install
    registry.cache_clear()
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


BROKEN = {
    "failing import": ("import no_such_module", "no_such_module"),
    "syntax error": ("def (", "SyntaxError"),
    "exits": ("raise SystemExit('needs a licence')", "needs a licence"),
    "misspelt hook": (source(hook="knockoff_statistic"), "unknown hook 'knockoff_statistic'"),
    "no hook": ("", "no hook"),
    "hook raises": (source(returned="1 / 0"), "ZeroDivisionError"),
    "not a list": (source(returned="spec"), "list of StatisticSpec"),
    "wrong hook": (source(hook="knockoff_samplers"), "list of SamplerSpec"),
    "bad name": (source(name=None), "a name must be text"),
    "repeated name": (source(returned="[spec, spec]"), "more than once"),
}


@pytest.mark.parametrize(("text", "cause"), BROKEN.values(), ids=BROKEN)
def test_a_broken_plugin_warns_once_and_leaves_the_rest_working(install, text, cause):
    install(text)
    with pytest.warns(kp.KnockoffWarning, match=f"'stranger' is broken.*{cause}") as warned:
        results = [run("auto"), run("auto")]
    assert len(warned) == 1
    assert results[0].statistic == "mlr"
    assert cause in kp.broken_plugins()["stranger"]
    with pytest.raises(kp.InputError, match="Plugin 'stranger' is broken"):
        run("theirs")


FAULTY = {
    "missing requirement": (source(requires=("no_such_module",)), "pip install no_such_module"),
    "missing target": (source(target="'stranger_plugin:absent'"), "failed to import"),
    "NaN scores": (source(scores="problem.Z[0] * np.nan"), "NaN"),
    "too few scores": (source(scores="np.ones(problem.p)"), r"shape \(10,\), not \(20,\)"),
    "no scores": (source(scores="None"), "shape"),
    "raises": (source(scores="{}['key']"), "KeyError"),
}


@pytest.mark.parametrize(("text", "cause"), FAULTY.values(), ids=FAULTY)
def test_a_faulty_statistic_is_listed_and_named_when_used(install, text, cause):
    install(text)
    assert "theirs" in [spec.name for spec in kp.list_statistics()]
    with pytest.raises(kp.PluginError, match=f"'theirs' of plugin 'stranger'.*{cause}"):
        run("theirs")


@pytest.mark.parametrize(("provider", "known_as"), [("stranger", "stranger"), ("builtin", "stranger_plugin")])
def test_a_clash_is_settled_by_the_provider_and_spares_the_default(install, provider, known_as):
    install(source(name="mlr"), provider)
    with pytest.raises(kp.PluginError, match="Several plugins") as raised:
        run("mlr")
    assert "'builtin:mlr'" in str(raised.value)
    assert f"'{known_as}:mlr'" in str(raised.value)
    np.testing.assert_array_equal(run("auto").W, run("builtin:mlr").W)
    assert not np.allclose(run("auto").W, run(f"{known_as}:mlr").W)


def test_registering_again_replaces(install):
    for value in (0.0, 1.0):
        kp.register(kp.StatisticSpec(name="mine", target=lambda problem, k=value: k * problem.Z[0]))
    assert run("mine").W.any()


def test_registering_an_installed_plugin_is_no_clash(install):
    install(source())
    kp.register(importlib.import_module("stranger_plugin"))
    assert run("theirs").statistic == "theirs"


def test_registering_something_else_is_an_error(install):
    with pytest.raises(kp.PluginError, match="'math' cannot be registered"):
        kp.register(importlib.import_module("math"))
