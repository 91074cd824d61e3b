"""The product of one row and a matrix, whose time is that of reading the matrix.

It skips the rows of B that meet a zero, as half of them do after a ReLU. It reads the others whole, several
at once and from far apart: memory delivers a few steady streams much faster than one, or than short pieces.
"""

from ournet.native.ir import Code, Variable
from ournet.native.kernels.product import STRIP_BYTES

STREAMS = 8
MAX_DEPTH = STRIP_BYTES // 8  # the numbers of the rows to read must fit in a strip's room


def row_product(code: Code) -> None:
    """c += aB.

    a, B, c, room for a strip; B's row stride; depth, width.
    """
    a, b, c, numbers = code.read(4, "ptr")
    stride, depth, width = code.read(3)
    found = Variable(code.integer(0))
    with code.loop(depth) as k:
        numbers.at(found.get(), "i64").store(k)
        found.set(found.get() + a.at(k).load(code.real).differs(0).cast("zext", "i64"))
    count = found.get()
    length = (count + (STREAMS - 1)) / STREAMS
    with code.when(count > 0), code.loop(length) as position:
        terms = []
        for stream in range(STREAMS):
            place = position + length * stream  # past the end, the last row is read again, times zero
            k = numbers.at(place.at_most(count - 1), "i64").load("i64")
            terms.append(((place < count).select(a.at(k).load(code.real), 0).splat(), b.at(k * stride)))
        with code.loop(width, code.target.lanes) as column:
            first, *others = (scale * line.at(column).load() for scale, line in terms)
            c.at(column).store(sum(others, first) + c.at(column).load())
