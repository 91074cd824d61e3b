"""What tracing yields. Each node is an array, and the operation that makes it:

op                     inputs                  detail
input                                          whatever tells it from the others
constant                                       its value, an array
any of ELEMENTWISE     operands, broadcast     (they have the type that NumPy computes in)
cast                   x
uniform                like, key               the stream of random numbers
broadcast, reshape     x
transpose              x                       the order of the axes
slice                  x                       a `Place`
windows                x                       (axis, size); the window becomes a new last axis
concatenate, stack     the pieces              the axis
pad                    x                       (x's `Place`, the value round it)
add_slices             the pieces              a `Place` for each, in an array of zeros
take                   table, indices          (the indices choose along the first axis)
add_at                 table, indices, values  (the adjoint of `take`)
sum, max               x                       the axes, which stay, with size 1
matmul                 a, b                    (each has at least two axes)
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from ournet.engines.errors import Untraceable
from ournet.support.arrays import Array, Shape

Place = tuple[int | range, ...]  # an index for each axis; a whole number drops its axis
BOOL, INT, FLOAT32, FLOAT64 = TYPES = tuple(map(np.dtype, ("bool", "int64", "float32", "float64")))
VIEWS = ("broadcast", "reshape", "slice", "transpose", "windows")
COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
ELEMENTWISE = frozenset(
    (
        *("add", "subtract", "multiply", "divide", "negative", "absolute", "sign", "maximum", "minimum"),
        *(
            "sqrt",
            "exp",
            "expm1",
            "log",
            "log1p",
            "tanh",
            "logical_and",
            "logical_or",
            "logical_not",
            "where",
        ),
        *COMPARISONS,
    )
)


class Node:
    __slots__ = ("detail", "dtype", "inputs", "op", "shape")

    def __init__(self, op: str, inputs: tuple[Node, ...], shape: Shape, dtype: Any, detail: Any) -> None:
        self.op, self.inputs, self.shape, self.dtype, self.detail = op, inputs, shape, dtype, detail


class Graph:
    """Nodes in the order of their making. Asking twice for the same operation gives the same node."""

    def __init__(self) -> None:
        self._nodes: dict[Hashable, Node] = {}

    def add(self, op: str, inputs: tuple[Node, ...], shape: Shape, dtype: Any, detail: Any = None) -> Node:
        # As numbers, −0 would equal 0, and NaN would not equal itself.
        exact = detail.tobytes() if op == "constant" else repr(detail) if op == "pad" else detail
        key = op, inputs, shape, dtype, exact
        node = self._nodes.get(key)
        if node is None:
            if 0 in shape:
                raise Untraceable("an empty array")
            node = self._nodes[key] = Node(op, inputs, shape, dtype, detail)
        return node

    def constant(self, value: Any, dtype: Any = None) -> Node:
        """An array of one value becomes a broadcast, so that `np.zeros((rows, n))` suits any rows."""
        array: Array = np.array(value, dtype, order="C")
        supported(array.dtype)
        if array.ndim and array.size and array.tobytes() == array.flat[:1].tobytes() * array.size:
            return self.add("broadcast", (self.constant(array.flat[0]),), array.shape, array.dtype)
        return self.add("constant", (), array.shape, array.dtype, array)

    def needed_for(self, results: Iterable[Node]) -> list[Node]:
        """The results and all that they depend on, each after its inputs."""
        needed, found = set(results), []
        for node in reversed(self._nodes.values()):
            if node in needed:
                needed.update(node.inputs)
                found.append(node)
        return found[::-1]

    def lines(self, results: Iterable[Node]) -> list[str]:
        """The graph as text, with a line for each node."""
        numbers = {node: f"%{number}" for number, node in enumerate(self.needed_for(results))}

        def line(node: Node) -> str:
            detail = node.detail.tolist() if node.op == "constant" else node.detail
            arguments = [*(numbers[source] for source in node.inputs), *[str(detail)] * (detail is not None)]
            return f"{numbers[node]} = {node.op}({', '.join(arguments)})  # {node.dtype} {node.shape}"

        return list(map(line, numbers))


def supported(dtype: Any) -> np.dtype[Any]:
    if (dtype := np.dtype(dtype)) not in TYPES:
        raise Untraceable(f"the type {dtype}")
    return dtype
