"""The loop of `fit`. An engine runs chunks of steps; validation, callbacks and Ctrl-C come between them."""

from __future__ import annotations

import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from threading import Thread

import numpy as np

from ournet.data.batches import Chunk, Position
from ournet.data.reading import Data
from ournet.engines.choice import Engines, Trainer
from ournet.fitting.callbacks import Callback
from ournet.fitting.coefficients import SPENT, CoefficientTable
from ournet.fitting.evaluation import evaluate
from ournet.fitting.history import History
from ournet.fitting.learner import Learner
from ournet.fitting.measuring import measure
from ournet.fitting.preparing import Job
from ournet.losses import ClassLoss

# A chunk's length follows the clock, but has no effect on the result.
CHUNK_SECONDS = 0.05
MAX_CHUNK_SECONDS = 0.6
SECONDS_PER_CHECKED_VALUE = 4e-7  # large models run longer chunks, since each ends with a copy and a check
MAX_CHUNK_STEPS = 2**14
MAX_CHUNK_ROWS = 2**19
AHEAD_ROWS = 2**14  # in a chunk, to repay starting a thread


class DivergenceError(FloatingPointError):
    """The loss or a weight stopped being finite. The network keeps the weights from before that step."""


def divergence(position: Position) -> DivergenceError:
    return DivergenceError(
        f"training diverged at step {position.step + 1}: the loss or a weight is no longer finite. The "
        "network keeps the weights from before that step. Try a lower learning_rate, clipnorm, or inputs and "
        "targets scaled to about ±1"
    )


