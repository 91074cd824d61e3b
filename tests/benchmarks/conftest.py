from statistics import median

import pytest

from experiments.scaling.cases import Case

ROUNDS = 5
COMPARISONS = pytest.StashKey[list]()


def pytest_make_parametrize_id(val):
    return val.name.replace("×", "x") if isinstance(val, Case) else None  # pytest would escape the sign


@pytest.fixture
def compare(request):
    """Takes functions that return seconds, and runs them in turns, which pytest-benchmark cannot do.

    The summary gives each one's median, and the median ratio of its time to the first one's.
    """

    def run(**measures):
        names, seconds = list(measures), {name: [] for name in measures}
        for turn in range(ROUNDS):
            for name in names[turn % len(names) :] + names[: turn % len(names)]:
                seconds[name].append(measures[name]())
        cells = []
        for name, own in seconds.items():
            ratio = median(mine / first for mine, first in zip(own, seconds[names[0]], strict=True))
            cells.append(f"{name} {median(own) * 1e3:,.3f} ms ({ratio:.2f})")
        request.config.stash.setdefault(COMPARISONS, []).append(f"{request.node.name}: {', '.join(cells)}")

    return run


def pytest_terminal_summary(terminalreporter, config):
    if COMPARISONS in config.stash:
        terminalreporter.section(f"medians of {ROUNDS} interleaved rounds (time relative to the first)")
        for line in config.stash[COMPARISONS]:
            terminalreporter.write_line(line)
