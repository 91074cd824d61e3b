"""Activation functions. Each `chain` is Eq. 9: delta times the function's derivative."""

import math
from dataclasses import dataclass

import numpy as np

from ournet.checks.settings import number
from ournet.layers.base import Activation, Named
from ournet.special import normal_cdf, sigmoid, softmax
from ournet.support.arrays import Array


@dataclass(frozen=True)
class ReLU(Named, Activation):
    """max(x, 0) (Eq. 18). Delta passes where the output is positive (Eq. 19)."""

    def function(self, x: Array) -> Array:
        return np.maximum(x, 0)

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        return delta * (y > 0)


@dataclass(frozen=True)
class Sigmoid(Named, Activation):
    """1 / (1 + e⁻ˣ) (Eq. 15), with derivative y (1 − y) (Eq. 17)."""

    def function(self, x: Array) -> Array:
        return sigmoid(x)

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        return delta * y * (1 - y)


@dataclass(frozen=True)
class Softmax(Named, Activation):
    """eˣ / Σeˣ (Eq. 20). Its Jacobian is diag(y) − yᵀy (Eq. 21), applied without building it (Eq. 26)."""

    def function(self, x: Array) -> Array:
        return softmax(x)

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        return delta * y - (delta * y).sum(axis=-1, keepdims=True) * y


@dataclass(frozen=True)
class Tanh(Named, Activation):
    """tanh x, with derivative 1 − y²."""

    def function(self, x: Array) -> Array:
        return np.tanh(x)

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        return delta * (1 - y * y)


@dataclass(frozen=True)
class LeakyReLU(Named, Activation):
    """x above zero, and `negative_slope` times x below."""

    negative_slope: float = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("negative_slope", number)

    def function(self, x: Array) -> Array:
        return np.where(x > 0, x, self.negative_slope * x)

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        return np.where(y > 0, delta, self.negative_slope * delta)


@dataclass(frozen=True)
class ELU(Named, Activation):
    """x above zero. Below, α (eˣ − 1), with derivative y + α."""

    alpha: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("alpha", number)

    def function(self, x: Array) -> Array:
        return np.maximum(x, 0) + self.alpha * np.expm1(np.minimum(x, 0))

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        return delta * np.where(y > 0, 1, y + self.alpha)


@dataclass(frozen=True)
class GELU(Named, Activation):
    """x Φ(x), with derivative Φ(x) + x φ(x), for the normal distribution Φ and its density φ."""

    def function(self, x: Array) -> Array:
        return x * normal_cdf(x)

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        density = np.exp(-0.5 * np.square(x)) * (1 / math.sqrt(2 * math.pi))
        return delta * (normal_cdf(x) + x * density)


@dataclass(frozen=True)
class SiLU(Named, Activation):
    """x σ(x), with derivative y + σ(x) (1 − y)."""

    def function(self, x: Array) -> Array:
        return x * sigmoid(x)

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        return delta * (y + sigmoid(x) * (1 - y))


@dataclass(frozen=True)
class Softplus(Named, Activation):
    """log(1 + eˣ), with derivative σ(x)."""

    def function(self, x: Array) -> Array:
        return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        return delta * sigmoid(x)


ACTIVATIONS: dict[str, tuple[Activation, ...]] = {
    "linear": (),
    "relu": (ReLU(),),
    "sigmoid": (Sigmoid(),),
    "softmax": (Softmax(),),
    "tanh": (Tanh(),),
    "leaky_relu": (LeakyReLU(0.2),),  # in Keras too, the name and the layer have different slopes
    "elu": (ELU(),),
    "gelu": (GELU(),),
    "silu": (SiLU(),),
    "swish": (SiLU(),),
    "softplus": (Softplus(),),
}
