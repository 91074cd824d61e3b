"""Convolution: a dense layer applied to every patch of an image."""

from dataclasses import dataclass, field
from typing import Any

from ournet.arrays import Array, Arrays, Shape
from ournet.checks import one_of, pair, whole_number
from ournet.layers.affine import Affine
from ournet.layers.base import Mode, Parameter
from ournet.layers.dense import dense_backward, dense_forward, dense_gradients
from ournet.windows import Windows, patches, sum_patches

Saved = tuple[Array, Windows]


@dataclass(frozen=True)
class Conv2D(Affine):
    """Takes (rows, height, width, channels). The kernel is (*kernel_size, channels, filters), not flipped."""

    filters: int
    kernel_size: Any
    strides: Any = (1, 1)
    padding: str = "valid"
    activation: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("filters", whole_number)
        self.check("kernel_size", pair)
        self.check("strides", pair)
        self.check("padding", one_of, ("valid", "same"))

    def windows(self, input_shape: Shape) -> Windows:
        return Windows.over(input_shape, self.kernel_size, self.strides, self.padding)

    def output_shape(self, input_shape: Shape) -> Shape:
        return (*self.windows(input_shape).stops, self.filters)

    def parameters(self, input_shape: Shape) -> tuple[Parameter, ...]:
        return self.kernel_and_bias((*self.kernel_size, input_shape[-1], self.filters))

    def forward(self, x: Array, params: Arrays, mode: Mode) -> tuple[Array, Saved]:
        windows = self.windows(x.shape[1:])
        rows = patches(x, windows)
        y = dense_forward(rows, (self._flat(params[0]), *params[1:]))
        return y.reshape(len(x), *windows.stops, self.filters), (rows, windows)

    def backward(self, delta: Array, params: Arrays, saved: Saved) -> Array:
        """A pixel lies in several patches, and collects a delta from each."""
        return sum_patches(dense_backward(self._flat(delta), self._flat(params[0])), saved[1])

    def gradients(self, delta: Array, params: Arrays, saved: Saved) -> Arrays:
        kernel, *bias = dense_gradients(self._flat(delta), saved[0], self.use_bias)
        return kernel.reshape(params[0].shape), *bias

    def _flat(self, array: Array) -> Array:
        return array.reshape(-1, self.filters)
