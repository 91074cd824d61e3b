"""Timers for the steady state. Each is made and warmed once; a call then gives seconds per step."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import cycle

import numpy as np

from experiments.contenders import Task, Trainer
from experiments.scaling.cases import Case

Timer = Callable[[float], float]
"""Takes how many seconds to watch for."""

TASK_WINDOWS = 2  # a task outlasts a timing, since peers tune themselves to its length
WARM_UP_SECONDS, AUTO_WARM_UP_SECONDS = 0.01, 1.5
PART_ROWS = 4000
NAP_SECONDS, MOST_NAPS, IDLE_SHARE = 0.02, 250, 0.2


class _SeenEnough(Exception):
    pass


def step_seconds(trainer: Trainer, window: float, clock: Callable[[], float] = time.perf_counter) -> float:
    """From the first report of progress to the last, which leaves out whatever a call does only once.

    A trainer that reports once or never has taken all its steps in one piece, and is timed whole.
    """
    marks: list[tuple[float, int]] = []

    def mark(steps: int) -> None:
        now = clock()
        marks.append((now, steps))
        if now - marks[0][0] >= window:
            raise _SeenEnough

    began = clock()
    with suppress(_SeenEnough):
        trainer.train(mark)
    if len(marks) < 2:
        marks = [(began, 0), (clock(), trainer.task.steps)]
    if not all(np.isfinite(weight).all() for weight in trainer.get_weights()):
        raise FloatingPointError("a weight is no longer finite")
    (first_time, first_steps), (last_time, last_steps) = marks[0], marks[-1]
    return (last_time - first_time) / (last_steps - first_steps)


def call_seconds(function: Callable[[], object], window: float) -> float:
    began, calls = time.perf_counter(), 0
    while True:
        function()
        calls += 1
        if (elapsed := time.perf_counter() - began) >= window:
            return elapsed / calls


def training_timer(case: Case, make_trainer: Callable[[Task], Trainer], window: float) -> tuple[Timer, str]:
    """The timer, and the contender's settings."""
    trainer = make_trainer(case.task(TASK_WINDOWS * window))
    step_seconds(trainer, WARM_UP_SECONDS)
    return partial(step_seconds, trainer), trainer.tuning


def prediction_timer(case: Case, make_trainer: Callable[[Task], Trainer], is_peer: bool) -> tuple[Timer, str]:
    """A peer may take many rows in parts that fit the cache, if that is faster."""
    batches = cycle(case.batches_to_predict())
    trainer = make_trainer(Task(case.network(), *case.data(case.outputs), case.outputs, steps=1))
    trainer.train()  # scikit-learn predicts only once fitted

    def in_parts() -> np.ndarray:
        x = next(batches)
        starts = range(0, len(x), PART_ROWS)
        return np.concatenate([trainer.predict(x[start : start + PART_ROWS]) for start in starts])

    ways: dict[str, Callable[[], np.ndarray]] = {"one call": lambda: trainer.predict(next(batches))}
    if is_peer and case.batch > PART_ROWS:
        ways[f"parts of {PART_ROWS:,} rows"] = in_parts
    # engine="auto" compiles only once its calls have cost about as much as compiling does.
    warm_up = AUTO_WARM_UP_SECONDS if getattr(trainer, "engine", "") == "auto" else 0
    for way in ways.values():
        call_seconds(way, warm_up)
    best = min(ways, key=lambda name: call_seconds(ways[name], WARM_UP_SECONDS))
    return partial(call_seconds, ways[best]), best


def products_timer(case: Case) -> Timer:
    """A step's matrix products and nothing else, each into an array that already exists."""
    generator = np.random.default_rng(0)
    products = []
    for layer, (rows, inner, columns) in enumerate(case.forward_products()):
        shapes = (rows, inner), (inner, columns), (rows, columns)
        x, kernel, delta = (generator.random(shape).astype(case.dtype) for shape in shapes)
        pairs = [(x, kernel)] + ([] if case.predict else [(x.T, delta)] + [(delta, kernel.T)] * (layer > 0))
        products += [(left, right, left @ right) for left, right in pairs]

    def multiply() -> None:
        for left, right, result in products:
            np.matmul(left, right, out=result)

    return partial(call_seconds, multiply)


def wait_until_idle() -> None:
    """The threads of BLAS and OpenMP spin for a while after their work, which would slow the next in turn."""
    for _ in range(MOST_NAPS):
        used = time.process_time()
        time.sleep(NAP_SECONDS)
        if time.process_time() - used < IDLE_SHARE * NAP_SECONDS:
            return
