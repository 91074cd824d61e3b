"""Convolution: a dense layer applied to every patch of a sequence or an image."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from ournet.checks.settings import one_of, sizes, whole_number
from ournet.layers.affine import Affine
from ournet.layers.base import DropsMask, Mode, Parameter
from ournet.layers.dense import as_rows, dense_backward, dense_forward, dense_gradients
from ournet.layers.windows import Windows, patches, require_axes, sum_patches
from ournet.special import sum_rows
from ournet.support.arrays import Array, Arrays, Shape

Saved = tuple[Array, Windows]


@dataclass(frozen=True)
class Convolution(Affine, DropsMask):
    """The kernel is (*kernel_size, channels, filters), and is not flipped."""

    filters: int
    kernel_size: Any
    strides: Any = 1
    padding: str = "valid"
    dilation_rate: Any = field(default=1, kw_only=True)
    activation: str | None = field(default=None, kw_only=True)
    axes: ClassVar[int]
    paddings: ClassVar[tuple[str, ...]] = ("valid", "same")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("filters", whole_number)
        for name in ("kernel_size", "strides", "dilation_rate"):
            self.check(name, sizes, self.axes)
        self.check("padding", one_of, self.paddings)

    def windows(self, input_shape: Shape) -> Windows:
        return Windows.over(input_shape, self.kernel_size, self.strides, self.padding, self.dilation_rate)

    def output_shape(self, input_shape: Shape) -> Shape:
        return (*self.windows(input_shape).stops, self.filters)

    def parameters(self, input_shape: Shape) -> tuple[Parameter, ...]:
        return self.kernel_and_bias((*self.kernel_size, input_shape[-1], self.filters), (self.filters,))

    def forward(self, x: Array, params: Arrays, mode: Mode) -> tuple[Array, Saved]:
        windows = self.windows(x.shape[1:])
        seen = patches(x, windows)
        return dense_forward(seen, (as_rows(params[0]), *params[1:])), (seen, windows)

    def backward(self, delta: Array, params: Arrays, saved: Saved) -> Array:
        """An input lies in several patches, and collects a delta from each."""
        return sum_patches(dense_backward(delta, as_rows(params[0])), saved[1])

    def gradients(self, delta: Array, params: Arrays, saved: Saved) -> Arrays:
        kernel, *bias = dense_gradients(delta, saved[0], self.use_bias)
        return kernel.reshape(params[0].shape), *bias


class Conv1D(Convolution):
    """Takes (rows, steps, channels). With "causal" padding, an output sees no later step."""

    axes = 1
    paddings = ("valid", "same", "causal")


class Conv2D(Convolution):
    """Takes (rows, height, width, channels)."""

    axes = 2


class Conv2DTranspose(Convolution):
    """A convolution run backwards: each pixel adds a patch to a larger image.

    So its forward pass is Conv2D's backward pass, and the reverse. The kernel is (*size, filters, channels).
    """

    axes = 2

    def windows(self, input_shape: Shape) -> Windows:
        return super().windows(self.output_shape(input_shape))

    def output_shape(self, input_shape: Shape) -> Shape:
        require_axes(input_shape, self.axes)
        each = zip(input_shape, self.kernel_size, self.strides, self.dilation_rate, strict=False)
        lengths = (
            length * stride + (self.padding == "valid") * max((size - 1) * dilation + 1 - stride, 0)
            for length, size, stride, dilation in each
        )
        return (*lengths, self.filters)

    def parameters(self, input_shape: Shape) -> tuple[Parameter, ...]:
        self.windows(input_shape)  # refuses too large a window
        return self.kernel_and_bias((*self.kernel_size, self.filters, input_shape[-1]), (self.filters,))

    def forward(self, x: Array, params: Arrays, mode: Mode) -> tuple[Array, Saved]:
        windows = self.windows(x.shape[1:])
        y = sum_patches(dense_backward(x, as_rows(params[0])), windows)
        return y + params[1] if self.use_bias else y, (x, windows)

    def backward(self, delta: Array, params: Arrays, saved: Saved) -> Array:
        return dense_forward(patches(delta, saved[1]), (as_rows(params[0]),))

    def gradients(self, delta: Array, params: Arrays, saved: Saved) -> Arrays:
        x, windows = saved
        kernel = dense_gradients(x, patches(delta, windows), False)[0].reshape(params[0].shape)
        return (kernel, sum_rows(delta)) if self.use_bias else (kernel,)
