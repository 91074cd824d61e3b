"""One pass over a block that does many element-wise operations, and sums or maxima along one of its loops."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import NamedTuple

from ournet.engines.native.ir import Code, Value, Variable
from ournet.engines.native.routines.vector_math import OPERATIONS, convert
from ournet.step import Coefficients
from ournet.support.randomness import KEY_BITS, random_bits

REDUCTIONS = {"sum": "add", "max": "maximum"}
COEFFICIENTS = len(Coefficients._fields)  # in each step's row of the table


class Operand(NamedTuple):
    """Along the innermost loop it is a "vector", a "splat" of one value, or a "gather" of spaced ones.

    Or it is a "constant" passed as the argument itself, a "coefficient" of the current step, or a "position".
    """

    kind: str
    type: str  # NumPy's character for it
    walk: int | None  # which strides take it through the outer loops; None if it stays


class Result(NamedTuple):
    operation: int
    walk: int | None
    tail: int  # the lanes of a row's last vector that may be written, or 0 for all


class Formula(NamedTuple):
    """An operation names operand i as i, and the result of operation i as ~i."""

    outer_loops: int
    operands: tuple[Operand, ...]
    operations: tuple[tuple[str, tuple[int, ...], str], ...]  # its name, its inputs and its type
    results: tuple[Result, ...]
    narrow: bool  # whether the innermost loop fits in one vector
    paired: bool  # whether two of its rows share one
    across_lanes: bool | None  # whether reductions run along the innermost loop, or along the one outside it
    span: int  # the lanes that a reduction across them must cover
    is_exact: bool  # whether a product must be rounded before it is added, as in NumPy


def fused(code: Code, formula: Formula) -> None:
    """The loops' sizes; the walks' strides; gathers' and positions' spacings; operands; results."""
    Loops(code, formula).write()


class Loops:
    def __init__(self, code: Code, formula: Formula) -> None:
        self.code, self.formula, code.contracts = code, formula, not formula.is_exact
        self.lanes = code.target.lanes
        code.work_in(code.target._replace(lanes=self.lanes // (1 + formula.paired)))  # for memory: one row's
        *self.sizes, self.width = code.read(formula.outer_loops + 1)
        walks = ({each.walk for each in formula.operands} | {each.walk for each in formula.results}) - {None}
        self.strides = [code.read(formula.outer_loops) for _ in walks]
        spaced = [
            number for number, each in enumerate(formula.operands) if each.kind in ("gather", "position")
        ]
        self.spacings = dict(zip(spaced, code.read(len(spaced)), strict=True))
        self.sources = [code.read(1, _argument_type(code, operand))[0] for operand in formula.operands]
        self.destinations = code.read(len(formula.results), "ptr")
        self.rows = [[code.integer(0)] * len(walks)]  # each walk's offset, for each row of a vector
        self.values: dict[int, Value] = {}

    def write(self) -> None:
        formula = self.formula
        down_columns = formula.across_lanes is False
        self._fetch(
            lambda operand: operand.walk is None and operand.kind in ("constant", "coefficient", "splat")
        )
        with ExitStack() as outer:
            for loop in range(formula.outer_loops - down_columns):
                outer.enter_context(self._outer_loop(loop))
            if down_columns:
                with self._columns() as column:
                    totals = self._totals()
                    with self._outer_loop(formula.outer_loops - 1):
                        self._fetch(lambda operand: operand.walk is not None and operand.kind == "splat")
                        self._body(column, totals)
                    self._store({number: total.get() for number, total in totals.items()}, column)
                return
            self._fetch(lambda operand: operand.walk is not None and operand.kind == "splat")
            totals = self._totals()
            with self._columns() as column:
                self._body(column, totals)
            for result, destination in zip(formula.results, self.destinations, strict=True):
                if result.operation in totals:
                    total = self._across_lanes(totals[result.operation].get(), result.operation)
                    self._row(destination, result.walk).store(total.shuffle(total, [0]))

    @contextmanager
    def _outer_loop(self, loop: int) -> Iterator[None]:
        (before,), size = self.rows, self.sizes[loop]
        is_paired = self.formula.paired and loop == self.formula.outer_loops - 1
        with self.code.loop(size, 1 + is_paired) as first:
            self.rows = [
                [offset + index * each[loop] for offset, each in zip(before, self.strides, strict=True)]
                for index in ((first, (first + 1).at_most(size - 1)) if is_paired else (first,))
            ]
            yield
        self.rows = [before]

    def _columns(self) -> AbstractContextManager[Value]:
        code = self.code
        return (
            nullcontext(code.integer(0)) if self.formula.narrow else code.loop(self.width, code.target.lanes)
        )

    def _row(self, start: Value, walk: int | None, row: int = 0) -> Value:
        return start if walk is None else start.at(self.rows[row][walk], "i8")

    def _totals(self) -> dict[int, Variable]:
        operations = enumerate(self.formula.operations)
        return {
            number: Variable(self._neutral(name, type))
            for number, (name, _, type) in operations
            if name in REDUCTIONS
        }

    def _neutral(self, name: str, type: str) -> Value:
        vector = f"<{self.lanes} x {self.code.computed(type)}>"
        return self.code.constant(vector, 0 if name == "sum" else -(2**63) if "i64" in vector else -math.inf)

    def _body(self, column: Value, totals: dict[int, Variable]) -> None:
        code, formula, values = self.code, self.formula, self.values
        self._fetch(lambda operand: operand.kind in ("vector", "gather", "position"), column)
        for number, (name, numbers, type) in enumerate(formula.operations):
            inputs = [values[each] for each in numbers]
            if name in REDUCTIONS:
                real = inputs[0]
                if formula.across_lanes:
                    real = code.lanes_below(self.width - column).select(real, self._neutral(name, type))
                is_only = formula.across_lanes and formula.narrow
                totals[number].set(
                    real if is_only else OPERATIONS[REDUCTIONS[name]](totals[number].get(), real)
                )
            elif name == "cast":
                values[~number] = convert(inputs[0], inputs[0].retyped(code.computed(type)))
            else:
                values[~number] = (_uniform if name == "uniform" else OPERATIONS[name])(*inputs)
        # Every load precedes every store, so a result may overwrite an operand.
        self._store(
            {
                each.operation: values[~each.operation]
                for each in formula.results
                if each.operation not in totals
            },
            column,
        )

    def _fetch(self, is_wanted: Callable[[Operand], bool], column: Value | None = None) -> None:
        for number, operand in enumerate(self.formula.operands):
            if is_wanted(operand):
                column, rows = self.code.integer(0 if column is None else column), range(len(self.rows))
                value, *others = (self._operand(number, operand, column, row) for row in rows)
                if self.formula.paired:
                    value = value.shuffle(others[0] if others else value, range(self.lanes))
                self.values[number] = value.differs(0) if operand.type == "?" else value

    def _operand(self, number: int, operand: Operand, column: Value, row: int) -> Value:
        code, source, element = self.code, self.sources[number], self.code.stored(operand.type)
        if operand.kind in ("constant", "coefficient"):
            if operand.kind == "coefficient":
                source = source.at(code.step * COEFFICIENTS, "double").load("double")
            return (source.cast("fptrunc", element) if source.is_real else source).splat()
        lanes, vector = code.sequence(range(code.target.lanes)), f"<{code.target.lanes} x {element}>"
        if operand.kind == "position":
            start = source + column * self.spacings[number]
            start = start if operand.walk is None else start + self.rows[row][operand.walk]
            return (
                start.cast("trunc", "i32").splat()
                + lanes * self.spacings[number].cast("trunc", "i32").splat()
            )
        line = self._row(source, operand.walk, row)
        if operand.kind == "gather":
            places = self._spaced(line, self.spacings[number], column)
            real, alignment = code.lanes_below(self.width - column), code.constant("i32", 4)
            return code.intrinsic("masked.gather", vector, places, alignment, real, code.constant(vector, 0))
        return (
            line.load(element).splat() if operand.kind == "splat" else line.at(column, element).load(vector)
        )

    def _spaced(self, row: Value, spacing: Value, column: Value) -> Value:
        lanes = self.code.sequence(range(self.code.target.lanes))
        offsets = (lanes.cast("sext", lanes.retyped("i64")) + column.splat()) * spacing.splat()
        return self.code.emit(lanes.retyped("ptr"), f"getelementptr i8, {row}, {offsets}")

    def _store(self, values: dict[int, Value], column: Value) -> None:
        code, lanes, ends = self.code, self.code.target.lanes, []
        for result, destination in zip(self.formula.results, self.destinations, strict=True):
            if result.operation not in values:
                continue
            value = values[result.operation]
            value = convert(value, value.retyped(code.real)) if value.element == "i1" else value
            for row in range(len(self.rows)):
                place = self._row(destination, result.walk, row).at(column, value.element)
                if self.formula.narrow:
                    place.store(
                        value.shuffle(value, range(row * lanes, row * lanes + (result.tail or lanes)))
                    )
                elif result.tail:
                    ends.append((place, value, result.tail))
                else:
                    place.store(value)
        if ends:
            with code.when(column + lanes <= self.width):
                for place, value, _ in ends:
                    place.store(value)
            with code.when(column + lanes > self.width):
                for place, value, tail in ends:
                    place.store(value.shuffle(value, range(tail)))

    def _across_lanes(self, vector: Value, operation: int) -> Value:
        combine, distance = OPERATIONS[REDUCTIONS[self.formula.operations[operation][0]]], self.formula.span
        while distance := distance // 2:
            vector = combine(
                vector, vector.shuffle(vector, (lane ^ distance for lane in range(self.code.target.lanes)))
            )
        return vector


def _argument_type(code: Code, operand: Operand) -> str:
    if operand.kind == "constant":
        return "double" if operand.type in "fd" else "i64"
    return "i64" if operand.kind == "position" else "ptr"


def _uniform(positions: Value, key: Value, stream: Value) -> Value:
    bits = random_bits(key.cast("fptosi", positions.type), stream.cast("trunc", positions.type), positions)
    return bits.cast("sitofp", key.type) * 2.0**-KEY_BITS
