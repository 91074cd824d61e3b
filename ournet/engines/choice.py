"""The one place that chooses an engine.

`auto` decides from the shapes of a network's jobs and never from a clock, so a program always gives the same
result. It compiles once the estimated cost of those jobs so far, the present one included, exceeds that of
compiling.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from ournet.data.batches import Chunk
from ournet.data.reading import Data, Rows
from ournet.engines import numpy_engine
from ournet.engines.errors import Untraceable
from ournet.engines.estimates import Estimates
from ournet.engines.outputs import LAST, Output
from ournet.engines.threads import blas_threads
from ournet.model.architecture import Model
from ournet.model.variables import Variables
from ournet.support.arrays import Array

ENGINES = ("auto", "numpy", "native")


class Trainer(Protocol):
    name: str
    reason: str  # why this engine was chosen
    compile_seconds: float
    leaves_a_core: bool  # free, and the interpreter with it, while it runs

    def run(
        self,
        variables: Variables,
        data: Data,
        chunk: Chunk,
        coefficients: Array,
        outputs: Array | None = None,
    ) -> tuple[Variables, Array] | None:
        """The variables after the chunk, and each step's loss and accuracy; None if any is not finite.

        `coefficients` has a row for each step. `outputs` gets what the loss took, at each row's number.
        """


class Engines:
    """Chooses for one model, and keeps what has been compiled for it."""

    def __init__(self, model: Model) -> None:
        self.model, self.estimates = model, Estimates(model)

    def is_stale(self) -> bool:
        """Whether a user's part has changed since the open trainer was made, so that another is needed."""
        return False

    @contextmanager
    def trainer(
        self, variables: Variables, data: Data, batch_size: int, steps: int, engine: str, threads: int | None,
        keeps_outputs: bool = False,
    ) -> Iterator[Trainer]:  # fmt: skip
        if engine == "native":
            raise Untraceable("the native engine does not yet take the new trace")
        with blas_threads(threads):
            yield numpy_engine.NumpyTrainer(self.model, "it was asked for")

    def predict(
        self, variables: Variables, x: Rows, engine: str, threads: int | None, wanted: Output = LAST
    ) -> list[Array]:
        """Refuses rows that are not finite."""
        if engine == "native":
            raise Untraceable("the native engine does not yet take the new trace")
        with blas_threads(threads):
            return numpy_engine.predict(self.model, self.estimates, variables, x, wanted)
