"""scikit-learn's losses and penalty, which differ from Keras's in their factors.

Each takes the last dense layer's output and applies the output activation itself. For its own losses, the
derivative is then always prediction − target.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ournet.layers import Activation, Named, ReLU, Sigmoid, Softmax, Tanh
from ournet.losses import (
    BinaryCrossEntropy,
    CrossEntropy,
    Huber,
    Loss,
    MeanAbsoluteError,
    MeanSquaredError,
    above_zero,
)
from ournet.regularizers import Regularizer
from ournet.support.arrays import Array

CROSS_ENTROPY = CrossEntropy(from_logits=True)
BINARY_CROSS_ENTROPY = BinaryCrossEntropy(from_logits=True)


@dataclass(frozen=True)
class Exponential(Named, Activation):
    """y = exp(x), which is its own derivative."""

    def function(self, x: Array) -> Array:
        return np.exp(x)

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        return delta * y


# The layer, if any, for each of scikit-learn's names.
ACTIVATIONS: dict[str, tuple[Activation, ...]] = {
    "identity": (), "logistic": (Sigmoid(),), "tanh": (Tanh(),), "relu": (ReLU(),),
    "softmax": (Softmax(),), "exp": (Exponential(),),
}  # fmt: skip


def activated(name: str, output: Array) -> Array:
    for layer in ACTIVATIONS[name]:
        output = layer.function(output)
    return output


@dataclass(frozen=True)
class Objective(Loss):
    out_activation: ClassVar[str] = "identity"

    def gradient(self, output: Array, target: Array) -> Array:
        return activated(self.out_activation, output) - target

    def count_rows(self, losses: Array, weights: Array | None) -> Any:
        """A row of weight 2 counts as two rows."""
        if weights is None:
            return len(losses)
        total = weights.sum()
        return total + (total == 0).astype(weights.dtype) * len(losses)  # a batch may weigh nothing

    def counterpart(self) -> Loss:
        """The nearest of ournet's own losses, for a network that ends in the output activation."""
        return MeanSquaredError()


class SquaredError(Objective):
    """As in scikit-learn, the value is a mean over the outputs, but the gradient is that of their sum."""

    def value(self, output: Array, target: Array) -> Array:
        return np.square(output - target).sum(axis=-1) * (0.5 / output.shape[-1])


class AbsoluteError(MeanAbsoluteError, Objective):
    def counterpart(self) -> Loss:
        return MeanAbsoluteError()


class HuberError(Huber, Objective):
    def counterpart(self) -> Loss:
        return Huber(self.delta)


class PoissonDeviance(Objective):
    """Σ z log(z / y) − z + y, for y = exp(output)."""

    out_activation = "exp"

    def value(self, output: Array, target: Array) -> Array:
        return (target * (np.log(above_zero(target)) - output - 1) + np.exp(output)).sum(axis=-1)


class LogLoss(Objective):
    out_activation = "softmax"

    def value(self, output: Array, target: Array) -> Array:
        return CROSS_ENTROPY.value(output, target)

    def counterpart(self) -> Loss:
        return CrossEntropy()


class BinaryLogLoss(Objective):
    """Summed over the labels, where Keras takes their mean."""

    out_activation = "logistic"

    def value(self, output: Array, target: Array) -> Array:
        return BINARY_CROSS_ENTROPY.value(output, target) * output.shape[-1]

    def counterpart(self) -> Loss:
        return BinaryCrossEntropy()


@dataclass(frozen=True)
class Ridge(Regularizer):
    """α Σw² / 2, divided by the batch's size like the loss itself."""

    alpha: Any

    def for_batch(self, rows: Any) -> Regularizer:
        return Ridge(self.alpha / rows)

    def value(self, param: Array) -> Array:
        return np.square(param).sum() * (self.alpha / 2)

    def gradient(self, param: Array) -> Array:
        return param * self.alpha
