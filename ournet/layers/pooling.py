"""Pooling: one value for each channel and window, or for each channel of the whole input."""

import math
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from ournet.checks.settings import one_of, sizes
from ournet.layers.base import Activation, DropsMask, Mode, Named
from ournet.layers.windows import Windows, cells, require_axes, sum_cells
from ournet.support.arrays import Array, Arrays, Shape


@dataclass(frozen=True)
class Pooling(Named, Activation, DropsMask):
    pool_size: Any = 2
    strides: Any = None
    padding: str = "valid"
    axes: ClassVar[int]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("pool_size", sizes, self.axes)
        self.check(
            "strides", lambda name, given: sizes(name, self.pool_size if given is None else given, self.axes)
        )
        self.check("padding", one_of, ("valid", "same"))

    def windows(self, input_shape: Shape) -> Windows:
        return Windows.over(input_shape, self.pool_size, self.strides, self.padding, (1,) * self.axes)

    def output_shape(self, input_shape: Shape) -> Shape:
        return (*self.windows(input_shape).stops, input_shape[-1])


class MaxPooling(Pooling):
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


class AveragePooling(Pooling):
    """The mean of each window, not counting padding. Its cells share delta equally."""

    def function(self, x: Array) -> Array:
        return self._totals(x) / self._counts(x)

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        return sum_cells([delta / self._counts(x)] * math.prod(self.pool_size), self.windows(x.shape[1:]))

    def _totals(self, x: Array) -> Array:
        return reduce(np.add, cells(x, self.windows(x.shape[1:]), 0))

    def _counts(self, x: Array) -> Any:
        if self.padding == "valid":
            return math.prod(self.pool_size)
        return self._totals(np.ones((1, *x.shape[1:-1], 1), x.dtype))


@dataclass(frozen=True)
class GlobalPooling(Named):
    """A weighted sum over all steps or pixels, whose delta goes back by the same weights."""

    axes: ClassVar[int]

    def output_shape(self, input_shape: Shape) -> Shape:
        require_axes(input_shape, self.axes)
        return input_shape[-1:]

    def backward(self, delta: Array, params: Arrays, saved: tuple[Any, Shape]) -> Array:
        weights, shape = saved
        return np.broadcast_to(np.expand_dims(delta, self.pooled) * weights, shape)

    @property
    def pooled(self) -> tuple[int, ...]:
        return tuple(range(1, self.axes + 1))


class GlobalAveragePooling(GlobalPooling):
    """The mean over all steps or pixels, not counting masked steps. A row of nothing but padding gives 0."""

    def forward(self, x: Array, params: Arrays, mode: Mode) -> tuple[Array, Any]:
        weights: Any = 1 / math.prod(x.shape[1:-1])
        if mode.mask is not None:
            real = mode.mask[..., None].astype(x.dtype)
            weights = real / np.maximum(real.sum(axis=self.pooled, keepdims=True), 1)
        return (x * weights).sum(axis=self.pooled), (weights, x.shape)


class GlobalMaxPooling(GlobalPooling):
    """The largest value of each channel. As in Keras, equal values share its delta."""

    def forward(self, x: Array, params: Arrays, mode: Mode) -> tuple[Array, Any]:
        largest = x.max(axis=self.pooled, keepdims=True)
        winners = (x == largest).astype(x.dtype)
        weights = winners / np.maximum(winners.sum(axis=self.pooled, keepdims=True), 1)
        return largest.reshape(len(x), -1), (weights, x.shape)


class MaxPooling1D(MaxPooling):
    axes = 1


class MaxPooling2D(MaxPooling):
    axes = 2


class AveragePooling1D(AveragePooling):
    axes = 1


class AveragePooling2D(AveragePooling):
    axes = 2


class GlobalAveragePooling1D(GlobalAveragePooling):
    axes = 1


class GlobalAveragePooling2D(GlobalAveragePooling):
    axes = 2


class GlobalMaxPooling1D(GlobalMaxPooling):
    axes = 1


class GlobalMaxPooling2D(GlobalMaxPooling):
    axes = 2
