"""Chooses the routine for a matrix product, and cuts the product into its calls."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ournet.engines.native import jit
from ournet.engines.native.jit import Call
from ournet.engines.native.routines import copies, one_row, product, sparse
from ournet.engines.native.target import Target
from ournet.engines.native.tuning import (
    FAR_BYTES,
    LARGE_BYTES,
    ROWS_TO_REPAY_COPY,
    ROWS_TO_REPAY_TRANSPOSING,
    SKIPPING_SIZE,
    THIN_DEPTH,
    THIN_VECTORS,
)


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
    may_skip: bool  # the zeros of A, since B is finite
    is_sparse: bool  # A
    b_bytes: int  # that may have to come from beyond the cache
    streams_a: bool  # whether the rows that will be the next A follow these in main memory


def product_calls(target: Target, factors: Factors, room: int) -> Iterator[Call]:
    a, b, c, a_strides, b_stride, c_stride, rows, depth, width, transposed, *_ = factors
    skips = factors.may_skip and a_strides[1] == 1 and min(depth, width) >= SKIPPING_SIZE
    is_thin = target.vectors(width) <= THIN_VECTORS and depth >= THIN_DEPTH
    is_one_row = rows == 1 and not transposed and (skips or is_thin) and factors.d in (0, c)
    if (factors.is_sparse or is_one_row) and not factors.d:
        yield (copies.fill,), [c, (rows - 1) * c_stride + width, 0]
    if is_one_row:
        for start in range(0, depth, one_row.MAX_DEPTH):
            offset, length = start * target.itemsize, min(depth - start, one_row.MAX_DEPTH)
            addresses = [a + offset * a_strides[1], b + offset * b_stride, c, room]
            yield (one_row.row_product, skips), [*addresses, a_strides[1], b_stride, length, width]
    elif factors.is_sparse:
        yield from _sparse_calls(target, factors)
    elif transposed and rows < ROWS_TO_REPAY_TRANSPOSING and a_strides[1] == 1 and not factors.d:
        yield (product.dot_products,), [a, b, c, a_strides[0], b_stride, c_stride, rows, depth, width]
    else:
        yield from _tiled_calls(target, factors, room)


def _tiled_calls(target: Target, factors: Factors, room: int) -> Iterator[Call]:
    a, b, c, a_strides, b_stride, c_stride, rows, depth, width, transposed, d, d_stride, *_ = factors
    is_far = b_stride * target.itemsize >= FAR_BYTES and rows >= ROWS_TO_REPAY_COPY
    reading = product.TRANSPOSED if transposed else product.COPIED if is_far else product.IN_PLACE
    (transposer,) = jit.addresses(target, [(product.transpose,)]).values() if transposed else (0,)
    for column, vectors, count in panels(target, width, product.widest_panel(target)):
        strip_depth = even_size(depth, product.strip_rows(target, vectors), target.lanes)
        offset = column * target.itemsize
        addresses = [
            a,
            b + offset * (b_stride if transposed else 1),
            c + offset,
            d and d + offset,
            room,
            transposer,
        ]
        sizes = [
            *a_strides,
            b_stride,
            c_stride,
            d_stride,
            rows,
            depth,
            count,
            width - column,
            strip_depth,
            reading,
        ]
        # Fetching ahead is spread over the tiles, so a single one gains nothing from it.
        is_far_b = factors.b_bytes > LARGE_BYTES and rows > product.tile_heights(target, vectors)[0]
        fetches = (
            product.NEXT_STRIP
            if is_far_b
            else product.NEXT_ROWS
            if factors.streams_a and not column
            else None
        )
        yield (product.product, vectors, fetches), addresses + sizes


def _sparse_calls(target: Target, factors: Factors) -> Iterator[Call]:
    a, b, c, a_strides, b_stride, c_stride, rows, depth, width, *_ = factors
    for first, vectors, count in panels(target, width, sparse.widest_panel(target)):
        for panel in range(count):
            offset = (first + panel * vectors * target.lanes) * target.itemsize
            arguments = [a, b + offset, c + offset, max(a_strides), b_stride, c_stride, rows, depth]
            yield (sparse.sparse_product, vectors, a_strides[1] != 1), arguments


def panels(target: Target, width: int, widest: int) -> list[tuple[int, int, int]]:
    """Cut `width` into panels of nearly equal size: (first column, vectors in each, how many)."""
    count = -(-target.vectors(width) // widest)
    vectors, wider = divmod(target.vectors(width), count)
    kinds = [(0, vectors + 1, wider), (wider * (vectors + 1) * target.lanes, vectors, count - wider)]
    return [kind for kind in kinds if kind[2]]


def even_size(total: int, most: int, unit: int) -> int:
    """The size, in whole units, that cuts `total` into the fewest nearly equal pieces of at most `most`."""
    units = -(-total // unit)
    pieces = -(-units // max(most // unit, 1))
    return -(-units // pieces) * unit
