"""Layers that keep values at a steady scale."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ournet.arrays import Array, Arrays, Shape
from ournet.checks import number, positive
from ournet.layers.base import Activation, Layer, Mode, Parameter


class Standardised(NamedTuple):
    values: Array
    mean: Array
    variance: Array
    inverse_deviation: Array


def leading_axes(x: Array) -> tuple[int, ...]:
    return tuple(range(x.ndim - 1))


@dataclass(frozen=True)
class BatchNormalization(Layer):
    """γ x̂ + β, with x̂ = (x − μ) / √(σ² + ε) for each feature of the last axis.

    μ and σ² are the batch's in training, and their moving averages otherwise.
    """

    # By keyword only: Keras's first argument is the axis.
    momentum: float = field(default=0.99, kw_only=True)
    epsilon: float = field(default=1e-3, kw_only=True)

    def __post_init__(self) -> None:
        self.check("momentum", number, 0, 1)
        self.check("epsilon", positive)

    def parameters(self, input_shape: Shape) -> tuple[Parameter, ...]:
        return Parameter(input_shape[-1:], "ones"), Parameter(input_shape[-1:], "zeros")

    def state(self, input_shape: Shape) -> tuple[Parameter, ...]:
        return Parameter(input_shape[-1:], "zeros"), Parameter(input_shape[-1:], "ones")

    def forward(self, x: Array, params: Arrays, mode: Mode) -> tuple[Array, Standardised]:
        gamma, beta = params
        mean = x.mean(axis=leading_axes(x)) if mode.training else mode.state[0]
        centred = x - mean
        variance = np.square(centred).mean(axis=leading_axes(x)) if mode.training else mode.state[1]
        inverse_deviation = 1 / np.sqrt(variance + self.epsilon)
        standardised = centred * inverse_deviation
        return gamma * standardised + beta, Standardised(standardised, mean, variance, inverse_deviation)

    def backward(self, delta: Array, params: Arrays, saved: Standardised) -> Array:
        """Each input also moves μ and σ², which takes away δ's mean and its part along x̂."""
        along_values, total = self.gradients(delta, params, saved)
        count = math.prod(delta.shape[:-1])
        remainder = delta - total / count - saved.values * (along_values / count)
        return remainder * (params[0] * saved.inverse_deviation)

    def gradients(self, delta: Array, params: Arrays, saved: Standardised) -> Arrays:
        axes = leading_axes(delta)
        return (delta * saved.values).sum(axis=axes), delta.sum(axis=axes)

    def next_state(self, state: Arrays, saved: Standardised) -> Arrays:
        return tuple(
            self.momentum * average + (1 - self.momentum) * latest
            for average, latest in zip(state, (saved.mean, saved.variance), strict=True)
        )


@dataclass(frozen=True)
class UnitNormalization(Activation):
    """x / |x| along the last axis. With `Rescaling(10)` it is Li and Singh's normalised hidden output.

    A change of x along y only changes |x|, so that part of delta does not pass.
    """

    def function(self, x: Array) -> Array:
        return x * self._inverse_norm(x)

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        return (delta - y * (delta * y).sum(axis=-1, keepdims=True)) * self._inverse_norm(x)

    @staticmethod
    def _inverse_norm(x: Array) -> Array:
        # The floor, which is Keras's, keeps a row of zeros at zero.
        return 1 / np.sqrt(np.maximum(np.square(x).sum(axis=-1, keepdims=True), 1e-24))


@dataclass(frozen=True)
class Rescaling(Activation):
    """scale · x + offset"""

    scale: float
    offset: float = 0.0

    def __post_init__(self) -> None:
        self.check("scale", number, -math.inf)
        self.check("offset", number, -math.inf)

    def function(self, x: Array) -> Array:
        return x * self.scale + self.offset

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        return delta * self.scale
