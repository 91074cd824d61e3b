"""Chooses the routine for a matrix product, and cuts the product into its calls."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ournet.engines.native import tuning
from ournet.engines.native.jit import Call, Routine
from ournet.engines.native.routines import copies, one_row, product, sparse, strips, transposing
from ournet.engines.native.target import CACHE_LINE, Target
from ournet.support.arrays import Array


class Factors(NamedTuple):
    """C = AB + D or C = ABᵀ + D, by addresses, strides and sizes."""

    a: int
    b: int
    c: int
    a_strides: tuple[int, int]  # by row and by depth
    b_stride: int
    c_stride: int
    rows: int
    depth: int
    width: int
    transposed: bool
    d: int  # 0 for none; it may be C
    d_stride: int
    is_finite: bool  # B, so that one row may skip its zeros
    density: float  # the share of A's values that are expected not to be zero, if they may be skipped
    b_bytes: int  # that may have to come from beyond the cache
    streams_a: bool  # whether the rows that will be the next A follow these in main memory


def product_calls(target: Target, factors: Factors, room: int) -> Iterator[Call]:
    a, b, c, a_strides, b_stride, c_stride, rows, depth, width, transposed, *_ = factors
    skips = factors.is_finite and a_strides[1] == 1 and min(depth, width) >= tuning.SKIPPING_SIZE
    is_thin = target.vectors(width) <= tuning.THIN_VECTORS and depth >= tuning.THIN_DEPTH
    is_one_row = (
        rows == 1 and not transposed and (skips or is_thin or not a_strides[1]) and factors.d in (0, c)
    )
    if is_one_row and not factors.d:
        yield (copies.fill,), [c, width, 0]
    if is_one_row:
        for start in range(0, depth, one_row.MAX_DEPTH):
            offset, length = start * target.itemsize, min(depth - start, one_row.MAX_DEPTH)
            addresses = [a + offset * a_strides[1], b + offset * b_stride, c, room]
            yield (one_row.row_product, skips), [*addresses, a_strides[1], b_stride, length, width]
    elif transposed and rows < tuning.ROWS_TO_REPAY_TRANSPOSING and a_strides[1] == 1 and not factors.d:
        yield (transposing.dot_products,), [a, b, c, a_strides[0], b_stride, c_stride, rows, depth, width]
    else:
        yield from _strip_calls(target, factors, room)


def stacked_calls(target: Target, factors: Factors, room: int, shifts: Array) -> Iterator[Call]:
    """The same product for each row of `shifts`, which moves A, B and C on by so many bytes."""
    moved = (factors._replace(**{name: getattr(factors, name) + 1}) for name in "abc")
    routines, arguments = [], []
    # An argument moves with a matrix if it does so when that matrix moves by one byte.
    for calls in zip(*(product_calls(target, each, room) for each in (factors, *moved)), strict=True):
        first, *others = np.array([its_arguments for _, its_arguments in calls])
        routines.append(calls[0][0])
        arguments.append((first + shifts @ (others - first)).tolist())
    for one_matrix in zip(*arguments, strict=True):
        yield from zip(routines, one_matrix, strict=True)


class Cut(NamedTuple):
    """A strip of B."""

    column: int
    width: int
    start: int  # along the depth
    length: int


def _strip_calls(target: Target, factors: Factors, room: int) -> Iterator[Call]:
    """C is made in panels a few vectors wide, and each panel from one strip of B after another."""
    a, b, c, (a_row, a_depth), b_row, c_row, rows, depth, width, transposed, d, d_row, *_ = factors
    size, skips = target.itemsize, _skipping_pays(target, factors)
    is_far = b_row * size >= tuning.FAR_BYTES and rows >= tuning.ROWS_TO_REPAY_COPY
    cuts = _cuts(target, depth, width, skips, rows == 1)

    def stored(cut: Cut) -> tuple[int, int, int]:
        """Its address, and its rows and columns there."""
        if transposed:
            return b + size * (cut.column * b_row + cut.start), cut.width, cut.length
        return b + size * (cut.start * b_row + cut.column), cut.length, cut.width

    for cut, next_cut in pairwise([*cuts, cuts[0]]):
        (source, *shape), vectors, stride = stored(cut), target.vectors(cut.width), b_row
        if transposed or is_far:
            copy, stride = transposing.transpose if transposed else strips.copy_strip, vectors * target.lanes
            yield (copy,), [source, room, b_row, stride, *shape]
            source = room
        routine, (following, *following_shape) = _routine(target, factors, cut, skips), stored(next_cut)
        if strips.NEXT_ROWS in routine:
            following, following_shape = room - CACHE_LINE, [rows, cut.start]
        panel = c + size * cut.column
        addend, addend_row = (panel, c_row) if cut.start else (d and d + size * cut.column, d_row)
        addresses = a + size * cut.start * a_depth, source, panel, addend, following
        strides = a_row, a_depth, stride, c_row, addend_row, b_row
        yield routine, strips.Strip(*addresses, *strides, rows, cut.length, *following_shape)


def _routine(target: Target, factors: Factors, cut: Cut, skips: bool) -> Routine:
    vectors, rows = target.vectors(cut.width), factors.rows
    fetches = strips.NEXT_STRIP if factors.b_bytes > tuning.LARGE_BYTES else None
    if skips:
        return sparse.sparse_product, vectors, fetches, factors.a_strides[1] != 1
    # Fetching ahead is spread over the tiles, so a single one gains nothing from it.
    if rows == 1 or rows <= product.tile_heights(target, vectors)[0]:
        return product.product, vectors, None, rows
    if factors.streams_a and not cut.column:
        fetches = fetches or strips.NEXT_ROWS
    return product.product, vectors, fetches, 0


def _skipping_pays(target: Target, factors: Factors) -> bool:
    """Compares what a row spends on one strip, each way."""
    if factors.density == 1 or factors.rows == 1 or 1 not in factors.a_strides:
        return False
    cut = _cuts(target, factors.depth, factors.width, True, False)[0]
    vectors = target.vectors(cut.width)
    each_value = max(vectors + tuning.WALK_LOADS, product.SUMS_IN_FLIGHT)
    return factors.density * cut.length * each_value + tuning.WALK_COST < cut.length * vectors


@lru_cache(maxsize=256)
def _cuts(target: Target, depth: int, width: int, skips: bool, is_one_row: bool) -> list[Cut]:
    """Strips of nearly equal size, panel by panel."""
    vector_bytes, count = target.lanes * target.itemsize, target.vectors(width)
    panels = -(-count // (strips.WIDEST_ROW if skips or is_one_row else product.widest_panel(target)))
    edges = [min(-(-count * panel // panels) * target.lanes, width) for panel in range(panels + 1)]
    size = tuning.SPARSE_STRIP_BYTES if skips else tuning.STRIP_BYTES
    if vector_bytes < CACHE_LINE:  # such CPUs tend to have smaller caches, and their strips straddle lines
        size //= 2
    found = []
    for left, right in pairwise(edges):
        most = size // (target.vectors(right - left) * vector_bytes)
        length = even_size(depth, min(most, sparse.LONGEST_STRIP) if skips else most, target.lanes)
        for start in range(0, depth, length):
            found.append(Cut(left, right - left, start, min(length, depth - start)))
    return found


def even_size(total: int, most: int, unit: int) -> int:
    """The size, in whole units, that cuts `total` into the fewest nearly equal pieces of at most `most`."""
    units = -(-total // unit)
    pieces = -(-units // max(most // unit, 1))
    return -(-units // pieces) * unit
