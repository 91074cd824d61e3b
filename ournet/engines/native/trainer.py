"""The native engine for `fit`."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ournet.data.batches import Chunk
from ournet.data.reading import Data, Rows
from ournet.engines.estimates import Estimates
from ournet.engines.native import tuning
from ournet.engines.native.lowering import Lowering
from ournet.engines.native.memory import Stream
from ournet.engines.native.program import Program
from ournet.engines.native.routines.fused import COEFFICIENTS
from ournet.engines.native.runtime import Team, shared_team
from ournet.engines.native.sparsity import constant_row
from ournet.engines.native.traits import needs_exact_arithmetic, padding_seconds
from ournet.engines.native.variables import NativeVariables
from ournet.engines.purity import collector_paused
from ournet.engines.threads import usable_cores
from ournet.engines.traces import COEFFICIENT, DATA, trace_step
from ournet.model.architecture import Model
from ournet.model.variables import Variables
from ournet.support.arrays import Array, Shape
from ournet.support.trees import leaves

RUN_STEPS = 2**12  # in one call of the generated code
STAGED_BYTES = 2**24  # of rows that must be converted before use


class Job(NamedTuple):
    """All that the compiled code depends on, beside the model."""

    shapes: tuple[Shape, ...]  # of one row of x, of y and, if there are any, of the weights
    batch_size: int
    threads: int | None
    keeps_outputs: bool
    constant_row: bytes | None

    @classmethod
    def of(cls, model: Model, data: Data, batch_size: int, threads: int | None, keeps_outputs: bool) -> Job:
        row = constant_row(model, data.x, batch_size)
        shapes = tuple(rows.shape for rows in _sources(data))
        return cls(shapes, batch_size, threads, keeps_outputs, None if row is None else row.tobytes())


class NativeTrainer:
    """Compiles `step.train_step`, once for each size of batch."""

    name = "native"

    def __init__(self, model: Model, estimates: Estimates, variables: NativeVariables, job: Job) -> None:
        self.model, self.variables, self.job, self.target = model, variables, job, variables.target
        self.reason, self.compile_seconds = "", 0.0
        self.step_seconds = estimates.arithmetic_seconds(job.batch_size)
        self.step_seconds += 3 * job.batch_size * padding_seconds(self.target, model)
        # The rows of a large matrix can stay with one thread each, at the price of more barriers.
        sizes = [math.prod(declared.shape) for declared in leaves(model.parameters)]
        exchanged = sum(size if size < tuning.LARGE_MATRIX else tuning.LARGE_MATRIX // 2 for size in sizes)
        is_small = sum(map(math.prod, variables.shapes)) * model.dtype.itemsize <= tuning.REPLICATED_BYTES
        may_replicate, cores = is_small and job.batch_size >= tuning.REPLICATED_BATCH, usable_cores()
        self.tasks = tuning.choose_tasks(job.threads, cores, self.step_seconds, exchanged)
        # A layer with a state, such as batch normalisation, makes threads meet more often.
        has_state = any(place.declared_state for place in model.single_layers)
        if self.tasks == 1 and may_replicate and not has_state:
            seconds = self.step_seconds * tuning.REPLICATED_EAGERNESS
            self.tasks = tuning.choose_tasks(job.threads, cores, seconds, exchanged)
        self.leaves_a_core = job.threads is None and self.tasks < cores
        self.replicated = may_replicate and self.tasks == 2
        self.copies = self.tasks if self.replicated else 1
        self.streams = [Stream(math.prod(shape)) for shape in job.shapes]
        self.output_stream = Stream(math.prod(model.shapes[-1]))
        self.coefficients = np.zeros((RUN_STEPS, COEFFICIENTS))
        self.scores = np.zeros((2, RUN_STEPS), model.dtype)
        self.score_streams, each_step = [Stream(1), Stream(1)], np.arange(RUN_STEPS)
        for stream, scores in zip(self.score_streams, self.scores, strict=True):
            stream.aim(scores, each_step, each_step)
        self.programs: dict[int, Program] = {}
        self.is_exact = False
        self._run: Callable[[int, float], None] | None = None

    @contextmanager
    def own_threads(self) -> Iterator[None]:
        """They end with the block. Without it, threads are shared with other short calls."""
        team = Team(self.target, self.tasks, not self.is_exact)
        self._run = team.run
        try:
            yield
        finally:
            self._run = None
            team.close()

    def run(
        self,
        variables: Variables,
        data: Data,
        chunk: Chunk,
        coefficients: Array,
        outputs: Array | None = None,
    ) -> tuple[Variables, Array] | None:
        scores, sources = np.empty((len(coefficients), 2), self.model.dtype), _sources(data)
        staged = (
            sum(math.prod(rows.shape) for rows in sources if not rows.is_ready) * self.model.dtype.itemsize
        )
        run_steps = min(max(STAGED_BYTES // max(staged * self.job.batch_size, 1), 1), RUN_STEPS)
        run = self._run or shared_team(self.target, self.tasks, not self.is_exact)
        with self.variables.lock:
            self.variables.start_training(variables, self.copies)
            for first in range(0, len(scores), run_steps):
                bounds = chunk.bounds[first : first + run_steps + 1]
                sizes = bounds[1:] - bounds[:-1]
                steps = len(sizes)
                programs = np.zeros(steps + 1, np.int64)
                for size in set(sizes.tolist()):
                    programs[:steps][sizes == size] = self.program(variables, size).address
                self._aim(sources, chunk.order, bounds, outputs)
                self.coefficients[:steps] = coefficients[first : first + steps]
                run(programs.ctypes.data, steps * self.step_seconds)
                scores[first : first + steps] = self.scores[:, :steps].T
            for stream in (*self.streams, self.output_stream):
                stream.release()
            self.variables.require_valid_indices()
            updated = self.variables.read(variables, self.copies) if np.isfinite(scores).all() else None
        return None if updated is None else (updated, scores)

    def _aim(self, sources: list[Rows], order: Array, bounds: Array, outputs: Array | None) -> None:
        for rows, stream in zip(sources, self.streams, strict=True):
            if rows.is_ready:
                stream.aim(rows.source, order, bounds)
            else:
                numbers = order[bounds[0] : bounds[-1]]
                stream.aim(rows[numbers], np.arange(len(numbers)), bounds - bounds[0])
        if self.job.keeps_outputs:
            assert outputs is not None and outputs.flags.c_contiguous and outputs.dtype == self.model.dtype
            self.output_stream.aim(outputs, order, bounds)

    def program(self, like: Variables, batch_size: int) -> Program:
        if batch_size not in self.programs:
            began = time.perf_counter()
            with collector_paused():
                self.programs[batch_size] = self._compile(like, batch_size)
            self.compile_seconds += time.perf_counter() - began
        return self.programs[batch_size]

    def _compile(self, like: Variables, batch_size: int) -> Program:
        job, shapes = self.job, [(batch_size, *shape) for shape in self.job.shapes]
        graph, (loss, accuracy, output, *updated) = trace_step(self.model, like, shapes)
        lowering = Lowering(self.target, batch_size, self.tasks, self.replicated)
        inputs = self.variables.views(lowering, True, self.copies)
        changes = [
            (inputs[name], new)
            for name, new in zip(inputs, updated, strict=True)
            if new.op != "input" or new.detail != name
        ]
        rows = None if job.constant_row is None else np.frombuffer(job.constant_row, self.model.dtype)
        for number, (stream, shape) in enumerate(zip(self.streams, shapes, strict=True)):
            inputs[DATA, number] = lowering.load(stream, shape, constant_row=None if number else rows)
        for number, column in enumerate(self.coefficients.T):
            inputs[COEFFICIENT, number] = lowering.coefficient(column.ctypes.data)
        stored = [(loss, self.score_streams[0])]
        stored += [(accuracy, self.score_streams[1])] * (accuracy.op != "constant")
        stored += [(output, self.output_stream)] * job.keeps_outputs
        results = [*(node for node, _ in stored), *(node for _, node in changes)]
        nodes = graph.needed_for(results)
        self.is_exact = needs_exact_arithmetic(self.model, nodes)
        lowering.lower(nodes, results, inputs, self.is_exact)
        for node, stream in stored:
            lowering.store(node, stream)
        lowering.assign(changes)
        return Program(lowering, self.is_exact, self.variables.fault_address)


def _sources(data: Data) -> list[Rows]:
    return [rows for rows in (data.x, data.y, data.weights) if rows is not None]
