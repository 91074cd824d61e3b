"""The native engine for `fit`."""

from __future__ import annotations

import math
import time
from contextlib import ExitStack
from itertools import chain
from typing import Any

import numpy as np

from ournet.data.batches import Chunk, Position
from ournet.data.reading import Data, Rows
from ournet.engines.choice import NumpyEngine, arithmetic_seconds
from ournet.engines.native import target as targets
from ournet.engines.native.graph import LARGE_KERNEL, Graph, Node
from ournet.engines.native.kernels.fused import COEFFICIENTS
from ournet.engines.native.memory import Stream
from ournet.engines.native.program import Program
from ournet.engines.native.runtime import Team
from ournet.engines.native.sparsity import constant_row
from ournet.engines.native.symbols import Symbol
from ournet.engines.native.tracing import (
    NativeVariables,
    choose_tasks,
    load,
    naming_the_part,
    padding_seconds,
    require_agreement,
)
from ournet.engines.threads import usable_cores
from ournet.model.architecture import Model, Variables
from ournet.step import Batch, Coefficients, train_step
from ournet.support.arrays import Array

RUN_STEPS = 2**12  # in one call of the generated code
STAGED_BYTES = 2**24  # of rows that must be converted before use
# For a small network, two threads that each update their own weights pass the fewest cache lines between
# them.
REPLICATED_BYTES, REPLICATED_BATCH = 2**17, 32