class Training:
    """One call of `fit`."""

    def __init__(self, net: Learner, job: Job, callbacks: Sequence[Callback]) -> None:
        self.net, self.job, self.callbacks = net, job, callbacks
        self.data, self.batches = job.data, job.batches
        self.history = History(job.steps, isinstance(net.loss, ClassLoss), job.metrics)
        self.stops_each_epoch = bool(job.metrics or job.validation) or any(
            type(callback).on_epoch_end is not Callback.on_epoch_end for callback in callbacks
        )
        values = sum(array.size for array in net.variables.arrays())
        self.chunk_seconds = min(max(CHUNK_SECONDS, values * SECONDS_PER_CHECKED_VALUE), MAX_CHUNK_SECONDS)
        engines = net.engines_at(job.data.x.shape)
        self.chunk_steps = int(
            self.chunk_seconds / engines.estimates.step_seconds(job.batches.batch_size) + 1
        )
        self.cut_ahead: dict[Position, Chunk] = {}  # by where it starts
        self.stood_still = net.position.step > net.position.schedule_start  # until a step has a rate
        self.counts = None if job.counted is None else job.counted.reshape(len(job.counted), -1).sum(axis=1)
        # For metrics: what the loss took for each row, and whether that was in the present epoch.
        rows = len(job.data.x) if job.metrics else 0
        self.outputs = np.empty((rows, *engines.model.shapes[-1]), net.dtype) if rows else None
        self.seen = np.zeros(rows, bool)

    @property
    def steps_left(self) -> int:
        return 0 if self.net.stop_training else self.history.planned_steps - self.history.steps

    def run(self) -> History:
        net, history = self.net, self.history
        net.stop_training, net.history = False, history
        with ExitStack() as endings:
            for callback in self.callbacks:
                callback.on_train_begin(net, history)
            for callback in reversed(self.callbacks):
                endings.callback(callback.on_train_end, net, history)
            while self.steps_left:
                self._train()
        if self.stood_still and history.steps:  # a user's schedule cannot be asked beforehand
            warnings.warn(f"no step of this fit moved a weight: {SPENT}", stacklevel=3)
        return history

    def _train(self) -> None:
        """Train to the end, or until a callback replaces the optimizer or changes a part's settings."""
        net, job, history = self.net, self.job, self.history
        model, engines = net.model, net.engines_at(job.data.x.shape)
        coefficients = CoefficientTable(model.optimizer, net.seed)
        if not history.steps:
            coefficients.require_unspent(net.position, model.dtype)
        work = net.variables, job.data, job.batches.batch_size, job.steps, job.engine, job.threads
        with engines.trainer(*work, keeps_outputs=self.outputs is not None) as engine:
            history.engine, history.engine_reason = engine.name, engine.reason
            compiled_before = history.compile_seconds
            if job.validation is not None:
                self._prepare_validation(job.validation, engines)
            if not history.steps and not job.resumes_epoch:
                net.position = net.position.at_epoch_start()
            generation = engines.generation
            while self.steps_left and net.model is model:
                epochs = len(history.epochs)
                self._advance(engine, coefficients)
                history.compile_seconds = compiled_before + engine.compile_seconds
                if self.stops_each_epoch and len(history.epochs) > epochs:
                    self._end_epoch()
                for callback in self.callbacks:
                    callback.on_steps_end(net, history)
                if engines.is_stale() or engines.generation is not generation:
                    break

    def _prepare_validation(self, data: Data, training: Engines) -> None:
        """A user's code is traced now, along with training, so that both run it as it is at one moment."""
        self.validator = self.net.engines_at(data.x.shape)
        if training.model.custom_parts:
            if self.validator is not training:  # for another length, and perhaps traced before this fit
                self.validator = Engines(self.validator.model)
            evaluate(self.validator, self.net.variables, data, self.job.engine, self.job.threads)

    def _advance(self, engine: Trainer, coefficients: CoefficientTable) -> None:
        net = self.net
        began = time.perf_counter()
        chunk = self.cut_ahead.pop(net.position, None) or self._cut(net.position, self.steps_left)
        while True:
            steps = len(chunk.bounds) - 1
            rows = coefficients.rows(net.position, steps)
            with self._cutting_ahead(engine, chunk):
                result = engine.run(net.variables, self.data, chunk, rows, self.outputs)
            if result is not None:
                break
            if steps == 1:
                raise divergence(net.position)
            chunk = self.batches.chunk(net.position, steps // 2)  # replay, to close in on the step
        (net.variables, scores), net.position = result, chunk.end
        self.history.record(chunk, scores, steps == self.steps_left, self.counts)
        self.stood_still = self.stood_still and coefficients.is_scheduled and not rows[:, 0].any()
        if self.outputs is not None:
            self.seen[chunk.order] = True
        affordable = steps * self.chunk_seconds / max(time.perf_counter() - began, 1e-6)
        self.chunk_steps = int(min(affordable + 1, 16 * self.chunk_steps, MAX_CHUNK_STEPS))

    def _cut(self, position: Position, steps_left: int) -> Chunk:
        # A few last steps would not be worth a copy and a check of their own.
        steps = steps_left if steps_left < 1.5 * self.chunk_steps else self.chunk_steps
        steps = min(steps, max(MAX_CHUNK_ROWS // self.batches.batch_size, 1))
        if self.stops_each_epoch:
            steps = min(steps, self.batches.steps_left_in_epoch(position))
        return self.batches.chunk(position, steps)

    @contextmanager
    def _cutting_ahead(self, engine: Trainer, chunk: Chunk) -> Iterator[None]:
        """Shuffling takes as long as training a tiny network does, so a free core does it meanwhile."""
        steps_left = self.steps_left - (len(chunk.bounds) - 1)

        def cut() -> None:
            self.cut_ahead = {chunk.end: self._cut(chunk.end, steps_left)}

        self.cut_ahead, thread = {}, None
        if engine.leaves_a_core and self.batches.shuffle and steps_left and len(chunk.order) >= AHEAD_ROWS:
            thread = Thread(target=cut, name="ournet")
            with suppress(RuntimeError):  # no thread starts while Python exits
                thread.start()
        try:
            yield
            self.batches.shuffle_epochs()
        finally:
            if thread is not None and thread.is_alive():
                thread.join()

    def _end_epoch(self) -> None:
        net, job, epoch = self.net, self.job, self.history.epochs[-1]
        if self.outputs is not None:
            rows = np.flatnonzero(self.seen)
            counted = None if job.counted is None else job.counted[rows]
            epoch |= measure(job.metrics, net.model, job.measured, rows, self.outputs[rows], counted)
            self.seen[:] = False
        if job.validation is not None:
            scores = evaluate(
                self.validator, net.variables, job.validation, job.engine, job.threads, job.metrics
            )
            epoch |= {f"val_{name}": value for name, value in scores.items()}
        for callback in self.callbacks:
            callback.on_epoch_end(net, self.history)
