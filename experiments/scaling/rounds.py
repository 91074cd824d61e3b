"""The order of the timings: contenders take turns, and those far behind sit out the later rounds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from statistics import median

from experiments.harness.run import OK
from experiments.scaling.cases import Case
from experiments.scaling.workers import Timing, is_peer

# How many times as slow as the fastest peer is out of the race: after one round, and after more.
FAR_BEHIND, STEADILY_BEHIND = 3.0, 1.5

SQUARE_PRODUCTS = Case(1024, 1, 1024, inputs=1024, outputs=1024, predict=True)
SGEMM_TRIALS, SGEMM_SECONDS = 3, 0.05

Time = Callable[[Case, float], Timing]


def interleaved(
    case: Case, timers: Mapping[str, Time], rounds: int, window: float, always: Collection[str]
) -> Iterator[tuple[str, int, Timing]]:
    """Contender, round and timing. Those named in `always` run in every round, however slow."""
    running = list(timers)
    seconds: dict[str, list[float]] = defaultdict(list)
    for number in range(rounds):
        first = number % max(len(running), 1)
        for name in running[first:] + running[:first]:
            timing = timers[name](case, window)
            yield name, number, timing
            if timing.status == OK and timing.seconds:
                seconds[name].append(timing.seconds)
            else:
                running.remove(name)
        behind = _behind({name: seconds[name] for name in running}, STEADILY_BEHIND if number else FAR_BEHIND)
        running = [name for name in running if name in always or name not in behind]


def _behind(seconds: Mapping[str, Sequence[float]], factor: float) -> set[str]:
    """Each is judged by its best round, so that a disturbance is unlikely to remove it."""
    peers = [median(own) for name, own in seconds.items() if is_peer(name)]
    return {name for name, own in seconds.items() if peers and min(own) > factor * min(peers)}


def sgemm_rate(time_products: Time) -> float:
    """The best of a few trials of large float32 products, in operations per second."""
    trials = [time_products(SQUARE_PRODUCTS, SGEMM_SECONDS) for _ in range(SGEMM_TRIALS)]
    if not (seconds := [trial.seconds for trial in trials if trial.seconds]):
        raise OSError(f"cannot time a matrix product: {trials[0].reason}")
    return SQUARE_PRODUCTS.operations / min(seconds)
