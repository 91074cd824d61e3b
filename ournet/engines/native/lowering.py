"""Turns a trace's nodes into operations on views."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from ournet.engines.native import tuning
from ournet.engines.native.builder import SCALAR, Builder
from ournet.engines.native.matmul import Products
from ournet.engines.native.memory import Stream
from ournet.engines.native.operations import Nest, Operation
from ournet.engines.native.sparsity import rectified
from ournet.engines.native.tables import Tables
from ournet.engines.native.views import WHOLE, Buffer, Layout, View, compact_strides
from ournet.engines.trace.graph import ELEMENTWISE, VIEWS, Node, Place
from ournet.support.arrays import Array, Shape


class Lowering(Builder):
    """Load or bind each input, `lower` the nodes, and then store or assign the results."""

    def __init__(self, *settings: Any) -> None:
        super().__init__(*settings)
        self.products = Products(self)
        self.ends: list[Operation] = []
        self._views: dict[Node, View] = {}
        self.tables = Tables(self.products, self._views)
        self._stacked: dict[Node, tuple[Node, int]] = {}  # a piece's stack, and its position there
        self._stacks: dict[Node, View] = {}  # those whose memory was set aside early
        self._rectified: set[Node] = set()
        self._readers: Counter[Node] = Counter()
        self._uses: Counter[tuple[Node, Shape]] = Counter()  # as a right factor, apart from views

    def variable(self, shape: Shape, addresses: tuple[int, ...]) -> View:
        layout = self.geometry.layout(shape, self.target.itemsize, None)
        return self.new(layout, self.target.dtype, "variable", addresses)

    def coefficient(self, address: int) -> View:
        return View(Buffer("coefficient", detail=address), None, 0, SCALAR, np.dtype(float))

    def load(
        self, stream: Stream, shape: Shape, action: str = "load", constant_row: Array | None = None
    ) -> View:
        """A batch of the stream's rows. If most values equal those of `constant_row`, products skip them."""
        flat = self._transfer(action, stream, shape[0])
        if constant_row is not None:
            varying = self._transfer("load_sparse", stream, shape[0], self.constant(constant_row))
            self.products.sparse[flat.buffer] = flat, varying, constant_row
            self.products.densities[varying.buffer] = tuning.SPARSE_INPUT_DENSITY
        return self.reshape(flat, shape)

    def _transfer(self, action: str, stream: Stream, rows: int, *inputs: View) -> View:
        result = self.empty((rows, stream.width), self.target.dtype, 0 if rows > 1 else None, WHOLE)
        strides = (*((0, 0) for _ in inputs), result.strides)
        nest = Nest.over(result.shape, 0, self.batch, [view.layout for view in (*inputs, result)], strides)
        return self.add("transfer", inputs, result, nest, (action, stream))

    def store(self, node: Node, stream: Stream) -> None:
        rows = math.prod(node.shape) // stream.width
        flat = self.in_rows(self.reshape(self._views[node], (rows, stream.width)))
        nothing, domain = flat.after(None), self.batch if rows > 1 else WHOLE
        nest = Nest.over(flat.shape, 0, domain, [flat.layout] * 2, (flat.strides,) * 2)
        self.ends.append(self.add("transfer", (flat,), nothing, nest, ("store", stream)).source)

    def assign(self, changes: list[tuple[View, Node]]) -> None:
        """Give variables their next values. The first copy keeps a swap from reading a new one."""
        values = [self.map("copy", (self._views[node],), node.shape, node.dtype) for _, node in changes]
        for (variable, _), value in zip(changes, values, strict=True):
            self.ends.append(self.copy(value, variable).source)

    @property
    def mixes_rows(self) -> bool:
        """Whether anything reads another of the batch's rows than its own, or draws by its place."""
        if any(view.buffer.kind == "position" for each in self.operations for view in each.inputs):
            return True
        reads = (pair for each in self.operations for pair in zip(each.inputs, each.nest.own, strict=False))
        sums = (each for each in self.operations if each.output.buffer.kind == "partial")
        return any(view.layout.domain.batched and not is_own for view, is_own in reads) or any(
            each.nest.domain.batched for each in sums
        )

    def lower(
        self, nodes: list[Node], results: list[Node], inputs: Mapping[Any, View], is_exact: bool = False
    ) -> None:
        """If `is_exact`, no product skips an activation's zeros, which could hide an infinity."""
        self._readers.update([*results, *(source for node in nodes for source in node.inputs)])
        self._uses.update(_origin(node.inputs[1]) for node in nodes if node.op == "matmul")
        stacks = (
            node for node in nodes if node.op == "stack" and math.prod(node.shape[node.detail + 1 :]) > 1
        )
        self._stacked = {piece: (stack, at) for stack in stacks for at, piece in enumerate(stack.inputs)}
        views, self._rectified = self._views, set() if is_exact else rectified(nodes)
        for node in nodes:
            if node.op == "input":
                views[node] = inputs[node.detail]
            else:
                lower = self._elementwise if node.op in ELEMENTWISE else getattr(self, f"_{node.op}")
                views[node] = lower(node, *[views[source] for source in node.inputs])

    def _elementwise(self, node: Node, *inputs: View) -> View:
        name = node.op
        if name == "add":
            for source, view, other in zip(node.inputs, inputs, inputs[::-1], strict=True):
                is_alone = source.shape == node.shape and self._is_lone_product(source)
                if is_alone and (total := self.products.plus(view, other)):
                    return total
        elif name in ("maximum", "minimum"):  # against a number, one instruction will do
            x, limit = inputs[::-1] if inputs[0].buffer.kind == "constant" else inputs
            if limit.buffer.kind == "constant" and not math.isnan(limit.buffer.detail):
                name, inputs = "at_least" if name == "maximum" else "at_most", (x, limit)
        return self.map(name, inputs, node.shape, node.dtype)

    def _is_lone_product(self, node: Node) -> bool:
        while node.op == "reshape" and self._readers[node] == 1:
            node = node.inputs[0]
        return node.op == "matmul" and self._readers[node] == 1

    def _constant(self, node: Node) -> View:
        return self.constant(node.detail)

    def _cast(self, node: Node, x: View) -> View:
        if x.buffer.kind == "coefficient" and x.dtype == float and node.dtype.kind == "f":
            return View(x.buffer, None, 0, x.layout, node.dtype)  # it is converted as it is read
        return self.map("cast", (x,), node.shape, node.dtype)

    def _uniform(self, node: Node, like: View, key: View) -> View:
        strides, axis = compact_strides(node.shape, 1), like.layout.batch_axis()
        domain, rows = (WHOLE, 0) if axis is None else (self.batch, node.shape[axis] // self.batch.extent)
        layout = Layout(node.shape, strides, domain, strides[axis] * rows if axis is not None else 0)
        positions = View(Buffer("position"), None, 0, layout, np.dtype(np.int64))
        return self.map(
            "uniform", (positions, key, self.constant(np.array(node.detail))), node.shape, node.dtype
        )

    def _broadcast(self, node: Node, x: View) -> View:
        return x.broadcast(node.shape)

    def _reshape(self, node: Node, x: View) -> View:
        (source,), shape = node.inputs, node.shape
        is_outer = source.op == "matmul" and source.inputs[1].shape == (1, *shape[-1:])
        if is_outer and self._readers[source] == 1:  # in its new shape, it fuses with what reads it
            column, row = (self._views[factor] for factor in source.inputs)
            return self.map("multiply", (self.reshape(column, (*shape[:-1], 1)), row), shape, node.dtype)
        return self.reshape(x, node.shape)

    def _transpose(self, node: Node, x: View) -> View:
        return x.transposed(node.detail)

    def _slice(self, node: Node, x: View) -> View:
        return x.sliced(node.detail)

    def _windows(self, node: Node, x: View) -> View:
        return x.seen_as(node.shape, (*x.strides, x.strides[node.detail[0]]))

    def _concatenate(self, node: Node, *pieces: View) -> View:
        axis, start, placed = node.detail, 0, []
        for piece in pieces:
            placed.append((_along(node.shape, axis, range(start, start := start + piece.shape[axis])), piece))
        if len(pieces) == 1:
            return pieces[0]
        return self.assemble(node.shape, placed, result=self._place_in_stack(node, placed))

    def _place_in_stack(self, node: Node, pieces: list[tuple[Place, View]]) -> View | None:
        """An array that will be stacked is put together where the stack holds it, which saves a copy."""
        stack, position = self._stacked.get(node, (None, 0))
        if stack is None or not stack.detail or self.batch_axis(node.shape, pieces) != 0:
            return None
        if stack not in self._stacks:
            self._stacks[stack] = self.empty(stack.shape, stack.dtype, 0, WHOLE)
        return self._stacks[stack].sliced(_along(stack.shape, stack.detail, position))

    def _stack(self, node: Node, *pieces: View) -> View:
        placed = [(_along(node.shape, node.detail, at), x) for at, x in enumerate(pieces)]
        return self.assemble(node.shape, placed, result=self._stacks.get(node))

    def _pad(self, node: Node, x: View) -> View:
        return self.assemble(node.shape, [(node.detail[0], x)], node.detail[1])

    def _add_slices(self, node: Node, *pieces: View) -> View:
        # Only the axes along which the pieces differ can show whether they meet.
        axes = [
            axis for axis, size in enumerate(node.shape) if any(at[axis] != range(size) for at in node.detail)
        ]
        hits = np.zeros([node.shape[axis] for axis in axes], np.intp)
        for place in node.detail:
            hits[np.ix_(*(np.atleast_1d(place[axis]) for axis in axes))] += 1
        fill = None if (hits == 1).all() else 0
        return self.assemble(node.shape, list(zip(node.detail, pieces, strict=True)), fill, hits.max() > 1)

    def _sum(self, node: Node, x: View) -> View:
        return self.products.total(x, node.detail)

    def _max(self, node: Node, x: View) -> View:
        for axis in node.detail[::-1]:
            x = self.reduce("max", x, axis)
        return x

    def _matmul(self, node: Node, a: View, b: View) -> View:
        if node.inputs[0] in self._rectified:
            self.products.densities[a.buffer] = tuning.RECTIFIED_DENSITY
        uses = self._uses[_origin(node.inputs[1])]
        return self.tables.reordered_product(node) or self.products.matmul(a, b, node.shape, uses)

    def _take(self, node: Node, table: View, indices: View) -> View:
        return self.tables.take(table, indices, node.shape)

    def _add_at(self, node: Node, table: View, indices: View, values: View) -> View:
        return self.tables.reordered_add_at(node) or self.tables.add_at(table, indices, values)


def _along(shape: Shape, axis: int, part: int | range) -> Place:
    return (*map(range, shape[:axis]), part, *map(range, shape[axis + 1 :]))


def _origin(node: Node) -> tuple[Node, Shape]:
    shape = node.shape
    while node.op in VIEWS:
        node = node.inputs[0]
    return node, shape
