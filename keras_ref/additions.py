"""What ournet has and Keras lacks, written in Keras's own operations."""

from typing import Any

import numpy as np

from keras_ref.backend import keras, serializable

ops = keras.ops


@serializable
class UnclippedCrossentropy(keras.losses.Loss):
    """Cross-entropy from probabilities, as the equations have it.

    Keras's own either goes back to the logits, unasked, or clips at 1e-7, where it passes no gradient.
    `fuse` changes no arithmetic: it remembers the network's setting for `from_keras`.
    """

    def __init__(
        self, binary: bool = False, fuse: bool = False, ignore_class: int | None = None, **options: Any
    ) -> None:
        super().__init__(**options)
        self.binary, self.fuse, self.ignore_class = binary, fuse, ignore_class

    def call(self, y_true: Any, y_pred: Any) -> Any:
        if self.ignore_class is not None:  # only Keras's own function can mask the losses
            return keras.losses.sparse_categorical_crossentropy(
                y_true, self._log(y_pred), True, self.ignore_class
            )
        if len(y_true.shape) < len(y_pred.shape):
            y_true = ops.expand_dims(y_true, -1)
        if self.binary:
            return -ops.mean(y_true * self._log(y_pred) + (1 - y_true) * self._log(1 - y_pred), axis=-1)
        if y_true.shape[-1] == 1:
            y_true = ops.one_hot(ops.cast(y_true[..., 0], "int32"), y_pred.shape[-1], dtype=self.dtype)
        return -ops.sum(y_true * self._log(y_pred), axis=-1)

    def _log(self, probability: Any) -> Any:
        return ops.log(ops.maximum(probability, np.finfo(self.dtype).tiny))

    def get_config(self) -> dict[str, Any]:
        own = {"binary": self.binary, "fuse": self.fuse, "ignore_class": self.ignore_class}
        return {**super().get_config(), **own}


@serializable
class Columns(keras.layers.Layer):
    """Picks positions along the last axis. Unlike a slice, it keeps the mask."""

    def __init__(self, columns: Any, **options: Any) -> None:
        super().__init__(**options)
        self.columns, self.supports_masking = tuple(columns), True

    def call(self, inputs: Any) -> Any:
        return ops.take(inputs, np.mod(self.columns, inputs.shape[-1]), axis=-1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "columns": list(self.columns)}


@serializable
class PositionEmbedding(keras.layers.Layer):
    """Adds a learned vector for each step."""

    def __init__(self, initializer: str = "uniform", **options: Any) -> None:
        super().__init__(**options)
        self.initializer, self.supports_masking = initializer, True

    def build(self, input_shape: Any) -> None:
        self.positions = self.add_weight(input_shape[1:], self.initializer, name="positions")

    def call(self, inputs: Any) -> Any:
        return inputs + self.positions

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "initializer": self.initializer}


# Keras 3.16's recurrent layers obey a mask, but do not pass it on, so padding reaches the layers after them.
# Setting the flag on a layer would mend that only until the model is saved.
KEEPING_MASK = {
    base: serializable(
        type(
            f"MaskKeeping{base.__name__}",
            (base,),
            {"supports_masking": property(lambda layer: True, lambda layer, value: None)},
        )
    )
    for base in (keras.layers.SimpleRNN, keras.layers.GRU, keras.layers.LSTM, keras.layers.Bidirectional)
}


@serializable
def gelu64(x: Any) -> Any:
    """TensorFlow's own GELU rounds √½ to float32, which shows in float64."""
    return x * ops.erfc(x * -(0.5**0.5)) / 2


@serializable
class LateSchedule(keras.optimizers.schedules.LearningRateSchedule):
    """A schedule that the optimizer got at step `start`, and which counts from there."""

    def __init__(self, schedule: Any, start: int) -> None:
        self.schedule = (
            keras.optimizers.schedules.deserialize(schedule) if isinstance(schedule, dict) else schedule
        )
        self.start = start

    def __call__(self, step: Any) -> Any:
        return self.schedule(step - self.start)

    def get_config(self) -> dict[str, Any]:
        return {"schedule": keras.optimizers.schedules.serialize(self.schedule), "start": self.start}


class UnitColumns:
    """Mixed into an optimizer: each column of a kernel's gradient gets unit norm (Li and Singh, 2017)."""

    def apply(self, grads: Any, trainable_variables: Any = None) -> Any:
        scaled = [self._unit_columns(grad) if len(grad.shape) > 1 else grad for grad in grads]
        return super().apply(scaled, trainable_variables)  # type: ignore[misc]

    @staticmethod
    def _unit_columns(grad: Any) -> Any:
        norms = ops.sqrt(ops.sum(ops.square(grad), axis=tuple(range(len(grad.shape) - 1))))
        return grad / ops.where(norms > 0, norms, ops.ones_like(norms))


WITH_UNIT_COLUMNS = {
    name: serializable(type(f"UnitColumns{name}", (UnitColumns, getattr(keras.optimizers, name)), {}))
    for name in ("SGD", "Adagrad", "RMSprop", "Adam", "AdamW")
}
