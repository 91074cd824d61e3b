"""More ways to join, repeat and run along arrays, each written with those of `shapes.py`."""

from __future__ import annotations

import math
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ournet.engines.errors import Untraceable
from ournet.engines.trace.graph import BOOL, INT
from ournet.engines.trace.shapes import ALL, broadcast_to, concatenate, hollow, reshape, split, stack, take
from ournet.engines.trace.symbols import FUNCTIONS, Symbol, as_arrays, traces

MAX_RUN = 4096  # each value of a running sum or product is an operation of its own


def _joining(axis: int, lift: Any) -> Any:
    return lambda arrays: concatenate(
        [reshape(x.copy(), lift(hollow(x.shape)).shape) for x in as_arrays(*arrays)], axis
    )


FUNCTIONS[np.hstack] = lambda arrays: _joining(int(np.ndim(arrays[0]) > 1), np.atleast_1d)(arrays)
FUNCTIONS[np.vstack], FUNCTIONS[np.dstack] = _joining(0, np.atleast_2d), _joining(2, np.atleast_3d)
FUNCTIONS[np.column_stack] = _joining(1, lambda x: x if x.ndim > 1 else x.reshape(-1, 1))


@traces(np.array_split)
def array_split(x: Symbol, indices_or_sections: Any, axis: int = 0) -> list[Symbol]:
    pieces = np.array_split(hollow(x.shape), indices_or_sections, axis)
    if np.iterable(indices_or_sections):
        return split(x, indices_or_sections, axis)
    return split(x, list(accumulate(piece.shape[axis] for piece in pieces[:-1])), axis)


@traces(np.tile)
def tile(x: Symbol, reps: Any) -> Symbol:
    counts = np.ravel(reps).tolist()
    counts, sizes = [1] * (x.ndim - len(counts)) + counts, [1] * (len(counts) - x.ndim) + list(x.shape)
    pairs = list(zip(counts, sizes, strict=True))
    spread = reshape(x.copy(), [each for size in sizes for each in (1, size)])
    copies = broadcast_to(spread, [each for pair in pairs for each in pair])
    return reshape(copies, list(map(math.prod, pairs))).copy()


@traces(np.roll)
def roll(x: Symbol, shift: Any, axis: Any = None) -> Symbol:
    if axis is None:
        return reshape(roll(reshape(x.copy(), -1), shift, 0), x.shape).copy()
    for steps, along in np.broadcast(shift, axis):
        x = take(x, np.roll(np.arange(x.shape[along]), steps), along)
    return x


@traces(np.diff)
def diff(x: Any, n: int = 1, axis: int = -1) -> Symbol:
    before = (ALL,) * normalize_axis_index(axis, x.ndim)
    for _ in range(n):
        x = (np.not_equal if x.dtype == BOOL else np.subtract)(x.copy()[*before, 1:], x.copy()[*before, :-1])
    return x


def _along(x: Symbol, axis: int) -> list[Any]:
    if x.shape[axis] > MAX_RUN:
        raise Untraceable(f"a running sum, or a product, of more than {MAX_RUN:,} values")
    x = x.astype(INT if x.dtype == BOOL else x.dtype)
    return [x[*(ALL,) * axis, at] for at in range(x.shape[axis])]


def _running(ufunc: np.ufunc, x: Symbol, axis: int | None = None) -> Symbol:
    x, axis = (x.flatten(), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim))
    return stack(list(accumulate(_along(x, axis), ufunc)), axis)


FUNCTIONS[np.cumsum], FUNCTIONS[np.cumprod] = partial(_running, np.add), partial(_running, np.multiply)


@traces(np.prod)
def prod(x: Symbol, axis: Any = None, *, keepdims: bool = False) -> Symbol:
    axes = range(x.ndim) if axis is None else sorted(normalize_axis_tuple(axis, x.ndim))
    kept, x = (
        [1 if each in axes else size for each, size in enumerate(x.shape)],
        x.astype(INT if x.dtype == BOOL else x.dtype),
    )
    for along in axes[::-1]:
        x = reduce(np.multiply, _along(x, along))
    return (reshape(x, kept) if keepdims else x).copy()
