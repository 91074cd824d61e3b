"""Pooling: one value for each window and channel of (rows, height, width, channels)."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from ournet.arrays import Array, Shape
from ournet.checks import one_of, pair
from ournet.layers.base import Activation
from ournet.windows import Windows, cells, sum_cells


@dataclass(frozen=True)
class Pooling2D(Activation):
    pool_size: Any = (2, 2)
    strides: Any = None
    padding: str = "valid"

    def __post_init__(self) -> None:
        self.check("pool_size", pair)
        self.check(
            "strides", lambda name, strides: self.pool_size if strides is None else pair(name, strides)
        )
        self.check("padding", one_of, ("valid", "same"))

    def windows(self, input_shape: Shape) -> Windows:
        return Windows.over(input_shape, self.pool_size, self.strides, self.padding)

    def output_shape(self, input_shape: Shape) -> Shape:
        return (*self.windows(input_shape).stops, input_shape[-1])


class MaxPooling2D(Pooling2D):
    """The largest value of each window. Delta goes to the first cell that holds it."""

    def function(self, x: Array) -> Array:
        return reduce(np.maximum, cells(x, self.windows(x.shape[1:]), -np.inf))

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        windows = self.windows(x.shape[1:])
        shares = []
        for cell in cells(x, windows, -np.inf):
            shares.append(delta * (cell == y))
            delta = delta - shares[-1]
        return sum_cells(shares, windows)


class AveragePooling2D(Pooling2D):
    """The mean of each window, not counting padding. Its cells share delta equally."""

    def function(self, x: Array) -> Array:
        return self._totals(x) / self._counts(x)

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        share = delta / self._counts(x)
        return sum_cells([share] * (self.pool_size[0] * self.pool_size[1]), self.windows(x.shape[1:]))

    def _totals(self, x: Array) -> Array:
        return reduce(np.add, cells(x, self.windows(x.shape[1:]), 0))

    def _counts(self, x: Array) -> Any:
        if self.padding == "valid":
            return self.pool_size[0] * self.pool_size[1]
        return self._totals(np.ones_like(x))
