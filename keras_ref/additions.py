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

    def __init__(self, binary: bool = False, fuse: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.binary, self.fuse = binary, fuse

    def call(self, y_true: Any, y_pred: Any) -> Any:
        if len(y_true.shape) == 1:
            y_true = ops.expand_dims(y_true, -1)
        if self.binary:
            return -ops.mean(y_true * self._log(y_pred) + (1 - y_true) * self._log(1 - y_pred), axis=-1)
        if y_true.shape[-1] == 1:
            y_true = ops.one_hot(ops.cast(y_true[:, 0], "int32"), y_pred.shape[-1], dtype=self.dtype)
        return -ops.sum(y_true * self._log(y_pred), axis=-1)

    def _log(self, probability: Any) -> Any:
        return ops.log(ops.maximum(probability, np.finfo(self.dtype).tiny))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "binary": self.binary, "fuse": self.fuse}


@serializable
def gelu64(x: Any) -> Any:
    """TensorFlow's own GELU rounds √½ to float32, which shows in float64."""
    return x * ops.erfc(x * -(0.5**0.5)) / 2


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
