"""What the two routines for C = AB + D share. B is one strip: a few vectors wide, and short enough to stay in
the first-level cache. D may be C.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ournet.engines.native import tuning
from ournet.engines.native.ir import Code, Value, Variable
from ournet.engines.native.target import CACHE_LINE

WIDEST_ROW = 14  # in vectors, where the registers hold the sums of only one row. Some CPUs have 16
NEXT_STRIP, NEXT_ROWS = "of B", "of A"  # what a product may fetch from memory while it computes


class Strip(NamedTuple):
    """A routine's arguments: numbers in a call, and values in its code."""

    a: Any
    b: Any
    c: Any
    d: Any  # or 0
    following: Any  # the next strip or, for NEXT_ROWS, a word with their address
    # Strides, in values.
    a_row: Any
    a_depth: Any
    b_row: Any
    c_row: Any
    d_row: Any
    following_row: Any
    # Sizes.
    rows: Any
    length: Any
    following_rows: Any
    following_columns: Any  # for NEXT_ROWS, those that earlier strips have fetched
    # Addresses whose cache lines it fetches meanwhile for later calls, and whether those will write them.
    errand_start: Any = 0
    errand_end: Any = 0
    errand_writes: Any = False


class Results:
    """Stores a product's sums, and runs a little of its errand each time."""

    def __init__(self, code: Code) -> None:
        self.code, self.strip = code, Strip(*code.read(5, "ptr"), *code.read(len(Strip._fields) - 5))
        self._fetched = Variable(self.strip.errand_start)

    def store(self, sums: list[list[Variable]], rows: list[Value]) -> None:
        """Every load precedes every store, so a row may be given twice."""
        code, strip = self.code, self.strip

        def places(matrix: Value, stride: Value) -> Iterator[tuple[Value, Variable]]:
            for row, row_sums in zip(rows, sums, strict=True):
                line = matrix.at(row * stride)
                for vector, total in enumerate(row_sums):
                    yield line.at(vector * code.target.lanes), total

        with code.when(strip.d.cast("ptrtoint", "i64").differs(0)):
            for place, total in places(strip.d, strip.d_row):
                total.set(total.get() + place.load())
        for place, total in places(strip.c, strip.c_row):
            place.store(total.get())
        self._run_errand(strip.length * (len(sums) * len(sums[0])))

    def _run_errand(self, multiplications: Value) -> None:
        code, start, end = self.code, self._fetched.get(), self.strip.errand_end
        with code.when(start < end):
            size = ((multiplications / tuning.FETCH_SPACING + 1) * CACHE_LINE).at_most(end - start)
            for to_write in False, True:
                with (
                    code.when(self.strip.errand_writes.equals(to_write)),
                    code.loop(size, CACHE_LINE) as offset,
                ):
                    (start + offset).cast("inttoptr", "ptr").prefetch(2, to_write)
            self._fetched.set(start + size)


def copy_strip(code: Code) -> None:
    """As `transpose`, but the rows stay rows."""
    source, room = code.read(2, "ptr")
    stride, room_stride, rows, columns = code.read(4)
    with code.loop(rows) as row:
        line, copy = source.at(row * stride), room.at(row * room_stride)
        with code.loop(columns, code.target.lanes) as column:
            copy.at(column).store(line.at(column).load())
