"""A network's variables in native memory, where its training and its predictions share them."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ournet.engines.native.lowering import Lowering
from ournet.engines.native.memory import Memory
from ournet.engines.native.operations import Geometry
from ournet.engines.native.runtime import new_lock
from ournet.engines.native.target import Target
from ournet.engines.native.views import WHOLE, View
from ournet.engines.traces import VARIABLE
from ournet.model.variables import Held, Variables, are_the_same, fetched
from ournet.support.arrays import Array, Shape
from ournet.support.trees import leaves


class NativeVariables:
    """Threads may each have a copy. The optimizer's slots, which come last, get memory only for training."""

    def __init__(self, target: Target, like: Variables) -> None:
        self.target, self.memory, self.lock = target, Memory(), new_lock()
        self.shapes = [array.shape for array in like.arrays()]
        self.weight_count = len(leaves([like.params, like.state]))
        self._copies: list[
            list[tuple[int, Array]]
        ] = []  # for each thread: each variable's address and values
        self.current: Held | None = None  # what the first copy's weights are, if that is known
        self.trained: tuple[Held | None, int] = None, 0  # the same with slots, and for how many copies
        self._fault = np.zeros(1, np.int64)
        self.fault_address, self.fault = self._fault.ctypes.data, self._fault.data

    def new_place(self, memory: Memory, shape: Shape) -> tuple[int, Array]:
        layout = Geometry(self.target, WHOLE).layout(shape, self.target.itemsize, None)
        return memory.array(layout.pitch * layout.domain.extent, shape, layout.strides, self.target.dtype)

    def places(self, copy: int, count: int) -> list[tuple[int, Array]]:
        """The address and values of each of the first `count` variables."""
        self._copies += [[] for _ in range(len(self._copies), copy + 1)]
        places = self._copies[copy]
        places += [self.new_place(self.memory, shape) for shape in self.shapes[len(places) : count]]
        return places[:count]

    def views(self, lowering: Lowering, with_slots: bool, copies: int = 1) -> dict[tuple[str, int], View]:
        count = len(self.shapes) if with_slots else self.weight_count
        each = zip(self.shapes, *(self.places(copy, count) for copy in range(copies)), strict=False)
        return {
            (VARIABLE, number): lowering.variable(shape, tuple(address for address, _ in places))
            for number, (shape, *places) in enumerate(each)
        }

    def load_weights(self, held: Held) -> None:
        if are_the_same(self.current, held):
            return
        self.current, self.trained = None, (None, 0)
        variables = fetched(held)
        _fill(self.places(0, self.weight_count), leaves([variables.params, variables.state]))
        self.current = held

    def start_training(self, held: Held, copies: int) -> None:
        """After this, the memory's contents are unknown until they are read."""
        known, valid = self.trained
        self.current, self.trained = None, (None, 0)
        for copy in range(valid if are_the_same(known, held) else 0, copies):
            _fill(self.places(copy, len(self.shapes)), fetched(held).arrays())

    def read(self, like: Variables, copies: int) -> Variables | None:
        """None if any is not finite."""
        arrays = [values.copy() for _, values in self._copies[0]]
        if not all(np.isfinite(array).all() for array in arrays):
            return None
        self.current = like.with_arrays(arrays)
        self.trained = self.current, copies
        return self.current

    def require_valid_indices(self) -> None:
        if self.fault[0]:
            self.fault[0] = 0
            raise IndexError("an index is out of bounds for the array that it chooses from")


def _fill(places: Iterable[tuple[int, Array]], arrays: list[Array]) -> None:
    for (_, values), array in zip(places, arrays, strict=True):
        values[...] = array
