"""A model's forward pass, its training step and its gradient, each as a graph."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ournet.engines.errors import Untraceable
from ournet.engines.outputs import Output
from ournet.engines.purity import tracing, undeclared
from ournet.engines.trace import Graph, Node, Symbol
from ournet.model.architecture import Model
from ournet.model.variables import Variables
from ournet.scoring import Batch
from ournet.step import Coefficients, train_step
from ournet.support.arrays import Shape

# An input's name is one of these, and its number among them.
VARIABLE, DATA, COEFFICIENT = "variable", "data", "coefficient"


class Trace(NamedTuple):
    graph: Graph
    results: list[Node]


def trace_forward(model: Model, like: Variables, rows: int, wanted: Output, **wording: str) -> Trace:
    """Its inputs are the variables, without slots, x, and perhaps y."""

    def forward(variables: Variables, data: list[Any], now: Coefficients) -> list[Any]:
        results = wanted.of(model, variables, *data)
        shape = model.shapes[-1] if wanted.layer is None else model.output_place(wanted.layer).shape
        if results[0].shape != (rows, *shape):
            raise ValueError(f"its output has shape {results[0].shape}, not {(rows, *shape)}")
        return results

    data = [(rows, *shape) for shape in wanted.input_shapes(model)]
    return _trace(model, like._replace(slots=[]), data, forward, wording)


def trace_step(
    model: Model, like: Variables, batch: list[Shape], step: Callable[..., Any] = train_step
) -> Trace:
    """Its results are the loss, the accuracy or 0, the output, and the next value of each variable."""

    def results(variables: Variables, data: list[Any], now: Coefficients) -> list[Any]:
        updated, loss, accuracy, output = step(model, variables, Batch(*data), now)
        for old, new in zip(variables.arrays(), updated.arrays(), strict=True):
            if new.shape != old.shape:
                raise ValueError(f"an array of shape {old.shape} would be updated to shape {new.shape}")
        return [loss, 0 if accuracy is None else accuracy, output, *updated.arrays()]

    return _trace(model, like, batch, results, {})


def _trace(
    model: Model,
    like: Variables,
    data: list[Shape],
    function: Callable[..., list[Any]],
    wording: dict[str, str],
) -> Trace:
    graph = Graph()

    def inputs(kind: str, shapes: list[Shape], dtype: Any) -> list[Any]:
        return [Symbol.input(graph, (kind, number), shape, dtype) for number, shape in enumerate(shapes)]

    def run() -> list[Node]:
        variables = like.with_arrays(inputs(VARIABLE, [array.shape for array in like.arrays()], model.dtype))
        batch = inputs(DATA, data, model.dtype)
        now = Coefficients(*inputs(COEFFICIENT, [()] * len(Coefficients._fields), float))
        return [batch[0].node_for(result, model.dtype) for result in function(variables, batch, now)]

    with tracing(model, **wording):
        results = run()
    if names := undeclared(model):
        with tracing(model, **wording):
            if run() != results:  # the same operations would give the same nodes
                raise Untraceable(f"values that differ from call to call, in {' or '.join(names)}")
    return Trace(graph, results)
