"""Losses. Equation numbers are those of Stepanovsky (2021), where y is the output and z the target.

`output` and `target` have shape (rows, N), or (rows, steps, N) with a target for each step. A loss deals with
the last axis alone; `ournet.scoring` averages over the others.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from ournet.checks.settings import Settings, flag, positive, whole_number
from ournet.layers import Layer, Sigmoid, Softmax
from ournet.special import log_softmax, sigmoid, softmax
from ournet.support.arrays import Array


class Loss(Settings):
    def value(self, output: Array, target: Array) -> Array:
        """Each row's loss, shape (rows,)."""
        raise NotImplementedError

    def gradient(self, output: Array, target: Array) -> Array:
        """The derivative of each row's loss by its output, shape (rows, N)."""
        raise NotImplementedError

    def count_rows(self, losses: Array, weights: Array | None) -> Any:
        """What a batch's total loss is divided by. As in Keras, a row counts 1 whatever its weight."""
        return losses.size


@dataclass(frozen=True)
class MeanSquaredError(Loss):
    """|y − z|² / N (Eq. 22), with derivative 2 (y − z) / N (Eq. 23)."""

    def value(self, output: Array, target: Array) -> Array:
        return np.square(output - target).mean(axis=-1)

    def gradient(self, output: Array, target: Array) -> Array:
        return (output - target) * (2 / output.shape[-1])


@dataclass(frozen=True)
class MeanAbsoluteError(Loss):
    """Σ|y − z| / N"""

    def value(self, output: Array, target: Array) -> Array:
        return np.abs(output - target).mean(axis=-1)

    def gradient(self, output: Array, target: Array) -> Array:
        return np.sign(output - target) / output.shape[-1]


@dataclass(frozen=True)
class Huber(Loss):
    """Half the squared error up to `delta`, and a straight line beyond."""

    delta: float = 1.0

    def __post_init__(self) -> None:
        self.check("delta", positive)

    def value(self, output: Array, target: Array) -> Array:
        error = np.abs(output - target)
        slope = np.minimum(error, self.delta)
        return (slope * (error - slope / 2)).mean(axis=-1)

    def gradient(self, output: Array, target: Array) -> Array:
        return np.clip(output - target, -self.delta, self.delta) / output.shape[-1]


def above_zero(probability: Array) -> Array:
    """Keep a logarithm or a quotient finite, and change no probability that the dtype holds in full."""
    return np.maximum(probability, float(np.finfo(probability.dtype).tiny))


@dataclass(frozen=True)
class ClassLoss(Loss):
    """A loss on probabilities. With `from_logits` it applies their activation itself, which is exact.

    With `fuse`, a network that ends in that activation trains that way.
    """

    fuse: bool = True
    from_logits: bool = False
    activation: ClassVar[type[Layer]]

    def __post_init__(self) -> None:
        self.check("fuse", flag)
        self.check("from_logits", flag)

    def fused(self) -> "ClassLoss":
        return replace(self, from_logits=True)

    def correct(self, output: Array, target: Array) -> Array:
        """How right each row is, from 0 to 1, shape (rows,)."""
        raise NotImplementedError


@dataclass(frozen=True)
class CrossEntropy(ClassLoss):
    """−Σ z log y (Eq. 24), with derivative −z / y (Eq. 25).

    Through a softmax, and for targets that sum to 1, the derivative by the logits is y − z (Eq. 30).
    Targets with the class number `ignore_class` count for nothing.
    """

    ignore_class: int | None = None
    activation = Softmax

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ignore_class is not None:
            self.check("ignore_class", whole_number, -(2**24))

    def value(self, output: Array, target: Array) -> Array:
        log_probability = log_softmax(output) if self.from_logits else np.log(above_zero(output))
        return -(target * log_probability).sum(axis=-1)

    def gradient(self, output: Array, target: Array) -> Array:
        if self.from_logits:
            return softmax(output) - target
        return -target / above_zero(output)

    def correct(self, output: Array, target: Array) -> Array:
        return (output.argmax(axis=-1) == target.argmax(axis=-1)).astype(output.dtype)


@dataclass(frozen=True)
class BinaryCrossEntropy(ClassLoss):
    """−z log y − (1 − z) log(1 − y), averaged over the outputs. Through a sigmoid its derivative is y − z."""

    activation = Sigmoid

    def value(self, output: Array, target: Array) -> Array:
        if self.from_logits:
            terms = np.maximum(output, 0) - output * target + np.log1p(np.exp(-np.abs(output)))
        else:
            terms = -target * np.log(above_zero(output)) - (1 - target) * np.log(above_zero(1 - output))
        return terms.mean(axis=-1)

    def gradient(self, output: Array, target: Array) -> Array:
        if self.from_logits:
            return (sigmoid(output) - target) / output.shape[-1]
        return ((1 - target) / above_zero(1 - output) - target / above_zero(output)) / output.shape[-1]

    def correct(self, output: Array, target: Array) -> Array:
        agrees = (output > (0 if self.from_logits else 0.5)) == (target > 0.5)
        return agrees.astype(output.dtype).mean(axis=-1)
