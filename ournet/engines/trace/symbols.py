"""Symbolic arrays: NumPy code that is given one adds to a graph and computes nothing."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ournet.engines.errors import Untraceable
from ournet.engines.trace.graph import FLOAT64, Graph, Node, supported
from ournet.support.arrays import Shape

FUNCTIONS: dict[Any, Callable[..., Any]] = {}  # by the NumPy function that each stands in for
INDEXING, ADD_AT = "indexing", "add.at"  # keys for what is not a function
Function = TypeVar("Function", bound=Callable[..., Any])


def traces(*originals: Any) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(originals, function))
        return function

    return register


def _method(function: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: args[0].__array_function__(function, (), args, kwargs)


def _operators(ufunc: Any) -> tuple[Callable[..., Any], ...]:
    """x + y, y + x and x += y"""
    return (
        lambda x, y: FUNCTIONS[ufunc](x, y),
        lambda x, y: FUNCTIONS[ufunc](y, x),
        lambda x, y: x.overwrite(FUNCTIONS[ufunc](x, y)),
    )


def _refusal(what: str) -> Callable[..., Any]:
    def refuse(*args: Any, **kwargs: Any) -> Any:
        raise Untraceable(what)

    return refuse


class Symbol(np.lib.mixins.NDArrayOperatorsMixin):
    """A name for a node. A `weak` one stands for a Python float, which takes the type of what it meets."""

    __slots__ = ("graph", "is_shared", "node", "weak")

    def __init__(self, graph: Graph, node: Node, weak: bool = False, is_shared: bool = False) -> None:
        self.graph, self.node, self.weak = graph, node, weak
        self.is_shared = is_shared  # whether, in NumPy, another array could see a write to it

    @classmethod
    def input(cls, graph: Graph, name: Any, shape: Shape, dtype: Any) -> Symbol:
        """With `float` as its type, it stands for a Python float."""
        node = graph.add("input", (), shape, FLOAT64 if dtype is float else supported(dtype), name)
        return cls(graph, node, dtype is float, is_shared=True)

    def node_for(self, value: Any, dtype: Any = None) -> Node:
        """Any symbol, array or number as a node of this graph, in `dtype` if that is given."""
        if not isinstance(value, Symbol):
            return self.graph.constant(value, dtype)
        if value.graph is not self.graph:
            raise Untraceable("an array that was kept from an earlier call")
        node = value.node
        if dtype is None or dtype == node.dtype:
            return node
        return self.graph.add("cast", (node,), node.shape, supported(dtype))

    def then(self, op: str, shape: Shape, detail: Any = None) -> Symbol:
        """The result of an operation on this array alone."""
        return Symbol(self.graph, self.graph.add(op, (self.node,), shape, self.node.dtype, detail))

    def view(self, op: str, shape: Shape, detail: Any = None) -> Symbol:
        """The same, where NumPy's result may share this array's memory."""
        result = self.then(op, shape, detail)
        self.is_shared = result.is_shared = True
        return result

    def overwrite(self, result: Symbol) -> Symbol:
        if not self.shape:  # NumPy's scalars, like Python's, are replaced
            return result
        if self.is_shared:
            raise Untraceable("a change in place to an input, or to an array that has views")
        if result.shape != self.shape or not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise ValueError(f"{result.dtype} {result.shape} cannot be stored in {self.dtype} {self.shape}")
        self.node = self.node_for(result, self.dtype)
        return self

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if ufunc is np.add and method == "at":
            return FUNCTIONS[ADD_AT](*inputs)
        if method != "__call__":
            raise Untraceable(f"np.{ufunc.__name__}.{method}")
        if any(isinstance(array, np.ndarray) for array in options.get("out", ())):
            raise Untraceable("a change in place to a plain array (write `a = a + b` for `a += b`)")
        if options:
            raise Untraceable(f"np.{ufunc.__name__} in place, or with {', '.join(options)}=")
        return self.__array_function__(ufunc, (), inputs, {})

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function not in FUNCTIONS:
            raise Untraceable(f"np.{function.__name__}")
        try:
            return FUNCTIONS[function](*args, **kwargs)
        except TypeError as error:
            raise Untraceable(f"np.{function.__name__} with these arguments") from error

    @property
    def shape(self) -> Shape:
        return self.node.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.node.dtype

    @property
    def ndim(self) -> int:
        return len(self.node.shape)

    @property
    def size(self) -> int:
        return math.prod(self.node.shape)

    def __len__(self) -> int:
        return self.node.shape[0]

    def __getitem__(self, index: Any) -> Symbol:
        return FUNCTIONS[INDEXING](self, index)

    def astype(self, dtype: Any, copy: bool = True) -> Symbol:
        if not copy and dtype == self.dtype:
            return self
        return Symbol(self.graph, self.node_for(self, np.dtype(dtype)))

    def reshape(self, *sizes: Any) -> Symbol:
        return FUNCTIONS[np.reshape](self, sizes[0] if len(sizes) == 1 else sizes)

    def transpose(self, *axes: Any) -> Symbol:
        return FUNCTIONS[np.transpose](self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self) -> Symbol:
        return self.copy().ravel()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        raise Untraceable(f"ndarray.{name}")

    T, mT = property(_method(np.transpose)), property(_method(np.matrix_transpose))
    sum, mean, var, std, max, min = map(_method, (np.sum, np.mean, np.var, np.std, np.max, np.min))
    any, all, argmax, clip, dot, copy = map(_method, (np.any, np.all, np.argmax, np.clip, np.dot, np.copy))
    argmin, prod, cumsum, cumprod, round = map(_method, (np.argmin, np.prod, np.cumsum, np.cumprod, np.round))
    swapaxes, squeeze, ravel, repeat, take = map(
        _method, (np.swapaxes, np.squeeze, np.ravel, np.repeat, np.take)
    )
    # The mixin has these too, but through NumPy, and long sequences trace many of them.
    __add__, __radd__, __iadd__ = _operators(np.add)
    __sub__, __rsub__, __isub__ = _operators(np.subtract)
    __mul__, __rmul__, __imul__ = _operators(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operators(np.divide)
    __bool__ = _refusal("an `if` on an array's value (np.where can be traced)")
    __array__ = __float__ = __int__ = __index__ = _refusal(
        "a conversion to a plain array or number, as in `plain[t] = piece` (np.stack can join pieces)"
    )
    __setitem__ = _refusal("an assignment into an array (collect the pieces in a list, and np.stack them)")


def first_symbol(values: Any) -> Symbol:
    for value in values:
        if type(value) is Symbol:
            return value
    raise Untraceable("a symbolic array in an argument that must be a constant")


def as_symbols(*values: Any) -> list[Symbol]:
    """The values, in the one type that NumPy would bring them to."""
    first, dtype = first_symbol(values), np.result_type(*map(for_promotion, values))
    return [Symbol(first.graph, first.node_for(value, dtype)) for value in values]


def as_arrays(*values: Any) -> list[Symbol]:
    """The same for a function that first makes arrays of them, so that Python's numbers do not give way."""
    first = first_symbol(values)
    return as_symbols(*(Symbol(first.graph, first.node_for(value)) for value in values))


def for_promotion(value: Any) -> Any:
    """Something that `np.result_type` treats as it would the value."""
    if type(value) is Symbol:
        return 1.0 if value.weak else value.dtype
    return value if type(value) in (bool, int, float) else np.asarray(value).dtype
