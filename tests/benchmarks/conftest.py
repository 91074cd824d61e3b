"""Nothing is timed in pytest's own process, whose environment may slow one library: all goes to workers."""

from contextlib import ExitStack
from functools import partial

import pandas as pd
import pytest

from experiments.harness.rounds import in_turn
from experiments.harness.worker import Worker
from experiments.scaling.cases import Case, SequenceCase
from experiments.scaling.timers import timed

COMPARISONS = pytest.StashKey[list]()
WINDOW_SECONDS = 0.1
REPORTED = []  # pytest-benchmark's clock moves only by the seconds that workers report


def pytest_addoption(parser):
    parser.addoption("--rounds", type=int, default=5, help="timings of each thing (default: %(default)s)")


def pytest_make_parametrize_id(val):
    return val.name.replace("×", "x") if isinstance(val, Case | SequenceCase) else None  # or it is escaped


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.benchmark(timer=partial(sum, REPORTED)))


@pytest.fixture
def worker():
    with Worker() as worker:
        yield worker


@pytest.fixture
def steady():
    """Takes what makes a timer of `experiments.scaling.timers`, warms it in a worker, and gives a measure."""

    def measure(make):
        worker = workers.enter_context(Worker())
        worker.call(timed, 0, make)
        return lambda: worker.call(timed, WINDOW_SECONDS)[0]

    with ExitStack() as workers:
        yield measure


@pytest.fixture
def record(benchmark, pytestconfig):
    """Takes a measure, which is a function that returns seconds, and hands those to pytest-benchmark."""

    def run(measure, group):
        benchmark.group = group
        benchmark.pedantic(lambda: REPORTED.append(measure()), rounds=pytestconfig.getoption("rounds", 5))

    return run


@pytest.fixture
def compare(request):
    """Runs measures in turns, which pytest-benchmark cannot do. The summary sets each against the first.

    One that takes over `give_up` times as long as the first sits out the later rounds.
    """

    def run(give_up=float("inf"), **measures):
        running, rounds, first = list(measures), [], next(iter(measures))
        for number in range(request.config.getoption("rounds", 5)):
            rounds.append(latest := {name: measures[name]() for name in in_turn(running, number)})
            running = [name for name in running if latest[name] <= give_up * latest[first]]
        seconds = pd.DataFrame(rounds)
        cells = [
            f"{name} {seconds[name].median() * 1e3:,.3f} ms ({(seconds[name] / seconds[first]).median():.2f})"
            for name in measures
        ]
        request.config.stash.setdefault(COMPARISONS, []).append(f"{request.node.name}: {', '.join(cells)}")

    return run


def pytest_terminal_summary(terminalreporter, config):
    if COMPARISONS in config.stash:
        terminalreporter.section("medians of interleaved rounds (time relative to the first)")
        for line in config.stash[COMPARISONS]:
            terminalreporter.write_line(line)
