import os
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import knockoff_plugins as kp
from knockoff_plugins.contract.registry import HOOKS

ROOT = Path(__file__).parents[2]
PROJECT = ROOT / "plugins" / "knockoff_example"
USE_BY_NAME = """
import sys
import numpy as np
import knockoff_plugins as kp

assert {spec.name for spec in kp.list_statistics() if spec.provider == "example"} == {"quadratic"}
assert "sklearn" not in sys.modules
rng = np.random.default_rng(0)
X = rng.normal(size=(800, 40))
y = (X[:, :12] ** 2).sum(axis=1) + rng.normal(size=800)
result = kp.knockoff_filter(X, y, sampler="mixture", statistic="quadratic", rng=0)
assert set(range(12)) <= set(result.selected)
kp.testing.check_statistic("quadratic")
kp.testing.check_sampler("mixture")
kp.testing.check_rule("unbeaten")
"""


def python(*arguments, **settings):
    done = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, check=False, **settings
    )
    assert done.returncode == 0, done.stderr


def test_once_installed_it_works_by_name_and_conforms(tmp_path):
    offline = ["--no-index", "--no-build-isolation", "--no-deps", "--disable-pip-version-check"]
    python("-m", "pip", "install", *offline, "--target", tmp_path / "site", PROJECT)
    python("-c", USE_BY_NAME, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")}, cwd=tmp_path)


def test_the_mixture_sampler_handles_populations_that_gaussian_knockoffs_cannot(monkeypatch):
    monkeypatch.syspath_prepend(PROJECT)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 6)) + 5 * (rng.random((1000, 1)) < 0.3)
    mixture = kp.SamplerSpec(name="mixture", target="knockoff_example.mixture:Mixture")
    draws = [kp.sample_knockoffs(X, sampler=each, rng=0) for each in (mixture, "gaussian")]
    assert [kp.diagnose(X, each.X_tilde, rng=0).passed for each in draws] == [True, False]


@pytest.fixture(scope="module")
def tutorial():
    return (ROOT / "docs" / "plugins.md").read_text("utf-8")


def test_every_hook_and_field_of_the_contract_is_documented(tutorial):
    kinds = (kp.StatisticSpec, kp.SamplerSpec, kp.Problem, kp.Design)
    kinds += (kp.RuleSpec, kp.Study, kp.Decision, kp.ColumnLaws, kp.Request)
    names = (
        [f"{hook}()" for hook in HOOKS]
        + ["knockoff_choice(request)"]
        + [field.name for kind in kinds for field in fields(kind)]
    )
    assert [name for name in names if f"`{name}`" not in tutorial] == []


def test_the_tutorial_shows_the_example_as_it_is(tutorial):
    files = "".join(path.read_text("utf-8") for path in [*PROJECT.glob("*/*.py"), PROJECT / "pyproject.toml"])
    shown = re.findall(
        r"```\w+[^\n]*\n# (?:knockoff_example/\w+\.py|pyproject\.toml)\n(.*?)```", tutorial, re.S
    )
    assert len(shown) == 5
    assert [block for block in shown if block not in files] == []
