"""Where values lie. As in NumPy, slicing, transposing, broadcasting and most reshaping only make a view."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any, NamedTuple

from ournet.engines.trace.graph import Place
from ournet.support.arrays import Shape


class Domain(NamedTuple):
    """What work is cut up along, among threads and into blocks: the batch's rows, or a matrix's own."""

    batched: bool
    extent: int


WHOLE = Domain(False, 1)  # work that is not cut up
SCATTERED = Domain(False, 0)  # a result of which no thread has whole rows


class Layout(NamedTuple):
    """Strides are in bytes. Each step along the domain of the buffer's writer covers `pitch` bytes."""

    shape: Shape
    strides: Shape
    domain: Domain
    pitch: int

    def split_axis(self) -> int | None:
        """The axis that runs along the domain, if one still does."""
        extent = self.domain.extent
        if extent > 1:
            for axis, (size, stride) in enumerate(zip(self.shape, self.strides, strict=True)):
                if size % extent == 0 and stride * (size // extent) == self.pitch:
                    return axis
        return None

    def batch_axis(self) -> int | None:
        return self.split_axis() if self.domain.batched else None


class Buffer:
    """Memory that is to be set aside. Its `kind` is one of:

    work         written by operations
    partial      likewise, with a copy for each shard; `detail` is None
    part         one of those copies; `detail` is (the buffer, the shard)
    variable     `detail` has the address of each thread's copy
    array        constant; `detail` is the array
    constant     a number that is passed in the call; `detail` is the number
    coefficient  a number for each step; `detail` is the address of the first
    position     no memory: an element's offset is its value
    """

    __slots__ = ("detail", "group", "is_private", "kind", "pitch", "size")

    def __init__(self, kind: str, size: int = 0, pitch: int = 0, detail: Any = None) -> None:
        self.kind, self.size, self.pitch, self.detail = kind, size, pitch, detail
        self.group: Any = None  # set by the schedule, if only one group uses it
        self.is_private = False  # whether each thread makes its own copy


class View:
    __slots__ = ("buffer", "dtype", "layout", "offset", "source")

    def __init__(self, buffer: Buffer, source: Any, offset: int, layout: Layout, dtype: Any) -> None:
        self.buffer, self.offset, self.layout, self.dtype = buffer, offset, layout, dtype
        self.source = source  # the operation that must run before it is read

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def strides(self) -> Shape:
        return self.layout.strides

    def seen_as(self, shape: Shape, strides: Shape, offset: int = 0) -> View:
        layout = Layout(shape, strides, self.layout.domain, self.layout.pitch)
        return View(self.buffer, self.source, self.offset + offset, layout, self.dtype)

    def after(self, source: Any) -> View:
        return View(self.buffer, source, self.offset, self.layout, self.dtype)

    def sliced(self, place: Place) -> View:
        shape, strides, offset = [], [], 0
        for part, stride in zip(place, self.layout.strides, strict=True):
            if isinstance(part, range):
                shape.append(len(part))
                strides.append(stride * part.step)
            offset += stride * (part.start if isinstance(part, range) else part)
        return self.seen_as(tuple(shape), tuple(strides), offset)

    def transposed(self, order: Shape) -> View:
        return self.seen_as(*(tuple([sizes[axis] for axis in order]) for sizes in self.layout[:2]))  # type: ignore[arg-type]

    def broadcast(self, shape: Shape) -> View:
        return self.seen_as(shape, broadcast_strides(self.layout, shape))

    def reshaped(self, shape: Shape) -> View | None:
        strides = reshaped_strides(self.shape, self.strides, shape)
        return None if strides is None else self.seen_as(shape, strides)


def broadcast_strides(layout: Layout, shape: Shape) -> Shape:
    own = (stride * (size > 1) for size, stride in zip(layout.shape, layout.strides, strict=True))
    return (*(0,) * (len(shape) - len(layout.shape)), *own)


@lru_cache(maxsize=4096)
def reshaped_strides(shape: Shape, strides: Shape, new_shape: Shape) -> Shape | None:
    """None if the values would have to move."""
    runs: list[list[int]] = []  # of evenly spaced values, from the innermost: how many, and how far apart
    for size, stride in zip(shape[::-1], strides[::-1], strict=True):
        if size > 1 and runs and stride == runs[-1][0] * runs[-1][1]:
            runs[-1][0] *= size
        elif size > 1:
            runs.append([size, stride])
    found = []
    for size in new_shape[::-1]:
        if size > 1 and runs[0][0] % size:
            return None
        found.append(runs[0][1] if size > 1 else 0)
        if size > 1:
            runs[0] = [runs[0][0] // size, runs[0][1] * size]
            runs = runs[runs[0][0] == 1 :]
    return tuple(found[::-1])


def compact_strides(shape: Shape, itemsize: int) -> Shape:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
