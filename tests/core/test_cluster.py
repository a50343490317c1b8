"""A real Dask cluster of separate processes, on loopback."""

import importlib
import os
import signal
import socket
import sys
import threading

import joblib
import numpy as np
import pytest

import knockoff_plugins as kp
from knockoff_plugins.datasets import simulate
from knockoff_plugins.parallel import on_cluster, repeat

distributed = pytest.importorskip("distributed")
cluster_module = importlib.import_module("knockoff_plugins.parallel.cluster")
DATA = simulate(200, 30, signals=15, amplitude=12, rng=0)
SETTINGS = {"sampler": "second_order", "fdr": 0.3, "draws": 12, "rng": 1}


@pytest.fixture(scope="module")
def client():
    # One failure is forgiven, so that a job which kills every worker ends soon.
    with (
        importlib.import_module("dask").config.set({"distributed.scheduler.allowed-failures": 1}),
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def address(client):
    client.wait_for_workers(2)
    return client.scheduler.address


def covariance(on_call=lambda: None):
    def statistic(X, X_tilde, y):
        on_call()
        return np.abs(X.T @ y) - np.abs(X_tilde.T @ y)

    return statistic


def assert_same(first, second):
    assert len(first.selected)
    np.testing.assert_array_equal(first.selected, second.selected)
    np.testing.assert_array_equal(first.e_values, second.e_values)
    np.testing.assert_allclose(first.W, second.W, rtol=1e-12)


def test_draws_run_on_the_workers_and_equal_the_serial_ones(client, address, tmp_path):
    statistic = covariance(lambda: (tmp_path / str(os.getpid())).touch())
    with joblib.parallel_config(backend="dask", client=client):
        remote = kp.knockoff_filter(DATA.X, DATA.y, statistic=statistic, **SETTINGS)
    used = {int(path.name) for path in tmp_path.iterdir()}
    assert used
    assert used <= set(client.run(os.getpid).values())
    assert_same(remote, kp.knockoff_filter(DATA.X, DATA.y, statistic=statistic, n_jobs=1, **SETTINGS))


def test_calibration_equals_the_serial_one(address):
    settings = {"n": 150, "p": 30, "sampler": "gaussian", "runs": 4, "draws": 2}
    with on_cluster(address):
        remote = kp.calibrate(rng=0, **settings)
    for there, here in zip(remote.trials, kp.calibrate(rng=0, n_jobs=1, **settings).trials, strict=True):
        np.testing.assert_allclose([d.W for d in there.decisions], [d.W for d in here.decisions], rtol=1e-12)
        np.testing.assert_array_equal(there.truth, here.truth)


def test_the_table_is_sent_once(client, address):
    X = np.random.default_rng(0).normal(size=(500, 500))
    sent_before = client.scheduler_comm.byte_count
    with joblib.parallel_config(backend="dask", client=client):
        found = repeat(lambda index, threads: (X[index].sum(), os.getpid(), id(X)), 40, 1, "")
    assert [total for total, _, _ in found] == [row.sum() for row in X[:40]]
    assert X.nbytes < client.scheduler_comm.byte_count - sent_before < 1.2 * X.nbytes
    assert len({(pid, copy) for _, pid, copy in found}) <= 2


def test_a_plugin_that_the_workers_lack_is_named(client, address, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("def score(problem): return abs(problem.Z.T @ problem.y)")
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    assert not any(client.run(importlib.util.find_spec, "only_here").values())
    spec = kp.StatisticSpec(name="mine", target="only_here:score")
    with on_cluster(address), pytest.raises(kp.PluginError, match="No module named 'only_here'"):
        kp.knockoff_filter(DATA.X, DATA.y, statistic=spec, **SETTINGS)


def test_a_single_draw_stays_here_with_the_plugins_own_joblib_calls(address):
    seen = []
    statistic = covariance(lambda: seen.extend(joblib.Parallel(2, prefer="threads")([(os.getpid, (), {})])))
    with on_cluster(address):
        kp.knockoff_filter(DATA.X, DATA.y, statistic=statistic, **SETTINGS | {"draws": 1})
    assert seen == [os.getpid()]


def test_calls_that_are_themselves_dask_tasks_do_not_starve_their_draws(client, address):
    run = joblib.delayed(kp.knockoff_filter)(DATA.X, DATA.y, statistic=covariance(), **SETTINGS)
    with joblib.parallel_config(backend="dask", client=client):
        results = joblib.Parallel(timeout=300)([run] * 3)
    assert_same(results[2], kp.knockoff_filter(DATA.X, DATA.y, statistic=covariance(), **SETTINGS))


def test_errors_are_ours_and_name_the_cause(address):
    lock = threading.Lock()
    with on_cluster(address):
        with pytest.raises(kp.PluginError, match="'statistic' failed: ZeroDivisionError"):
            kp.knockoff_filter(DATA.X, DATA.y, statistic=covariance(lambda: 1 / 0), **SETTINGS)
        with pytest.raises(kp.PluginError, match=r"cannot be sent.*lock"):
            kp.knockoff_filter(DATA.X, DATA.y, statistic=covariance(lambda: lock), **SETTINGS)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_results_survive_a_worker_killed_mid_run(address, tmp_path):
    def die_once():
        with (tmp_path / "calls").open("a") as calls:
            calls.write(".")
        if (tmp_path / "calls").stat().st_size >= 4:
            try:
                (tmp_path / "killed").touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)

    with on_cluster(address):
        remote = kp.knockoff_filter(DATA.X, DATA.y, statistic=covariance(die_once), **SETTINGS)
    assert (tmp_path / "killed").exists()
    assert_same(remote, kp.knockoff_filter(DATA.X, DATA.y, statistic=covariance(), n_jobs=1, **SETTINGS))


def test_a_job_that_kills_every_worker_is_an_error_and_not_a_hang(address):
    with on_cluster(address), pytest.raises(kp.KnockoffError, match="killed every Dask worker"):
        repeat(lambda index, threads: index or os._exit(1), 2, 1, "")


def test_a_bad_address_is_named(monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # Held by this test, and not listening.
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(kp.InputError, match=address), on_cluster(address):
            pass
    for malformed in ("", "tcp://127.0.0.1:port"):
        with pytest.raises(kp.InputError, match="scheduler"), on_cluster(malformed):
            pass
