"""The memory that generated code works in, and the streams through which data enters and leaves it."""

from __future__ import annotations

from typing import Any

import numpy as np

from ournet.engines.native.target import CACHE_LINE
from ournet.engines.native.tuning import GAP_BYTES, SLAB_BYTES
from ournet.support.arrays import Array, Shape

OVERRUN_BYTES = 8 * CACHE_LINE  # routines read up to 64 values at once, so a little past a buffer's end


class Memory:
    """Hands out zeroed, aligned memory, which lives as long as this object."""

    def __init__(self) -> None:
        self.kept: list[object] = []
        self._slab, self._base, self._used = np.empty(0, np.uint8), 0, 0

    def reserve(self, size: int) -> int:
        reach = size + min(max(4 * size, OVERRUN_BYTES), GAP_BYTES) + CACHE_LINE
        if self._used + reach > len(self._slab):
            self._slab = np.zeros(max(reach, SLAB_BYTES), np.uint8)
            self._base, self._used = self.keep(self._slab), 0
        start = self._base + self._used
        self._used += reach
        return start + -start % CACHE_LINE

    def array(self, size: int, shape: Shape, strides: Shape | None, dtype: Any) -> tuple[int, Array]:
        """New memory's address, and a NumPy view of it."""
        address = self.reserve(size)
        return address, np.ndarray(shape, dtype, self._slab.data, address - self._base, strides)

    def keep(self, array: Array) -> int:
        """The address of an array that must outlive the code that uses it."""
        self.kept.append(array)
        return array.ctypes.data


class Stream:
    """Rows of an array, chosen as in `batches.Chunk`. Programs hold its address, so it can be re-aimed."""

    MARK = 3  # its words are the addresses of an array, `order` and `bounds`, and then this

    def __init__(self, width: int) -> None:
        self.width = width
        self.aimed: object = None
        words = np.zeros(self.MARK + 1, np.int64)
        self._addresses, self.words, self.address = words[: self.MARK], words.data, words.ctypes.data

    def take_mark(self) -> int:
        """Whether a checked load has met NaN or infinity since the last call."""
        if is_marked := self.words[self.MARK]:
            self.words[self.MARK] = 0
        return is_marked

    def aim(self, array: Array, order: Array, bounds: Array) -> None:
        self.aim_by(self.aiming(array, order, bounds), (array, order, bounds))

    def aiming(self, array: Array, order: Array, bounds: Array) -> list[int]:
        return [part.ctypes.data for part in (array, order, bounds)]

    def aim_by(self, addresses: list[int], owner: object) -> None:
        """`owner` keeps the arrays alive."""
        self.aimed = None  # in case of Ctrl-C
        self._addresses[:] = addresses
        self.aimed = owner

    def release(self) -> None:
        self.aimed = None
