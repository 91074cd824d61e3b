"""What the three Keras contenders share: the twin model, and curves that cost its `fit` nothing.

Keras logs running means, from which a late, small loss cannot be recovered in float32. So the metrics
here keep the latest values instead, which is no more work than keeping a mean.
"""

import time
from abc import abstractmethod
from collections import defaultdict
from typing import Any

import numpy as np

from experiments.contenders.base import Progress, Task, Trace, Trainer, no_progress
from experiments.contenders.parts import classifies, scores_masked_steps
from keras_ref import keras, precision, to_keras
from keras_ref.backend import get_keras_mask
from ournet import BinaryCrossEntropy

ops = keras.ops


class LatestValues(keras.metrics.Metric):
    """The values of the last `count` steps, oldest first."""

    def __init__(self, name: str, count: int, dtype: str) -> None:
        super().__init__(name=name, dtype=dtype)
        self.count = count
        self.latest = self.add_variable(shape=(count,) if count > 1 else (), initializer="zeros")

    def update_state(self, value: Any, sample_weight: Any = None) -> None:
        if self.count > 1:
            value = ops.concatenate([self.latest[1:], ops.reshape(value, (1,))])
        self.latest.assign(value)

    def result(self) -> Any:
        return ops.convert_to_tensor(self.latest)


class LatestAccuracies(LatestValues):
    def __init__(self, count: int, dtype: str, loss: Any) -> None:
        super().__init__("accuracy", count, dtype)
        self.binary = isinstance(loss, BinaryCrossEntropy)
        self.ignored = getattr(loss, "ignore_class", None)
        self.threshold = 0.0 if loss.from_logits else 0.5

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:  # type: ignore[override]
        counted = get_keras_mask(y_pred)
        if self.binary:
            correct = ops.mean(
                ops.cast(ops.equal(y_pred > self.threshold, y_true > 0.5), self.dtype), axis=-1
            )
        else:
            labels = (
                ops.argmax(y_true, axis=-1)
                if ops.ndim(y_true) == ops.ndim(y_pred)
                else ops.cast(y_true, "int32")
            )
            correct = ops.cast(ops.equal(ops.argmax(y_pred, axis=-1), labels), self.dtype)
            if self.ignored is not None:
                counted = (labels != self.ignored) & (True if counted is None else counted)
        if counted is None:
            return super().update_state(ops.mean(correct))
        real = ops.cast(counted, self.dtype)
        return super().update_state(ops.sum(correct * real) / ops.maximum(ops.sum(real), 1))


class Recorder(keras.callbacks.Callback):
    """Collects the curves after each execution, and ends the fit when the steps are done."""

    def __init__(self, steps: int, per_execution: int, progress: Progress) -> None:
        super().__init__()
        self.steps, self.per_execution, self.progress = steps, per_execution, progress
        self.curves: dict[str, np.ndarray] = defaultdict(lambda: np.empty(steps))
        self.done = 0
        self.times = [time.perf_counter()]

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        taken = min(self.per_execution, self.steps - self.done)
        for name, latest in logs.items():
            self.curves[name][self.done : self.done + taken] = latest[-taken:] if np.ndim(latest) else latest
        self.done += taken
        self.times.append(time.perf_counter())
        self.progress(self.done)
        if self.done == self.steps:
            self.model.stop_training = True

    def compile_seconds(self) -> float:
        """Keras compiles inside its first execution: this is by how much that outlasted a typical one."""
        first, *later = np.diff(self.times)
        return max(0.0, float(first - (np.median(later) if later else 0.0)))


class KerasFit(Trainer):
    """With `logits`, training leaves the last softmax or sigmoid to the loss, as Keras advises."""

    def __init__(self, task: Task, per_execution: int = 1, logits: bool = False, **options: Any) -> None:
        super().__init__(task)
        net, dtype = task.net, str(task.net.dtype)
        self.per_execution = per_execution
        loss = net.model.trained_loss if logits else net.loss
        # On JAX, a mask reaches Keras's loss but not its metrics.
        is_scored = classifies(net) and not (keras.config.backend() == "jax" and scores_masked_steps(net))
        with precision(dtype):
            metrics = [LatestAccuracies(per_execution, dtype, loss)] if is_scored else None
            self.model = to_keras(
                net,
                one_hot=task.is_one_hot,
                logits=logits,
                metrics=metrics,
                steps_per_execution=per_execution,
                **options,
            )
            # It has no public setter, and assigning the attribute would list the metric twice.
            vars(self.model)["_loss_tracker"] = LatestValues("loss", per_execution, dtype)
        self.predictor: Any = None
        self.compiled = False

    @abstractmethod
    def fit_arguments(self) -> dict[str, Any]:
        """The data for `model.fit`, and how to go through it."""

    def train(self, progress: Progress = no_progress) -> Trace:
        recorder = Recorder(self.task.steps, self.per_execution, progress)
        self.model.fit(**self.fit_arguments(), shuffle=False, verbose=0, callbacks=[recorder])
        if recorder.done != self.task.steps:
            raise RuntimeError(f"Keras stopped after {recorder.done} of {self.task.steps} steps")
        compile_seconds = 0.0 if self.compiled else recorder.compile_seconds()
        self.compiled = True
        if self.predictor:
            self.predictor.set_weights(self.get_weights())
        return Trace(recorder.curves["loss"], recorder.curves.get("accuracy"), compile_seconds)

    def get_weights(self) -> list[np.ndarray]:
        return [weight.astype(self.task.net.dtype, copy=False) for weight in self.model.get_weights()]

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.whole_model().predict_on_batch(x)

    def whole_model(self) -> Any:
        """The trained model with its last activation, built when a prediction is first asked for."""
        if self.predictor is None:
            self.predictor = to_keras(self.task.net)
            self.predictor.set_weights(self.get_weights())
        return self.predictor
