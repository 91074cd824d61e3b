"""Dropout."""

from dataclasses import dataclass

from ournet.arrays import Array, Arrays
from ournet.checks import number
from ournet.layers.base import Layer, Mode


@dataclass(frozen=True)
class Dropout(Layer):
    """In training, zeroes each input with probability `rate`, and scales the rest to keep the mean."""

    rate: float

    def __post_init__(self) -> None:
        self.check("rate", number, 0, 1)

    def forward(self, x: Array, params: Arrays, mode: Mode) -> tuple[Array, Array | float]:
        if not mode.training:
            return x, 1.0
        mask = (mode.uniform(x) >= self.rate).astype(x.dtype) * (1 / (1 - self.rate))
        return x * mask, mask

    def backward(self, delta: Array, params: Arrays, saved: Array | float) -> Array:
        return delta * saved
