"""What tracing yields: operations on matrices, and how each can be shared among threads.

Every array is a matrix: its last axis gives the width, and the others the rows. A matrix's `domain` is what
its rows are counted in: the batch's rows, or its own. An operation is cut up along the domain that is its
`split`.

A column wastes all lanes of a vector but one. So a kernel with one output is kept as a row, and whatever can
be done to that row in place of the column is.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ournet.engines.native.kernels.vector_math import BOOLEAN, OPERATIONS
from ournet.engines.native.target import Target
from ournet.support.arrays import Array

ELEMENTWISE = {*OPERATIONS, "uniform", "assign"}
SOURCES = {"constant", "coefficient", "array", "variable"}  # there before the step begins

TURNED = "turned"  # the detail of an outer product that only stands a row on end

MIN_SHARD_ROWS = 4
# Threads share out a kernel's rows, not the batch's, if it has this many values, and more than the batch's
# input and output together.
LARGE_KERNEL = 2**14
# Threads sum a gradient over their own rows if the factors are this many times larger than the result.
PARTIAL_RATIO = 1.5


class Domain(NamedTuple):
    batched: bool
    extent: int


@dataclass(eq=False, slots=True)
class Node:
    """A matrix and the operation that makes it. Beside the element-wise ones and the sources, these are:

    load, store                rows of a stream; so are load_sparse and load_checked
    row_sum, row_max           along each row
    product                    A B or A Bᵀ, by the rows of A
    outer_product              Aᵀ B, by the rows of the result; without A, B's column sums
    partial_outer_product      the same by the rows of B: one partial result for each shard
    partial_product            A B by the rows of B, likewise
    column_product             A Bᵀ by the rows of B, which are the result's columns
    part                       one shard's partial result
    move                       values rearranged within each of the batch's rows
    """

    op: str
    inputs: tuple[Node, ...]
    rows: int
    width: int
    batched: bool
    domain: Domain
    detail: Any = None

    @property
    def boolean(self) -> bool:
        return self.op in BOOLEAN or (self.is_turned and self.inputs[0].boolean)

    @property
    def is_turned(self) -> bool:
        return self.detail is TURNED

    @property
    def inner(self) -> int:
        """How many of the matrix's rows one step along the domain covers."""
        return self.rows // self.domain.extent

    @property
    def writes_own_rows(self) -> bool:
        return self.op not in ("partial_outer_product", "partial_product", "column_product")

    @property
    def split(self) -> Domain:
        return self.domain if self.writes_own_rows else self.inputs[-1].domain

    def reads_own_rows(self, position: int) -> bool:
        """Whether a range of the split needs only the same range of that input."""
        source = self.inputs[position]
        if source.domain != self.split or not source.writes_own_rows:
            return False
        if self.op == "product":
            return position == 0
        if self.op in ("partial_product", "column_product"):
            return position == 1
        return self.op != "outer_product"


