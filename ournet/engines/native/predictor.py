"""The native engine for `predict` and `evaluate`."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ournet.data.reading import Rows
from ournet.engines.estimates import Estimates
from ournet.engines.native import tuning
from ournet.engines.native.lowering import Lowering
from ournet.engines.native.memory import Stream
from ournet.engines.native.program import Program
from ournet.engines.native.runtime import repeated_run, shared_team
from ournet.engines.native.traits import needs_exact_arithmetic, padding_seconds
from ournet.engines.native.variables import NativeVariables
from ournet.engines.outputs import Output
from ournet.engines.purity import collector_paused
from ournet.engines.threads import usable_cores
from ournet.engines.traces import DATA, trace_forward
from ournet.model.architecture import Model
from ournet.model.variables import Held, Variables
from ournet.support.arrays import Array, Shape
from ournet.support.trees import leaves

# A step cannot be interrupted and holds all its input, and a run of steps must keep Ctrl-C prompt.
STEP_SECONDS, STEP_VALUES, RUN_SECONDS, RUN_VALUES, RUN_ROWS = 1, 2**24, 0.5, 2**22, 2**17

Quick = Callable[[Held, Array], Array | None]


class NativePredictor:
    """Compiles a forward pass for a few sizes of batch, and fills a batch up by repeating its last row."""

    def __init__(
        self, model: Model, estimates: Estimates, variables: NativeVariables, wanted: Output, like: Variables
    ) -> None:
        self.model, self.estimates, self.variables, self.wanted = model, estimates, variables, wanted
        self.target, self.width = variables.target, math.prod(model.input_shape)
        self.row_seconds = estimates.row_seconds + padding_seconds(self.target, model)
        sizes = (math.prod(declared.shape) * model.dtype.itemsize for declared in leaves(model.parameters))
        large = sum(size for size in sizes if size >= tuning.SHARED_MATRIX_BYTES)
        self.reading_seconds = tuning.READING_SECONDS * large
        rows = max(tuning.LONG_STEP_SECONDS / self.row_seconds, tuning.MIN_STEP_ROWS, 1024 * bool(large))
        rows = min(rows, tuning.MAX_STEP_ROWS, STEP_SECONDS / self.row_seconds, STEP_VALUES / self.width)
        self.step_rows = 1 << int(max(rows, 8)).bit_length() - 1
        self.streams: list[Stream] = []  # for each input, and then each result
        self.shapes: list[Shape] = []  # of one row of each result
        self.is_exact = False
        self.programs: dict[tuple[int, int], Program] = {}
        self.order = np.arange(0)  # kept, since counting the rows takes as long as a tiny network does
        self._staged: dict[tuple[int, int], tuple[Array, Array, Array, Array]] = {}
        # A user's layer may let a row depend on others. It must then get the very parts that NumPy would.
        self.mixes_rows = bool(model.custom_parts) and self._depends_on_batch(like)

    def _depends_on_batch(self, like: Variables) -> bool:
        """Whether a row's result may depend on the other rows, their number, or its place among them."""
        traces = (trace_forward(self.model, like, rows, self.wanted) for rows in (5, 7))
        one, other = (graph.needed_for(results) for graph, results in traces)
        return (
            [node.op for node in one] != [node.op for node in other]
            or any(
                a.op == "uniform" or (a.op == "constant" and a.detail.tobytes() != b.detail.tobytes())
                for a, b in zip(one, other, strict=True)
            )
            or self._lower(like, 5, 1, True).mixes_rows
        )

    def predict(self, variables: Variables, x: Rows, threads: int | None, *targets: Array) -> list[Array]:
        if self.mixes_rows:
            runs = self.estimates.parts(x, len(x))
        else:
            affordable = min(RUN_VALUES // self.width, RUN_SECONDS / self.row_seconds, RUN_ROWS)
            size = max(int(affordable // self.step_rows), 1) * self.step_rows
            runs = [slice(start, start + size) for start in range(0, len(x), size)]
        tasks = self._tasks(min(len(x), self.step_rows), threads)
        results: list[Array] = []
        with self.variables.lock:
            if variables is not self.variables.current:
                self.variables.load_weights(variables)
            for part in runs:
                rows = x[part]
                whole, rest = (0, len(rows)) if self.mixes_rows else divmod(len(rows), self.step_rows)
                sizes = [self.step_rows] * whole + [self._filled(rest)] * (rest > 0)
                steps = [self._program(variables, size, tasks).address for size in sizes]
                results = results or [np.empty((len(x), *shape), self.model.dtype) for shape in self.shapes]
                self._run(steps, sum(sizes), tasks, [rows, *(each[part] for each in (*targets, *results))])
            is_marked = self.streams[0].take_mark()
            if not is_marked:
                self.variables.require_valid_indices()
            self.variables.fault[0] = 0
        if is_marked:
            x.require_finite()
        return results

    def _filled(self, rows: int) -> int:
        """A few sizes to each doubling waste little work or compiling. Even ones suit a product's tiles."""
        bits = 3 if self.estimates.calls < tuning.MANY_CALLS else 2
        unit = 1 << max((rows - 1).bit_length() - bits, rows > 1)
        return rows if self.mixes_rows else -(-rows // unit) * unit

    def _seconds(self, rows: int) -> float:
        return self.reading_seconds + rows * self.row_seconds

    def _tasks(self, rows: int, threads: int | None) -> int:
        if rows > 1:
            return tuning.choose_tasks(
                threads, usable_cores(), self._seconds(rows) * tuning.PREDICTING_EAGERNESS
            )
        return min(
            tuning.choose_tasks(None, usable_cores(), self.reading_seconds), threads or tuning.MOST_THREADS
        )

    def _run(self, steps: list[int], filled: int, tasks: int, arrays: list[Array]) -> None:
        if len(self.order) < filled:
            self.order = np.arange(filled)
        order, bounds, padding = (
            self.order,
            np.arange(len(steps)) * self.step_rows,
            slice(len(arrays[0]), filled),
        )
        self.order = order[:0]  # until it is as it was, in case of Ctrl-C
        order[padding] = padding.start - 1
        for stream, array in zip(self.streams, arrays, strict=True):
            stream.aim(array, order, bounds)
        addresses = np.array([*steps, 0], np.int64)
        shared_team(self.target, tasks, not self.is_exact)(addresses.ctypes.data, self._seconds(filled))
        for stream in self.streams:
            stream.release()
        order[padding] = np.arange(padding.start, padding.stop)
        self.order = order

    def _program(self, like: Variables, rows: int, tasks: int) -> Program:
        if (rows, tasks) not in self.programs:
            with collector_paused():
                # Sharing out a matrix pays only where reading it takes longer than the meetings do.
                lowered = self._lower(like, rows, tasks, replicated=tasks > 1 and not self.reading_seconds)
                self.programs[rows, tasks] = Program(lowered, self.is_exact, self.variables.fault_address)
        return self.programs[rows, tasks]

    def _lower(self, like: Variables, rows: int, tasks: int, replicated: bool) -> Lowering:
        graph, results = trace_forward(self.model, like, rows, self.wanted)
        self.shapes = [node.shape[1:] for node in results]
        shapes = self.wanted.input_shapes(self.model)
        self.streams = self.streams or [Stream(math.prod(shape)) for shape in (*shapes, *self.shapes)]
        lowering, nodes = Lowering(self.target, rows, tasks, replicated), graph.needed_for(results)
        inputs = self.variables.views(lowering, with_slots=False)
        for number, (shape, stream) in enumerate(zip(shapes, self.streams, strict=False)):
            inputs[DATA, number] = lowering.load(stream, (rows, *shape), "load" if number else "load_checked")
        self.is_exact = needs_exact_arithmetic(self.model, nodes)
        lowering.lower(nodes, results, inputs, self.is_exact)
        lowering.ends.append(inputs[DATA, 0].source)  # it looks for NaN, even if no layer reads x
        for node, stream in zip(results, self.streams[len(shapes) :], strict=True):
            lowering.store(node, stream)
        return lowering

    def quick(self, like: Variables, rows: int, threads: int | None) -> Quick | None:
        """The shortest way from so many rows to the first result. It returns None for anything unusual."""
        filled, tasks, (source, destination) = self._filled(rows), self._tasks(rows, threads), self.streams
        if rows > self.step_rows or (rows > 1 and filled * destination.width > 8 * tuning.STAGED_VALUES):
            return None
        native, lock, dtype = self.variables, self.variables.lock, self.model.dtype
        is_staged = rows == 1 or filled * source.width <= tuning.STAGED_VALUES
        with lock:
            if (filled, tasks) not in self._staged:
                x = np.zeros((filled * is_staged, *self.model.input_shape), dtype)
                steps = np.array([self._program(like, filled, tasks).address, 0], np.int64)
                self._staged[filled, tasks] = (
                    x,
                    np.zeros((filled, *self.shapes[0]), dtype),
                    np.arange(filled),
                    steps,
                )
        x, output, order, steps = self._staged[filled, tasks]
        real = np.minimum(order, rows - 1)
        aims = source.aiming(x, real, order), destination.aiming(output, order, order), real
        staged, result, address, vocabulary = (
            x[:rows],
            output[:rows],
            steps.ctypes.data,
            self.model.vocabulary,
        )
        run = repeated_run(self.target, tasks, not self.is_exact, address, self._seconds(rows))
        words, mark, fault = source.words, Stream.MARK, native.fault

        def quick(held: Held, x: Array) -> Array | None:
            if x.dtype.kind not in "fiu" or (vocabulary and not vocabulary.accepts_all(x)):
                return None
            with lock:
                if held is not native.current:
                    native.load_weights(held)
                if source.aimed is not aims:
                    destination.aim_by(aims[1], aims)
                    source.aim_by(aims[0], aims)
                if is_staged:
                    staged[...] = x
                else:
                    x = np.require(x, dtype, ("C", "A"))
                    words[0] = x.ctypes.data
                run()
                if words[mark] or fault[0]:
                    words[mark] = fault[0] = 0
                    return None
                return result.copy()

        return quick
