"""The NumPy functions that can be traced, each in terms of the graph's few operations."""

from __future__ import annotations

import math
import operator
from functools import partial, reduce
from typing import Any

import numpy as np

from ournet import randomness, windows
from ournet.engines.errors import Untraceable
from ournet.engines.native.graph import Node
from ournet.engines.native.kernels.vector_math import OPERATIONS
from ournet.engines.native.rearranging import Rearrangement
from ournet.engines.native.symbols import FUNCTIONS, Symbol, layout
from ournet.support.arrays import Shape


def symbols(*values: Any) -> list[Symbol]:
    graph = next(value.graph for value in values if isinstance(value, Symbol))
    return [Symbol.of(graph, value) for value in values]


def elementwise(op: str, *operands: Symbol) -> Symbol:
    shapes = {operand.shape for operand in operands} - {()}
    shape = np.broadcast_shapes(*shapes) if len(shapes) > 1 else next(iter(shapes), ())
    batched = any(operand.batched for operand in operands)
    for operand in operands:
        if not _broadcasts(operand, shape, batched):
            raise Untraceable(f"broadcasting from {operand.shape} to {shape}")
    truths = len(operands) if op.startswith("logical") else int(op == "where")
    inputs = tuple(
        operand.truth if place < truths else operand.number for place, operand in enumerate(operands)
    )
    graph = operands[0].graph
    return Symbol(graph, graph.add(op, inputs, *layout(shape, batched), batched), shape)


def _broadcasts(operand: Symbol, shape: Shape, batched: bool) -> bool:
    """Only from a scalar, a row or a column."""
    if operand.batched == batched:
        padded = (1,) * (len(shape) - operand.ndim) + operand.shape
        if padded[:-1] == shape[:-1] and (not batched or operand.ndim == len(shape)):
            return True
    is_row = math.prod(operand.shape[:-1]) == 1 and (len(shape) > 1 or not batched)
    return not operand.batched and (operand.size == 1 or is_row)


def extreme(op: str, against_constant: str, x: Symbol, y: Symbol) -> Symbol:
    if x.node.op == "constant":
        x, y = y, x
    is_plain = y.node.op == "constant" and not math.isnan(y.node.detail)
    return elementwise(against_constant if is_plain else op, x, y)


def arithmetic(op: str, for_booleans: str, x: Symbol, y: Symbol) -> Symbol:
    """NumPy adds booleans with `or`, and multiplies them with `and`."""
    return elementwise(for_booleans if x.node.boolean and y.node.boolean else op, x, y)


def power(x: Symbol, exponent: Symbol) -> Symbol:
    value = exponent.node.detail if exponent.node.op == "constant" else math.nan
    if value < 0:
        return 1 / x**-value
    if value in range(17):
        return reduce(operator.mul, [x] * int(value)) if value else full_like(x, 1)
    if value - 0.5 in range(17):
        return np.sqrt(x) * x ** (value - 0.5)
    raise Untraceable("np.power, unless to a whole or half number up to 16")


def clip(x: Symbol, a_min: Any = None, a_max: Any = None) -> Any:
    raised = x if a_min is None else np.maximum(x, a_min)
    return raised if a_max is None else np.minimum(raised, a_max)


def full_like(x: Symbol, fill_value: float) -> Symbol:
    return Symbol(x.graph, x.graph.like(x.node, "copy", x.graph.constant(fill_value)), x.shape)


def matmul(a: Any, b: Any) -> Symbol:
    left, right = symbols(a, b)
    graph, node = left.graph, None
    if right.ndim == 2 and left.ndim >= 2 and left.shape[-1] == right.shape[0]:
        if not left.transposed and not right.batched:
            node = graph.product(
                left.number, (right.T if right.transposed else right).number, right.transposed
            )
        elif left.transposed and not right.transposed and left.batched == right.batched:
            node = graph.outer_product(left.T.number, right.number)
    if node is None:
        raise Untraceable(f"this product of {left.shape} and {right.shape}")
    return Symbol(graph, node, (*left.shape[:-1], right.shape[1]))


def _axes(x: Symbol, axis: Any) -> tuple[int, ...]:
    return tuple(range(x.ndim)) if axis is None else np.lib.array_utils.normalize_axis_tuple(axis, x.ndim)


def reduction(op: str, x: Symbol, axis: Any = None, *, keepdims: bool = False) -> Symbol:
    """Along the last axis; a sum also along all the others, or both."""
    graph, node, axes = x.graph, x.number, set(_axes(x, axis))
    last = set() if x.batched and x.ndim == 1 else set(range(x.ndim)[-1:])
    leading = set(range(x.ndim)) - last
    if axes & leading:
        if op != "row_sum" or not leading <= axes:
            raise Untraceable(f"np.{op.removeprefix('row_')} along axis {axis} of {x.shape}")
        node = graph.outer_product(None, node)
    if axes & last and node.width > 1:
        node = graph.add(op, (node,), node.rows, 1, node.batched)
    kept = Symbol(graph, node, tuple(1 if index in axes else size for index, size in enumerate(x.shape)))
    return (
        kept if keepdims else kept.reshape([size for index, size in enumerate(x.shape) if index not in axes])
    )


