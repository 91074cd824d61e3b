"""Both engines while another process keeps a core busy."""

import subprocess
import sys
from functools import partial

import pytest

from experiments.scaling.cases import Case
from tests.benchmarks.fresh_process import timed_fits

# It spins in a thread until its standard input closes, so it cannot outlive the tests.
SPIN_SCRIPT = """
import sys, threading
def spin():
    while True:
        pass
threading.Thread(target=spin, daemon=True).start()
print(flush=True)
sys.stdin.read()
"""

STEPS = {
    Case(100, 3, 100, inputs=1, outputs=1): 1000,
    Case(196, 2, 2000, inputs=784, density=0.2): 20,
    Case(255, 3, 32, inputs=100, optimizer="Adam"): 200,
    Case(1023, 2, 512, inputs=256): 10,
}


@pytest.fixture
def busy_core():
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", SPIN_SCRIPT], stdin=pipe, stdout=pipe) as spinner:
        spinner.stdout.readline()
        yield spinner


@pytest.mark.parametrize("case", STEPS)
def test_steps_beside_a_busy_core(compare, busy_core, case):
    net, (x, y) = case.network(), case.data()

    def fit(engine):
        settings = {"batch_size": case.batch, "steps": STEPS[case], "engine": engine}
        return timed_fits(1, net, x, y, settings)[0][0]

    fit("native")
    compare(native=partial(fit, "native"), numpy=partial(fit, "numpy"))
    assert busy_core.poll() is None
