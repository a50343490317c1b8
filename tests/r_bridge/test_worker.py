import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import knockoff_plugins as kp
from knockoff_r import RError, RWarning, call

pytestmark = pytest.mark.usefixtures("live_r")


def worker_id():
    return int(call("Sys.getpid")[0])


def test_one_other_process_serves_every_call():
    assert worker_id() == worker_id() != os.getpid()
    assert "rpy2" not in sys.modules


@pytest.mark.parametrize("order", "CF")
def test_matrices_keep_their_layout(order):
    X = np.array(np.arange(12.0).reshape(3, 4), order=order)
    answer = call("function(X) list(cell = X[2, 3], transposed = t(X), whole = matrix(1:6, 2))", X)
    assert answer["cell"] == X[1, 2]
    np.testing.assert_array_equal(answer["transposed"], X.T)
    np.testing.assert_array_equal(answer["whole"], [[1, 3, 5], [2, 4, 6]])


def test_other_values_travel_both_ways():
    options = {"flag": True, "none": None, "nested": {"numbers": [1, np.inf]}, "text": "größe"}
    answer = call("list", options=options)
    assert answer["flag"].dtype == bool
    assert answer["none"] is None
    assert answer["nested"]["numbers"].tolist() == [1, np.inf]
    assert answer["text"].tolist() == ["größe"]
    np.testing.assert_array_equal(call("function() c(1L, NA)"), [1, np.nan])


def test_missing_text_and_unnamed_items_come_back():
    assert call('function() c("a", NA, "NA")').tolist() == ["a", None, "NA"]
    answer = call("function() list(a = 1, 2, 3, a = 4)")
    assert {key: value.item() for key, value in answer.items()} == {"a": 1, 1: 2, 2: 3, 3: 4}


def test_text_is_never_read_as_code():
    text = '"); stop("ran"); ("`'
    assert call("list", options={text: text})[text].tolist() == [text]


def test_values_that_cannot_travel_are_refused():
    with pytest.raises(kp.InputError, match="cannot be sent this object"):
        call("identity", object())
    with pytest.raises(RError, match="class function cannot leave R"):
        call("function() sum")


def test_seed_sets_r_generator():
    first, again, other = (call("rnorm", 3, seed=seed) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).all()


def test_errors_and_warnings_carry_r_messages_and_keep_the_worker():
    before = worker_id()
    with pytest.warns(RWarning, match="careful"), pytest.raises(kp.KnockoffError, match="R: broken"):
        call('function() { print("noise"); warning("careful"); stop("broken") }')
    assert worker_id() == before


@pytest.mark.parametrize(
    ("function", "timeout", "message"),
    [
        ('function() quit("no", 3)', None, "ended with status 3"),
        ("function() tools::pskill(Sys.getpid(), tools::SIGKILL)", None, "ended with status"),
        (
            "function() parallel::mclapply(1:2, function(i) Sys.sleep(600), mc.cores = 2)",
            0.5,
            "more than 0.5 s",
        ),
    ],
)
def test_a_new_worker_follows_one_that_ended(function, timeout, message):
    before, scratch = worker_id(), call("tempdir")[0]
    with pytest.raises(RError, match=message):
        call(function, timeout=timeout)
    assert not os.path.exists(scratch)
    assert worker_id() != before


def test_a_worker_that_died_while_idle_is_replaced_without_an_error():
    before = worker_id()
    os.kill(before, signal.SIGKILL)
    os.waitid(os.P_PID, before, os.WEXITED | os.WNOWAIT)
    assert worker_id() != before


def test_ctrl_c_stops_r_and_leaves_no_stale_answer():
    before = worker_id()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts without it
    signal.siginterrupt(signal.SIGINT, False)  # as some libraries do: a blocking read then resumes
    threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        call("Sys.sleep", 60)
    signal.siginterrupt(signal.SIGINT, True)
    assert not psutil.pid_exists(before)
    assert call("sqrt", 9) == 3


def test_threads_get_their_own_answers():
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda x: call("function(x) x^2", x)[0], range(20)))
    assert answers == [x**2 for x in range(20)]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_daemon_starts_its_own_worker():
    before, context = worker_id(), multiprocessing.get_context("fork")
    seen = context.Value("i", 0)
    child = context.Process(target=lambda: setattr(seen, "value", worker_id()), daemon=True)
    child.start()
    child.join()
    assert seen.value not in (0, before)
    assert worker_id() == before


def test_works_after_torch_in_a_script_without_a_main_guard():
    pytest.importorskip("torch")
    code = "import torch, knockoff_r; print(knockoff_r.call('knockoff::knockoff.threshold', range(1, 21))[0])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "0.0"


def test_a_busy_worker_ends_when_its_caller_is_killed():
    code = "from knockoff_r import call; call('function() { message(Sys.getpid()); Sys.sleep(600) }')"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as caller:
        assert int(caller.stderr.readline()) != caller.pid
        caller.kill()
        # The pipe closes when the worker, its last writer, has ended.
        assert caller.communicate(timeout=300)[1] == b""
