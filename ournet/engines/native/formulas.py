"""Describes a fused pass to the routine that runs it."""

from __future__ import annotations

import struct
from typing import Any, NamedTuple

from ournet.engines.native.routines.fused import Formula, Operand, Result
from ournet.engines.native.schedule import Pass, is_stored
from ournet.engines.native.target import Target
from ournet.engines.native.views import View
from ournet.support.arrays import Shape


class Plan(NamedTuple):
    """A pass's routine, and its arguments apart from the addresses."""

    formula: Formula
    sizes: Shape  # the first is for the whole domain
    strides: list[int]


Reference = tuple[View, int]  # and the bytes that it moves on for each step along the domain


def describe(
    run: Pass, target: Target, is_exact: bool, known: dict[Any, Plan]
) -> tuple[Plan, list[Reference]]:
    """Passes that differ only in their addresses, as the steps of a sequence do, share one plan."""
    numbers: dict[Any, int] = {}
    operands, references, operations, results, outputs = [], [], [], [], []
    for operation in run.operations:
        (name, is_fresh), nest, taken = operation.detail, operation.nest, []
        for position, view in enumerate(operation.inputs[:1] if name == "copy" else operation.inputs):
            if view.source is not None and view.source.run is run:
                taken.append(numbers[view.source])
                continue
            # Each use of a constant is an operand of its own, so the code does not depend on which are equal.
            kind = view.buffer.kind
            key = (
                len(operands)
                if kind == "constant"
                else (view.buffer, view.offset, nest.strides[position], view.dtype)
            )
            if key not in numbers:
                numbers[key] = len(operands)
                operands.append((kind, view.dtype.char, nest.strides[position]))
                references.append((view, nest.steps[position]))
            taken.append(numbers[key])
        numbers[operation] = ~len(operations)
        operations.append((name, tuple(taken), operation.output.dtype.char))
        if is_stored(operation):
            results.append((len(operations) - 1, nest.strides[-1], is_fresh and operation.kind == "map"))
            outputs.append((operation.output, nest.steps[-1]))
    key = tuple(operands), tuple(operations), tuple(results), run.loops, run.across_lanes
    if key not in known:
        known[key] = _plan(target, is_exact, *key)
    return known[key], references + outputs


def _plan(
    target: Target,
    is_exact: bool,
    operands: Any,
    operations: Any,
    results: Any,
    sizes: Any,
    across_lanes: bool | None,
) -> Plan:
    types = [*(type for _, type, _ in operands), *(operations[number][2] for number, _, _ in results)]
    strides = [*(strides for _, _, strides in operands), *(strides for _, strides, _ in results)]
    itemsizes = [target.size_of(type) for type in types]
    width, fresh = sizes[-1], [is_fresh for _, _, is_fresh in results]
    written = list(zip(strides, itemsizes, strict=True))[len(operands) :]
    kept = (
        0 if across_lanes is None else 1 if across_lanes else 2
    )  # the loops of a reduction stay as they are
    if not kept and width > 1 and any(each[-1] != itemsize for each, itemsize in written):  # value by value
        sizes, strides, fresh = (*sizes, 1), [(*each, 0) for each in strides], [False] * len(fresh)
    # Two loops are one if the outer always moves on by the whole of the inner. Only the first varies by block.
    for axis in range(len(sizes) - 2 - kept, -1, -1):
        is_inner = axis == len(sizes) - 2
        if all(each[axis] == each[axis + 1] * sizes[axis + 1] for each in strides) and not (
            is_inner and (axis == 0 or sizes[-1] == 1)
        ):
            sizes = (*sizes[:axis], sizes[axis] * sizes[axis + 1], *sizes[axis + 2 :])
            strides = [(*each[:axis], *each[axis + 1 :]) for each in strides]
    width = sizes[-1]
    walks = list(dict.fromkeys(each[:-1] for each in strides if any(each[:-1])))
    walk_of = [walks.index(each[:-1]) if any(each[:-1]) else None for each in strides]
    described, spacings = [], []
    for (kind, type, _), each, itemsize, walk in zip(operands, strides, itemsizes, walk_of, strict=False):
        if kind not in ("constant", "coefficient", "position"):
            kind = "splat" if width == 1 or each[-1] == 0 else "vector" if each[-1] == itemsize else "gather"
        described.append(Operand(kind, type, walk))
        spacings += [each[-1]] * (kind in ("gather", "position"))
    tail = width % target.lanes
    stored = [
        Result(number, walk, tail * (not is_fresh))
        for (number, _, _), is_fresh, walk in zip(results, fresh, walk_of[len(operands) :], strict=True)
    ]
    span = target.span(width) if across_lanes else 0
    formula = Formula(
        len(sizes) - 1,
        tuple(described),
        operations,
        tuple(stored),
        width <= target.lanes,
        across_lanes,
        span,
        is_exact,
    )
    return Plan(formula, sizes, [*(stride for walk in walks for stride in walk), *spacings])


def bits(value: float | int, dtype: Any) -> int:
    """A constant as an argument."""
    return struct.unpack("q", struct.pack("d", value))[0] if dtype.kind == "f" else int(value)
