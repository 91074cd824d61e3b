"""Both engines while another process keeps a core busy."""

import itertools
import threading
from functools import partial

import pytest

from experiments.harness.worker import Worker
from experiments.scaling.cases import Case
from tests.benchmarks.measures import job, last_fit

STEPS = {
    Case(100, 3, 100, inputs=1, outputs=1): 1000,
    Case(196, 2, 2000, inputs=784, density=0.2): 20,
    Case(255, 3, 32, inputs=100, optimizer="Adam"): 200,
    Case(1023, 2, 512, inputs=256): 10,
}


def start_spinning():
    threading.Thread(target=lambda: all(True for _ in itertools.count()), daemon=True).start()


@pytest.mark.parametrize("case", STEPS)
def test_steps_beside_a_busy_core(compare, worker, case):
    *arguments, settings = job(case, STEPS[case])
    fits = {
        engine: partial(worker.call, last_fit, 2, *arguments, settings | {"engine": engine})
        for engine in ("native", "numpy")
    }
    with Worker() as spinner:
        spinner.call(start_spinning)
        compare(**fits)
        assert spinner.call(threading.active_count) == 3  # it still spins
