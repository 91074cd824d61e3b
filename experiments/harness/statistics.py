"""Paired comparisons of two contenders, and the verdicts that they support.

Samples are mappings from seed to measurement. Runs with the same seed share their initial weights and
batches and are made back to back, so they form a pair; a seed that only one side has is left out.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

CONFIDENCE = 0.95
UNSTABLE_VARIATION = 0.10
NOT_SHOWN = "not shown"

Sample = Mapping[int, float]


@dataclass(frozen=True)
class Estimate:
    """A value from `pairs` paired runs. One pair says nothing about the spread, and has no interval."""

    value: float
    interval: tuple[float, ...] | None
    pairs: int


def difference(sample: Sample, baseline: Sample) -> Estimate | None:
    """The mean of `sample - baseline` over shared seeds with Student's t interval; None with no pair."""
    differences = np.array([sample[seed] - baseline[seed] for seed in sample if seed in baseline])
    differences = differences[np.isfinite(differences)]
    pairs = len(differences)
    if pairs == 0:
        return None
    mean = float(differences.mean())
    if pairs == 1:
        return Estimate(mean, None, pairs)
    half_width = float(stdtrit(pairs - 1, (1 + CONFIDENCE) / 2) * differences.std(ddof=1)) / math.sqrt(pairs)
    return Estimate(mean, (mean - half_width, mean + half_width), pairs)


def speedup(seconds: Sample, baseline_seconds: Sample) -> Estimate | None:
    """Times as fast as the baseline: the pairs' geometric mean, with the t interval of their logarithms."""
    if (log := difference(_logarithms(baseline_seconds), _logarithms(seconds))) is None:
        return None
    return Estimate(math.exp(log.value), log.interval and tuple(map(math.exp, log.interval)), log.pairs)


def speed_verdict(speed: Estimate) -> str | None:
    """Faster or slower if the whole interval is on that side of 1; None without an interval."""
    if speed.interval is None:
        return None
    low, high = speed.interval
    return "faster" if low > 1 else "slower" if high < 1 else NOT_SHOWN


def equivalence_verdict(gap: Estimate, margin: float) -> str | None:
    """Equivalent if the whole interval is within ±margin, different if it is wholly beyond."""
    if gap.interval is None:
        return None
    low, high = gap.interval
    if -margin <= low and high <= margin:
        return "equivalent"
    return "different" if low > margin or high < -margin else NOT_SHOWN


def is_unstable(seconds: Iterable[float]) -> bool:
    """Whether repeated timings have a standard deviation above UNSTABLE_VARIATION of their mean."""
    timings = np.array(list(seconds))
    return len(timings) > 1 and bool(timings.std(ddof=1) > UNSTABLE_VARIATION * timings.mean())


def _logarithms(sample: Sample) -> dict[int, float]:
    return {seed: math.log(value) for seed, value in sample.items() if value > 0}
