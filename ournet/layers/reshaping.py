"""Layers that only move, pick or repeat values. Each delta goes back to where its value came from."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ournet.checks.settings import sizes, whole_number
from ournet.layers.base import Activation, DropsMask, Named
from ournet.layers.windows import require_axes
from ournet.support.arrays import Array, Shape


@dataclass(frozen=True)
class Reshaping(Named, Activation, DropsMask):
    def function(self, x: Array) -> Array:
        return x.reshape(len(x), *self.output_shape(x.shape[1:]))

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        return delta.reshape(x.shape)


class Flatten(Reshaping):
    """Lays each row's values out in one line: by height, then width, then channel."""

    def output_shape(self, input_shape: Shape) -> Shape:
        return (math.prod(input_shape),)


@dataclass(frozen=True)
class Reshape(Reshaping):
    """Gives each row the shape `target_shape`, in which one size may be −1."""

    target_shape: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.target_shape, tuple | list) or not self.target_shape:
            raise ValueError(f"Reshape's target_shape must be a tuple of sizes, not {self.target_shape!r}")
        self.check("target_shape", sizes, len(self.target_shape), -1)

    def output_shape(self, input_shape: Shape) -> Shape:
        return np.broadcast_to(0, input_shape).reshape(self.target_shape).shape


@dataclass(frozen=True)
class Columns(Named, Activation):
    """Picks columns, along the last axis: by position, or by their names in the network's data frames."""

    columns: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.columns, str) or not np.iterable(self.columns):
            raise ValueError(f"Columns takes a list of names or positions, not {self.columns!r}")
        self.check("columns", lambda name, given: tuple(_column(name, column) for column in given))
        if not self.columns:
            raise ValueError("Columns needs at least one column")

    def output_shape(self, input_shape: Shape) -> Shape:
        for column in self.columns:
            if isinstance(column, int) and not -input_shape[-1] <= column < input_shape[-1]:
                raise ValueError(f"there is no column {column} in rows of shape {input_shape}")
        return (*input_shape[:-1], len(self.columns))

    def function(self, x: Array) -> Array:
        return x[..., self._positions()]

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        total = np.zeros_like(x)
        np.add.at(total, (..., self._positions()), delta)  # type: ignore[arg-type]
        return total

    def _positions(self) -> list[int]:
        if names := [column for column in self.columns if isinstance(column, str)]:
            raise ValueError(
                f"Columns picks {names[0]!r} by name, but the columns have no names yet: "
                "pass a data frame, or give the network columns=[...]"
            )
        return list(self.columns)


def _column(name: str, column: Any) -> str | int:
    return str(column) if isinstance(column, str) else whole_number(name, column, -(2**31))


@dataclass(frozen=True)
class RepeatVector(Named, Activation):
    """From (rows, features) to (rows, n, features). The vector collects the deltas of all its copies."""

    n: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("n", whole_number)

    def output_shape(self, input_shape: Shape) -> Shape:
        if len(input_shape) != 1:
            raise ValueError(f"it takes flat rows, not rows of shape {input_shape}")
        return (self.n, *input_shape)

    def function(self, x: Array) -> Array:
        return np.repeat(x[:, None], self.n, axis=1)

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        return delta.sum(axis=1)


@dataclass(frozen=True)
class UpSampling2D(Named, Activation):
    """Each pixel becomes a block of `size` equal pixels, and collects their deltas."""

    size: Any = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("size", sizes, 2)

    def output_shape(self, input_shape: Shape) -> Shape:
        require_axes(input_shape, 2)
        return input_shape[0] * self.size[0], input_shape[1] * self.size[1], input_shape[2]

    def function(self, x: Array) -> Array:
        return np.repeat(np.repeat(x, self.size[0], axis=1), self.size[1], axis=2)

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        rows, height, width, channels = x.shape
        return delta.reshape(rows, height, self.size[0], width, self.size[1], channels).sum(axis=(2, 4))


@dataclass(frozen=True)
class ZeroPadding1D(Named, Activation, DropsMask):
    """Adds steps of zeros: `padding` at both ends, or (before, after)."""

    padding: Any = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("padding", sizes, 2, 0)

    def output_shape(self, input_shape: Shape) -> Shape:
        require_axes(input_shape, 1)
        return input_shape[0] + sum(self.padding), input_shape[1]

    def function(self, x: Array) -> Array:
        return np.pad(x, ((0, 0), self.padding, (0, 0)))

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        return delta[:, self.padding[0] : self.padding[0] + x.shape[1]]
