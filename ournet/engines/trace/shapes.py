"""Functions that move, pick or join values."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

from ournet.engines.errors import Untraceable
from ournet.engines.trace.graph import INT, Place
from ournet.engines.trace.symbols import ADD_AT, FUNCTIONS, INDEXING, Symbol, as_arrays, as_symbols, traces
from ournet.support import arrays
from ournet.support.arrays import Array, Shape

ALL = slice(None)
FUNCTIONS.update({np.shape: lambda x: x.shape, np.ndim: lambda x: x.ndim, np.size: lambda x: x.size})


@lru_cache(maxsize=1024)
def hollow(shape: Shape) -> Array:
    """An array that takes no memory, on which NumPy works out shapes and raises its own errors."""
    return np.broadcast_to(False, shape)


@traces(np.reshape)
def reshape(x: Symbol, shape: Any) -> Symbol:
    shape = hollow(x.shape).reshape(shape).shape
    return x if shape == x.shape else x.view("reshape", shape)


FUNCTIONS[np.ravel] = lambda x: reshape(x, -1)
FUNCTIONS[np.squeeze] = lambda x, axis=None: reshape(x, hollow(x.shape).squeeze(axis).shape)
FUNCTIONS[np.expand_dims] = lambda x, axis: reshape(x, np.expand_dims(hollow(x.shape), axis).shape)


@traces(np.broadcast_to)
def broadcast_to(x: Symbol, shape: Any) -> Symbol:
    shape = np.broadcast_to(hollow(x.shape), shape).shape
    return x if shape == x.shape else x.view("broadcast", shape)


@traces(np.transpose)
def transpose(x: Symbol, axes: Any = None) -> Symbol:
    order = tuple(range(x.ndim))[::-1] if axes is None else normalize_axis_tuple(axes, x.ndim)
    return x if x.ndim < 2 else x.view("transpose", hollow(x.shape).transpose(order).shape, order)


@traces(np.swapaxes)
def swapaxes(x: Symbol, axis1: int, axis2: int) -> Symbol:
    order = list(range(x.ndim))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return transpose(x, order)


FUNCTIONS[np.matrix_transpose] = lambda x: swapaxes(x, -1, -2)


@traces(np.moveaxis)
def moveaxis(x: Symbol, source: Any, destination: Any) -> Symbol:
    return transpose(x, np.moveaxis(hollow(tuple(range(x.ndim))), source, destination).shape)


def _spelled_out(index: Any, ndim: int) -> tuple[Any, ...]:
    """An entry for each axis, in place of `...`, and with any `None` where it stood."""
    parts = index if type(index) is tuple else (index,)
    missing = (ALL,) * (ndim - sum(part is not None and part is not ... for part in parts))
    for position, part in enumerate(parts):
        if part is ...:
            return parts[:position] + missing + parts[position + 1 :]
    return parts + missing


def _is_basic(part: Any) -> bool:
    return part is None or type(part) in (slice, int) or isinstance(part, np.integer)


def place_of(index: Any, shape: Shape) -> Place:
    parts = (part for part in _spelled_out(index, len(shape)) if part is not None)
    return tuple([range(size)[part] for size, part in zip(shape, parts, strict=True)])


@traces(INDEXING)
def index(x: Symbol, where: Any) -> Symbol:
    parts = _spelled_out(where, x.ndim)
    if not all(map(_is_basic, parts)):
        axis, indices = _array_index(parts, x.shape)
        return take(x, indices, axis)
    place = place_of(parts, x.shape)
    sliced = x.view("slice", tuple([len(part) for part in place if type(part) is range]), place)
    return reshape(sliced, hollow(x.shape)[parts].shape) if None in parts else sliced


def _array_index(parts: tuple[Any, ...], shape: Shape) -> tuple[int, Any]:
    others = [axis for axis, part in enumerate(parts) if type(part) is not slice or part != ALL]
    indices = parts[others[0]] if len(others) == 1 else None
    indices = indices if type(indices) is Symbol else np.asarray(indices)
    if type(indices) is not Symbol and indices.dtype == bool and indices.shape == (shape[others[0]],):
        indices = np.flatnonzero(indices)
    if indices.dtype.kind not in "iu":
        raise Untraceable("indexing other than by slices, or by one array of integers or one constant mask")
    return others[0], indices


def _runs(indices: Array, size: int) -> list[tuple[slice, slice]]:
    """Constant indices as stretches of neighbours: where each lies among the indices, and along the axis."""
    flat = np.arange(size).take(indices.ravel()).tolist()
    cuts = [0, *(np.flatnonzero(np.diff(flat) != 1) + 1).tolist(), len(flat)]
    return [(slice(start, stop), slice(flat[start], flat[stop - 1] + 1)) for start, stop in pairwise(cuts)]


@traces(np.take)
def take(x: Any, indices: Any, axis: int | None = None) -> Symbol:
    if axis is None:
        x, axis = x.ravel(), 0
    axis = normalize_axis_index(axis, x.ndim)
    before, shape = (ALL,) * axis, (*x.shape[:axis], *np.shape(indices), *x.shape[axis + 1 :])
    if type(indices) is not Symbol:
        pieces = [x.copy()[*before, run] for _, run in _runs(np.asarray(indices), x.shape[axis])]
        return reshape(concatenate(pieces, axis), shape).copy()
    if axis or indices.dtype != INT:
        raise Untraceable("computed indices, unless they are integers that choose along the first axis")
    table = indices.node_for(x)
    return Symbol(indices.graph, indices.graph.add("take", (table, indices.node), shape, table.dtype))


@traces(ADD_AT)
def add_at(x: Any, where: Any, values: Any) -> None:
    if type(x) is not Symbol or x.dtype.kind != "f":
        raise Untraceable("np.add.at, unless on reals made by np.zeros_like")
    axis, indices = _array_index(_spelled_out(where, x.ndim), x.shape)
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    values = broadcast_to(Symbol(x.graph, x.node_for(values, x.dtype)), (*before, *indices.shape, *after))
    if type(indices) is not Symbol:
        values, runs, ahead = (
            reshape(values, (*before, -1, *after)),
            _runs(indices, x.shape[axis]),
            (ALL,) * axis,
        )
        x += add_slices([values[*ahead, own] for own, _ in runs], [(*ahead, run) for _, run in runs], x.shape)
    elif axis:
        raise Untraceable("computed indices, unless they choose along the first axis")
    else:
        x.overwrite(
            Symbol(x.graph, x.graph.add("add_at", (x.node, indices.node, values.node), x.shape, x.dtype))
        )


@traces(arrays.add_slices)
def add_slices(values: list[Symbol], places: list[Any], shape: Shape) -> Symbol:
    if values[0].dtype == bool:  # NumPy adds truth values with `or`
        return add_slices([each.astype(INT) for each in values], places, shape).astype(bool)
    return _joined(
        "add_slices", as_symbols(*values), shape, tuple(place_of(place, shape) for place in places)
    )


def _joined(op: str, pieces: list[Symbol], shape: Shape, detail: Any) -> Symbol:
    graph = pieces[0].graph
    return Symbol(
        graph, graph.add(op, tuple([piece.node for piece in pieces]), shape, pieces[0].dtype, detail)
    )


@traces(np.concatenate)
def concatenate(arrays: Sequence[Any], axis: int = 0) -> Symbol:
    pieces = as_symbols(*arrays)
    axis = normalize_axis_index(axis, pieces[0].ndim)
    (before, after), *others = {(piece.shape[:axis], piece.shape[axis + 1 :]) for piece in pieces}
    if others or any(piece.ndim != pieces[0].ndim for piece in pieces):
        raise ValueError(f"the arrays to concatenate differ along other axes than {axis}")
    return _joined("concatenate", pieces, (*before, sum(piece.shape[axis] for piece in pieces), *after), axis)


@traces(np.stack)
def stack(arrays: Sequence[Any], axis: int = 0) -> Symbol:
    pieces = as_arrays(*arrays)
    shape, axis = pieces[0].shape, normalize_axis_index(axis, pieces[0].ndim + 1)
    if any(piece.shape != shape for piece in pieces):
        raise ValueError("the arrays to stack differ in shape")
    return _joined("stack", pieces, (*shape[:axis], len(pieces), *shape[axis:]), axis)


@traces(np.split)
def split(x: Symbol, indices_or_sections: Any, axis: int = 0) -> list[Symbol]:
    axis, cuts = normalize_axis_index(axis, x.ndim), indices_or_sections
    if not np.iterable(cuts):
        size, rest = divmod(x.shape[axis], cuts)
        if rest:
            raise ValueError("array split does not result in an equal division")
        cuts = range(size, x.shape[axis], size)
    return [x[*(ALL,) * axis, start:stop] for start, stop in pairwise([0, *cuts, None])]


@traces(np.flip)
def flip(x: Symbol, axis: Any = None) -> Symbol:
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    return x[tuple(slice(None, None, -1 if each in axes else 1) for each in range(x.ndim))]


@traces(np.repeat)
def repeat(x: Symbol, repeats: int, axis: int) -> Symbol:
    axis = normalize_axis_index(axis, x.ndim)
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    copies = broadcast_to(
        reshape(x.copy(), (*before, size, 1, *after)), (*before, size, int(repeats), *after)
    )
    return reshape(copies, (*before, -1, *after)).copy()


@traces(np.pad)
def pad(x: Symbol, pad_width: Any, mode: str = "constant", *, constant_values: float = 0) -> Symbol:
    widths = np.broadcast_to(pad_width, (x.ndim, 2)).tolist()
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        for axis, both in enumerate(widths):
            x = take(x, np.pad(np.arange(x.shape[axis]), both, mode), axis) if any(both) else x.copy()  # type: ignore[call-overload]
        return x
    if mode != "constant" or min(map(min, widths)) < 0 or np.ndim(constant_values):
        raise Untraceable("np.pad, unless with one constant or with the array's own values")
    place = tuple(range(before, before + size) for size, (before, _) in zip(x.shape, widths, strict=True))
    shape = tuple(size + sum(both) for size, both in zip(x.shape, widths, strict=True))
    return x.then("pad", shape, (place, np.array(constant_values, x.dtype).item()))


@traces(sliding_window_view)
def windows(x: Symbol, window_shape: Any, axis: Any = None) -> Symbol:
    sliding_window_view(hollow(x.shape), window_shape, axis)
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim, allow_duplicate=True)
    for along, size in zip(axes, np.ravel(window_shape).tolist(), strict=True):
        shape = (*x.shape[:along], x.shape[along] - size + 1, *x.shape[along + 1 :], size)
        x = x.view("windows", shape, (along, size))
    return x
