"""The order of the timings: contenders take turns, and those far behind sit out the later rounds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing
from statistics import median

from experiments.harness.run import OK
from experiments.scaling import sgemm
from experiments.scaling.cases import Case
from experiments.scaling.workers import PRODUCTS, Timing, Worker, is_peer

# How many times as slow as the fastest peer is out of the race: after one round, and after more.
FAR_BEHIND, STEADILY_BEHIND = 3.0, 1.5

SGEMM_TRIALS, SGEMM_SECONDS = 5, 0.1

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


def best_sgemm(libraries: Collection[str]) -> tuple[float, str]:
    """The best GFLOP/s on large products, and its library: NumPy, or one of `libraries` that has them."""
    trials = []
    for library in (name for name in sgemm.LIBRARIES if name in ("numpy", *libraries)):
        with closing(Worker(PRODUCTS)) as worker:
            trials += [(worker.time(library, SGEMM_SECONDS), library) for _ in range(SGEMM_TRIALS)]
    if not (rates := [(sgemm.OPERATIONS / 1e9 / trial.seconds, by) for trial, by in trials if trial.seconds]):
        raise OSError(f"cannot time a matrix product: {trials[0][0].reason}")
    return max(rates)
