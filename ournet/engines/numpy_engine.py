"""The NumPy engine. It is the reference, and the place for a breakpoint."""

from __future__ import annotations

from functools import cache
from itertools import pairwise

import numpy as np

from ournet.data.batches import Chunk
from ournet.data.reading import Data, Rows
from ournet.engines.estimates import Estimates
from ournet.engines.outputs import Output
from ournet.model.architecture import Model
from ournet.model.variables import Variables
from ournet.step import Coefficients, train_step
from ournet.support.arrays import Array


class NumpyTrainer:
    """Calls `train_step` in a loop."""

    name = "numpy"
    compile_seconds = 0.0
    leaves_a_core = False

    def __init__(self, model: Model, reason: str) -> None:
        self.model, self.reason = model, reason

    def run(
        self,
        variables: Variables,
        data: Data,
        chunk: Chunk,
        coefficients: Array,
        outputs: Array | None = None,
    ) -> tuple[Variables, Array] | None:
        model, scores = self.model, []
        if not data.x.stays_sparse:
            _keep_freed_memory()
        # Overflow is reported afterwards, as an error that names the step.
        with np.errstate(all="ignore"):
            for (start, stop), row in zip(
                pairwise(chunk.bounds.tolist()), coefficients.tolist(), strict=True
            ):
                rows = chunk.order[start:stop]
                batch = data.batch(slice(rows[0], rows[-1] + 1) if chunk.consecutive else rows)
                variables, loss, accuracy, output = train_step(model, variables, batch, Coefficients(*row))
                scores.append((loss, accuracy or 0))
                if outputs is not None:
                    outputs[rows] = output
                if model.custom_parts:  # in NumPy, `mask / 0.8` is enough to make float64
                    variables = variables.with_arrays(np.asarray(a, model.dtype) for a in variables.arrays())
            table = np.array(scores, model.dtype)
        is_finite = all(np.isfinite(array).all() for array in (table, *variables.arrays()))
        return (variables, table) if is_finite else None


@cache
def _keep_freed_memory() -> None:
    """glibc keeps freed memory up to twice the largest block that it has seen freed.

    Otherwise each step of a large batch would fault its arrays in anew, which can double its time.
    """
    np.empty(2**24, np.uint8)


def predict(
    model: Model, estimates: Estimates, variables: Variables, x: Rows, wanted: Output, *targets: Array
) -> list[Array]:
    """In parts of bounded size."""
    results: list[Array] = []
    for part in estimates.parts(x, len(x.require_finite())):
        found = wanted.of(model, variables, x.for_numpy(part), *(y[part] for y in targets))
        results = results or [np.empty((len(x), *array.shape[1:]), model.dtype) for array in found]
        for result, array in zip(results, found, strict=True):
            result[part] = array
    return results
