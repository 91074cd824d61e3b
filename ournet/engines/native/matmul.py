"""Lowers matrix products and sums over rows, and chooses which of a product's loops threads share."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ournet.engines.native import tuning
from ournet.engines.native.builder import Builder
from ournet.engines.native.operations import Nest, first_batch_axis
from ournet.engines.native.views import SCATTERED, WHOLE, Buffer, Domain, Layout, View
from ournet.support.arrays import Array, Shape

ROWS, DEPTH, COLUMNS = -3, -2, -1  # a product's last three loops


class Product(NamedTuple):
    density: float  # as in `Factors`
    is_finite: bool  # the right factor, for certain


def turned(matrix: View) -> View:
    count = len(matrix.shape)
    return matrix.transposed((*range(count - 2), count - 1, count - 2))


class Products:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.sparse: dict[Buffer, tuple[View, View, Array]] = {}  # loaded data, the same less a row, that row
        self.densities: dict[Buffer, float] = {}  # the share of values that are not zero, where it is small
        self._transposes: dict[Any, View] = {}

    def matmul(self, a: View, b: View, shape: Shape, uses: int = 1) -> View:
        """`uses` is the number of products that `b` meets."""
        builder, (rows, depth), columns = self.builder, a.shape[-2:], b.shape[-1]
        if len(b.shape) == 2 < len(a.shape) and (flat := a.reshaped((math.prod(shape[:-1]), depth))):
            return builder.reshape(self.matmul(flat, b, (flat.shape[0], columns), uses), shape)
        a, b = a.broadcast((*shape[:-1], depth)), b.broadcast((*shape[:-2], depth, columns))
        if rows > 1 and not a.strides[-2]:  # such as a recurrent layer's first state
            first = a.seen_as((*a.shape[:-2], 1, depth), a.strides)
            return self.matmul(first, b, (*shape[:-2], 1, columns), uses).broadcast(shape)
        if depth == 1:  # a column times a row, which fuses with its neighbours
            return builder.map("multiply", (a, b), shape, a.dtype)
        last, a_axis, b_axis = len(shape) - 1, a.layout.batch_axis(), b.layout.batch_axis()
        sums_rows = a_axis == last or b_axis == last - 1
        if columns == 1 and not (sums_rows and len(shape) == 2):  # a column would waste all lanes but one
            return builder.reduce("sum", builder.map("multiply", (a, turned(b)), a.shape, a.dtype), last)
        if (columns == 1 < rows) or (b_axis == last and a_axis is None):
            return turned(self.matmul(turned(b), turned(a), (*shape[:-2], columns, rows)))
        if len(shape) > 2:
            axes = (axis for axis in (a_axis, b_axis) if axis is not None and axis < last - 1)
            axis = next(axes, a_axis if a_axis == last - 1 else None)
            result = builder.empty(shape, a.dtype, axis, WHOLE)
            return self._product(a, self._right(b, 1), result, axis or 0, result.layout.domain)
        if a.buffer in self.sparse and (found := self._with_sparse(a, b, shape)):
            return found
        return self._matrices(a, self._right(b, uses), shape, sums_rows, uses)

    def _matrices(self, a: View, b: View, shape: Shape, sums_rows: bool, uses: int) -> View:
        builder, (rows, columns), depth = self.builder, shape, a.shape[1]
        if sums_rows and (
            builder.replicated or depth * (rows + columns) >= tuning.PARTIAL_RATIO * rows * columns
        ):
            return self._partial(a, b, shape, builder.batch)
        is_large = depth * columns >= max(tuning.LARGE_MATRIX, rows * (depth + columns))
        if (
            is_large
            and uses < tuning.MANY_USES
            and b.buffer.kind == "variable"
            and builder.tasks > 1
            and not builder.replicated
        ):
            if b.layout.split_axis() == 0 and depth == b.layout.domain.extent:
                return self._partial(a, b, shape, b.layout.domain)
            if b.layout.split_axis() == 1 and columns == b.layout.domain.extent:
                result = self._product(
                    a, b, builder.empty(shape, a.dtype, None, SCATTERED), COLUMNS, b.layout.domain
                )
                return View(result.buffer, result.source, 0, self._layout(a, shape), a.dtype)
        result = builder.new(self._layout(a, shape), a.dtype)
        return self._product(a, b, result, ROWS, result.layout.domain)

    def _layout(self, a: View, shape: Shape) -> Layout:
        """A product's rows are the batch's if those of its left factor are."""
        batch_axis = 0 if a.layout.batch_axis() == 0 else None
        return self.builder.geometry.layout(shape, a.dtype.itemsize, batch_axis, None, True)

    def _right(self, b: View, uses: int) -> View:
        """A right factor is read along its rows, or transposed strip by strip, or once for all uses."""
        builder, itemsize = self.builder, b.dtype.itemsize
        if b.strides[-2] != itemsize or b.strides[-1] == itemsize or b.shape[-1] == 1:
            return builder.in_rows(b)
        if uses < tuning.MANY_USES or b.layout.domain.batched:
            return b
        key = b.buffer, b.offset, b.layout
        if key not in self._transposes:
            unit = builder.unit(WHOLE)
            result = builder.empty((-(-b.shape[0] // unit) * unit, b.shape[1]), b.dtype, None, WHOLE)
            nest = Nest.over(b.shape, 0, WHOLE, (b.layout, result.layout), (b.strides, result.strides))
            self._transposes[key] = builder.add("transpose", (b,), result, nest).seen_as(
                b.shape, result.strides
            )
        return self._transposes[key]

    def _product(self, a: View, b: View, result: View, axis: int, domain: Domain, *addend: View) -> View:
        a = self.builder.plain(a) if a.buffer.kind in ("constant", "coefficient") else a
        sizes = (*a.shape, b.shape[-1])
        results = ((*view.strides[:-1], 0, view.strides[-1]) for view in (*addend, result))
        strides = ((*a.strides, 0), (*b.strides[:-2], 0, *b.strides[-2:]), *results)
        nest = Nest.over(
            sizes, axis % len(sizes), domain, [view.layout for view in (a, b, *addend, result)], strides
        )
        # A skipped zero would hide an infinity. Weights have none, and a gradient's shows in others too.
        is_finite = b.buffer.kind == "variable"
        is_gradient = len(b.shape) == 2 and b.layout.batch_axis() == 0
        density = self.densities.get(a.buffer, 1) if is_finite or is_gradient else 1
        return self.builder.add("product", (a, b, *addend), result, nest, Product(density, is_finite))

    def _partial(self, a: View, b: View, shape: Shape, domain: Domain) -> View:
        """Each shard sums over its own part of the depth. Their results are added in order."""
        builder = self.builder
        layout = builder.geometry.layout(shape, a.dtype.itemsize, None, SCATTERED, True)
        partial = self._product(a, b, builder.new(layout, a.dtype, "partial"), DEPTH, domain)
        parts = [
            View(
                Buffer("part", detail=(partial.buffer, shard)),
                partial.source,
                0,
                self._layout(a, shape),
                a.dtype,
            )
            for shard in range(len(builder.shards(domain)))
        ]
        total = parts[0] if len(parts) > 1 else builder.map("copy", (parts[0],), shape, a.dtype)
        for part in parts[1:]:
            total = builder.map("add", (total, part), shape, a.dtype)
        return total

    def plus(self, view: View, other: View) -> View | None:
        """`view` + `other`, if `view` is a product that can start from `other` in place of zero."""
        product = view.source
        if product is None or product.kind != "product" or len(product.inputs) > 2:
            return None
        output, nest = product.output, product.nest
        whole = output.reshaped(view.shape) if math.prod(view.shape) == math.prod(output.shape) else None
        addend = other.broadcast(view.shape).reshaped(output.shape) if whole else None
        if not whole or not addend or len(nest.sizes) > 3 or nest.axis != 0:
            return None
        is_whole = whole.broadcast(view.shape).strides == view.broadcast(view.shape).strides
        if not is_whole or addend.strides[-1] != view.dtype.itemsize or nest.sizes[0] < tuning.MIN_SHARD_ROWS:
            return None
        if addend.layout.domain.batched and not nest.domain.batched:
            return None
        result = self.builder.new(output.layout, output.dtype)
        a, b = product.inputs
        return self._product(a, b, result, ROWS, nest.domain, addend).reshaped(view.shape)

    def total(self, view: View, axes: tuple[int, ...]) -> View:
        """A sum that crosses threads' rows is a row of ones times a matrix."""
        builder, split = self.builder, view.layout.split_axis()
        kept = tuple(1 if axis in axes else size for axis, size in enumerate(view.shape))
        if split in axes and view.dtype.kind == "f" and any(view.strides[axis] for axis in axes):
            order = [split, *(axis for axis, size in enumerate(view.shape) if size > 1 and axis != split)]
            count = 1
            while count < len(order) - 1 and order[count] in axes:
                count += 1
            rows, rest = math.prod(view.shape[axis] for axis in order[:count]), order[count:]
            shape = tuple(size if axis in rest else 1 for axis, size in enumerate(view.shape))
            moved = view.transposed((split, *(axis for axis in range(len(shape)) if axis != split)))
            matrix = builder.in_rows(builder.reshape(moved, (rows, math.prod(shape))))
            view = builder.reshape(self._column_sums(matrix), shape)
        for axis in axes[::-1]:
            view = builder.reduce("sum", view, axis)
        return builder.reshape(view, kept)

    def _column_sums(self, matrix: View) -> View:
        (rows, columns), builder = matrix.shape, self.builder
        ones = builder.constant(np.ones(1, matrix.dtype)).broadcast((1, rows))
        if matrix.layout.split_axis() == 0:
            return self._partial(ones, matrix, (1, columns), matrix.layout.domain)
        return self._product(
            ones, matrix, builder.empty((1, columns), matrix.dtype, None, WHOLE, True), ROWS, WHOLE
        )

    def _with_sparse(self, a: View, b: View, shape: Shape) -> View | None:
        """xW = (x − c)W + cW, and xᵀδ = (x − c)ᵀδ + cᵀΣδ, for the row c that most of x equals."""
        builder, (dense, varying, row) = self.builder, self.sparse[a.buffer]
        if a.offset or b.strides[-1] != b.dtype.itemsize:
            return None
        if a.layout == dense.layout and b.buffer.kind == "variable":
            result = builder.empty(shape, a.dtype, 0)
            parts = self._product(varying, b, result, ROWS, builder.batch)
            constant = self.matmul(builder.constant(row[None]), b, (1, shape[1]))
        elif a.layout == turned(dense).layout and first_batch_axis([b.layout]) == 0:
            parts = self._partial(turned(varying), builder.plain(b) if b.offset else b, shape, builder.batch)
            constant = builder.map(
                "multiply", (builder.constant(row[:, None]), self.total(b, (0,))), shape, a.dtype
            )
        else:
            return None
        return builder.map("add", (parts, constant), shape, a.dtype)
