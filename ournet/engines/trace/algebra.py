"""Products and norms beyond `matmul`, each written with it or with sums."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ournet.engines.errors import Untraceable
from ournet.engines.trace.graph import BOOL, FLOAT64
from ournet.engines.trace.symbols import FUNCTIONS, Symbol, as_arrays, traces

Labels = list[Any]  # one for each axis


def _arranged(x: Any, labels: Labels, order: Labels) -> Any:
    """With its axes in that order, and one of size 1 for each label that it lacks."""
    moved = x.transpose([labels.index(label) for label in order if label in labels])
    return moved.reshape([x.shape[labels.index(label)] if label in labels else 1 for label in order])


def _summed(x: Any, labels: Labels, kept: Labels) -> tuple[Any, Labels]:
    axes = tuple(axis for axis, label in enumerate(labels) if label not in kept)
    return x.sum(axes, x.dtype) if axes else x, [label for label in labels if label in kept]


def _contracted(a: Any, left: Labels, b: Any, right: Labels, kept: Labels) -> tuple[Any, Labels]:
    """The product of two arrays, summed over the labels that are not kept."""
    stacks = [label for label in left if label in right and label in kept]
    inner = [label for label in left if label in right and label not in kept]
    rows, columns = [each for each in left if each not in right], [each for each in right if each not in left]
    sizes, others = dict(zip(left, a.shape, strict=True)), dict(zip(right, b.shape, strict=True))
    if a.dtype.kind != "f" or not inner or any(sizes[label] != others[label] for label in inner):
        return _summed(
            _arranged(a, left, left + columns) * _arranged(b, right, left + columns), left + columns, kept
        )
    a, b = _arranged(a, left, stacks + rows + inner), _arranged(b, right, stacks + inner + columns)
    depth, count = math.prod(sizes[label] for label in inner), len(stacks)
    product = a.reshape(*a.shape[:count], -1, depth) @ b.reshape(*b.shape[:count], depth, -1)
    shape = (*product.shape[:count], *map(sizes.get, rows), *map(others.get, columns))
    return _summed(product.reshape(shape), stacks + rows + columns, kept)


def _labels(term: str, dots: int) -> Labels:
    """The axes that `...` stands for are numbered from the last, as they broadcast."""
    before, ellipsis, after = term.partition("...")
    return [*before, *range(-dots * bool(ellipsis), 0), *after]


@traces(np.einsum)
def einsum(subscripts: Any, *operands: Any, optimize: Any = False) -> Symbol:
    """It takes the arrays two at a time, from the left, as NumPy's may with `optimize=True`."""
    if not isinstance(subscripts, str):
        raise Untraceable("np.einsum without a string of subscripts")
    (written, arrow, wanted), arrays = subscripts.replace(" ", "").partition("->"), as_arrays(*operands)
    terms = [
        _labels(term, x.ndim - len(term) + 3) for term, x in zip(written.split(","), arrays, strict=True)
    ]
    if any(len(set(term)) < len(term) for term in terms):
        raise Untraceable("np.einsum along a diagonal")
    if list(map(len, terms)) != [x.ndim for x in arrays]:
        raise ValueError(f"{subscripts!r} does not suit arrays of shapes {[x.shape for x in arrays]}")
    once = sorted(letter for letter in written if letter.isalpha() and written.count(letter) == 1)
    dots = max(sum(type(label) is int for label in term) for term in terms)
    output = _labels(wanted if arrow else "..." + "".join(once), dots)
    x, labels = arrays[0], terms[0]
    for number in range(1, len(arrays)):
        later = [label for term in terms[number + 1 :] for label in term]
        x, labels = _contracted(x, labels, arrays[number], terms[number], output + later)
    x, labels = _summed(x, labels, output)
    result = x.transpose([labels.index(label) for label in output])
    if len(arrays) > 1:
        return result.copy()
    operands[0].is_shared = result.is_shared = True  # NumPy may give a view
    return result


@traces(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Symbol:
    a, b = as_arrays(a, b)
    ours, theirs = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    pairs = dict(zip(normalize_axis_tuple(theirs, b.ndim), normalize_axis_tuple(ours, a.ndim), strict=True))
    if any(b.shape[axis] != a.shape[pairs[axis]] for axis in pairs):
        raise ValueError(f"arrays of shapes {a.shape} and {b.shape} differ along the axes {axes}")
    left, right = list(range(a.ndim)), [pairs.get(axis, a.ndim + axis) for axis in range(b.ndim)]
    return _contracted(a, left, b, right, [each for each in left + right if each not in pairs.values()])[
        0
    ].copy()


@traces(np.outer)
def outer(a: Any, b: Any) -> Symbol:
    a, b = as_arrays(a, b)
    return a.copy().reshape(-1, 1) * b.copy().reshape(1, -1)


@traces(np.vecdot)
def vecdot(a: Any, b: Any) -> Symbol:
    a, b = as_arrays(a, b)
    if not a.ndim or a.shape[-1:] != b.shape[-1:]:
        raise ValueError(f"arrays of shapes {a.shape} and {b.shape} differ along their last axis")
    return (a * b).sum(-1, a.dtype)


@traces(np.linalg.norm)
def norm(x: Symbol, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Symbol:
    x = x if x.dtype.kind == "f" else x.astype(FLOAT64)
    if ord is not None and ((x.ndim if axis is None else np.size(axis)) != 1 or ord not in (1, 2, math.inf)):
        raise Untraceable("np.linalg.norm, unless the default, or a vector's of order 1, 2 or infinity")
    if ord in (None, 2):
        return np.sqrt(np.square(x).sum(axis, keepdims=keepdims))  # type: ignore[call-overload]
    return (np.sum if ord == 1 else np.max)(abs(x), axis, keepdims=keepdims)  # type: ignore[operator]


def _triangle(x: Symbol, k: int, is_lower: bool) -> Any:
    lower = np.tri(x.shape[-2:][0], x.shape[-1], k, BOOL)
    return np.where(lower if is_lower else ~lower, x, x.dtype.type(0))  # type: ignore[call-overload]


FUNCTIONS[np.tril] = lambda x, k=0: _triangle(x, k, True)
FUNCTIONS[np.triu] = lambda x, k=0: _triangle(x, k - 1, False)
