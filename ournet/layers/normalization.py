"""Layers that keep values at a steady scale."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ournet.checks.settings import number, positive
from ournet.layers.base import Activation, Mode, Named, Parameter
from ournet.layers.dropout import thinned
from ournet.special import sum_rows
from ournet.support.arrays import Array, Arrays, Shape


class Standardised(NamedTuple):
    values: Array
    inverse_deviation: Array
    statistics: Arrays = ()  # the batch's μ and σ², if they were used
    real: Array | None = None  # false at padded steps
    count: Any = 0  # of the values behind each statistic


@dataclass(frozen=True, kw_only=True)  # Keras's first argument is the axis
class Standardising(Named):
    """γ x̂ + β, with x̂ = (x − μ) / √(σ² + ε), and a γ and β for each feature of the last axis."""

    epsilon: float = 1e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("epsilon", positive)

    def parameters(self, input_shape: Shape) -> tuple[Parameter, ...]:
        return Parameter(input_shape[-1:], "ones"), Parameter(input_shape[-1:], "zeros")

    def gradients(self, delta: Array, params: Arrays, saved: Standardised) -> Arrays:
        return sum_rows(delta * saved.values), sum_rows(delta)


@dataclass(frozen=True)
class BatchNormalization(Standardising):
    """Each feature's μ and σ² are the batch's in training, and their moving averages otherwise."""

    momentum: float = field(default=0.99, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("momentum", number, 0, 1)

    def state(self, input_shape: Shape) -> tuple[Parameter, ...]:
        return Parameter(input_shape[-1:], "zeros"), Parameter(input_shape[-1:], "ones")

    def forward(self, x: Array, params: Arrays, mode: Mode) -> tuple[Array, Standardised]:
        gamma, beta = params
        real = None if mode.mask is None else mode.mask[..., None]
        # The small term, which is Keras's, is for a batch of nothing but padding.
        count = math.prod(x.shape[:-1]) if real is None else real.astype(x.dtype).sum() + 1e-7
        mean = sum_rows(thinned(x, real)) / count if mode.training else mode.state[0]
        centred = x - mean
        variance = sum_rows(thinned(np.square(centred), real)) / count if mode.training else mode.state[1]
        inverse_deviation = 1 / np.sqrt(variance + self.epsilon)
        values = centred * inverse_deviation
        statistics = (mean, variance) if mode.training else ()
        return gamma * values + beta, Standardised(values, inverse_deviation, statistics, real, count)

    def backward(self, delta: Array, params: Arrays, saved: Standardised) -> Array:
        """Each input also moves μ and σ², which takes away δ's mean and its part along x̂."""
        if saved.statistics:
            along_values, total = self.gradients(delta, params, saved)
            values = saved.values
            if saved.real is not None:  # the small term in the count leaves their mean not quite 0
                values = values - sum_rows(thinned(values, saved.real)) / saved.count
            through_mean, through_variance = total / saved.count, values * (along_values / saved.count)
            delta = delta - thinned(through_mean, saved.real) - thinned(through_variance, saved.real)
        return delta * (params[0] * saved.inverse_deviation)

    def next_state(self, state: Arrays, saved: Standardised) -> Arrays:
        return tuple(
            self.momentum * average + (1 - self.momentum) * latest
            for average, latest in zip(state, saved.statistics, strict=True)
        )


class LayerNormalization(Standardising):
    """μ and σ² are those of each row's own features, so training and inference are alike."""

    def forward(self, x: Array, params: Arrays, mode: Mode) -> tuple[Array, Standardised]:
        gamma, beta = params
        centred = x - x.mean(axis=-1, keepdims=True)
        inverse_deviation = 1 / np.sqrt(np.square(centred).mean(axis=-1, keepdims=True) + self.epsilon)
        values = centred * inverse_deviation
        return gamma * values + beta, Standardised(values, inverse_deviation)

    def backward(self, delta: Array, params: Arrays, saved: Standardised) -> Array:
        """As in batch normalisation, but along the features."""
        to_values = delta * params[0]
        mean = to_values.mean(axis=-1, keepdims=True)
        along_values = (to_values * saved.values).mean(axis=-1, keepdims=True)
        return (to_values - mean - saved.values * along_values) * saved.inverse_deviation


@dataclass(frozen=True)
class UnitNormalization(Named, Activation):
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
class Rescaling(Named, Activation):
    """scale · x + offset"""

    scale: float
    offset: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("scale", number, -math.inf)
        self.check("offset", number, -math.inf)

    def function(self, x: Array) -> Array:
        return x * self.scale + self.offset

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        return delta * self.scale
