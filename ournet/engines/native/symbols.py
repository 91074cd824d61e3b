"""Symbolic arrays: NumPy code that is given one adds to a graph and computes nothing."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ournet.engines.errors import Untraceable
from ournet.engines.native.graph import Graph, Node
from ournet.engines.native.rearranging import RESHAPE
from ournet.support.arrays import Shape

FUNCTIONS: dict[Any, Callable[..., Any]] = {}  # filled by `functions`


def layout(shape: Shape, batched: bool) -> tuple[int, int]:
    """The rows and width of the matrix that holds an array."""
    if batched and len(shape) == 1:
        return shape[0], 1
    return math.prod(shape[:-1]), shape[-1] if shape else 1


def _method(function: Any) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: self.__array_function__(function, (), (self, *args), kwargs)


def _refusal(what: str) -> Callable[..., Any]:
    def refuse(*args: Any, **kwargs: Any) -> Any:
        raise Untraceable(what)

    return refuse


class Symbol(np.lib.mixins.NDArrayOperatorsMixin):
    """A view of a node. A transposed one can only be multiplied."""

    def __init__(self, graph: Graph, node: Node, shape: Shape, transposed: bool = False) -> None:
        self.graph, self.shape, self.transposed, self.matrix = graph, shape, transposed, node

    @classmethod
    def of(cls, graph: Graph, value: Any) -> Symbol:
        if isinstance(value, Symbol):
            return value
        if isinstance(value, int | float):
            return cls(graph, graph.constant(value), ())
        array = np.asarray(value, float)
        if array.ndim == 0:
            return cls.of(graph, float(array))
        return cls(graph, graph.array(array.reshape(layout(array.shape, False))), array.shape)

    @property
    def node(self) -> Node:
        if self.transposed:
            raise Untraceable("a transpose outside a matrix product")
        return self.matrix

    @property
    def number(self) -> Node:
        """The node, with true and false as 1 and 0."""
        return self.graph.like(self.node, "to_number", self.node) if self.node.boolean else self.node

    @property
    def truth(self) -> Node:
        return self.node if self.node.boolean else (self != 0).node

    @property
    def batched(self) -> bool:
        return self.matrix.batched

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(bool) if self.matrix.boolean else self.graph.target.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> Symbol:
        if self.ndim > 2:
            raise Untraceable("a transpose of more than two axes")
        return (
            self if self.ndim < 2 else Symbol(self.graph, self.matrix, self.shape[::-1], not self.transposed)
        )

    def __len__(self) -> int:
        return self.shape[0]

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__":
            raise Untraceable(f"np.{ufunc.__name__}.{method}")
        if options:
            # Ignoring `out` would leave other names for the same array with the old values.
            raise Untraceable(f"np.{ufunc.__name__} in place, or with {', '.join(options)}=")
        return self.__array_function__(ufunc, (), tuple(Symbol.of(self.graph, value) for value in inputs), {})

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function not in FUNCTIONS:
            raise Untraceable(f"np.{function.__name__}")
        try:
            return FUNCTIONS[function](*args, **kwargs)
        except TypeError as error:
            raise Untraceable(f"np.{function.__name__} with these arguments") from error

    def astype(self, dtype: Any, copy: bool = True) -> Symbol:
        if np.dtype(dtype).kind not in "bf":
            raise Untraceable(f"a cast to {np.dtype(dtype)}")
        return Symbol(self.graph, self.truth if np.dtype(dtype).kind == "b" else self.number, self.shape)

    def reshape(self, *sizes: Any) -> Symbol:
        shape = np.broadcast_to(0, self.shape).reshape(*sizes).shape
        node, (rows, width) = self.node, layout(shape, self.batched)
        if self.batched and (not shape or shape[0] % self.graph.batch_size):
            raise Untraceable(f"a reshape from {self.shape} to {shape}, which mixes the batch's rows")
        if (rows, width) != (node.rows, node.width):
            if not self.batched:
                raise Untraceable(f"a reshape of a parameter's last axis, from {self.shape} to {shape}")
            node = self.graph.add("move", (self.flat_source(),), rows, width, True, RESHAPE)
        return Symbol(self.graph, node, shape)

    def flat_source(self) -> Node:
        """A node with the same values in the same order, which skips a reshape."""
        node = self.number
        return node.inputs[0] if node.op == "move" and node.detail == RESHAPE else node

    def __getitem__(self, index: Any) -> Symbol:
        parts = index if isinstance(index, tuple) else (index,)
        if not all(
            part is None or part is ... or (type(part) is slice and part == slice(None)) for part in parts
        ):
            raise Untraceable("indexing or slicing")
        return self.reshape(np.broadcast_to(0, self.shape)[index].shape)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        raise Untraceable(f"ndarray.{name}")

    sum, mean, var, std, max, min = map(_method, (np.sum, np.mean, np.var, np.std, np.max, np.min))
    argmax, clip, dot, copy = map(_method, (np.argmax, np.clip, np.dot, np.copy))
    __bool__ = _refusal("an `if` on an array's value (np.where can be compiled)")
    __array__ = __float__ = __int__ = __index__ = _refusal("a conversion to a plain array or number")
    __setitem__ = _refusal("an assignment into an array")
