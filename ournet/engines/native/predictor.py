"""The native engine for `predict` and `evaluate`."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np

from ournet.data.reading import Rows
from ournet.engines.choice import forward_seconds
from ournet.engines.native import target as targets
from ournet.engines.native.graph import Graph
from ournet.engines.native.memory import Stream
from ournet.engines.native.program import Program
from ournet.engines.native.runtime import shared_team
from ournet.engines.native.tracing import (
    MOST_THREADS,
    NativeVariables,
    choose_tasks,
    load,
    naming_the_part,
    padding_seconds,
    require_agreement,
)
from ournet.layers import Layer
from ournet.model.architecture import Model, Variables
from ournet.step import infer
from ournet.support.arrays import Array

# Threads meet after each step, so quick rows get longer ones.
STEP_ROWS, MAX_STEP_ROWS, LONG_STEP_SECONDS = 1024, 8192, 5e-4
# A step cannot be interrupted and holds all its input, so slow or very wide rows get shorter ones.
STEP_SECONDS, STEP_VALUES, MIN_STEP_ROWS = 1, 2**24, 8
RUN_VALUES = 2**22  # of input in one call of the generated code, which also keeps Ctrl-C prompt
RUN_SECONDS = 0.5  # by the NumPy engine's estimate, as is the next
# However few the rows, the weights must be read. Threads can share that if a kernel is large enough.
READING_SECONDS, SHARED_KERNEL_BYTES = 2e-10, 2**19  # for each byte

OneRow = Callable[[Variables, Any], Array | None]


class NativePredictor:
    """Compiles `step.forward`. Batches are rounded up to a power of two rows by repeating the last."""

    def __init__(self, model: Model, layers: tuple[Layer, ...], variables: Variables) -> None:
        self.model, self.layers = model, layers
        self.target = targets.Target.of(targets.host_cpu(), model.dtype)
        self.variables = NativeVariables(self.target, variables._replace(slots=[]))
        self.row_seconds = forward_seconds(model, 1) - forward_seconds(model, 0)
        self.row_seconds += padding_seconds(self.target, model)
        sizes = [param.nbytes for param in chain(*variables.params)]
        self.reading_seconds = READING_SECONDS * sum(size for size in sizes if size >= SHARED_KERNEL_BYTES)
        self.width, self.outputs = math.prod(model.shapes[0]), model.shapes[-1][0]
        wanted = min(max(LONG_STEP_SECONDS / self.row_seconds, STEP_ROWS), MAX_STEP_ROWS)
        rows = int(max(min(wanted, STEP_SECONDS / self.row_seconds, STEP_VALUES / self.width), MIN_STEP_ROWS))
        self.step_rows = 1 << rows.bit_length() - 1
        self.streams = Stream(self.width), Stream(self.outputs)
        self.programs: dict[tuple[int, int], Program] = {}
        self.order = np.arange(0)  # kept, since counting the rows takes as long as a tiny network does
        self.lock = threading.Lock()  # programs share their buffers
        self.one_rows = {1: self._one_row(variables, 1)}  # by tasks; the first shows that the model traces
        if model.custom_parts:
            # Five rows get padded, which exposes a layer that mixes rows.
            x = np.random.default_rng(0).random((5, *model.shapes[0])).astype(model.dtype)
            native = self.predict(variables, Rows("x", x, model.shapes[0], model.dtype), 1)
            require_agreement(native, infer(layers, variables, x), 1e-3, model.custom_parts)

    def predict(self, variables: Variables, x: Rows, threads: int | None) -> Array:
        output = np.empty((len(x), self.outputs), self.model.dtype)
        tasks = choose_tasks(threads, self._seconds(min(len(x), self.step_rows)))
        affordable = min(RUN_VALUES // self.width, RUN_SECONDS / self.row_seconds, 2**17)
        size = max(int(affordable // self.step_rows), 1) * self.step_rows
        with self.lock:
            self.variables.load(variables)
            for start in range(0, len(x), size):
                self._run(tasks, variables, x[start : start + size], output[start : start + size])
            is_marked = self.streams[0].take_mark()
        if is_marked:
            x.require_finite()
        return output

    def one_row(self, like: Variables, threads: int | None) -> OneRow:
        """The shortest way from one row to its output. It returns None for anything unusual."""
        tasks = min(choose_tasks(None, self.reading_seconds), threads or MOST_THREADS)
        if tasks not in self.one_rows:
            self.one_rows[tasks] = self._one_row(like, tasks)
        return self.one_rows[tasks]

    def _seconds(self, rows: int) -> float:
        return self.reading_seconds + rows * self.row_seconds

    def _run(self, tasks: int, like: Variables, x: Array, output: Array) -> None:
        whole, rest = divmod(len(x), self.step_rows)
        sizes = [self.step_rows] * whole + [1 << (rest - 1).bit_length()] * (rest > 0)
        for size in set(sizes):
            if (size, tasks) not in self.programs:
                self.programs[size, tasks] = self._compile(like, size, tasks, self.streams)
        if len(self.order) < sum(sizes):
            self.order = np.arange(sum(sizes))
        order, bounds, padding = self.order, np.arange(len(sizes)) * self.step_rows, slice(len(x), sum(sizes))
        self.order = order[:0]  # until it is as it was, in case of Ctrl-C
        order[padding] = len(x) - 1
        for stream, array in zip(self.streams, (x, output), strict=True):
            stream.aim(array, order, bounds)
        steps = np.array([*(self.programs[size, tasks].address for size in sizes), 0], np.int64)
        shared_team(self.target, tasks)(steps.ctypes.data, self._seconds(len(x)))
        for stream in self.streams:
            stream.release()
        order[padding] = np.arange(padding.start, padding.stop)
        self.order = order

    def _compile(self, like: Variables, rows: int, tasks: int, streams: tuple[Stream, Stream]) -> Program:
        graph = Graph(self.target, rows, tasks)
        x = load(graph, streams[0], (self.width,), "load_checked")
        with naming_the_part():
            variables = self.variables.symbols(graph, like._replace(slots=[]))
            output: Any = infer(self.layers, variables, x.reshape(rows, *self.model.shapes[0]))
            if output.shape != (rows, self.outputs):
                raise ValueError(f"its output has shape {output.shape}, not {(rows, self.outputs)}")
        return Program(graph, [x.node, graph.like(output.node, "store", output.node, detail=streams[1])])

    def _one_row(self, like: Variables, tasks: int) -> OneRow:
        shape, native, lock = (1, *self.model.shapes[0]), self.variables, self.lock
        row, output = np.zeros(shape, self.model.dtype), np.zeros((1, self.outputs), self.model.dtype)
        streams, first = (Stream(self.width), Stream(self.outputs)), np.zeros(1, np.int64)
        for stream, array in zip(streams, (row, output), strict=True):
            stream.aim(array, first, first)
        program = self._compile(like, 1, tasks, streams)
        native.memory.kept += program, streams
        steps = native.memory.keep(np.array([program.address, 0], np.int64))
        run, seconds, take_mark = shared_team(self.target, tasks), self._seconds(1), streams[0].take_mark

        def one_row(variables: Variables, x: Any) -> Array | None:
            if type(x) is not np.ndarray or x.shape != shape or x.dtype.char not in "fd":
                return None
            with lock:
                if variables is not native.current:
                    native.load(variables)
                row[...] = x
                run(steps, seconds)
                return None if take_mark() else output.copy()

        return one_row
