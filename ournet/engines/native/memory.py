"""The memory that generated code works in, and the streams through which data enters and leaves it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ournet.engines.native.target import CACHE_LINE, Target
from ournet.support.arrays import Array

GAP_BYTES = 2**14
SLAB_BYTES = 2**22  # from this size, NumPy asks the system for huge pages


class Buffer(NamedTuple):
    address: int
    values: Array  # without the padding


class Memory:
    """Hands out zeroed, aligned memory, which lives as long as this object."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.kept: list[object] = []
        self._slab, self._base, self._used = np.empty(0, np.uint8), 0, 0

    def matrix(self, rows: int, width: int) -> Buffer:
        target, stride = self.target, self.target.stride(width)
        size = rows * stride * target.itemsize
        # A transposition reads up to a vector's worth of rows past the end. The CPU's prefetcher runs on past
        # the end too, and would take cache lines away from the thread that writes the next buffer.
        reach = size + max(target.lanes * stride * target.itemsize, GAP_BYTES) + CACHE_LINE
        if self._used + reach > len(self._slab):
            self._slab = np.zeros(max(reach, SLAB_BYTES), np.uint8)
            self._base, self._used = self.keep(self._slab), 0
        start = self._used + -(self._base + self._used) % CACHE_LINE
        self._used += reach
        values = self._slab[start : start + size].view(target.dtype).reshape(rows, stride)[:, :width]
        return Buffer(self._base + start, values)

    def holding(self, matrix: Array) -> Buffer:
        buffer = self.matrix(*matrix.shape)
        buffer.values[:] = matrix
        return buffer

    def keep(self, array: Array) -> int:
        """The address of an array that must outlive the code that uses it."""
        self.kept.append(array)
        return array.ctypes.data


class Stream:
    """Rows of an array, chosen as in `batches.Chunk`. Programs hold its address, so it can be re-aimed."""

    MARK = 3  # its words are the addresses of an array, `order` and `bounds`, and then this

    def __init__(self, width: int) -> None:
        self.width = width
        words = np.zeros(self.MARK + 1, np.int64)
        self._addresses, self._words, self.address = words[: self.MARK], words.data, words.ctypes.data

    def take_mark(self) -> int:
        """Whether a checked load has met NaN or infinity since the last call."""
        if is_marked := self._words[self.MARK]:
            self._words[self.MARK] = 0
        return is_marked

    def aim(self, array: Array, order: Array, bounds: Array) -> None:
        self._arrays = array, order, bounds
        self._addresses[:] = [part.ctypes.data for part in self._arrays]

    def release(self) -> None:
        del self._arrays