def mean(x: Symbol, axis: Any = None, *, keepdims: bool = False) -> Symbol:
    count, total = math.prod(x.shape[index] for index in _axes(x, axis)), x.sum(axis, keepdims=keepdims)
    return total / count if count > 1 else total


def var(x: Symbol, axis: Any = None, *, keepdims: bool = False) -> Symbol:
    return mean(np.square(x - mean(x, axis, keepdims=True)), axis, keepdims=keepdims)


def argmax(x: Symbol, axis: int) -> Symbol:
    """The first of the largest, as a real number."""
    countdown = np.arange(x.shape[-1], 0, -1)
    return x.shape[-1] - np.where(x == x.max(axis, keepdims=True), countdown, 0).max(axis)


def uniform(like: Symbol, key: Any, layer: int) -> Symbol:
    _, *seeds = symbols(like, key, layer)
    return Symbol(
        like.graph, like.graph.like(like.node, "uniform", *(seed.node for seed in seeds)), like.shape
    )


def _moved(inputs: list[Symbol], how: Rearrangement, shape: Shape) -> Symbol:
    graph = inputs[0].graph
    sources = tuple(symbol.flat_source() for symbol in inputs)
    node: Node = graph.add("move", sources, *layout(shape, True), True, how)
    return Symbol(graph, node, shape)


def cells(images: Symbol, where: windows.Windows, fill: float) -> list[Symbol]:
    rows, _, _, channels = images.shape
    return [
        _moved([images], Rearrangement(where, channels, cell, fill), (rows, *where.stops, channels))
        for cell in range(math.prod(where.size))
    ]


def sum_cells(values: list[Symbol], where: windows.Windows) -> Symbol:
    rows, _, _, channels = values[0].shape
    return _moved(values, Rearrangement(where, channels, 0, adjoint=True), (rows, *where.image, channels))


def patches(images: Symbol, where: windows.Windows) -> Symbol:
    rows, _, _, channels = images.shape
    shape = rows * math.prod(where.stops), math.prod(where.size) * channels
    return _moved([images], Rearrangement(where, channels), shape)


def sum_patches(values: Symbol, where: windows.Windows) -> Symbol:
    rows, channels = len(values) // math.prod(where.stops), values.shape[1] // math.prod(where.size)
    return _moved([values], Rearrangement(where, channels, adjoint=True), (rows, *where.image, channels))


FUNCTIONS.update(
    {
        function: partial(elementwise, name)
        for name in OPERATIONS
        if isinstance(function := getattr(np, name, None), np.ufunc)
    }
)
FUNCTIONS.update(
    {
        np.add: partial(arithmetic, "add", "logical_or"),
        np.multiply: partial(arithmetic, "multiply", "logical_and"),
        np.maximum: partial(extreme, "maximum", "at_least"),
        np.minimum: partial(extreme, "minimum", "at_most"),
        np.bitwise_and: FUNCTIONS[np.logical_and],
        np.bitwise_or: FUNCTIONS[np.logical_or],
        np.invert: FUNCTIONS[np.logical_not],
        np.positive: lambda x: x,
        np.copy: lambda x: x,
        np.square: lambda x: x * x,
        np.reciprocal: lambda x: 1 / x,
        np.power: power,
        np.logaddexp: lambda x, y: np.maximum(x, y) + np.log1p(np.exp(-abs(x - y))),
        np.clip: clip,
        np.where: lambda condition, x, y: elementwise("where", *symbols(condition, x, y)),
        np.full_like: full_like,
        np.zeros_like: lambda x: full_like(x, 0),
        np.ones_like: lambda x: full_like(x, 1),
        np.matmul: matmul,
        np.dot: matmul,
        np.reshape: Symbol.reshape,
        np.transpose: lambda x: x.T,
        np.sum: partial(reduction, "row_sum"),
        np.max: partial(reduction, "row_max"),
        np.min: lambda x, axis=None, *, keepdims=False: -(-x).max(axis, keepdims=keepdims),
        np.mean: mean,
        np.var: var,
        np.std: lambda *args, **kwargs: np.sqrt(var(*args, **kwargs)),
        np.argmax: argmax,
        randomness.uniform: uniform,
        windows.cells: cells,
        windows.sum_cells: sum_cells,
        windows.patches: patches,
        windows.sum_patches: sum_patches,
    }
)
