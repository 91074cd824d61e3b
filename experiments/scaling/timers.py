"""Timers for the steady state, which live in a worker. Each is made and warmed once for a case."""

import gc
import importlib
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

from experiments.contenders import Contender, Trainer
from experiments.harness.measure import Job
from experiments.scaling.cases import PREDICT, TRAIN, Case

Timer = tuple[Callable[[float], float], str]
"""What takes how long to watch for and gives the seconds per step or call; and the contender's tuning."""

WARM_UP_SECONDS = 0.01
AUTO_WARM_UP_SECONDS = 1.0  # engine="auto" compiles only once its calls have cost as much as compiling does
PART_ROWS, SGEMM_SIDE = 4000, 1024
NAP_SECONDS, MOST_NAPS, IDLE_SHARE = 0.02, 250, 0.2

_latest: list[Timer] = []


def timed(window: float, make: Callable[[], Timer] | None = None) -> tuple[float, str]:
    """Seconds and tuning, by the timer that `make` gives, or else by the latest one."""
    if make:
        _latest.clear()
        _latest.append(make())
        gc.collect()  # or a full collection of what compiling left might fall in a timing
    ((timer, tuning),) = _latest
    seconds = timer(window)
    for _ in range(MOST_NAPS):  # BLAS and OpenMP spin after their work, which would slow the next in turn
        used = time.process_time()
        time.sleep(NAP_SECONDS)
        if time.process_time() - used < IDLE_SHARE * NAP_SECONDS:
            break
    return seconds, tuning


def maker(work: str, job: Job, x: np.ndarray, y: np.ndarray) -> Callable[[], Timer]:
    ordinary = {TRAIN: training, PREDICT: prediction}
    return partial(ordinary.get(work) or partial(one_batch, work), job, x, y)


def training(job: Job, x: np.ndarray, y: np.ndarray) -> Timer:
    trainer = job.contender.load()(job.task(x, y))
    step_seconds(trainer, WARM_UP_SECONDS)
    return partial(step_seconds, trainer), trainer.tuning


def prediction(job: Job, x: np.ndarray, y: np.ndarray) -> Timer:
    """The contender's fastest way. A peer may also take many rows in parts that fit the cache."""
    ways = job.contender.load()(job.task(x[:8], y[:8])).ways_to_predict()
    batches = cycle(np.split(x, len(x) // (job.variant.batch_size or 1)))
    if job.contender.is_peer and len(x) > PART_ROWS:
        ways |= {f"{name}, in parts": partial(_in_parts, way) for name, way in ways.items()}
    timers = {name: _warmed(lambda way=way: way(next(batches)), job) for name, way in ways.items()}
    best = min(timers, key=lambda name: min(timers[name](WARM_UP_SECONDS) for _ in range(min(len(ways), 3))))
    return timers[best], best


def one_batch(work: str, job: Job, x: np.ndarray, y: np.ndarray) -> Timer:
    """`work` names a method of `Trainer`. With "+ predict", one row is predicted after each step."""
    task = job.task(x, y)
    trainer, count = job.contender.load()(task), task.steps_per_epoch
    step, predicts = getattr(trainer, work.split()[0]), work.endswith(PREDICT)
    batches = cycle(zip(np.split(task.x, count), np.split(task.y, count), task.x[:count, None], strict=True))

    def call() -> None:
        x, y, row = next(batches)
        step(x, y)
        if predicts:
            trainer.predict(row)

    return _warmed(call, job), ""


def products(case: Case) -> Timer:
    """A step's matrix products and nothing else, each into an array that already exists."""
    generator, pairs = np.random.default_rng(0), []
    for layer, (rows, inner, columns) in enumerate(case.forward_products()):
        shapes = (rows, inner), (inner, columns), (rows, columns)
        x, kernel, delta = (generator.random(shape).astype(case.dtype) for shape in shapes)
        pairs += [(x, kernel), (x.T, delta), (delta, kernel.T)][
            : 1 if case.work == PREDICT else 2 + (layer > 0)
        ]
    triples = [(left, right, left @ right) for left, right in pairs]
    return partial(call_seconds, lambda: [np.matmul(*triple) for triple in triples]), ""


SGEMM: dict[str, Callable[[Any, np.ndarray], Callable[[], object]]] = {
    "numpy": lambda np, a: partial(np.matmul, a, a, out=a.copy()),
    "jax": lambda jax, a: partial(lambda a: (a @ a).block_until_ready(), jax.device_put(a)),
    "tensorflow": lambda tf, a: partial(tf.matmul, tf.constant(a), tf.constant(a)),
    "torch": lambda torch, a: partial(torch.mm, torch.tensor(a), torch.tensor(a), out=torch.tensor(a)),
}


def sgemm(contender: Contender, library: str) -> Timer:
    """A large square float32 product. The libraries' kernels differ, so NumPy's may not be the fastest."""
    contender.set_environment()
    square = np.random.default_rng(0).random((SGEMM_SIDE, SGEMM_SIDE), np.float32)
    return partial(call_seconds, SGEMM[library](importlib.import_module(library), square)), library


class _SeenEnough(Exception):
    pass


def step_seconds(trainer: Trainer, window: float, clock: Callable[[], float] = time.perf_counter) -> float:
    """From the first report of progress to the last, which leaves out whatever a call does only once.

    A trainer that reports once or never has taken all its steps in one piece, and is timed whole.
    """
    marks: list[tuple[float, int]] = []

    def mark(steps: int) -> None:
        marks.append((clock(), steps))
        if marks[-1][0] - marks[0][0] >= window:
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


def _warmed(function: Callable[..., object], job: Job) -> Callable[[float], float]:
    call_seconds(function, AUTO_WARM_UP_SECONDS * (job.contender.options.get("engine") == "auto"))
    return partial(call_seconds, function)


def _in_parts(predict: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
    return np.concatenate([predict(x[start : start + PART_ROWS]) for start in range(0, len(x), PART_ROWS)])
