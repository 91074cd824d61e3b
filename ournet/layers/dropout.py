"""Dropout."""

from dataclasses import dataclass

from ournet.checks.settings import number
from ournet.layers.base import Mode, Named
from ournet.support.arrays import Array, Arrays


def survivors(like: Array, rate: float, mode: Mode) -> Array | None:
    """0 with probability `rate`, and otherwise the factor that keeps the mean. None if nothing is dropped."""
    if not (mode.training and rate):
        return None
    return (mode.uniform(like) >= rate).astype(like.dtype) * (1 / (1 - rate))


def thinned(x: Array, factors: Array | None) -> Array:
    return x if factors is None else x * factors


@dataclass(frozen=True)
class Dropout(Named):
    """In training, zeroes each input with probability `rate`, and scales the rest to keep the mean."""

    rate: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("rate", number, 0, 1)

    def forward(self, x: Array, params: Arrays, mode: Mode) -> tuple[Array, Array | None]:
        factors = survivors(x, self.rate, mode)
        return thinned(x, factors), factors

    def backward(self, delta: Array, params: Arrays, saved: Array | None) -> Array:
        return thinned(delta, saved)
