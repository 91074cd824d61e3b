"""Each operation of the graph, in ONNX's operators."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from ournet.engines.errors import Untraceable
from ournet.engines.trace.graph import BOOL, Node, Place
from ournet.saving.onnx.writer import Value, Writer

SAME = {
    "add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "negative": "Neg", "absolute": "Abs",
    "sign": "Sign", "maximum": "Max", "minimum": "Min", "sqrt": "Sqrt", "exp": "Exp", "log": "Log",
    "tanh": "Tanh", "logical_and": "And", "logical_or": "Or", "logical_not": "Not", "less": "Less",
    "less_equal": "LessOrEqual", "greater": "Greater", "greater_equal": "GreaterOrEqual", "equal": "Equal",
    "matmul": "MatMul", "take": "Gather",
}  # fmt: skip
BEFORE_THE_FIRST = -(2**63)  # where a slice that runs backwards to the very start ends


def write(onnx: Writer, node: Node, inputs: list[Value]) -> Value:
    return onnx.add(SAME[node.op], *inputs) if node.op in SAME else OTHERS[node.op](onnx, node, *inputs)


def _expm1(onnx: Writer, node: Node, x: Value) -> Value:
    """tanh(x/2) (eˣ + 1), which keeps its digits near 0 as eˣ − 1 would not."""
    half, one = map(node.dtype.type, (0.5, 1))
    return onnx.add(
        "Mul", onnx.add("Tanh", onnx.add("Mul", x, half)), onnx.add("Add", onnx.add("Exp", x), one)
    )


def _log1p(onnx: Writer, node: Node, x: Value) -> Value:
    """log(1 + x), scaled by x over what is left of x after the sum is rounded (Goldberg, 1991)."""
    zero, one = map(node.dtype.type, (0, 1))
    total = onnx.add("Add", x, one)
    left = onnx.add("Sub", total, one)
    scale = onnx.add("Where", onnx.add("Equal", left, x), one, onnx.add("Div", x, left))
    return onnx.add("Where", onnx.add("Equal", left, zero), x, onnx.add("Mul", onnx.add("Log", total), scale))


def _where(onnx: Writer, node: Node, condition: Value, x: Value, y: Value) -> Value:
    if node.dtype != BOOL:
        return onnx.add("Where", condition, x, y)
    return onnx.add("Or", onnx.add("And", condition, x), onnx.add("And", onnx.add("Not", condition), y))


def _reshape(onnx: Writer, node: Node, x: Value) -> Value:
    axes = onnx.row_axes[node]
    if len(axes) > 1:
        return onnx.reshape(x, onnx.shape(node))
    return onnx.reshape(x, [-1 if axis in axes else size for axis, size in enumerate(node.shape)])


def _slice(onnx: Writer, node: Node, x: Value) -> Value:
    parts = list(enumerate(node.detail))
    bounds = [
        (part.start, part.stop if part.stop >= 0 else BEFORE_THE_FIRST, axis, part.step)
        for axis, part in parts
        if type(part) is range and part != range(node.inputs[0].shape[axis])
    ]
    if bounds:
        x = onnx.add("Slice", x, *map(list, zip(*bounds, strict=True)))
    for axis, part in reversed(parts):
        if type(part) is not range:
            x = onnx.add("Gather", x, part, axis=axis)
    return x


def _windows(onnx: Writer, node: Node, x: Value) -> Value:
    axis, size = node.detail
    seen = onnx.add("Gather", x, np.add.outer(np.arange(node.shape[axis]), np.arange(size)), axis=axis)
    return onnx.transpose(seen, [*range(axis + 1), *range(axis + 2, len(node.shape)), axis + 1])


def _stack(onnx: Writer, node: Node, *pieces: Value) -> Value:
    lifted = {id(piece): piece for piece in pieces}
    names = {key: onnx.add("Unsqueeze", piece, [node.detail]) for key, piece in lifted.items()}
    return onnx.add("Concat", *(names[id(piece)] for piece in pieces), axis=node.detail)


def _placed(onnx: Writer, node: Node, x: Value, place: Place, fill: Any = 0) -> Value:
    """An array of the node's shape, with x in its place and `fill` elsewhere."""
    if dropped := [axis for axis, part in enumerate(place) if type(part) is not range]:
        x = onnx.add("Unsqueeze", x, dropped)
    spans = [part if type(part) is range else range(part, part + 1) for part in place]  # type: ignore[arg-type,operator]
    margins = [
        (span.start, size - span.stop) if span.step == 1 else (0, 1)
        for span, size in zip(spans, node.shape, strict=True)
    ]
    if np.any(margins):
        x = onnx.add("Pad", x, np.ravel(margins, "F").tolist(), node.dtype.type(fill))
    for axis, span in enumerate(spans):
        if span.step != 1:  # the gaps all read the one value of padding
            sources = np.full(node.shape[axis], len(span))
            sources[span] = np.arange(len(span))
            x = onnx.add("Gather", x, sources, axis=axis)
    return x


def _add_slices(onnx: Writer, node: Node, *pieces: Value) -> Value:
    placed = map(partial(_placed, onnx, node), pieces, node.detail)
    return reduce(partial(onnx.add, "Add"), placed)


def _add_at(onnx: Writer, node: Node, table: Value, indices: Value, values: Value) -> Value:
    return onnx.add("ScatterND", table, onnx.add("Unsqueeze", indices, [-1]), values, reduction="add")


def _reduction(operator: str, axes_as_input_since: int, onnx: Writer, node: Node, x: Value) -> Value:
    if not (axes := list(node.detail)):  # to ONNX, none would mean all
        return x
    return (
        onnx.add(operator, x, axes) if onnx.opset >= axes_as_input_since else onnx.add(operator, x, axes=axes)
    )


def _uniform(onnx: Writer, node: Node, *inputs: Value) -> Value:
    raise Untraceable("cannot export a layer that draws random numbers outside training")


OTHERS: dict[str, Callable[..., Value]] = {
    "not_equal": lambda onnx, node, x, y: onnx.add("Not", onnx.add("Equal", x, y)),
    "expm1": _expm1,
    "log1p": _log1p,
    "where": _where,
    "cast": lambda onnx, node, x: onnx.cast(x, node.dtype),
    "uniform": _uniform,
    "broadcast": lambda onnx, node, x: onnx.add("Expand", x, onnx.shape(node)),
    "reshape": _reshape,
    "transpose": lambda onnx, node, x: onnx.transpose(x, node.detail),
    "slice": _slice,
    "windows": _windows,
    "concatenate": lambda onnx, node, *pieces: onnx.add("Concat", *pieces, axis=node.detail),
    "stack": _stack,
    "pad": lambda onnx, node, x: _placed(onnx, node, x, *node.detail),
    "add_slices": _add_slices,
    "add_at": _add_at,
    "sum": partial(_reduction, "ReduceSum", 13),
    "max": partial(_reduction, "ReduceMax", 18),
}