class Graph:
    """Nodes in the order of their making. Asking twice for the same operation gives the same node.

    If `replicated`, tasks share out only the batch: each does all other work, on its own copy of the
    variables.
    """

    def __init__(self, target: Target, batch_size: int, tasks: int, replicated: bool = False) -> None:
        self.target, self.batch_size, self.tasks, self.replicated = target, batch_size, tasks, replicated
        self.nodes: list[Node] = []
        self.sparse: dict[Node, Array] = {}  # loaded data that is mostly one constant row, and that row
        self._known: dict[Hashable, Node] = {}

    def add(
        self, op: str, inputs: tuple[Node, ...], rows: int, width: int, batched: bool, detail: Any = None
    ) -> Node:
        if op in OPERATIONS and width == 1 and {node.is_turned for node in inputs if node.rows > 1} == {True}:
            return self.column(self.add(op, tuple(map(self.row, inputs)), 1, rows, False))
        identity = detail.tobytes() if isinstance(detail, np.ndarray) else detail
        key = op, inputs, rows, width, batched, identity
        if key not in self._known:
            domain = Domain(batched, self.batch_size if batched else rows)
            self._known[key] = node = Node(op, inputs, rows, width, batched, domain, detail)
            self.nodes.append(node)
        return self._known[key]

    def like(self, model: Node, op: str, *inputs: Node, detail: Any = None) -> Node:
        return self.add(op, inputs, model.rows, model.width, model.batched, detail)

    def constant(self, value: float) -> Node:
        return self.add("constant", (), 1, 1, False, float(value))

    def array(self, matrix: Array) -> Node:
        return self.add(
            "array", (), matrix.shape[0], matrix.shape[1], False, matrix.astype(self.target.dtype)
        )

    def column(self, row: Node) -> Node:
        """The transpose of an unbatched row. It costs nothing unless something needs it as a column."""
        return self.add("outer_product", (row, self._one(False)), row.width, 1, False, TURNED)

    def row(self, column: Node) -> Node:
        if column.is_turned:
            return column.inputs[0]
        if column.rows == 1:
            return column
        return self.add("product", (self._one(False), column), 1, column.rows, False, True)

    def _one(self, batched: bool) -> Node:
        return self.add("copy", (self.constant(1),), 1, 1, batched)

    def shards(self, domain: Domain) -> list[tuple[int, int]]:
        """The ranges of a domain that go to different tasks."""
        if self.is_replicated(domain):
            return [(0, domain.extent)]
        unit = self.unit(domain)
        count = max(min(self.tasks, domain.extent // (MIN_SHARD_ROWS if domain.batched else unit)), 1)
        cuts = [round(domain.extent * shard / count / unit) * unit for shard in range(count)]
        return [(start, stop) for start, stop in pairwise([*cuts, domain.extent]) if start < stop]

    def is_replicated(self, domain: Domain) -> bool:
        return self.replicated and not domain.batched

    def unit(self, domain: Domain) -> int:
        """A kernel's rows are cut at whole vectors, since they are columns of its transpose."""
        return 1 if domain.batched else self.target.lanes

    def product(self, left: Node, right: Node, transposed: bool) -> Node:
        shape = left.rows, right.rows if transposed else right.width, left.batched
        if left in self.sparse and not transposed:
            # x W = (x − c) W + c W
            constant = self.product(self.array(self.sparse[left][None]), right, False)
            varying = self.add("product", (self._sparse(left), right), *shape, False)
            return self.like(varying, "add", varying, constant)
        if left.width == 1:  # a column times a row, which fuses with its neighbours, as does the next
            return self.add("multiply", (left, self.row(right) if transposed else right), *shape)
        if right.is_turned:
            return self.add("row_sum", (self.like(left, "multiply", left, self.row(right)),), *shape)
        size = right.rows * right.width
        if size < max(LARGE_KERNEL, left.rows * (right.rows + right.width)):
            return self.add("product", (left, right), *shape, transposed)
        if transposed:
            return self.add("column_product", (left, right), *shape)
        return self._total(self.add("partial_product", (left, right), *shape))

    def outer_product(self, left: Node | None, right: Node) -> Node:
        """leftᵀ right, or without `left`, the sum of the rows of `right`."""
        if left is None and right.rows == 1 and not right.batched:
            return right
        if left is None and right.is_turned:
            return self.add("row_sum", (self.row(right),), 1, 1, False)
        if left in self.sparse:
            # xᵀ δ = (x − c)ᵀ δ + cᵀ Σδ
            inputs, shape = (self._sparse(left), right), (left.width, right.width, False)
            varying = self._total(self.add("partial_outer_product", inputs, *shape))
            column, total = self.array(self.sparse[left][:, None]), self.outer_product(None, right)
            return self.like(varying, "add", varying, self.like(varying, "multiply", column, total))
        if left is not None and right.width == 1 and left.width > 1:
            return self.column(self.outer_product(right, left))
        if left is not None and right.rows == 1 and right.width > 1:
            # For one row it is a column times a row, which fuses with whatever uses it.
            column = self.add("outer_product", (left, self._one(right.batched)), left.width, 1, False)
            return self.add("multiply", (column, right), left.width, right.width, False)
        rows = 1 if left is None else left.width
        factors = (right,) if left is None else (left, right)
        if not self.replicated and right.rows * (rows + right.width) < PARTIAL_RATIO * rows * right.width:
            return self.add("outer_product", factors, rows, right.width, False)
        return self._total(self.add("partial_outer_product", factors, rows, right.width, False))

    def _sparse(self, data: Node) -> Node:
        return self.like(data, "load_sparse", self.array(self.sparse[data][None]), detail=data.detail)

    def _total(self, partial: Node) -> Node:
        """Shards are summed in order, whichever thread made them."""
        total = self.like(partial, "part", partial, detail=0)
        for shard in range(1, len(self.shards(partial.split))):
            total = self.like(partial, "add", total, self.like(partial, "part", partial, detail=shard))
        return total
