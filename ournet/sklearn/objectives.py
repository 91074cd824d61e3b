"""scikit-learn's losses and penalty, which differ from Keras's in their factors.

Each loss takes the last dense layer's output and applies the output activation itself. The derivative is
then always prediction − target.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ournet.losses import BinaryCrossEntropy, CrossEntropy, Loss, above_zero
from ournet.regularizers import Regularizer
from ournet.special import sigmoid, softmax
from ournet.support.arrays import Array

CROSS_ENTROPY = CrossEntropy(from_logits=True)
BINARY_CROSS_ENTROPY = BinaryCrossEntropy(from_logits=True)


@dataclass(frozen=True)
class Objective(Loss):
    out_activation: ClassVar[str]

    def prediction(self, output: Array) -> Array:
        raise NotImplementedError

    def gradient(self, output: Array, target: Array) -> Array:
        return self.prediction(output) - target

    def count_rows(self, output: Array, weights: Array | None) -> Any:
        """A row of weight 2 counts as two rows."""
        if weights is None:
            return len(output)
        total = weights.sum()
        return total + (total == 0).astype(weights.dtype) * len(output)  # a batch may weigh nothing


class SquaredError(Objective):
    """As in scikit-learn, the value is a mean over the outputs, but the gradient is that of their sum."""

    out_activation = "identity"

    def prediction(self, output: Array) -> Array:
        return output

    def value(self, output: Array, target: Array) -> Array:
        return np.square(output - target).sum(axis=-1) * (0.5 / output.shape[-1])


class PoissonDeviance(Objective):
    """Σ z log(z / y) − z + y, for y = exp(output)."""

    out_activation = "exp"

    def prediction(self, output: Array) -> Array:
        return np.exp(output)

    def value(self, output: Array, target: Array) -> Array:
        return (target * (np.log(above_zero(target)) - output - 1) + np.exp(output)).sum(axis=-1)


class LogLoss(Objective):
    out_activation = "softmax"

    def prediction(self, output: Array) -> Array:
        return softmax(output)

    def value(self, output: Array, target: Array) -> Array:
        return CROSS_ENTROPY.value(output, target)


class BinaryLogLoss(Objective):
    """Summed over the labels, where Keras takes their mean."""

    out_activation = "logistic"

    def prediction(self, output: Array) -> Array:
        return sigmoid(output)

    def value(self, output: Array, target: Array) -> Array:
        return BINARY_CROSS_ENTROPY.value(output, target) * output.shape[-1]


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
