"""Parity with R's stored answers. No R is needed."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import knockoff_plugins as kp
from knockoff_r.comparison.case import Case
from knockoff_r.comparison.run import STAGES
from knockoff_r.comparison.stage import Answers

STORED = np.load(Path(__file__).with_name("stored") / "answers.npz")
SEEDS = STORED["seeds"].tolist()
CASE = Case(
    **{name: STORED[name] for name in ("X", "X_tilde", "correlation", "folds")},
    y={kind: STORED[f"y {kind}"] for kind in kp.RESPONSES},
    kind="continuous",
)
BY_NAME = {stage.name: stage for stage in STAGES}


def verdicts(stage, ours):
    return {row.verdict for row in stage.judge(ours, Answers(STORED[f"R {stage.name}"]))}


@pytest.mark.parametrize("stage", STAGES, ids=BY_NAME)
def test_we_agree_with_r_and_a_spoilt_answer_would_not(stage):
    ours = stage.answers(stage.ours, CASE, SEEDS)
    assert verdicts(stage, ours) == {"pass"}, stage.judge(ours, Answers(STORED[f"R {stage.name}"]))
    factor = 0.3 if stage.random else 0.99
    assert "FAIL" in verdicts(stage, Answers(ours.values * factor))


def permuted_columns(X, rng):
    return rng.permuted(X, axis=0)


def too_close(X, rng):
    """Valid knockoffs, but from half the s that R's have."""
    s, precision = kp.solve_s(CASE.correlation, method="equi") / 2, np.linalg.inv(CASE.correlation)
    noise = np.linalg.cholesky(np.diag(2 * s) - s[:, None] * precision * s)
    return X - X @ precision * s + rng.normal(size=X.shape) @ noise.T


@pytest.mark.parametrize(
    ("wrong", "summary"), [(permuted_columns, "joint moments"), (too_close, "distance to X")]
)
def test_a_different_sampler_fails(monkeypatch, wrong, summary):
    def sample(X, rng, **settings):
        return kp.Knockoffs(X, wrong(X, np.random.default_rng(rng)))

    monkeypatch.setattr(kp, "sample_knockoffs", sample)
    stage = BY_NAME[f"gaussian sampler, {summary}"]
    assert "FAIL" in verdicts(stage, stage.answers(stage.ours, CASE, SEEDS))


def test_an_error_fails_its_stage_and_an_obstacle_skips_it():
    def broken(case, seed):
        raise kp.PluginError("no\nanswer")

    (row,) = replace(BY_NAME["ols"], ours=broken).run(CASE, SEEDS)
    assert (row.verdict, row.measure) == ("FAIL", "no answer")
    (row,) = BY_NAME["ols"].run(replace(CASE, X=CASE.X[:30]), SEEDS)
    assert row.verdict == "skipped"
