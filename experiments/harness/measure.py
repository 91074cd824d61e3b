"""One run: a contender trains one variant from one seed, in a fresh process."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from experiments.contenders import Contender, Task
from experiments.harness.assessment import confusion, errors, predicted_classes
from experiments.harness.definition import Variant, target_rows
from experiments.harness.machine import peak_rss_mb
from experiments.harness.run import OK, TARGET_WINDOW, Curves, steps_to_target, thinned
from experiments.harness.worker import Failure, Worker, report
from ournet import DivergenceError

REPORT_SECONDS = 0.5

Outcome = tuple[dict[str, Any], Curves | None]
"""The columns of a `Run` that its process gives, and the curves if it finished."""


@dataclass(frozen=True)
class Job:
    contender: Contender
    variant: Variant
    seed: int = 0
    target_loss: float | None = None
    probe: np.ndarray | None = None
    target_scale: tuple[float, ...] | None = None  # the data set's, if the experiment is `assessed`

    def task(self, x: np.ndarray, y: np.ndarray) -> Task:
        variant = self.variant
        x = x.astype(variant.dtype, copy=False)
        net = variant.network_for(x, self.seed)
        batch_size = min(variant.batch_size or len(x), len(x))
        return Task(net, x, target_rows(net, y), batch_size, variant.steps, variant.shuffle, self.seed)


def run_in_fresh_process(job: Job, arrays: Sequence[np.ndarray], progress: Callable[[int], None]) -> Outcome:
    """`arrays` are x and y for training, then for testing. A crash is an outcome, not an exception."""
    arrays = [np.ascontiguousarray(arrays[0], job.variant.dtype), *map(np.ascontiguousarray, arrays[1:])]
    with Worker() as worker:
        try:
            launched = time.perf_counter()
            worker.call(_import, job.contender)
            startup = {"startup_seconds": time.perf_counter() - launched}
            columns, curves = worker.call(_measure, job, *arrays, progress=progress)
        except Failure as failure:
            return failure.columns, None
    return columns | startup, curves


def _import(contender: Contender) -> None:
    contender.load()


def _measure(job: Job, x: np.ndarray, y: np.ndarray, x_test: np.ndarray, y_test: np.ndarray) -> Outcome:
    make_trainer, task = job.contender.load(), job.task(x, y)
    marks: list[tuple[int, float]] = []  # steps, and the seconds at which they were finished
    reported, started = 0.0, time.perf_counter()

    def mark(steps: int) -> None:
        nonlocal reported
        now = time.perf_counter() - started
        if not marks or now > 1.001 * marks[-1][1]:  # finer marks would only cost memory
            marks.append((steps, now))
        if now - reported > REPORT_SECONDS:
            reported = now
            report(steps)

    trainer = make_trainer(task)
    trace = trainer.train(mark)
    weights = trainer.get_weights()
    train_seconds, peak = time.perf_counter() - started, peak_rss_mb()

    if len(trace.loss) != task.steps:
        raise RuntimeError(f"it took {len(trace.loss)} steps instead of {task.steps}")
    if not all(np.isfinite(array).all() for array in (trace.loss, *weights)):
        step = np.argmin([*np.isfinite(trace.loss[:-1]), False]) + 1
        raise FloatingPointError(f"the loss is not finite at step {step}; {_advice(job, x, y)}")

    # One judge for all: each contender's weights are scored by the same code.
    judge = job.variant.network(x.shape[1:], job.seed)
    judge.set_weights(weights)
    columns: dict[str, Any] = {
        "status": OK,
        "train_seconds": train_seconds,
        "compile_seconds": trace.compile_seconds,
        "peak_rss_mb": peak,
        "tuning": trainer.tuning,
    }
    for part, inputs, targets, engine in (("train", x, y, "auto"), ("test", x_test, y_test, "numpy")):
        scores = judge.evaluate(inputs, target_rows(judge, targets), engine=engine)
        columns |= {f"{part}_loss": scores["loss"], f"{part}_accuracy": scores.get("accuracy")}
    reached = None if job.target_loss is None else steps_to_target(trace.loss, job.target_loss)
    if reached is not None:
        known = np.transpose([(0, trace.compile_seconds), *marks, (task.steps, train_seconds)])
        columns |= {"steps_to_target": reached, "seconds_to_target": float(np.interp(reached, *known))}
    probe = None if job.probe is None else judge.predict(job.probe, engine="numpy")
    curves = thinned(trace.loss, trace.accuracy, probe)
    if job.target_scale and y.ndim == 1:
        # By the row, as the baseline is. BinaryCrossEntropy's own accuracy would count each output.
        train, test = predicted_classes(judge, x, "auto"), predicted_classes(judge, x_test, "numpy")
        columns |= {"train_accuracy": np.mean(train == y), "test_accuracy": np.mean(test == y_test)}
        curves = replace(curves, confusion=confusion(y_test, test, classes=y.max() + 1))
    elif job.target_scale:
        columns |= errors(judge.predict(x_test, engine="numpy"), y_test, job.target_scale)
    return columns, curves


def _advice(job: Job, x: np.ndarray, y: np.ndarray) -> str:
    """The rate is not to blame for a user's network if ournet learns at that rate."""
    if "path" in job.contender.options:
        with suppress(DivergenceError):
            loss = job.variant.fit(job.variant.network_for(x, job.seed), x, y).loss
            if np.median(loss[-TARGET_WINDOW:]) <= loss[0]:
                return f"ournet learns at this rate, so run python -m experiments.check {job.contender.name}"
    return "try a smaller learning rate"
