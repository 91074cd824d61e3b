"""Turns one pass over one block into calls of routines."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ournet.engines.native import tuning
from ournet.engines.native.formulas import Plan, Reference, bits, outline, plan
from ournet.engines.native.jit import Call, for_values
from ournet.engines.native.operations import Operation
from ournet.engines.native.products import Factors, product_calls, stacked_calls
from ournet.engines.native.routines import copies, transposing
from ournet.engines.native.routines.fused import fused
from ournet.engines.native.schedule import Pass
from ournet.engines.native.target import CACHE_LINE, Target
from ournet.engines.native.views import View


class Block(NamedTuple):
    """A range of a group's domain, and where its values lie."""

    start: int
    stop: int
    is_first: bool  # in its shard
    address: Callable[
        [View, int], int
    ]  # of this block's part of a view that moves on by so many bytes a step
    room: int  # for a strip of a product. A cache line before it, a load notes where its rows ended

    def addresses(self, operation: Operation) -> list[int]:
        return list(map(self.address, (*operation.inputs, operation.output), operation.nest.steps))

    def sizes(self, operation: Operation) -> list[int]:
        nest = operation.nest
        sizes = list(nest.sizes)
        sizes[nest.axis] = sizes[nest.axis] // nest.domain.extent * (self.stop - self.start)
        return sizes


class CallWriter:
    def __init__(self, target: Target, is_exact: bool, fault: int) -> None:
        self.target, self.fault = target, fault
        self._described: dict[Pass, tuple[Plan, list[Reference]]] = {}
        self._plan = cache(partial(plan, target, is_exact))

    def calls(self, run: Pass, block: Block) -> Iterable[Call]:
        if run.loops is not None:
            return self._fused(run, block)
        (operation,) = run.operations
        if operation.kind == "join":
            return ()
        itemsize = self.target.size_of(operation.output.dtype)
        target = self.target if itemsize == self.target.itemsize else self.target.with_type(f"f{itemsize}")
        calls = getattr(self, f"_{operation.kind}")(operation, block, target)
        if target is self.target:
            return calls
        return [((for_values, itemsize, *what), tuple(args)) for what, args in calls]

    def _fused(self, run: Pass, block: Block) -> list[Call]:
        if run not in self._described:
            described, references = outline(run)
            self._described[run] = self._plan(described), references
        (formula, (first, *sizes), strides), references = self._described[run]
        first = first // run.operations[0].nest.domain.extent * (block.stop - block.start)
        places = [
            bits(view.buffer.detail, view.dtype)
            if view.buffer.kind == "constant"
            else block.address(view, step)
            for view, step in references
        ]
        return [((fused, formula), [first, *sizes, *strides, *places])]

    def _product(self, operation: Operation, block: Block, target: Target) -> Iterable[Call]:
        nest, itemsize = operation.nest, target.itemsize
        a, b, *addend, c = block.addresses(operation)
        *stacks, rows, depth, width = block.sizes(operation)
        a_strides, b_strides, *d_strides, c_strides = (
            [stride // itemsize for stride in each[-3:]] for each in nest.strides
        )
        transposed = nest.sizes[-1] > 1 and b_strides[2] != 1
        b_stride, is_partial = b_strides[2 if transposed else 1], operation.output.buffer.kind == "partial"
        d, d_stride = (
            (addend[0], d_strides[0][0])
            if addend
            else (c * (is_partial and not block.is_first), c_strides[0])
        )
        # What the block itself made is in cache.
        b_bytes = (
            0
            if nest.own[1] and operation.inputs[1].source
            else nest.sizes[-1 if transposed else -2] * b_stride * itemsize
        )
        factors = Factors(
            a, b, c, (a_strides[0], a_strides[1]), b_stride, c_strides[0], rows, depth, width, transposed,
            d, d_stride, operation.detail.is_finite, operation.detail.density, b_bytes,
            _follows_long_load(operation),
        )  # fmt: skip
        if not stacks:
            return product_calls(target, factors, block.room)
        indices = np.indices(stacks).reshape(len(stacks), -1).T
        shifts = indices @ np.array([each[:-3] for each in nest.strides]).T
        return stacked_calls(target, factors, block.room, shifts)

    def _transfer(self, operation: Operation, block: Block, target: Target) -> Iterable[Call]:
        (action, stream), (rows, width) = operation.detail, block.sizes(operation)
        *inputs, buffer = block.addresses(operation)
        constants, stride = (
            inputs[0] if action == "load_sparse" else 0,
            operation.output.strides[0] // target.itemsize,
        )
        routine = copies.transfer, action, width if width <= target.lanes else 0
        yield (
            routine,
            [stream.address, buffer, constants, block.room - CACHE_LINE, stride, rows, width, block.start],
        )

    def _transpose(self, operation: Operation, block: Block, target: Target) -> Iterable[Call]:
        (source,), result = operation.inputs, operation.output
        strides = source.strides[1] // target.itemsize, result.strides[0] // target.itemsize
        yield (transposing.transpose,), [*block.addresses(operation), *strides, *source.shape[::-1]]

    def _take(self, operation: Operation, block: Block, target: Target) -> Iterable[Call]:
        (table, indices), (*grid, width) = operation.inputs, block.sizes(operation)
        sizes = (
            table.shape[0],
            table.strides[0],
            width,
            *grid,
            *indices.strides,
            *operation.output.strides[:2],
        )
        yield (copies.take,), [*block.addresses(operation), self.fault, *sizes]

    def _add_at(self, operation: Operation, block: Block, target: Target) -> Iterable[Call]:
        (table, indices, values), (rows, width) = operation.inputs, block.sizes(operation)
        sizes = table.shape[0], table.strides[0], width, *indices.shape, *indices.strides, *values.strides[:2]
        yield (
            (copies.add_at,),
            [*block.addresses(operation)[:3], self.fault, *sizes, block.start, block.start + rows],
        )


def _follows_long_load(product: Operation) -> bool:
    """Whether its left factor is a block of the many rows that a prediction reads from main memory."""
    left, load = product.inputs[0], product.inputs[0].source
    if load is None or load.kind != "transfer" or load.detail[0] != "load_checked":
        return False
    return (
        left.layout == load.output.layout
        and product.nest.own[0]
        and left.buffer.size > tuning.LARGE_BYTES
        and left.shape[1] > tuning.THIN_DEPTH
    )
