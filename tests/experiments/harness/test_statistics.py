import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from experiments.harness import statistics
from experiments.harness.statistics import Estimate

TRIALS = 4000


def simulated_speedups(true_ratio, pairs, noise):
    """Timings that share a drift within each pair, as interleaved runs on a busy machine do."""
    generator = np.random.default_rng(pairs)
    for _ in range(TRIALS):
        drift = generator.lognormal(0, 0.3, pairs)
        ours, theirs = drift * noise(generator, (2, pairs))
        yield statistics.speedup(dict(enumerate(ours)), dict(enumerate(true_ratio * theirs)))


NOISES = {
    "lognormal": lambda generator, shape: generator.lognormal(0, 0.15, shape),
    "one-sided delays": lambda generator, shape: 1 + generator.exponential(0.2, shape),
}


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("pairs", [3, 5])
def test_interval_covers_a_known_ratio(pairs, noise):
    speedups = simulated_speedups(2.5, pairs, NOISES[noise])
    coverage = np.mean([speed.interval[0] <= 2.5 <= speed.interval[1] for speed in speedups])
    assert 0.93 <= coverage <= 0.975


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("pairs", [3, 5])
def test_equal_contenders_are_not_shown_to_differ(pairs, noise):
    verdicts = [statistics.speed_verdict(speed) for speed in simulated_speedups(1, pairs, NOISES[noise])]
    assert verdicts.count("not shown") >= 0.93 * TRIALS


def test_difference_equals_the_paired_t_interval_of_scipy():
    ours, theirs = [0.97, 0.95, 0.99, 0.96], [0.96, 0.955, 0.97, 0.95]
    gap = statistics.difference(dict(enumerate(ours)), dict(enumerate(theirs)))
    assert gap.value == pytest.approx(0.00875)
    assert gap.interval == pytest.approx(tuple(stats.ttest_rel(ours, theirs).confidence_interval()))


def test_runs_pair_by_seed_and_unpaired_ones_are_left_out():
    speed = statistics.speedup({1: 10, 0: 1, 2: 5, 4: math.nan}, {0: 2, 1: 80, 3: 1, 4: 1})
    assert (speed.value, speed.pairs) == (pytest.approx(4), 2)
    assert statistics.speedup({0: 1}, {1: 1}) is None


def test_one_seed_gives_no_interval_and_no_verdict():
    speed = statistics.speedup({0: 1}, {0: 100})
    assert speed.interval is None
    assert statistics.speed_verdict(speed) is None
    assert statistics.equivalence_verdict(statistics.difference({0: 1}, {0: 1}), 0.1) is None


@pytest.mark.parametrize(
    ("interval", "verdict"), [((1.01, 3), "faster"), ((0.2, 0.99), "slower"), ((0.99, 3), "not shown")]
)
def test_speed_verdicts(interval, verdict):
    assert statistics.speed_verdict(Estimate(np.mean(interval), interval, 3)) == verdict


@pytest.mark.parametrize(
    ("interval", "verdict"),
    [((0.1, 0.9), "equivalent"), ((-2, 2), "not shown"), ((0.5, 2), "not shown"), ((-3, -1.1), "different")],
)
def test_equivalence_verdicts(interval, verdict):
    assert statistics.equivalence_verdict(Estimate(np.mean(interval), interval, 3), margin=1) == verdict


def test_unstable_timings():
    assert statistics.is_unstable([1.0, 1.0, 1.5])
    assert not statistics.is_unstable([1.0, 1.02, 0.97])
    assert not statistics.is_unstable([1.0])


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.floats(0.01, 100), st.floats(0.01, 100)), min_size=2, max_size=8))
def test_swapping_the_contenders_inverts_the_ratio(timings):
    first, second = (dict(enumerate(side)) for side in zip(*timings, strict=True))
    forward, backward = statistics.speedup(first, second), statistics.speedup(second, first)
    assert forward.value * backward.value == pytest.approx(1)
    assert forward.interval[0] * backward.interval[1] == pytest.approx(1)
