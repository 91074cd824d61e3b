"""Routines that only move values: between the user's arrays and buffers, and to and from a table's rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from ournet.engines.native.ir import Code, Value, Variable
from ournet.engines.native.memory import Stream

ROWS_AHEAD = 4  # shuffled rows lie where the CPU cannot guess


def transfer(code: Code, action: str, narrow_width: int) -> None:
    """Copy rows from a stream to a buffer or, for "store", back.

    "load_sparse" subtracts a constant row. "load_checked" marks the stream if a value is NaN or infinite.
    The stream, the buffer, the constant row, a word for where the last row ends; the buffer's stride,
    rows, width, number of the first row.
    `narrow_width` is the width if a row fits in one vector, as no sparse one does, and otherwise 0.
    """
    lanes, vector, alignment = code.target.lanes, code.vector, code.constant("i32", code.target.itemsize)
    stream, buffer, constants, end = code.read(4, "ptr")
    stride, rows, width, first_row = code.read(4)
    array, order, bounds = (stream.at(index, "ptr").load("ptr") for index in range(3))
    numbers = order.at(bounds.at(code.step, "i64").load("i64") + first_row, "i64")
    checking = partial(_checking, stream.at(Stream.MARK, "i64"), action == "load_checked")
    if narrow_width:
        with checking(narrow_width) as check, code.loop(rows) as row:
            outside = array.at(numbers.at(row, "i64").load("i64") * narrow_width)
            inside = buffer.at(row * stride)
            origin, destination = (inside, outside) if action == "store" else (outside, inside)
            destination.store(check(origin.load(f"<{narrow_width} x {code.real}>")))
        return
    last = (width - 1) & -lanes
    tail = code.lanes_below(width - last)
    end.store(array.at((numbers.at(rows - 1, "i64").load("i64") + 1) * width))

    with checking(lanes) as check, code.loop(rows) as row:
        outside = array.at(numbers.at(row, "i64").load("i64") * width)
        ahead = array.at(numbers.at((row + ROWS_AHEAD).at_most(rows - 1), "i64").load("i64") * width)
        inside = buffer.at(row * stride)

        def copy(column: Value, is_tail: bool) -> None:
            place = outside.at(column)
            if action == "store":
                values = inside.at(column).load()
                if is_tail:
                    code.intrinsic("masked.store", "void", values, place, alignment, tail)
                else:
                    place.store(values)
                return
            ahead.at(column).prefetch(2)
            zeros = code.constant(vector, 0)
            values = (
                code.intrinsic("masked.load", vector, place, alignment, tail, zeros)
                if is_tail
                else place.load()
            )
            if action == "load_sparse":
                values = values - constants.at(column).load()
            inside.at(column).store(check(values))

        with code.loop(last, lanes) as column:
            copy(column, False)
        copy(last, True)


@contextmanager
def _checking(mark: Value, is_wanted: bool, lanes: int) -> Iterator[Callable[[Value], Value]]:
    """Gives a function to pass vectors through. The mark is set afterwards if one was not finite."""
    if not is_wanted:
        yield lambda values: values
        return
    code, integer = mark.code, f"i{8 * mark.code.target.itemsize}"
    bits = Variable(code.constant(f"<{lanes} x {integer}>", 0))

    def check(values: Value) -> Value:
        bits.set(bits.get() | (values - values).cast("bitcast", bits.type))  # 0, or NaN
        return values

    yield check
    with code.when(code.intrinsic("vector.reduce.or", integer, bits.get()).differs(0)):
        mark.store(code.integer(1))


def keep(code: Code) -> None:
    """Copy a buffer to one like it, and set the mark if a value is NaN or infinite.

    The buffer, the copy, the mark; their stride, rows, width.
    """
    source, destination, mark = code.read(3, "ptr")
    stride, rows, width = code.read(3)
    lanes = code.target.lanes
    last = (width - 1) & -lanes
    tail = code.lanes_below(width - last)
    with _checking(mark, True, lanes) as check, code.loop(rows) as row:
        origin, place = source.at(row * stride), destination.at(row * stride)
        with code.when(last > 0), code.loop(last, lanes) as column:
            place.at(column).store(check(origin.at(column).load()))
        place.at(last).store(check(tail.select(origin.at(last).load(), 0)))


def fill(code: Code) -> None:
    """The buffer; how many values; the value."""
    (buffer,), (count,), (value,) = code.read(1, "ptr"), code.read(1), code.read(1, "double")
    vector = value.cast("fptrunc", code.real).splat()
    with code.loop(count, code.target.lanes) as offset:
        buffer.at(offset).store(vector)


def take(code: Code) -> None:
    """Copy the table's rows that a grid of indices names.

    The table, the indices, the result, the fault word; the table's rows, stride and width; the grid's two
    sizes; its strides among the indices, then in the result. Strides are in bytes.
    """
    table, indices, result, fault = code.read(4, "ptr")
    count, stride, width = code.read(3)
    with (
        _each_index(code, indices, result, count, fault) as (index, row),
        code.loop(width, code.target.lanes) as column,
    ):
        row.at(column).store(table.at(index * stride, "i8").at(column).load())


def add_at(code: Code) -> None:
    """The adjoint of `take`, with its arguments, and then the range of the table's rows to add to.

    The table's address is that of the first of those rows.
    """
    table, indices, values, fault = code.read(4, "ptr")
    count, stride, width = code.read(3)
    with _each_index(code, indices, values, count, fault) as (index, row):
        start, stop = code.read(2)
        with code.when((index >= start) & (index < stop)), code.loop(width, code.target.lanes) as column:
            place = table.at((index - start) * stride, "i8").at(column)
            place.store(place.load() + row.at(column).load())


@contextmanager
def _each_index(
    code: Code, indices: Value, rows: Value, count: Value, fault: Value
) -> Iterator[tuple[Value, Value]]:
    """As in NumPy, a negative index counts from the end. One out of range only sets the fault word."""
    outer, inner, *strides = code.read(6)
    with code.loop(outer) as i, code.loop(inner) as j:
        index = indices.at(i * strides[0] + j * strides[1], "i8").load("i64")
        index = (index < 0).select(index + count, index)
        is_valid = (index >= 0) & (index < count)
        with code.when(is_valid ^ 1):
            fault.store(code.integer(1))
        with code.when(is_valid):
            yield index, rows.at(i * strides[2] + j * strides[3], "i8")
