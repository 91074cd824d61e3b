"""The NumPy engine, and the choice between it and the native one."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from typing import Protocol

import numpy as np

from ournet.arrays import Array
from ournet.batches import Chunk
from ournet.data import Data
from ournet.model import Model, Variables
from ournet.step import Coefficients, train_step
from ournet.threads import blas_threads

ENGINES = ("auto", "numpy", "native")

# Rough costs in the NumPy engine, in seconds. They only have to tell short jobs from long ones.
CALL_COST = 8e-6  # for each layer, parameter and optimizer slot
VALUE_COST = 1e-9  # for each output value, weight and slot value
MULTIPLY_COST = 2e-11
COMPILE_COST = 0.2
# The native engine makes sparse rows dense. With more rows than this for each unit of the first layer, that
# costs more than the faster update saves.
SPARSE_ROWS_PER_UNIT = 2


class Untraceable(ValueError):
    """The native engine cannot compile this model."""


class Engine(Protocol):
    name: str
    compile_seconds: float
    leaves_a_core: bool  # free, and the interpreter with it, while it runs

    def run(self, variables: Variables, chunk: Chunk, coefficients: Array) -> tuple[Variables, Array]:
        """`coefficients` has a row for each step of the chunk, as has the result: loss, accuracy."""


class NumpyEngine:
    """Calls `train_step` in a loop. It is the reference, and the place for a breakpoint."""

    name = "numpy"
    compile_seconds = 0.0
    leaves_a_core = False

    def __init__(self, model: Model, data: Data) -> None:
        self.model, self.data = model, data

    def run(self, variables: Variables, chunk: Chunk, coefficients: Array) -> tuple[Variables, Array]:
        scores = []
        # Overflow is reported afterwards, as an error that names the step.
        with np.errstate(all="ignore"):
            for (start, stop), row in zip(
                pairwise(chunk.bounds.tolist()), coefficients.tolist(), strict=True
            ):
                rows = chunk.order[start:stop]
                batch = self.data.batch(slice(rows[0], rows[-1] + 1) if chunk.consecutive else rows)
                variables, loss, accuracy = train_step(self.model, variables, batch, Coefficients(*row))
                scores.append((loss, accuracy or 0))
                if self.model.custom_parts:  # in NumPy, `mask / 0.8` is enough to make float64
                    arrays = (array.astype(self.model.dtype, copy=False) for array in variables.arrays())
                    variables = variables.with_arrays(arrays)
        return variables, np.array(scores, self.model.dtype)


def forward_seconds(model: Model, rows: int) -> float:
    """An estimate of one forward pass in the NumPy engine."""
    values = sum(math.prod(shape) for shape in model.shapes[1:])
    multiplies = sum(
        math.prod(declared[0].shape) * math.prod(shape[:-1])
        for declared, shape in zip(model.parameters, model.shapes[1:], strict=True)
        if declared
    )
    return len(model.layers) * CALL_COST / 3 + rows * (values * VALUE_COST + multiplies * MULTIPLY_COST)


def arithmetic_seconds(model: Model, variables: Variables, rows: int) -> float:
    """An estimate of one training step in the NumPy engine, without Python's share."""
    updated = sum(array.size for array in variables.arrays())
    return 3 * (forward_seconds(model, rows) - forward_seconds(model, 0)) + updated * VALUE_COST


def step_seconds(model: Model, variables: Variables, rows: int) -> float:
    calls = len(model.layers) + len(variables.arrays()) / 2
    return calls * CALL_COST + arithmetic_seconds(model, variables, rows)


@contextmanager
def open_engine(
    name: str,
    model: Model,
    variables: Variables,
    data: Data,
    batch_size: int,
    steps: int,
    threads: int | None,
) -> Iterator[Engine]:
    """`auto` decides from the job's shape and never from a clock, so a seed always gives the same result."""
    repays_compiling = steps * step_seconds(model, variables, batch_size) > COMPILE_COST
    if data.x.stays_sparse and batch_size > SPARSE_ROWS_PER_UNIT * model.shapes[1][0]:
        repays_compiling = False
    with ExitStack() as stack:
        engine: Engine | None = None
        if name == "native" or (name == "auto" and repays_compiling):
            from ournet.native.trainer import NativeEngine

            try:
                engine = stack.enter_context(NativeEngine(model, variables, data, batch_size, threads))
            except Untraceable:
                if name == "native":
                    raise
        if engine is None:
            stack.enter_context(blas_threads(threads))
        yield engine or NumpyEngine(model, data)
