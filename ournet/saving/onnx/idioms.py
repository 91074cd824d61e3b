"""Stretches of the graph for which ONNX has one fast operator. Without them, the result would be the same.

The graph never holds the same operation twice. So a node is `function(x)` exactly if tracing `function` on x
gives that very node. If a layer's code changes, its idiom changes with it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from ournet import special
from ournet.engines.trace import Graph, Node, Symbol
from ournet.engines.trace.graph import FLOAT32
from ournet.layers import GELU, LayerNormalization, Mode, ReLU
from ournet.layers.dense import times
from ournet.layers.windows import Windows, cells, patches
from ournet.saving.onnx.writer import Value, Writer
from ournet.support.arrays import Shape

Path = tuple[tuple[str, int], ...]  # back from a result: each operation, and which of its inputs to follow


class Match(NamedTuple):
    inputs: tuple[Node, ...]
    write: Callable[..., Value]  # of the writer, and the inputs' values


class Idiom(NamedTuple):
    function: Callable[..., Any]
    shapes: tuple[Shape, ...]  # of some arguments that it takes
    write: Callable[..., Value]
    applies: Callable[..., bool] = lambda onnx, *arguments: True


def _gelu(onnx: Writer, x: Value) -> Value:
    """In the order that runtimes know, and turn into one operator."""
    root, one, half = map(np.float32, (math.sqrt(2), 1, 0.5))
    doubled = onnx.add("Mul", x, onnx.add("Add", onnx.add("Erf", onnx.add("Div", x, root)), one))
    return onnx.add("Mul", doubled, half)


def _standardised(x: Any, gamma: Any, beta: Any, epsilon: Any) -> Any:
    return LayerNormalization().changed(epsilon=epsilon).forward(x, (gamma, beta), Mode(False))[0]


def _layer_normalization(onnx: Writer, x: Value, gamma: Value, beta: Value, epsilon: Any) -> Value:
    return onnx.add("LayerNormalization", x, gamma, beta, epsilon=float(epsilon))


def _suits_layer_normalization(onnx: Writer, x: Node, gamma: Node, beta: Node, epsilon: Node) -> bool:
    plain = gamma.shape == beta.shape == x.shape[-1:] and (epsilon.op, epsilon.shape) == ("constant", ())
    return plain and x.dtype == FLOAT32 and onnx.opset >= 17


IDIOMS = (
    Idiom(ReLU().function, ((2, 3),), lambda onnx, x: onnx.add("Relu", x)),
    Idiom(special.sigmoid, ((2, 3),), lambda onnx, x: onnx.add("Sigmoid", x)),
    Idiom(special.softmax, ((2, 3),), lambda onnx, x: onnx.add("Softmax", x, axis=-1)),
    Idiom(GELU().function, ((2, 3),), _gelu, lambda onnx, x: x.dtype == FLOAT32),
    Idiom(_standardised, ((2, 3), (3,), (3,), ()), _layer_normalization, _suits_layer_normalization),
    Idiom(
        times,
        ((2, 3, 4), (4, 5)),
        lambda onnx, x, matrix: onnx.add("MatMul", x, matrix),
        lambda onnx, x, matrix: len(x.shape) > 2 and matrix.shape[:-1] == x.shape[-1:],
    ),
)


def find(onnx: Writer, graph: Graph, node: Node) -> Match | None:
    if node.op == "maximum" and (pooling := _max_pooling(onnx, graph, node)):
        return pooling
    for idiom in IDIOMS if node.dtype.kind == "f" else ():
        arguments: Any = tuple(_follow(node, path) for path in _paths(idiom))
        if (
            all(arguments)
            and idiom.applies(onnx, *arguments)
            and _gives(graph, idiom.function, arguments, node)
        ):
            return (idiom.function is times and _convolution(onnx, graph, *arguments)) or Match(
                arguments, idiom.write
            )
    return None


def _gives(graph: Graph, function: Callable[..., Any], arguments: tuple[Node, ...], node: Node) -> bool:
    try:
        return function(*(Symbol(graph, argument) for argument in arguments)).node is node
    except ValueError:  # shapes that the function does not take
        return False


@cache
def _paths(idiom: Idiom) -> list[Path]:
    """The shortest way from the result to each argument."""
    graph = Graph()
    arguments = [Symbol.input(graph, number, shape, FLOAT32) for number, shape in enumerate(idiom.shapes)]
    queue: list[Node] = [idiom.function(*arguments).node]
    paths: dict[Node, Path] = {queue[0]: ()}
    for node in queue:
        for number, source in enumerate(node.inputs):
            if source not in paths:
                paths[source] = (*paths[node], (node.op, number))
                queue.append(source)
    return [paths[argument.node] for argument in arguments]


def _follow(node: Node, path: Path) -> Node | None:
    for op, number in path:
        if node.op != op:
            return None
        node = node.inputs[number]
    return node


def _convolution(onnx: Writer, graph: Graph, seen: Node, kernel: Node) -> Match | None:
    """A product whose left side is `patches`."""
    axes = len(seen.shape) - 2
    strided = _follow(seen, (("reshape", 0), ("transpose", 0)))
    x = strided and _follow(strided, (("slice", 0), *[("windows", 0)] * axes))
    if not strided or not x or x.dtype != FLOAT32 or onnx.row_axes[x] != (0,) or onnx.row_axes[kernel]:
        return None
    steps = tuple(part.step if type(part) is range else 0 for part in strided.detail)
    size, strides, dilations = strided.shape[-axes:], steps[1 : 1 + axes], steps[-axes:]

    def its_patches(x: Any) -> Any:
        return patches(x, Windows.over(x.shape[1:], size, strides, "valid", dilations))

    if min(steps) < 1 or not _gives(graph, its_patches, (x,), seen):
        return None
    shape = [*size, x.shape[-1], kernel.shape[-1]]
    return Match((x, kernel), partial(_conv, shape=shape, strides=strides, dilations=dilations))


def _conv(onnx: Writer, x: Value, kernel: Value, shape: list[int], **window: Any) -> Value:
    axes = len(shape) - 2
    kernel = onnx.transpose(onnx.reshape(kernel, shape), [axes + 1, axes, *range(axes)])
    return _channels_first("Conv", axes, onnx, x, kernel, **window)


def _max_pooling(onnx: Writer, graph: Graph, node: Node) -> Match | None:
    """The largest of `cells`. The last of them tells the window's size."""
    last = node.inputs[1]
    if last.op != "slice" or node.dtype != FLOAT32 or not 2 < len(last.shape) == len(last.detail) < 5:
        return None
    (x,), spans = last.inputs, last.detail[1:-1]
    size, strides = tuple(span.start + 1 for span in spans), tuple(span.step for span in spans)

    def pooled(x: Any) -> Any:
        return reduce(
            np.maximum, cells(x, Windows.over(x.shape[1:], size, strides, "valid", (1,) * len(size)), 0)
        )

    if min(strides) < 1 or onnx.row_axes[x] != (0,) or not _gives(graph, pooled, (x,), node):
        return None
    return Match((x,), partial(_channels_first, "MaxPool", len(size), kernel_shape=size, strides=strides))


def _channels_first(operator: str, axes: int, onnx: Writer, x: Value, *others: Value, **window: Any) -> Value:
    """That is ONNX's order. A runtime cancels the transpositions that meet."""
    y = onnx.add(operator, onnx.transpose(x, [0, axes + 1, *range(1, axes + 1)]), *others, **window)
    return onnx.transpose(y, [0, *range(2, axes + 2), 1])
