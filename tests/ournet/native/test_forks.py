"""A fork while another thread is inside the native engine, and machines on which it cannot start."""

import os
import subprocess
import sys

import numpy as np
import pytest

import ournet as nn
from ournet.engines.native import target
from tests.cases import SINE

# The other thread is held for a moment at one place, and the fork comes then.
FORK = """
import gc, os, signal, sys, threading, time
import numpy as np, ournet as nn
net, x = nn.Network([nn.Dense(9, "tanh"), nn.Dense(1)], 4), np.ones((3, 4), "f")
expected = net.predict(x, engine="numpy")
is_right = lambda: np.allclose(net.predict(x, engine="native", threads=2), expected, atol=1e-5)

def fork_during(file, function):
    arrived = threading.Event()

    def hold(frame, event, argument):
        if frame.f_code.co_name == function and frame.f_code.co_filename.endswith(file):
            sys.setprofile(None)
            arrived.set()
            time.sleep(0.2)

    thread = threading.Thread(target=lambda: (sys.setprofile(hold), is_right()))
    thread.start()
    assert arrived.wait(60), function
    if os.fork() == 0:
        signal.alarm(60)
        os._exit(not (is_right() and gc.isenabled()))
    print(function, os.wait()[1], is_right())
    thread.join()

fork_during("lowering.py", "<module>")
net, x, expected = net[:], x[:2], expected[:2]
fork_during("lowering.py", "lower")
net = nn.Network([nn.Dense(9, "gelu"), nn.Dense(1)], 4)
expected = net.predict(x, engine="numpy")
fork_during("jit.py", "build_module")
fork_during("runtime.py", "run")
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_a_child_can_predict_whatever_another_thread_was_doing():
    command = [sys.executable, "-W", "ignore", "-c", FORK]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    expected = [f"{place} 0 True" for place in ("<module>", "lower", "build_module", "run")]
    assert (done.stdout.splitlines(), done.stderr) == (expected, "")


def without_llvmlite(monkeypatch):
    for name in [name for name in sys.modules if name.startswith(("ournet.engines.native", "llvmlite"))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "llvmlite", None)
    monkeypatch.delattr("ournet.engines.native")


def with_an_unknown_cpu(monkeypatch):
    def fail():
        raise RuntimeError("failed to get host cpu features.")  # as llvmlite does

    monkeypatch.setattr(target.llvm, "get_host_cpu_features", fail)
    monkeypatch.setattr(target, "host_cpu", target.host_cpu.__wrapped__)


@pytest.mark.parametrize("machine", [without_llvmlite, with_an_unknown_cpu])
def test_auto_stays_on_numpy_where_the_native_engine_cannot_start(monkeypatch, machine):
    monkeypatch.setattr("ournet.engines.estimates.Estimates.compile_seconds", lambda *args: 0)
    net, (x, y) = SINE.network(), SINE.data(8)
    machine(monkeypatch)
    history = net.fit(x, y, validation_data=(x, y))
    assert history.engine == "numpy"
    assert "cannot start here" in history.engine_reason
    assert np.isfinite(net.train_on_batch(x, y))
    np.testing.assert_array_equal(net.predict(x), net.predict(x, engine="numpy"))
    with pytest.raises(nn.Untraceable, match="cannot start here"):
        net.predict(x, engine="native")
