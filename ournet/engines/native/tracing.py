"""What the trainer and the predictor share: variables in native memory, and the way into a trace."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ournet.checks.settings import Settings
from ournet.engines.choice import VALUE_COST, Untraceable
from ournet.engines.native import functions  # noqa: F401 (registers them)
from ournet.engines.native.graph import Graph
from ournet.engines.native.memory import Buffer, Memory, Stream
from ournet.engines.native.symbols import Symbol, layout
from ournet.engines.native.target import Target
from ournet.engines.threads import usable_cores
from ournet.model.architecture import Model, Variables
from ournet.support.arrays import Array, Shape

# Each thread shrinks the others' share but adds to the cost of meeting, so their best number grows with the
# square root of a step's arithmetic, as the NumPy engine's estimate has it.
MEETING_SECONDS = 2.5e-5
EXCHANGE_SECONDS = 1e-9  # for each value that passes between threads
MOST_THREADS = 16


class NativeVariables:
    """The variables in native memory. Its `copies` of each are kept equal."""

    def __init__(self, target: Target, like: Variables, copies: int = 1) -> None:
        self.memory = Memory(target)
        self.shapes = [array.shape for array in like.arrays()]
        self.buffers = [[self.memory.matrix(*_stored(shape)) for _ in range(copies)] for shape in self.shapes]
        self.current: Variables | None = None  # what the buffers hold, if it is known

    def load(self, variables: Variables) -> None:
        if variables is not self.current:
            self.current = None
            # A predictor has no use for the optimizer's slots, which come last.
            for copies, array in zip(self.buffers, variables.arrays(), strict=False):
                for buffer in copies:
                    buffer.values[:] = array.reshape(buffer.values.shape)
            self.current = variables

    def read(self, like: Variables) -> Variables:
        pairs = zip(self.buffers, self.shapes, strict=True)
        self.current = like.with_arrays(copies[0].values.copy().reshape(shape) for copies, shape in pairs)
        return self.current

    def symbols(self, graph: Graph, like: Variables) -> Variables:
        def symbol(copies: list[Buffer], shape: Shape) -> Symbol:
            addresses = tuple(buffer.address for buffer in copies)
            node = graph.add("variable", (), *_stored(shape), False, addresses)
            return Symbol(
                graph, node if _stored(shape) == layout(shape, False) else graph.column(node), shape
            )

        return like.with_arrays(map(symbol, self.buffers, self.shapes))


def _stored(shape: Shape) -> tuple[int, int]:
    """A variable's rows and width in memory: a column lies as a row."""
    rows, width = layout(shape, False)
    return (1, rows) if width == 1 else (rows, width)


def load(graph: Graph, stream: Stream, shape: Shape, op: str = "load") -> Any:
    """A batch of the stream's rows."""
    rows = graph.batch_size
    flat = Symbol(graph, graph.add(op, (), rows, stream.width, True, stream), (rows, stream.width))
    return flat.reshape(rows, *shape)


def padding_seconds(target: Target, model: Model) -> float:
    """What a row's forward pass costs beyond the NumPy engine's estimate, since it works in whole vectors."""
    widths = (shape[-1] for shape in model.shapes[1:])
    return VALUE_COST * sum(max(target.lanes - width, 0) for width in widths)


def choose_tasks(threads: int | None, arithmetic_seconds: float, exchanged_values: int = 0) -> int:
    useful = int((arithmetic_seconds / (MEETING_SECONDS + exchanged_values * EXCHANGE_SECONDS)) ** 0.5)
    return threads or max(min(usable_cores(), useful, MOST_THREADS), 1)


@contextmanager
def naming_the_part() -> Iterator[None]:
    """Say which layer, loss or optimizer did what cannot be traced."""
    try:
        yield
    except Exception as error:  # a user's code may fail on a symbol in any way
        callers = [
            f"{type(part).__name__}.{frame.f_code.co_name}"
            for frame, _ in traceback.walk_tb(error.__traceback__)
            if isinstance(part := frame.f_locals.get("self"), Settings)
        ]
        cause = f"it uses {error}" if isinstance(error, Untraceable) else f"tracing it fails ({error})"
        where = callers[-1] if callers else "this model"
        raise Untraceable(
            f'the native engine cannot compile {where}: {cause}. engine="numpy" can run it'
        ) from error


def require_agreement(found: Array, expected: Array, tolerance: float, parts: tuple[str, ...]) -> None:
    """A user's code may do what a trace cannot see, such as drawing from `np.random`."""
    allowed = tolerance * np.linalg.norm(expected) + 10 * np.finfo(found.dtype).eps * found.size**0.5
    if np.isfinite(expected).all() and not np.linalg.norm(found - expected) <= allowed:
        raise Untraceable(
            f"the native engine's result differs from NumPy's: {' or '.join(parts)} must depend on nothing "
            'but its settings and arguments. engine="numpy" can run it'
        )