class NativeEngine:
    """Compiles `step.train_step`, once for each size of batch. Its threads end with its `with` block."""

    name = "native"

    def __init__(
        self, model: Model, variables: Variables, data: Data, batch_size: int, threads: int | None
    ) -> None:
        self.model, self.compile_seconds = model, 0.0
        self.target = targets.Target.of(targets.host_cpu(), model.dtype)
        self.step_seconds = arithmetic_seconds(model, variables, batch_size)
        self.step_seconds += 3 * batch_size * padding_seconds(self.target, model)
        # The rows of a large kernel can stay with one thread each, at the price of more barriers.
        sizes = [param.size for param in chain(*variables.params)]
        exchanged = sum(size if size < LARGE_KERNEL else LARGE_KERNEL // 2 for size in sizes)
        self.tasks = choose_tasks(threads, self.step_seconds, exchanged)
        self.leaves_a_core = threads is None and self.tasks < usable_cores()
        is_small = sum(array.nbytes for array in variables.arrays()) <= REPLICATED_BYTES
        self.replicated = self.tasks == 2 and is_small and batch_size >= REPLICATED_BATCH
        self.variables = NativeVariables(self.target, variables, self.tasks if self.replicated else 1)
        self.sources: list[Rows] = [rows for rows in (data.x, data.y, data.weights) if rows is not None]
        self.streams = [Stream(math.prod(rows.shape)) for rows in self.sources]
        self.constant_row = constant_row(model, data.x, batch_size)
        staged = (
            sum(math.prod(rows.shape) for rows in self.sources if not rows.is_ready) * model.dtype.itemsize
        )
        self.run_steps = min(max(STAGED_BYTES // max(staged * batch_size, 1), 1), RUN_STEPS)

        self.coefficients = np.zeros((RUN_STEPS, COEFFICIENTS))
        self.scores = np.zeros((2, RUN_STEPS), model.dtype)
        self.score_streams, each_step = [Stream(1), Stream(1)], np.arange(RUN_STEPS)
        for stream, scores in zip(self.score_streams, self.scores, strict=True):
            stream.aim(scores, each_step, each_step)

        self.programs: dict[int, Program] = {}
        self._program(variables, batch_size)
        self.team = Team(self.target, self.tasks)
        if model.custom_parts:
            with ExitStack() as on_failure:
                on_failure.enter_context(self)
                self._compare_first_step(variables, data, batch_size)
                on_failure.pop_all()

    def __enter__(self) -> NativeEngine:
        return self

    def __exit__(self, *error: object) -> None:
        self.team.close()

    def run(self, variables: Variables, chunk: Chunk, coefficients: Array) -> tuple[Variables, Array]:
        self.variables.load(variables)
        self.variables.current = None
        scores = np.empty((len(coefficients), 2), self.model.dtype)
        for first in range(0, len(scores), self.run_steps):
            bounds = chunk.bounds[first : first + self.run_steps + 1]
            sizes = bounds[1:] - bounds[:-1]
            steps = len(sizes)
            programs = np.zeros(steps + 1, np.int64)
            for size in set(sizes.tolist()):
                programs[:steps][sizes == size] = self._program(variables, size).address
            for rows, stream in zip(self.sources, self.streams, strict=True):
                if rows.is_ready:
                    stream.aim(rows.source, chunk.order, bounds)
                else:
                    numbers = chunk.order[bounds[0] : bounds[-1]]
                    stream.aim(rows[numbers], np.arange(len(numbers)), bounds - bounds[0])
            self.coefficients[:steps] = coefficients[first : first + steps]
            self.team.run(programs.ctypes.data, steps * self.step_seconds)
            scores[first : first + steps] = self.scores[:, :steps].T
        return self.variables.read(variables), scores

    def _program(self, like: Variables, batch_size: int) -> Program:
        if batch_size not in self.programs:
            began = time.perf_counter()
            self.programs[batch_size] = self._compile(like, batch_size)
            self.compile_seconds += time.perf_counter() - began
        return self.programs[batch_size]

    def _compile(self, like: Variables, batch_size: int) -> Program:
        graph = Graph(self.target, batch_size, self.tasks, self.replicated)
        variables = self.variables.symbols(graph, like)
        batch = [
            load(graph, stream, rows.shape) for stream, rows in zip(self.streams, self.sources, strict=True)
        ]
        if self.constant_row is not None:
            graph.sparse[batch[0].flat_source()] = self.constant_row
        coefficients: list[Any] = [
            Symbol(graph, graph.add("coefficient", (), 1, 1, False, column.ctypes.data), ())
            for column in self.coefficients.T
        ]
        with naming_the_part():
            updated, *scores = train_step(self.model, variables, Batch(*batch), Coefficients(*coefficients))
            ends = []
            for stream, score in zip(self.score_streams, scores, strict=True):
                if score is not None:
                    ends.append(graph.add("store", (score.number,), 1, 1, False, stream))
            pairs = zip(variables.arrays(), updated.arrays(), strict=True)
            changes = [_change(graph, old, new) for old, new in pairs if new is not old]
        ends += [graph.like(variable, "assign", value, detail=variable) for variable, value in changes]
        return Program(graph, ends)

    def _compare_first_step(self, variables: Variables, data: Data, batch_size: int) -> None:
        chunk = Chunk(np.arange(batch_size), np.array([0, batch_size]), True, [], Position())
        losses, changes = [], []
        for engine in (self, NumpyEngine(self.model, data)):
            updated, scores = engine.run(variables, chunk, np.array([[0.01, 0.01, 0]]))
            pairs = zip(variables.arrays(), updated.arrays(), strict=True)
            losses.append(scores[:, 0])
            changes.append(np.concatenate([scores[:0, 0], *((new - old).ravel() for old, new in pairs)]))
        require_agreement(losses[0], losses[1], 1e-3, self.model.custom_parts)
        # Loosely, since rules such as Adam's magnify the rounding of a gradient that is nearly zero.
        require_agreement(changes[0], changes[1], 0.05, self.model.custom_parts)


def _change(graph: Graph, old: Any, new: Any) -> tuple[Node, Node]:
    """A variable and its next value. The copy keeps a swap from reading what is already overwritten."""
    value = Symbol.of(graph, new)
    if value.shape != old.shape or value.batched:
        raise ValueError(f"an array of shape {old.shape} would be updated to shape {value.shape}")
    variable, number = old.node, value.number
    if variable.is_turned:
        variable, number = graph.row(variable), graph.row(number)
    return variable, graph.like(number, "copy", number)
