"""A window sliding over images of shape (rows, height, width, channels), and the way back.

The only Python loops here run over the few cells of the window.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ournet.arrays import Array, Shape, primitive

Pair = tuple[int, int]
MAX_CELLS = 2**16  # of a window; padding would let any size fit an image


class Windows(NamedTuple):
    """Where a window of `size` stops on an image of `image` = (height, width)."""

    image: Pair
    size: Pair
    strides: Pair
    stops: Pair
    padding: tuple[Pair, Pair]

    @classmethod
    def over(cls, input_shape: Shape, size: Pair, strides: Pair, padding: str) -> Windows:
        if len(input_shape) != 3:
            raise ValueError(f"it takes images of shape (height, width, channels), not {input_shape}")
        if size[0] * size[1] > MAX_CELLS:
            raise ValueError(
                f"a window of {size} has {size[0] * size[1]:,} cells; the limit is {MAX_CELLS:,}"
            )
        stops, margins = [], []
        for length, window, stride in zip(input_shape[:2], size, strides, strict=True):
            count = -(-length // stride) if padding == "same" else (length - window) // stride + 1
            if count < 1:
                raise ValueError(f"a window of {size} does not fit on an image of {input_shape[:2]}")
            missing = max((count - 1) * stride + window - length, 0)
            stops.append(count)
            margins.append((missing // 2, missing - missing // 2))
        image = input_shape[0], input_shape[1]
        return cls(image, size, strides, (stops[0], stops[1]), (margins[0], margins[1]))

    def pad(self, images: Array, fill: float) -> Array:
        if self.padding == ((0, 0), (0, 0)):
            return images
        return np.pad(images, ((0, 0), *self.padding, (0, 0)), constant_values=fill)

    def visited(self, cell: int) -> tuple[slice, slice, slice]:
        """The pixels of the padded images that a cell of the window visits. Cells are counted row by row."""
        (down, across), (height, width) = self.strides, self.stops
        i, j = divmod(cell, self.size[1])
        return slice(None), slice(i, i + down * height, down), slice(j, j + across * width, across)


@primitive
def cells(images: Array, windows: Windows, fill: float) -> list[Array]:
    """For each cell of the window, what it sees at every stop: (rows, *stops, channels)."""
    padded = windows.pad(images, fill)
    return [padded[windows.visited(cell)] for cell in range(windows.size[0] * windows.size[1])]


@primitive
def sum_cells(values: list[Array], windows: Windows) -> Array:
    """The adjoint of `cells`: add each value to the pixel that its cell saw."""
    rows, _, _, channels = values[0].shape
    (height, width), ((top, bottom), (left, right)) = windows.image, windows.padding
    padded = np.zeros((rows, top + height + bottom, left + width + right, channels), values[0].dtype)
    for cell, value in enumerate(values):
        padded[windows.visited(cell)] += value
    return padded[:, top : top + height, left : left + width]


@primitive
def patches(images: Array, windows: Windows) -> Array:
    """One flat row for each stop on each image: (rows × stops, cells × channels)."""
    views = np.lib.stride_tricks.sliding_window_view(windows.pad(images, 0), windows.size, axis=(1, 2))  # type: ignore[call-overload]
    at_stops = views[:, :: windows.strides[0], :: windows.strides[1]]
    return at_stops.transpose(0, 1, 2, 4, 5, 3).reshape(-1, at_stops[0, 0, 0].size)


@primitive
def sum_patches(values: Array, windows: Windows) -> Array:
    """The adjoint of `patches`."""
    count = windows.size[0] * windows.size[1]
    by_cell = values.reshape(-1, *windows.stops, count, values.shape[1] // count)
    return sum_cells([by_cell[:, :, :, cell] for cell in range(count)], windows)
