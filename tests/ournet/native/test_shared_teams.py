"""The helper threads that predictions share."""

import gc
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ournet import Dense
from ournet.engines.native import predictor, runtime
from ournet.engines.native.target import Target, host_cpu
from tests.cases import Case

WIDE = Case((Dense(700, "relu"), Dense(600, "tanh"), Dense(3)), (500,))
ROWS = WIDE.data(20)[0].astype(np.float32)[:, None]


@pytest.fixture(autouse=True)
def eager_helpers_on_three_cores(monkeypatch):
    monkeypatch.setattr(predictor, "usable_cores", lambda: 3)
    monkeypatch.setattr(runtime, "LONG_SECONDS", 0)
    runtime.close_shared_teams()
    yield
    runtime.close_shared_teams()


def helpers():
    return [thread for thread in threading.enumerate() if thread.name == "ournet"]


def predictions(net, **options):
    return np.concatenate([net.predict(row, engine="native", **options) for row in ROWS])


def test_a_row_gives_the_same_bits_with_and_without_helpers(monkeypatch):
    net = WIDE.network("float32")
    helped = [predictions(net) for _ in range(30)]
    assert len(helpers()) == 2
    runtime.close_shared_teams()
    monkeypatch.setattr(runtime.Helper, "wake", lambda helper: None)
    alone = predictions(net)
    np.testing.assert_array_equal(helped, [alone] * 30)
    np.testing.assert_allclose(alone, net.predict(ROWS[:, 0], engine="numpy"), atol=1e-5)


def test_one_thread_means_no_helper_even_after_calls_with_more():
    net = WIDE.network("float32")
    predictions(net)
    runtime.close_shared_teams()
    predictions(net, threads=1)
    assert not helpers()
    with pytest.raises(ValueError, match="threads"):
        net.predict(ROWS[0], threads=0)


def test_idle_helpers_end_and_come_back(monkeypatch):
    monkeypatch.setattr(runtime, "RESTING_SECONDS", 0.2)
    net = WIDE.network("float32")
    for _ in range(2):
        predictions(net)
        started = helpers()
        assert started
        for thread in started:
            thread.join(20)
        assert not helpers()


def test_networks_share_helpers_and_may_be_freed_under_them():
    expected = predictions(WIDE.network("float32"))
    for _ in range(5):
        np.testing.assert_array_equal(predictions(WIDE.network("float32")), expected)
        gc.collect(0)
    assert len(helpers()) <= 2


def test_callers_at_one_time_do_not_disturb_each_other():
    nets = [WIDE.network("float32") for _ in range(3)]
    for scale, net in enumerate(nets, 1):
        net.set_weights([array / scale for array in net.get_weights()])
    expected = [predictions(net) for net in nets]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(predictions, nets * 10)), expected * 10)


def test_ctrl_c_while_a_helper_starts_does_no_harm(monkeypatch):
    net, start = WIDE.network("float32"), threading.Thread.start

    def interrupted(thread):
        start(thread)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(runtime, "RESTING_SECONDS", 0.01)
        patch.setattr(threading.Thread, "start", interrupted)
        with pytest.raises(KeyboardInterrupt):
            predictions(net)
        for thread in helpers():
            thread.join(20)
    assert not helpers()
    np.testing.assert_allclose(predictions(net), net.predict(ROWS[:, 0], engine="numpy"), atol=1e-5)


FORK_AND_EXIT = """
import atexit, os, threading
atexit.register(lambda: print("exit", is_right()))
import numpy as np, ournet as nn
net = nn.Network([nn.Dense(2000), nn.Dense(1)], 1000, nn.MeanSquaredError(), nn.SGD())
x = np.ones((4, 1000), "f")
expected = net.predict(x, engine="native", threads=2)
is_right = lambda: all((net.predict(x, engine="native", threads=2) == expected).all() for _ in range(50))
is_right()
if os.fork() == 0:
    print("child", is_right(), flush=True)
    os._exit(0)
os.wait()
print("parent", threading.active_count(), is_right())
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_predicting_goes_on_across_a_fork_and_while_python_exits():
    done = subprocess.run([sys.executable, "-c", FORK_AND_EXIT], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, "child True\nparent 1 True\nexit True\n"), done.stderr


def test_a_long_run_calls_back_a_helper_that_was_just_leaving():
    arrivals, may_leave = threading.Semaphore(0), threading.Event()
    team, no_steps = runtime.Team(Target.of(host_cpu(), np.dtype("float32")), 2, True), np.zeros(1, np.int64)
    team._helpers = [runtime.Helper(lambda: (arrivals.release(), may_leave.wait()))]
    try:
        team.run(no_steps.ctypes.data, seconds=1)
        assert arrivals.acquire(timeout=5)
        team.run(no_steps.ctypes.data, seconds=1)  # while the helper still counts as awake
        may_leave.set()
        assert arrivals.acquire(timeout=5)
    finally:
        may_leave.set()
        team.close()
