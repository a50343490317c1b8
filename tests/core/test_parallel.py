import json
import os
import signal
import subprocess
import sys
import threading

import joblib
import pytest
from threadpoolctl import threadpool_info

import knockoff_plugins as kp
from knockoff_plugins import parallel

# Runs a script as on a machine with four cores, every pool starting at three threads.
PRELUDE = """
import json, os, threading
from threadpoolctl import threadpool_info
from knockoff_plugins import parallel
parallel.threads.CORES = 4
def sizes():
    return {os.path.basename(each["filepath"]): each["num_threads"] for each in threadpool_info()}
"""


def run(script):
    environment = os.environ | dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "3")
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + script], env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(parallel.threads, "CORES", 4)


@pytest.mark.parametrize(("n_jobs", "cores"), [(None, 4), (-1, 4), (-2, 3), (-9, 1), (1, 1), (99, 4)])
def test_thread_budget(n_jobs, cores):
    assert parallel.thread_budget(n_jobs) == cores


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_bad_n_jobs(n_jobs):
    with pytest.raises(kp.InputError, match="n_jobs"):
        parallel.thread_budget(n_jobs)


def test_repeat_keeps_order_and_shares_the_budget():
    assert parallel.repeat(lambda index, threads: (index, threads), 5, 2, "") == [(k, 1) for k in range(5)]
    assert parallel.repeat(lambda index, threads: (index, threads), 1, 3, "") == [(0, 3)]


def test_repeat_runs_jobs_at_once():
    meeting = threading.Barrier(2, timeout=120)
    assert sorted(parallel.repeat(lambda index, threads: meeting.wait(), 2, 2, "")) == [0, 1]


def test_one_core_keeps_even_a_plugins_own_joblib_on_the_calling_thread():
    def job(index, threads):
        return joblib.Parallel(n_jobs=2, prefer="threads")(
            joblib.delayed(threading.get_ident)() for _ in "ab"
        )

    assert parallel.repeat(job, 2, 1, "") == [[threading.get_ident()] * 2] * 2


def test_an_error_keeps_its_type_and_lifts_the_limit():
    def job(index, threads):
        raise kp.InputError("bad option")

    before = threadpool_info(), dict(os.environ)
    with pytest.raises(kp.InputError, match="bad option"):
        parallel.repeat(job, 3, 1, "")
    assert (threadpool_info(), dict(os.environ)) == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_neither_waits_for_running_jobs_nor_starts_more():
    started, finished, release, workers = [], [], threading.Event(), set()

    def job(index, threads):
        started.append(index)
        workers.add(threading.current_thread())
        if index == 1:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        release.wait(120)
        finished.append(index)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            parallel.repeat(job, 1000, 2, "")
        assert not finished
    finally:
        signal.signal(signal.SIGINT, handler)
        release.set()
    for worker in list(workers):
        worker.join(120)
    assert sorted(started) == [0, 1]


def test_each_worker_thread_is_limited_and_the_pools_are_restored():
    before, in_workers, raised, after = run("""
import sklearn.utils._openmp_helpers
before = sizes()
in_workers = parallel.repeat(lambda index, threads: sizes(), 4, 2, "")
with parallel.limited(1), parallel.limited(2):
    raised = sizes()
print(json.dumps([before, in_workers, raised, sizes()]))
""")
    assert all(set(each.values()) == {1} for each in [*in_workers, raised])
    assert after == before


IN_GLMNET = """
import signal, sys, time, numpy as np
import knockoff_plugins as kp
from knockoff_plugins.numerics.lasso.glmnet import GLMNET
data = kp.datasets.simulate(300, 60, response="survival", rng=0)
def fit(**settings):
    return kp.knockoff_filter(data.X, data.y, statistic="lasso_coefdiff", rng=0, **settings)
def inside_glmnet():
    while not GLMNET.locked():
        time.sleep(0.001)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and fork")
def test_a_fork_and_an_exit_are_safe_while_other_threads_are_in_glmnet():
    status = run(
        IN_GLMNET
        + """
threading.Thread(target=lambda: fit(draws=500, n_jobs=2), daemon=True).start()
time.sleep(0.5), inside_glmnet()
if not (child := os.fork()):
    signal.alarm(60)
    fit(n_jobs=1)
    os._exit(0)
print(os.waitpid(child, 0)[1])
inside_glmnet()
"""
    )
    assert status == 0
