"""Describes a fused pass to the routine that runs it."""

from __future__ import annotations

import struct
from typing import Any, NamedTuple

from ournet.engines.native.routines.fused import Formula, Operand, Result
from ournet.engines.native.routines.vector_math import LONG_FUNCTIONS
from ournet.engines.native.schedule import Pass, is_stored
from ournet.engines.native.target import Target
from ournet.engines.native.views import View
from ournet.support.arrays import Shape

Reference = tuple[View, int]  # and the bytes that it moves on for each step along the domain


class Outline(NamedTuple):
    """A pass without its addresses. The steps of a sequence have the same one."""

    operands: tuple[tuple[str, str, Shape], ...]  # its buffer's kind, its type, its strides
    operations: tuple[tuple[str, tuple[int, ...], str], ...]  # as in `Formula`
    results: tuple[tuple[int, Shape, bool], ...]  # its operation, its strides, whether it owns its padding
    sizes: Shape
    across_lanes: bool | None


class Plan(NamedTuple):
    """A pass's routine, and its arguments apart from the addresses."""

    formula: Formula
    sizes: Shape  # the first is for the whole domain
    strides: list[int]


def outline(run: Pass) -> tuple[Outline, list[Reference]]:
    """With it come the operands and then the results."""
    numbers: dict[Any, int] = {}
    operands: list[Any] = []
    operations: list[Any] = []
    results, read, written = [], [], []
    for operation in run.operations:
        (name, is_new_buffer), nest, taken = operation.detail, operation.nest, []
        for position, view in enumerate(operation.inputs[:1] if name == "copy" else operation.inputs):
            if view.source is not None and view.source.run is run:
                taken.append(numbers[view.source])
                continue
            # Each use of a constant is an operand of its own, so the code does not depend on which are equal.
            kind, strides = view.buffer.kind, nest.strides[position]
            key = len(operands) if kind == "constant" else (view.buffer, view.offset, strides, view.dtype)
            if key not in numbers:
                numbers[key] = len(operands)
                operands.append((kind, view.dtype.char, strides))
                read.append((view, nest.steps[position]))
            taken.append(numbers[key])
        if is_stored(operation):
            results.append((len(operations), nest.strides[-1], is_new_buffer and operation.kind == "map"))
            written.append((operation.output, nest.steps[-1]))
        numbers[operation] = ~len(operations)
        operations.append((name, tuple(taken), operation.output.dtype.char))
    sizes = run.operations[0].nest.sizes
    return Outline(
        tuple(operands), tuple(operations), tuple(results), sizes, run.across_lanes
    ), read + written


def plan(target: Target, is_exact: bool, outline: Outline) -> Plan:
    operands, operations, results, sizes, across_lanes = outline
    strides = [*(strides for _, _, strides in operands), *(strides for _, strides, _ in results)]
    # A result whose values do not lie side by side is written one value at a time.
    is_spaced = across_lanes is None and any(
        sizes[-1] > 1 and its_strides[-1] != target.size_of(operations[number][2])
        for number, its_strides, _ in results
    )
    if is_spaced:
        sizes, strides = (*sizes, 1), [(*each, 0) for each in strides]
    sizes, strides = _merged(sizes, strides, kept=0 if across_lanes is None else 1 if across_lanes else 2)
    width, walks = sizes[-1], list(dict.fromkeys(each[:-1] for each in strides if any(each[:-1])))
    walk_of = [walks.index(each[:-1]) if any(each[:-1]) else None for each in strides]

    described, spacings = [], []
    for (kind, type, _), (*_, spacing), walk in zip(operands, strides, walk_of, strict=False):
        if kind not in ("constant", "coefficient", "position"):
            is_splat = width == 1 or spacing == 0
            kind = "splat" if is_splat else "vector" if spacing == target.size_of(type) else "gather"
        described.append(Operand(kind, type, walk))
        spacings += [spacing] * (kind in ("gather", "position"))
    stored = tuple(
        Result(number, walk, 0 if owns_padding and not is_spaced else width % target.lanes)
        for (number, _, owns_padding), walk in zip(results, walk_of[len(operands) :], strict=True)
    )
    narrow, span = width <= target.lanes, target.span(width) if across_lanes else 0
    is_long = any(name in LONG_FUNCTIONS for name, _, _ in operations)
    paired = is_long and across_lanes is None and width <= target.lanes // 2
    formula = Formula(
        len(sizes) - 1, tuple(described), operations, stored, narrow, paired, across_lanes, span, is_exact
    )
    return Plan(formula, sizes, [*(stride for walk in walks for stride in walk), *spacings])


def _merged(sizes: Shape, strides: list[Shape], kept: int) -> tuple[Shape, list[Shape]]:
    """Two loops are one if the outer always moves on by the whole of the inner.

    The last `kept` belong to a reduction. The first, whose size differs from block to block, stays out of the
    vectors.
    """
    for axis in range(len(sizes) - 2 - kept, -1, -1):
        may_merge = axis < len(sizes) - 2 or (axis > 0 and sizes[-1] > 1)
        if may_merge and all(each[axis] == each[axis + 1] * sizes[axis + 1] for each in strides):
            sizes = (*sizes[:axis], sizes[axis] * sizes[axis + 1], *sizes[axis + 2 :])
            strides = [(*each[:axis], *each[axis + 1 :]) for each in strides]
    return sizes, strides


def bits(value: float | int, dtype: Any) -> int:
    """A constant as an argument."""
    return struct.unpack("q", struct.pack("d", value))[0] if dtype.kind == "f" else int(value)
