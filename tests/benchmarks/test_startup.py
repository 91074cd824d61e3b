"""What a user waits for before the first step, and whether `engine="auto"` repays it."""

import subprocess
import sys
from functools import partial

import pytest

from experiments import built_in
from experiments.scaling.cases import Case
from tests.benchmarks.fresh_process import in_fresh_process, timed_fits

IMPORT_SCRIPT = """
import time, numpy
began = time.perf_counter()
import ournet
print(time.perf_counter() - began)
"""

# Enough steps for the NumPy engine to need a second or two.
JOBS = {
    Case(17, 3, 32, inputs=5, outputs=1, optimizer="Adam"): 10_000,
    Case(128, 2, 128): 5000,
    Case(75, 4, 32, optimizer="Adam", dropout=True, normalization=True): 2000,
    Case(128, 2, 256, inputs=784, density=0.2): 1000,
    Case(1023, 2, 512, inputs=256, optimizer="Adam"): 50,
    Case(8, 2, 128, inputs=784, optimizer="Adam", convolution=True): 100,
}


class ReportedTime:
    """A clock that moves only by what a child process reports, which leaves out starting that process."""

    now = 0.0

    def read(self):
        return self.now

    def benchmark(self, benchmark, measure, rounds):
        def advance():
            self.now += measure()

        benchmark.pedantic(advance, rounds=rounds)


CLOCK = ReportedTime()
pytestmark = pytest.mark.benchmark(timer=CLOCK.read)


def test_import_beyond_numpy(benchmark):
    benchmark.group = "import ournet, after NumPy"
    command = [sys.executable, "-c", IMPORT_SCRIPT]
    CLOCK.benchmark(benchmark, lambda: float(subprocess.check_output(command)), 10)


@pytest.mark.parametrize("fits", [1, 2], ids=["cold", "repeat"])
@pytest.mark.parametrize("name", ["regression", "mnist"])
def test_compiling(benchmark, name, fits):
    """A whole fit of one step, so the compiler's import and all other set-up count too."""
    experiment = built_in(name)
    (variant,), data = experiment.variants, experiment.data(0, 1, None)
    net, rows = variant.network(data.input_shape, seed=0), slice(variant.batch_size)
    settings = {"batch_size": variant.batch_size, "steps": 1, "engine": "native"}

    def last_fit():
        results = in_fresh_process(timed_fits, fits, net, data.x_train[rows], data.y_train[rows], settings)
        seconds, history = results[-1]
        assert history.engine == "native"
        benchmark.extra_info.setdefault("compile_seconds", []).append(history.compile_seconds)
        return seconds

    benchmark.group = f"compile {name}"
    CLOCK.benchmark(benchmark, last_fit, 5)


@pytest.mark.parametrize("case", JOBS)
def test_first_fit(compare, case):
    net, (x, y) = case.network(), case.data()

    def first_fit(engine):
        settings = {"batch_size": case.batch, "steps": JOBS[case], "engine": engine}
        ((seconds, history),) = in_fresh_process(timed_fits, 1, net, x, y, settings)
        assert len(history.loss) == JOBS[case]
        return seconds

    compare(**{engine: partial(first_fit, engine) for engine in ("auto", "native", "numpy")})
