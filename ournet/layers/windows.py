"""A window sliding over sequences (rows, steps, channels) or images (rows, height, width, channels).

The only Python loops here run over the few cells of the window.
"""

from __future__ import annotations

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ournet.support.arrays import Array, Shape, add_slices

MAX_CELLS = 2**16  # of a window; padding would let any size fit an image
LAYOUTS = {1: "sequences of shape (steps, features)", 2: "images of shape (height, width, channels)"}
ALL = slice(None)


def require_axes(input_shape: Shape, axes: int) -> None:
    if len(input_shape) != axes + 1:
        raise ValueError(f"it takes {LAYOUTS[axes]}, not {input_shape}")


class Windows(NamedTuple):
    """Where a window stops. Each field has an entry for each axis that it slides along."""

    lengths: Shape  # of the input
    size: Shape
    strides: Shape
    dilations: Shape  # the distance between the window's cells
    stops: Shape
    padding: tuple[tuple[int, int], ...]  # before and after

    @classmethod
    def over(cls, input_shape: Shape, size: Shape, strides: Shape, padding: str, dilations: Shape) -> Windows:
        require_axes(input_shape, len(size))
        if math.prod(size) > MAX_CELLS:
            raise ValueError(f"a window of {size} has {math.prod(size):,} cells; the limit is {MAX_CELLS:,}")
        stops, margins = [], []
        for length, cells, stride, dilation in zip(input_shape[:-1], size, strides, dilations, strict=True):
            reach = (cells - 1) * dilation + 1
            count = (length - reach) // stride + 1 if padding == "valid" else -(-length // stride)
            if count < 1:
                raise ValueError(f"a window of {size} does not fit on an input of {input_shape[:-1]}")
            missing = max((count - 1) * stride + reach - length, 0)
            stops.append(count)
            margins.append((reach - 1, 0) if padding == "causal" else (missing // 2, missing - missing // 2))
        return cls(input_shape[:-1], size, strides, dilations, tuple(stops), tuple(margins))

    @property
    def padded_lengths(self) -> Shape:
        return tuple(
            length + sum(margins) for length, margins in zip(self.lengths, self.padding, strict=True)
        )

    def pad(self, x: Array, fill: float) -> Array:
        if self.padded_lengths == self.lengths:
            return x
        return np.pad(x, ((0, 0), *self.padding, (0, 0)), constant_values=fill)

    def visited(self) -> list[tuple[slice, ...]]:
        """For each cell of the window, row by row, the places of the padded input that it visits."""
        along_axes = [
            [slice(cell * dilation, cell * dilation + stride * stops, stride) for cell in range(cells)]
            for cells, stride, dilation, stops in zip(*self[1:5], strict=True)
        ]
        return list(product([ALL], *along_axes))


def cells(x: Array, windows: Windows, fill: float) -> list[Array]:
    """For each cell of the window, what it sees at every stop: (rows, *stops, channels)."""
    padded = windows.pad(x, fill)
    return [padded[places] for places in windows.visited()]


def sum_cells(values: list[Array], windows: Windows) -> Array:
    """The adjoint of `cells`: add each value to the place that its cell saw."""
    shape = len(values[0]), *windows.padded_lengths, values[0].shape[-1]
    inside = (slice(a, a + length) for (a, _), length in zip(windows.padding, windows.lengths, strict=True))
    return add_slices(values, windows.visited(), shape)[ALL, *inside]


def patches(x: Array, windows: Windows) -> Array:
    """All that the window sees at each stop, as one flat row: (rows, *stops, cells × channels)."""
    axes = tuple(range(1, x.ndim - 1))
    reach = [(size - 1) * step + 1 for size, step in zip(windows.size, windows.dilations, strict=True)]
    views = sliding_window_view(windows.pad(x, 0), reach, axes)  # type: ignore[call-overload]
    seen = views[tuple(slice(None, None, step) for step in (1, *windows.strides, 1, *windows.dilations))]
    return np.moveaxis(seen, x.ndim - 1, -1).reshape(len(x), *windows.stops, -1)


def sum_patches(values: Array, windows: Windows) -> Array:
    """The adjoint of `patches`."""
    return sum_cells(np.split(values, math.prod(windows.size), axis=-1), windows)
