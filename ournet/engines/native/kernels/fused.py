"""One pass over a block of rows that does many element-wise operations, and sums or maxima along the rows."""

import math
from contextlib import nullcontext
from typing import NamedTuple

from ournet.engines.native.ir import Code, Value, Variable
from ournet.engines.native.kernels.vector_math import OPERATIONS
from ournet.step import Coefficients
from ournet.support.randomness import KEY_BITS, random_bits

REDUCTIONS = {"row_sum": ("add", 0.0), "row_max": ("maximum", -math.inf)}
COEFFICIENTS = len(Coefficients._fields)  # in each step's row of the table


class Formula(NamedTuple):
    """Values are numbered: first the operands, then the result of each operation.

    An operand is "full", a "row" or a "column" that is broadcast, a "scalar" in memory, a "constant" passed
    as the argument itself, or a "coefficient" of the current step.
    """

    operands: tuple[tuple[str, bool], ...]  # its kind, and whether it is boolean
    operations: tuple[tuple[str, tuple[int, ...]], ...]
    results: tuple[int, ...]
    narrow: bool  # whether a row fits in one vector
    span: int  # the lanes that a reduction must cover


def fused(code: Code, formula: Formula) -> None:
    """rows, width, stride, number of the first row, each operand, each result."""
    lanes, count = code.target.lanes, len(formula.operands)
    rows, width, stride, first_row = code.read(4)
    sources = [code.read(1, "double" if kind == "constant" else "ptr")[0] for kind, _ in formula.operands]
    destinations = dict(zip(formula.results, code.read(len(formula.results), "ptr"), strict=True))
    values: dict[int, Value] = {}

    def fetch(kinds: tuple[str, ...], offset: Value | int = 0) -> None:
        for index, (kind, boolean) in enumerate(formula.operands):
            if kind in kinds:
                value = _operand(code, kind, sources[index], offset)
                values[index] = value.differs(0) if boolean else value

    fetch(("constant", "scalar"))
    fetch(("coefficient",), code.step * COEFFICIENTS)
    with code.loop(rows) as row:
        fetch(("column",), row * lanes)
        totals = {
            index: (Variable(code.constant(code.vector, REDUCTIONS[name][1])), *REDUCTIONS[name])
            for index, (name, _) in enumerate(formula.operations, count)
            if name in REDUCTIONS
        }
        start = row * stride
        with nullcontext(code.integer(0)) if formula.narrow else code.loop(width, lanes) as column:
            offset = start + column
            fetch(("row",), column)
            fetch(("full",), offset)
            for index, (name, numbers) in enumerate(formula.operations, count):
                inputs = [values[number] for number in numbers]
                if name in REDUCTIONS:
                    total, combine, neutral = totals[index]
                    real = code.lanes_below(width - column).select(inputs[0], neutral)
                    total.set(real if formula.narrow else OPERATIONS[combine](total.get(), real))
                elif name == "uniform":
                    values[index] = _uniform(_lane_numbers((first_row + row) * width + column), *inputs)
                else:
                    values[index] = OPERATIONS[name](*inputs)
            # Every load precedes every store, so a result may overwrite an operand.
            for index, destination in destinations.items():
                if index not in totals:
                    value = values[index]
                    destination.at(offset).store(value if value.is_real else OPERATIONS["to_number"](value))
        for index, (total, combine, _) in totals.items():
            destinations[index].at(row * lanes).store(_across_lanes(total.get(), combine, formula.span))


def _operand(code: Code, kind: str, source: Value, offset: Value | int) -> Value:
    if kind in ("full", "row"):
        return source.at(offset).load()
    if kind in ("column", "scalar"):
        return source.at(offset).load(code.real).splat()
    double = source if kind == "constant" else source.at(offset, "double").load("double")
    return double.cast("fptrunc", code.real).splat()


def _lane_numbers(first: Value) -> Value:
    return first.cast("trunc", "i32").splat() + first.code.sequence(range(first.code.target.lanes))


def _uniform(positions: Value, key: Value, layer: Value) -> Value:
    bits = random_bits(key.cast("fptosi", positions.type), layer.cast("fptosi", positions.type), positions)
    return bits.cast("sitofp", key.type) * 2.0**-KEY_BITS


def _across_lanes(vector: Value, combine: str, span: int) -> Value:
    lanes, distance = vector.code.target.lanes, span
    while distance := distance // 2:
        vector = OPERATIONS[combine](
            vector, vector.shuffle(vector, (lane ^ distance for lane in range(lanes)))
        )
    return vector
