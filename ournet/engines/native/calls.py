"""Turns one pass over one block into calls of kernels."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ournet.engines.native.graph import Node
from ournet.engines.native.jit import Call
from ournet.engines.native.kernels import copies
from ournet.engines.native.kernels.fused import REDUCTIONS, Formula, fused
from ournet.engines.native.memory import Memory
from ournet.engines.native.products import Factors, product_calls
from ournet.engines.native.rearranging import plan_moves
from ournet.engines.native.schedule import Schedule, loop_shape
from ournet.engines.native.target import Target


class Block(NamedTuple):
    """A range of a group's domain, and where its values lie."""

    start: int
    stop: int
    is_first: bool  # in its shard
    whole: Callable[[Node], int]  # a node's address; for a partial result, this shard's
    own: Callable[[Node], int]  # the address of this block's rows of a node
    room: int  # for a strip of a product

    @property
    def size(self) -> int:
        return self.stop - self.start


def real_bits(value: float) -> int:
    return struct.unpack("q", struct.pack("d", value))[0]


class CallWriter:
    def __init__(self, target: Target, memory: Memory, schedule: Schedule) -> None:
        self.target, self.memory, self.schedule = target, memory, schedule
        self.one = memory.matrix(1, 1)
        self.one.values[:] = 1
        self._formulas: dict[Node, tuple[Formula, list[Node], list[Node]]] = {}

    def calls(self, nodes: list[Node], block: Block) -> Iterator[Call]:
        node = nodes[-1]
        if loop_shape(node):
            return self._fused(nodes, block)
        if node.op == "move":
            return self._move(node, block)
        if node.op in ("load", "load_sparse", "load_checked", "store"):
            return self._transfer(node, block)
        return product_calls(self.target, self._factors(node, block), block.room)

    def _fused(self, nodes: list[Node], block: Block) -> Iterator[Call]:
        last = nodes[-1]
        if last not in self._formulas:
            self._formulas[last] = self._formula(nodes)
        formula, operands, results = self._formulas[last]
        _, width = loop_shape(last) or (0, 0)
        arguments = [block.size * last.inner, width, self.target.stride(width), block.start * last.inner]
        for node, (kind, _) in zip(operands, formula.operands, strict=True):
            if kind == "constant":
                arguments.append(real_bits(node.detail))
            else:
                arguments.append(block.own(node) if kind in ("full", "column") else block.whole(node))
        yield (fused, formula), arguments + [block.own(node) for node in results]

    def _formula(self, nodes: list[Node]) -> tuple[Formula, list[Node], list[Node]]:
        last, inside = nodes[-1], set(nodes)
        _, width = loop_shape(last) or (0, 0)
        # Each use of a constant is an operand of its own, so the code does not depend on which are equal.
        uses = [
            [(source, node if source.op == "constant" else None) for source in node.inputs] for node in nodes
        ]
        operands = list(dict.fromkeys(use for inputs in uses for use in inputs if use[0] not in inside))
        numbers = {use: number for number, use in enumerate([*operands, *((node, None) for node in nodes)])}

        def kind(node: Node) -> str:
            if node.op in ("constant", "coefficient"):
                return node.op
            if (node.rows, node.batched) == (last.rows, last.batched):
                return "full" if node.width == width else "column"
            return "row" if node.width == width else "scalar"

        results = [node for node in nodes if self.schedule.is_stored(node)]
        formula = Formula(
            tuple((kind(node), node.boolean) for node, _ in operands),
            tuple(
                ("copy" if node.op == "assign" else node.op, tuple(numbers[use] for use in inputs))
                for node, inputs in zip(nodes, uses, strict=True)
            ),
            tuple(numbers[node, None] for node in results),
            width <= self.target.lanes,
            self.target.span(width) if any(node.op in REDUCTIONS for node in nodes) else 0,
        )
        return formula, [node for node, _ in operands], results

    def _factors(self, node: Node, block: Block) -> Factors:
        """The part of a product that falls in the block."""
        target, left, right = self.target, node.inputs[0], node.inputs[-1]
        a_stride, b_stride, c_stride = (target.stride(matrix.width) for matrix in (left, right, node))
        skip = block.start * target.itemsize  # the block as a range of columns
        rows, depth, width = block.size * node.inner, left.width, node.width
        a_strides, transposed, adds = (a_stride, 1), False, False
        match node.op:
            case "product":
                a, b, c, transposed = block.own(left), block.whole(right), block.own(node), node.detail
            case "partial_product":
                a, b, c = block.whole(left) + skip, block.own(right), block.whole(node)
                rows, depth, adds = left.rows, block.size, not block.is_first
            case "column_product":
                a, b, c = block.whole(left), block.own(right), block.whole(node) + skip
                rows, width, transposed = left.rows, block.size, True
            case "outer_product":
                a, b, c = block.whole(left) + skip, block.whole(right), block.own(node)
                a_strides, depth = (1, a_stride), right.rows
            case _:
                a, b, c = block.own(left), block.own(right), block.whole(node)
                rows, depth = node.rows, block.size * right.inner
                a_strides, adds = (1, a_stride), not block.is_first
        if len(node.inputs) == 1:  # column sums are a row of ones times the matrix
            a, a_strides = self.one.address, (0, 0)
        # The right factor of a partial outer product is the block's own, and so is in cache.
        b_bytes = 0 if node.op == "partial_outer_product" else right.rows * b_stride * target.itemsize
        sizes, is_sparse = (rows, depth, width), left.op == "load_sparse"
        return Factors(a, b, c, a_strides, b_stride, c_stride, *sizes, transposed, adds, is_sparse, b_bytes)

    def _transfer(self, node: Node, block: Block) -> Iterator[Call]:
        buffer = node.inputs[0] if node.op == "store" else node
        constants = block.whole(node.inputs[0]) if node.op == "load_sparse" else 0
        sizes = [self.target.stride(node.width), block.size, node.width, block.start]
        exact = node.width if node.width <= self.target.lanes else 0
        yield (copies.transfer, node.op, exact), [node.detail.address, block.own(buffer), constants, *sizes]

    def _move(self, node: Node, block: Block) -> Iterator[Call]:
        layouts = tuple((source.inner, source.width) for source in node.inputs)
        moves = plan_moves(self.target, node.detail, (node.inner, node.width), layouts)
        image = node.inner * self.target.stride(node.width)
        if moves.fills:
            yield (copies.fill,), [block.own(node), block.size * image, real_bits(node.detail.fill)]
        for position, length, table in moves.tables:
            source = node.inputs[position]
            strides = [image, source.inner * self.target.stride(source.width)]
            addresses = [block.own(node), block.own(source), self.memory.keep(table)]
            yield (copies.move, length, moves.adds), [*addresses, *strides, block.size, len(table)]
