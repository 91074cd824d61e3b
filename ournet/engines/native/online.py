"""One training step for each call, with the variables left in native memory between calls.

After each step the generated code copies them aside and checks them. NumPy arrays are made from that copy
only if somebody asks for them, and a step that diverges leaves the copy before it whole.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ournet.engines.native.jit import addresses
from ournet.engines.native.memory import Memory
from ournet.engines.native.program import packed
from ournet.engines.native.routines import copies
from ournet.engines.native.runtime import repeated_run
from ournet.engines.native.trainer import NativeTrainer
from ournet.engines.native.variables import NativeVariables
from ournet.model.variables import Held, Variables
from ournet.support.arrays import Array


class Copies:
    """Room for two copies of all the variables, which take turns."""

    def __init__(self, native: NativeVariables, like: Variables) -> None:
        self.native, self.like = native, like.with_arrays([None] * len(native.shapes))
        self.memory = Memory()
        self.places = [[native.new_place(self.memory, shape) for shape in native.shapes] for _ in range(2)]


class SetAside:
    """The variables as a step left them. It stays valid for as long as it is what the network holds."""

    __slots__ = ("copies", "lock", "side", "variables")

    def __init__(self, copies: Copies, side: int) -> None:
        self.copies, self.side, self.lock = copies, side, copies.native.lock
        self.variables: Variables | None = None

    def fetch(self) -> Variables:
        if self.variables is None:
            self.variables = self.copies.like.with_arrays(
                [values.copy() for _, values in self.copies.places[self.side]]
            )
        return self.variables


class OnlineStep:
    def __init__(self, trainer: NativeTrainer, like: Variables, aside: Copies) -> None:
        self.trainer, self.aside, self.native, self.memory = trainer, aside, trainer.variables, Memory()
        rows, dtype = trainer.job.batch_size, trainer.model.dtype
        program, self.order = trainer.program(like, rows), np.arange(rows)
        shapes = [(rows, *shape) for shape in trainer.job.shapes]
        self.staged = [
            self.memory.array(math.prod(each) * dtype.itemsize, each, None, dtype)[1] for each in shapes
        ]
        self.mark = np.zeros(1, np.int64)
        steps = (self.memory.keep(np.array([program.address, self._keeping(side), 0])) for side in range(2))
        team = trainer.target, trainer.tasks, not trainer.is_exact
        self.runs = [repeated_run(*team, each, trainer.step_seconds) for each in steps]
        self.coefficients, self.scores = trainer.coefficients[0], trainer.scores[:, 0]

    def _keeping(self, side: int) -> int:
        """A program that copies the variables aside, and checks that they and the batch are finite."""
        trainer, itemsize = self.trainer, self.trainer.target.itemsize
        (routine,) = addresses(trainer.target, [(copies.keep,)]).values()
        tasks: list[list[tuple[int, list[int]]]] = [[] for _ in range(trainer.tasks)]
        mark = self.mark.ctypes.data
        for task, calls in enumerate(tasks):
            sources = self.native.places(task % trainer.copies, len(self.native.shapes))
            for (source, values), (destination, _) in zip(sources, self.aside.places[side], strict=True):
                width = values.squeeze().shape[-1] if values.size > 1 else 1
                rows, stride = values.size // width, trainer.target.stride(width, itemsize)
                start, stop = (rows * share // len(tasks) for share in (task, task + 1))
                places = source + start * stride, destination + start * stride
                calls += [(routine, [*places, mark, stride // itemsize, stop - start, width])] * (
                    stop > start
                )
        for array in self.staged:
            tasks[0].append((routine, [array.ctypes.data, array.ctypes.data, mark, 0, 1, array.size]))
        return packed(self.memory, [tasks])

    def __call__(self, held: Held, batch: Sequence[Array], coefficients: Array) -> SetAside | None:
        """None if the batch or the result is not finite. `scores` has the loss and accuracy."""
        native, trainer = self.native, self.trainer
        side = 1 - held.side if type(held) is SetAside else 0
        with native.lock:
            native.start_training(held, trainer.copies)
            if trainer.streams[0].aimed is not self:
                for stream, array in zip(trainer.streams[::-1], self.staged[::-1], strict=True):
                    stream.aim_by(stream.aiming(array, self.order, self.order), self)
            for staged, array in zip(self.staged, batch, strict=True):
                staged[...] = array if array.ndim == staged.ndim else array[..., None]
            self.coefficients[...] = coefficients
            self.runs[side]()
            if self.mark[0] or native.fault[0] or not math.isfinite(self.scores[0]):
                self.mark[0] = native.fault[0] = 0
                return None
            native.current = result = SetAside(self.aside, side)
            native.trained = result, trainer.copies
        return result
