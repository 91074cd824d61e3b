"""Lowers looking up a table's rows, and its adjoint.

A lookup is the product OT of one-hot rows and the table. Where a batch has many more indices than the table
has rows, as with characters, the products beside a lookup cost less in another order.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from ournet.engines.native import tuning
from ournet.engines.native.matmul import Products, turned
from ournet.engines.native.operations import Nest
from ournet.engines.native.views import WHOLE, View
from ournet.engines.trace.graph import Node
from ournet.support.arrays import Shape


class Tables:
    def __init__(self, products: Products, views: Mapping[Node, View]) -> None:
        self.builder, self.products, self.views = products.builder, products, views
        self._totals: dict[tuple[Node, Node, int], View] = {}

    def take(self, table: View, indices: View, shape: Shape) -> View:
        builder, table, indices = self.builder, self._as_table(table), self._as_grid(indices)
        batch_axis = 0 if indices.layout.batch_axis() == 0 else None
        result = builder.empty((*indices.shape, table.shape[1]), table.dtype, batch_axis, WHOLE, True)
        layouts, strides = (
            (table.layout, indices.layout, result.layout),
            ((0, 0, 0), (*indices.strides, 0), result.strides),
        )
        nest = Nest.over(result.shape, 0, result.layout.domain, layouts, strides)
        return builder.reshape(builder.add("take", (table, indices), result, nest), shape)

    def add_at(self, table: View, indices: View, values: View) -> View:
        """Each thread goes through all the indices, and adds to its own rows of the table."""
        builder, shape, indices = self.builder, table.shape, self._as_grid(indices)
        table = builder.reshape(table, (shape[0], math.prod(shape[1:])))
        values = builder.in_rows(builder.reshape(values, (*indices.shape, table.shape[1])))
        result = builder.empty(table.shape, table.dtype, None, None if table.shape[1] > 1 else WHOLE, True)
        start = builder.copy(table, result)
        layouts = [view.layout for view in (start, indices, values, result)]
        strides = result.strides, (0, 0), (0, 0), result.strides
        nest = Nest.over(table.shape, 0, result.layout.domain, layouts, strides)
        return builder.reshape(builder.add("add_at", (start, indices, values), result, nest), shape)

    def reordered_product(self, node: Node) -> View | None:
        """(OT)W = O(TW), and (OT)ᵀδ = Tᵀ(Oᵀδ)."""
        left, right = node.inputs
        is_turned = left.op == "transpose" and left.detail == (1, 0)
        lookup = _same_rows(left.inputs[0] if is_turned else left)
        if lookup.op != "take" or len(node.shape) != 2 or not _is_small(*lookup.inputs):
            return None
        table, indices = lookup.inputs
        if not is_turned:
            shape = table.shape[0], node.shape[1]
            product = self.products.matmul(self.views[table], self.views[right], shape)
            return self.take(product, self.views[indices], node.shape)
        # Only weights are sure to be finite. NaN in a row that nothing looks up would spoil the sum.
        if table.op != "input":
            return None
        totals = self._total_by_index(indices, right, table.shape[0])
        return self.products.matmul(turned(self.views[table]), totals, node.shape)

    def reordered_add_at(self, node: Node) -> View | None:
        """T + Oᵀ(δW) = T + (Oᵀδ)W."""
        table, indices, values = node.inputs
        product = _same_rows(values)
        if product.op != "matmul" or len(product.shape) != 2 or not _is_small(table, indices):
            return None
        totals = self._total_by_index(indices, product.inputs[0], table.shape[0])
        added = self.products.matmul(totals, self.views[product.inputs[1]], node.shape)
        return self.builder.map("add", (self.views[table], added), node.shape, node.dtype)

    def _total_by_index(self, indices: Node, delta: Node, count: int) -> View:
        """Oᵀδ"""
        if (key := (indices, delta, count)) not in self._totals:
            identity = self.builder.constant(np.eye(count, dtype=delta.dtype))
            one_hot = self.take(identity, self.views[indices], (delta.shape[0], count))
            self.products.densities[one_hot.buffer] = 1 / count
            self._totals[key] = self.products.matmul(
                turned(one_hot), self.views[delta], (count, delta.shape[1])
            )
        return self._totals[key]

    def _as_table(self, view: View) -> View:
        return self.builder.in_rows(self.builder.reshape(view, (view.shape[0], math.prod(view.shape[1:]))))

    def _as_grid(self, indices: View) -> View:
        rows = indices.shape[0] if indices.shape else 1
        grid = self.builder.reshape(indices, (rows, math.prod(indices.shape) // rows))
        return self.builder.plain(grid) if grid.buffer.kind == "constant" else grid


def _same_rows(node: Node) -> Node:
    while node.op == "reshape" and node.shape[-1:] == node.inputs[0].shape[-1:]:
        node = node.inputs[0]
    return node


def _is_small(table: Node, indices: Node) -> bool:
    most = min(math.prod(indices.shape) // tuning.INDICES_PER_TABLE_ROW, tuning.SMALL_TABLE_ROWS)
    return len(table.shape) == 2 and table.shape[0] <= most
