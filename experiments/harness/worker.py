"""The timed process: one contender, one variant, one seed. `experiments.harness.process` starts it.

It reads a `Job` and four arrays from standard input. It answers with the number of finished steps now and
then, and at last with an `Outcome`.
"""

from __future__ import annotations

import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from experiments.contenders import Task, Unsupported
from experiments.harness.child import connect_to_parent
from experiments.harness.machine import peak_rss_mb
from experiments.harness.process import Job, receive_array
from experiments.harness.run import FAILED, OK, UNSUPPORTED, Outcome, steps_to_target, thinned

if TYPE_CHECKING:
    from ournet import Network

REPORT_SECONDS = 0.5


class Stopwatch:
    """Notes when steps finish, and passes the count on twice a second."""

    def __init__(self, report: Callable[[int], None]) -> None:
        self.report = report
        self.steps: list[int] = []
        self.seconds: list[float] = []
        self.reported = 0.0
        self.started = time.perf_counter()

    def elapsed(self) -> float:
        return time.perf_counter() - self.started

    def mark(self, steps: int) -> None:
        now = self.elapsed()
        if not self.seconds or now > 1.001 * self.seconds[-1]:  # finer marks would only cost memory
            self.steps.append(steps)
            self.seconds.append(now)
        if now - self.reported > REPORT_SECONDS:
            self.reported = now
            self.report(steps)


def measure(job: Job, source: IO[bytes], report: Callable[[int], None]) -> Outcome:
    make_trainer = job.contender.load()
    startup_seconds = time.time() - job.launched
    x, y, x_test, y_test = (receive_array(source) for _ in range(4))
    threading.Thread(target=_exit_with_parent, args=(source.fileno(),), daemon=True).start()

    variant = job.variant
    x = x.astype(variant.dtype, copy=False)
    net = variant.network(x.shape[1:], job.seed)
    batch_size = min(variant.batch_size or len(x), len(x))
    task = Task(net, x, _target_rows(net, x, y), batch_size, variant.steps, variant.shuffle, job.seed)

    watch = Stopwatch(report)
    trainer = make_trainer(task)
    trace = trainer.train(watch.mark)
    weights = trainer.get_weights()
    train_seconds = watch.elapsed()
    peak = peak_rss_mb()

    if len(trace.loss) != task.steps:
        raise RuntimeError(f"it took {len(trace.loss)} steps instead of {task.steps}")
    if not np.isfinite(trace.loss).all():
        step = np.argmin(np.isfinite(trace.loss)) + 1
        raise FloatingPointError(f"the loss is not finite at step {step}; try a smaller learning rate")

    # One judge for all: each contender's weights are scored by the same code.
    judge = variant.network(x.shape[1:], job.seed)
    judge.set_weights(weights)
    columns: dict[str, Any] = {
        "status": OK,
        "train_seconds": train_seconds,
        "compile_seconds": trace.compile_seconds,
        "startup_seconds": startup_seconds,
        "peak_rss_mb": peak,
        "tuning": trainer.tuning,
    }
    for part, rows in (("train", (x, y)), ("test", (x_test, y_test))):
        scores = judge.evaluate(*rows, engine="numpy")
        columns |= {f"{part}_loss": scores["loss"], f"{part}_accuracy": scores.get("accuracy")}
    reached = None if job.target_loss is None else steps_to_target(trace.loss, job.target_loss)
    if reached is not None:
        marks = [0, *watch.steps, task.steps], [trace.compile_seconds, *watch.seconds, train_seconds]
        columns |= {"steps_to_target": reached, "seconds_to_target": float(np.interp(reached, *marks))}
    probe = None if job.probe is None else judge.predict(job.probe, engine="numpy")
    return Outcome(columns, thinned(trace.loss, trace.accuracy, probe))


def _target_rows(net: Network, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Targets in the shape of the network's output: class numbers become one-hot rows."""
    outputs = net.predict(x[:1], engine="numpy").shape[-1]
    rows = y.reshape(len(y), -1)
    if y.ndim == 1 and outputs > 1:
        rows = rows == np.arange(outputs)
    return rows.astype(x.dtype, copy=False)


def _exit_with_parent(pipe: int) -> None:
    os.read(pipe, 1)  # the pipe closes however the parent ends
    os._exit(1)


def serve() -> None:
    send = connect_to_parent()
    try:
        outcome = measure(pickle.load(sys.stdin.buffer), sys.stdin.buffer, send)
    except Unsupported as error:
        outcome = Outcome({"status": UNSUPPORTED, "reason": str(error)})
    except Exception as error:
        outcome = Outcome({"status": FAILED, "reason": f"{type(error).__name__}: {error}"})
    send(outcome)
