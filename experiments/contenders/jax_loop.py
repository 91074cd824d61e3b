"""Hand-written JAX: many steps in one `lax.scan`, or a jitted step in a loop where that is faster."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import groupby, islice
from typing import Any

import jax
import numpy as np
from jax import lax

from experiments.contenders import jax_model
from experiments.contenders.base import Progress, Task, Trace, Trainer, even_share, no_progress
from experiments.contenders.forward import BLOCKS
from experiments.contenders.parts import RECURRENT, convolves, multiplications, take_apart, uses

MOST_STEPS_PER_SCAN = 1000
# On convolutions, and at these multiplications per batch, XLA's own kernels beat its default, YNNPACK.
# With recurrence or attention they do not.
MIDDLING_STEP = range(10**7, 5 * 10**8)
WITHOUT_YNNPACK = {"xla_cpu_experimental_ynn_fusion_type": ""}


class JaxTrainer(Trainer):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        jax.config.update("jax_enable_x64", task.x.dtype == np.float64)
        self.parts = take_apart(task.net, [*jax_model.Pass.layers, *BLOCKS], jax_model.LOSSES)
        weights, slot_count = task.net.get_weights(), jax_model.slot_count(task.net.optimizer)
        slots = [[np.zeros_like(weights[at]) for _ in range(slot_count)] for at in self.parts.trained]
        self.state = jax.device_put((weights, slots, np.int32(0)))

        self.scans = not convolves(task.net)
        self.tuning = "lax.scan" if self.scans else "jitted step"
        own_kernels = convolves(task.net) or multiplications(task.net, task.batch_size) in MIDDLING_STEP
        own_kernels &= not uses(task.net, *RECURRENT, "MultiHeadAttention")
        self.options = WITHOUT_YNNPACK if own_kernels and _accepted(WITHOUT_YNNPACK) else {}
        self.tuning += ", no YNNPACK" if self.options else ""
        self.data = jax.device_put((task.x, task.y)) if self.scans else None
        self.batches: dict[int, Any] = {}
        self.programs: dict[Any, Any] = {}
        self.compile_seconds = 0.0
        whole = self.parts.layers + self.parts.output
        self.forward = jax.jit(lambda weights, x: jax_model.Pass(weights).through(whole, x))
        rate = task.net.optimizer.learning_rate
        self.step_at_one_rate = jax.jit(lambda state, x, y: self._step(state, rate, x, y), donate_argnums=0)

    def train(self, progress: Progress = no_progress) -> Trace:
        self.compile_seconds = 0.0
        rates = self.task.net.optimizer.rates(int(self.state[-1]) + np.arange(self.task.steps))
        calls = self._scans if self.scans else self._single_steps
        results: list[Any] = []
        done = 0
        for steps, scores in calls(rates.astype(self.task.x.dtype)):
            if results:  # wait for the call before, so that one is always under way
                jax.block_until_ready(results[-1])
                progress(done)
            results.append(scores)
            done += steps
        jax.block_until_ready(self.state)
        loss, *accuracy = (np.hstack(curve) for curve in zip(*results, strict=True))
        return Trace(loss, accuracy[0] if accuracy else None, self.compile_seconds)

    def get_weights(self) -> list[np.ndarray]:
        return [np.array(weight) for weight in self.state[0]]

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self.forward(self.state[0], x))

    def train_on_batch(self, x: np.ndarray, y: np.ndarray) -> float:
        """Needs a constant learning rate."""
        self.state, (loss, *_) = self.step_at_one_rate(self.state, x, y)
        return loss.item()

    def _step(self, state: Any, rate: Any, x: Any, y: Any) -> Any:
        net, (weights, slots, step) = self.task.net, state
        step = step + 1

        def objective(trained: dict[int, Any]) -> Any:
            run = jax_model.Pass([trained.get(*each) for each in enumerate(weights)], self.task.seed, step)
            scores = jax_model.scores(net.loss, run.through(self.parts.layers, x), y, run.mask)
            return scores[0], (scores, run.weights)

        trained = {at: weights[at] for at in self.parts.trained}
        gradients, (scores, weights) = jax.grad(objective, has_aux=True)(trained)
        for index, at in enumerate(trained):
            weights[at], *slots[index] = jax_model.update(
                net.optimizer, step, rate, trained[at], gradients[at], *slots[index]
            )
        return (weights, slots, step), scores

    def _scan(self, size: int, state: Any, data: Any, rates: Any, batches: Any) -> Any:
        """`batches` holds the rows of each step if they are shuffled, and else its first row."""

        def step(state: Any, inputs: Any) -> Any:
            rate, rows = inputs
            if self.task.shuffle:
                return self._step(
                    state, rate, *(array.at[rows].get(mode="promise_in_bounds") for array in data)
                )
            return self._step(state, rate, *(lax.dynamic_slice_in_dim(array, rows, size) for array in data))

        return lax.scan(step, state, (rates, batches))

    def _scans(self, rates: np.ndarray) -> Iterator[tuple[int, Any]]:
        task = self.task
        alike = task.steps_per_epoch - 1 if len(task.x) % task.batch_size else task.steps
        length = even_share(alike, min(MOST_STEPS_PER_SCAN, max(task.steps // 10, 50)))
        for size, batches in groupby(task.batches(), _size):
            named = (rows.start if isinstance(rows, slice) else rows for rows in batches)
            while steps := len(block := np.array(list(islice(named, length)), np.int32)):
                yield (
                    steps,
                    self._call((size, steps), partial(self._scan, size), self.data, rates[:steps], block),
                )
                rates = rates[steps:]

    def _single_steps(self, rates: np.ndarray) -> Iterator[tuple[int, Any]]:
        x, y = self.task.x, self.task.y
        for rate, rows in zip(rates, self.task.batches(), strict=True):
            if isinstance(rows, slice):
                if rows.start not in self.batches:
                    self.batches[rows.start] = jax.device_put((x[rows], y[rows]))
                batch = self.batches[rows.start]
            else:
                batch = x[rows], y[rows]
            yield 1, self._call(_size(rows), self._step, rate, *batch)

    def _call(self, shape: Any, function: Any, *arguments: Any) -> Any:
        """Advance the state, compiling `function` the first time that it meets this shape."""
        if shape not in self.programs:
            jax.block_until_ready(self.state)
            started = time.perf_counter()
            lowered = jax.jit(function, donate_argnums=0).lower(self.state, *arguments)
            self.programs[shape] = lowered.compile(self.options)
            self.compile_seconds += time.perf_counter() - started
        self.state, scores = self.programs[shape](self.state, *arguments)
        return scores


def _accepted(options: dict[str, str]) -> bool:
    """An experimental option may be gone from a later XLA."""
    try:
        jax.jit(lambda: None).lower().compile(options)
    except jax.errors.JaxRuntimeError:
        return False
    return True


def _size(rows: slice | np.ndarray) -> int:
    return rows.stop - rows.start if isinstance(rows, slice) else len(rows)
