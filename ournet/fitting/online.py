"""One step on one batch, for a loop that the user writes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ournet.checks.models import needs_several_rows
from ournet.data.batches import Chunk, Position
from ournet.data.classes import with_class_weights
from ournet.data.reading import are_plain_targets, read_data
from ournet.engines.choice import KEPT_STEPS, Engines, remember
from ournet.engines.threads import checked_threads
from ournet.fitting.coefficients import CoefficientTable
from ournet.fitting.evaluation import counted_steps
from ournet.fitting.history import History
from ournet.fitting.learner import Learner
from ournet.fitting.preparing import require_ready
from ournet.fitting.training import divergence
from ournet.losses import ClassLoss
from ournet.support.arrays import Array


def may_be_quick(engine: Any, threads: Any) -> bool:
    """Whether a shortcut may be looked for before the arguments are checked."""
    return engine in ("auto", "native") and (threads is None or type(threads) is int)


def _key(x: Any, y: Any, weights: Any, threads: Any) -> tuple[Any, ...] | None:
    """None unless the batch is in plain arrays."""
    if not type(x) is type(y) is np.ndarray:
        return None
    if weights is None:
        return x.shape, y.shape, threads
    is_plain = type(weights) is np.ndarray and weights.dtype.kind in "fiub" and weights.ndim < 3
    return (x.shape, y.shape, threads, weights.shape) if is_plain else None


class Stepper:
    """Keeps what stays the same from call to call, for one model and seed."""

    def __init__(self, net: Learner) -> None:
        self.model, self.seed = net.model, net.seed
        self.coefficients = CoefficientTable(net.optimizer, net.seed)
        self.fewest_rows = 0  # in a batch that has passed the checks; 0 before the first
        self.after_one_row = -1  # the step that follows the latest such batch
        self.latest_engine = "", ""  # that took a step, and why
        self.compiled: dict[Any, tuple[Engines, Any]] = {}  # by `_key`

    @classmethod
    def of(cls, net: Learner) -> Stepper:
        stepper = net._stepper
        if stepper is None or stepper.model is not net.model or stepper.seed != net.seed:
            stepper = net._stepper = cls(net)
        return stepper

    def step(
        self,
        net: Learner,
        x: Any,
        y: Any,
        sample_weight: Any,
        class_weight: Any,
        engine: str,
        threads: int | None,
    ) -> Array:
        """The loss and accuracy before the step."""
        engines, x = net.engines_for(x)
        model, position = engines.model, net.position
        data = read_data(model, x, y, sample_weight)
        rows = len(data.x)
        # The last batch of a user's epoch may have one row, but the next may not.
        is_short = rows < self.fewest_rows and position.step != self.after_one_row
        is_excused = is_short and rows == 1 and needs_several_rows(model.single_layers)
        if is_excused:
            self.after_one_row = position.step + 1
        elif not 0 < self.fewest_rows <= rows:
            require_ready(net, model, data, rows)
            self.fewest_rows = rows
        if class_weight is not None:
            counted = counted_steps(engines, net.variables, data) if isinstance(class_weight, str) else None
            data = with_class_weights(model, data, class_weight, counted)
        if compiled := engines.online_step(lambda: net.variables, data, engine, threads):
            if class_weight is None and not is_excused and (key := _key(x, y, sample_weight, threads)):
                remember(self.compiled, key, (engines, compiled), KEPT_STEPS)
            batch = [each[:] for each in (data.x, data.y, data.weights) if each is not None]
            if (scores := self._run(net, compiled, batch)) is not None:
                return scores
        self.coefficients.require_unspent(position, model.dtype)
        chunk = Chunk(np.arange(rows), np.array([0, rows]), True, [], position.after_a_step())
        with engines.trainer(net.variables, data, rows, 1, engine, threads) as trainer:
            result = trainer.run(net.variables, data, chunk, self.coefficients.rows(position, 1))
        if result is None:
            raise divergence(position)
        net.variables, net.position = result[0], chunk.end
        self.latest_engine = trainer.name, trainer.reason
        return result[1][0]

    def repeat(self, net: Learner, x: Any, y: Any, weights: Any, engine: str, threads: Any) -> Array | None:
        """The shortest way, for arrays like those of an earlier native step. None leaves it to `step`."""
        key = _key(x, y, weights, threads)
        found = self.compiled.get(key) if key and may_be_quick(engine, threads) else None
        if found is None or x.dtype.kind not in "fiu" or y.dtype.kind not in "fiub":
            return None
        engines, compiled = found
        model = engines.model
        if model.custom_parts and (engines.is_stale() or compiled not in engines.quick_steps.values()):
            return None
        if model.vocabulary and not model.vocabulary.accepts_all(x):
            return None
        if not are_plain_targets(model, y) or (weights is not None and weights.min() < 0):
            return None
        return self._run(net, compiled, (x, y) if weights is None else (x, y, weights))

    def repeat_as_epoch(
        self, net: Learner, x: Any, y: Any, batch_size: Any, shuffle: Any, engine: str, threads: Any
    ) -> History | None:
        """`fit` for one epoch of one batch, as a step of a loop. None leaves it to `Training`."""
        if not (
            type(x) is type(y) is np.ndarray and x.ndim and type(batch_size) is int and type(shuffle) is bool
        ):
            return None
        if len(x) > batch_size or self.model.custom_parts or (shuffle and self.model.may_draw):
            return None
        before, scores = net.position, self.repeat(net, x, y, None, engine, threads)
        if scores is None:
            if not may_be_quick(engine, threads) or not net.engines_at(x.shape[1:]).has_trained_natively:
                return None
            scores = self.step(net, x, y, None, None, engine, checked_threads(threads))
        epoch = before.at_epoch_start().epoch + 1
        history = History.of_one_step(scores, isinstance(self.model.loss, ClassLoss))
        history.engine, history.engine_reason = self.latest_engine
        position = Position(before.step + 1, epoch, 0, len(x), before.schedule_start)
        vars(net).update(position=position, history=history, stop_training=False)
        return history

    def _run(self, net: Learner, compiled: Any, batch: Sequence[Array]) -> Array | None:
        position = net.position
        self.coefficients.require_unspent(position, self.model.dtype)
        held = compiled(net._held, batch, self.coefficients.rows(position, 1))
        if held is None:
            return None
        vars(net).update(_held=held, position=position.after_a_step())
        self.latest_engine = "native", "the step is already compiled"
        return compiled.scores
