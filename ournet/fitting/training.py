"""The loop of `fit`. An engine runs chunks of steps; validation, callbacks and Ctrl-C come between them."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from threading import Thread
from typing import TYPE_CHECKING

import numpy as np

from ournet.checks.parts import check_shapes
from ournet.data.batches import Batches, Chunk, Position
from ournet.data.reading import Data
from ournet.engines.choice import Trainer
from ournet.fitting.callbacks import Callback
from ournet.fitting.history import History
from ournet.fitting.prediction import evaluate
from ournet.model.architecture import Model
from ournet.support.arrays import Array
from ournet.support.randomness import step_keys

if TYPE_CHECKING:
    from ournet.network import Network

# A chunk's length follows the clock, but has no effect on the result.
CHUNK_SECONDS = 0.05
MAX_CHUNK_SECONDS = 0.6
SECONDS_PER_CHECKED_VALUE = 1e-7  # large models run longer chunks, since each ends with a copy and a check
MAX_CHUNK_STEPS = 2**14
MAX_CHUNK_ROWS = 2**19
AHEAD_ROWS = 2**14  # in a chunk, to repay starting a thread


class DivergenceError(FloatingPointError):
    """The loss or a weight stopped being finite. The network keeps the weights from before that step."""


class CoefficientTable:
    """The rows of `step.Coefficients`, computed in float64 for many steps at a time."""

    def __init__(self, model: Model, seed: int) -> None:
        self.optimizer, self.seed = model.optimizer, seed
        self.first, self.table = 0, np.empty((0, 3))

    def rows(self, first: int, count: int) -> Array:
        if not self.first <= first <= first + count <= self.first + len(self.table):
            steps = np.arange(first, first + max(count, 256))
            rates = self.optimizer.rates(steps)
            columns = rates, rates * self.optimizer.corrections(steps), step_keys(self.seed, steps)
            self.first, self.table = first, np.stack(columns, axis=1)
        return self.table[first - self.first :][:count]


class Training:
    """One call of `fit`, with its arguments already checked."""

    def __init__(
        self,
        net: Network,
        history: History,
        data: Data,
        validation: Data | None,
        batches: Batches,
        callbacks: Sequence[Callback],
        engine: str,
        threads: int | None,
    ) -> None:
        self.net, self.history, self.data, self.validation = net, history, data, validation
        self.batches, self.callbacks, self.engine_name, self.threads = batches, callbacks, engine, threads
        self.stops_each_epoch = validation is not None or any(
            type(callback).on_epoch_end is not Callback.on_epoch_end for callback in callbacks
        )
        values = sum(array.size for array in net.variables.arrays())
        self.chunk_seconds = min(max(CHUNK_SECONDS, values * SECONDS_PER_CHECKED_VALUE), MAX_CHUNK_SECONDS)
        estimate = net.engines.estimates.step_seconds(batches.batch_size)
        self.chunk_steps = int(self.chunk_seconds / estimate + 1)
        self.cut_ahead: dict[Position, Chunk] = {}  # by where it starts

    @property
    def steps_left(self) -> int:
        return 0 if self.net.stop_training else self.history.planned_steps - self.history.steps

    def run(self, start: Position) -> None:
        net, history = self.net, self.history
        if net.model.custom_parts:
            check_shapes(net.model, net.variables, self.data.batch(slice(self.batches.batch_size)))
        net.stop_training, net.position = False, start
        with ExitStack() as endings:
            for callback in self.callbacks:
                callback.on_train_begin(net, history)
            for callback in reversed(self.callbacks):
                endings.callback(callback.on_train_end, net, history)
            while self.steps_left:
                self._train(net.model)

    def _train(self, model: Model) -> None:
        """Train to the end, or until a callback replaces the optimizer or changes a part's settings."""
        net, history = self.net, self.history
        coefficients = CoefficientTable(model, net.seed)
        job = net.variables, self.data, self.batches.batch_size, history.planned_steps
        with net.engines.trainer(*job, self.engine_name, self.threads) as engine:
            history.engine, compiled_before = engine.name, history.compile_seconds
            while self.steps_left and net.model is model and not net.engines.is_stale():
                epochs = len(history.epochs)
                self._advance(engine, coefficients)
                history.compile_seconds = compiled_before + engine.compile_seconds
                if self.stops_each_epoch and len(history.epochs) > epochs:
                    self._end_epoch()
                for callback in self.callbacks:
                    callback.on_steps_end(net, history)

    def _advance(self, engine: Trainer, coefficients: CoefficientTable) -> None:
        net = self.net
        began = time.perf_counter()
        chunk = self.cut_ahead.pop(net.position, None) or self._cut(net.position, self.steps_left)
        while True:
            steps = len(chunk.bounds) - 1
            with self._cutting_ahead(engine, chunk):
                result = engine.run(
                    net.variables, self.data, chunk, coefficients.rows(net.position.step, steps)
                )
            if result is not None:
                break
            if steps == 1:
                raise DivergenceError(
                    f"training diverged at step {net.position.step + 1}: the loss or a weight is no longer "
                    "finite. The network keeps the weights from before that step. Try a lower learning_rate, "
                    "clipnorm, or inputs and targets scaled to about ±1"
                )
            chunk = self.batches.chunk(net.position, steps // 2)  # replay, to close in on the step
        (net.variables, scores), net.position = result, chunk.end
        self.history.record(chunk, scores, closes_epoch=steps == self.steps_left)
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
        if self.validation is not None:
            scores = evaluate(
                self.net.engines, self.net.variables, self.validation, self.engine_name, self.threads
            )
            self.history.epochs[-1].update({f"val_{name}": value for name, value in scores.items()})
        for callback in self.callbacks:
            callback.on_epoch_end(self.net, self.history)
