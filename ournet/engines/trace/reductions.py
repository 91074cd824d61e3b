"""Sums, extremes and matrix products."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ournet import special
from ournet.engines.errors import Untraceable
from ournet.engines.trace.elementwise import broadcast_shapes
from ournet.engines.trace.graph import BOOL, FLOAT32, FLOAT64, INT
from ournet.engines.trace.symbols import FUNCTIONS, Symbol, as_symbols, traces


def _axes(x: Symbol, axis: Any) -> tuple[int, ...]:
    return tuple(range(x.ndim)) if axis is None else tuple(sorted(normalize_axis_tuple(axis, x.ndim)))


def _reduced(op: str, x: Symbol, axis: Any, keepdims: bool) -> Symbol:
    axes = _axes(x, axis)
    kept = x.then(op, tuple(1 if index in axes else size for index, size in enumerate(x.shape)), axes)
    return kept if keepdims else kept.squeeze(axes).copy()


@traces(np.sum)
def total(x: Symbol, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Symbol:
    dtype = np.dtype(dtype) if dtype is not None else INT if x.dtype == BOOL else x.dtype
    if dtype == BOOL:
        return largest(x.astype(BOOL), axis, keepdims=keepdims)
    return _reduced("sum", x.astype(dtype), axis, keepdims)


FUNCTIONS[special.sum_rows] = lambda x: total(x, tuple(range(x.ndim - 1)), x.dtype)


@traces(np.max, np.amax)
def largest(x: Symbol, axis: Any = None, *, keepdims: bool = False) -> Symbol:
    numbers = x.astype(FLOAT32) if x.dtype == BOOL else x
    return _reduced("max", numbers, axis, keepdims).astype(x.dtype)


@traces(np.min, np.amin)
def smallest(x: Symbol, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _opposite(largest(_opposite(x), axis, keepdims=keepdims))


def _opposite(x: Any) -> Any:
    """It reverses the order, and cannot overflow."""
    return ~x if x.dtype == BOOL else -1 - x if x.dtype == INT else -x


FUNCTIONS[np.any] = lambda x, axis=None, *, keepdims=False: largest(x.astype(BOOL), axis, keepdims=keepdims)
FUNCTIONS[np.all] = lambda x, axis=None, *, keepdims=False: smallest(x.astype(BOOL), axis, keepdims=keepdims)


@traces(np.mean)
def mean(x: Symbol, axis: Any = None, *, keepdims: bool = False) -> Symbol:
    count = math.prod(x.shape[index] for index in _axes(x, axis))
    summed = total(x, axis, x.dtype if x.dtype.kind == "f" else FLOAT64, keepdims=keepdims)
    return summed / count if count > 1 else summed


@traces(np.var)
def variance(x: Symbol, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Symbol:
    count = max(math.prod(x.shape[index] for index in _axes(x, axis)) - int(ddof), 0)
    return total(np.square(x - mean(x, axis, keepdims=True)), axis, keepdims=keepdims) / count


FUNCTIONS[np.std] = lambda *args, **options: np.sqrt(variance(*args, **options))


@traces(np.argmax)
def argmax(x: Symbol, axis: int | None = None, *, keepdims: bool = False) -> Symbol:
    """The first of the largest, or the first NaN."""
    if axis is None:
        return argmax(x.flatten(), 0).reshape((1,) * x.ndim * keepdims).copy()
    (axis,) = _axes(x, axis)
    size = x.shape[axis]
    exact = x.dtype if x.dtype.kind == "f" and size <= 2**24 else INT
    countdown = np.arange(size, 0, -1, dtype=exact).reshape(size, *(1,) * (x.ndim - 1 - axis))
    is_largest = (x == largest(x, axis, keepdims=True)) | (x != x)
    return (size - largest(np.where(is_largest, countdown, 0), axis, keepdims=keepdims)).astype(INT)  # type: ignore[arg-type]


FUNCTIONS[np.argmin] = lambda x, *args, **options: argmax(_opposite(x), *args, **options)


@traces(np.matmul)
def matmul(a: Any, b: Any) -> Symbol:
    left, right = as_symbols(a, b)
    if left.dtype.kind != "f":
        raise Untraceable(f"a matrix product of {left.dtype}")
    if left.ndim == 1:
        return matmul(left[None], right).squeeze(-2 if right.ndim > 1 else -1).copy()
    if right.ndim == 1:
        return matmul(left, right[:, None]).squeeze(-1).copy()
    if left.shape[-1] != right.shape[-2]:
        raise ValueError(f"matrices of shapes {left.shape} and {right.shape} cannot be multiplied")
    shape = (*broadcast_shapes(left.shape[:-2], right.shape[:-2]), left.shape[-2], right.shape[-1])
    return Symbol(left.graph, left.graph.add("matmul", (left.node, right.node), shape, left.dtype))


@traces(np.dot)
def dot(a: Any, b: Any) -> Symbol:
    if not np.ndim(a) or np.ndim(b) not in (1, 2):
        raise Untraceable("np.dot with a scalar, or with stacked matrices on its right")
    return matmul(a, b)
