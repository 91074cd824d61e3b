"""The product of one row and a matrix, whose time is that of reading the matrix.

It reads whole rows of B, several at once and from far apart. Memory delivers a few steady streams much faster
than one, or than short pieces, and their sums do not wait for each other.
"""

from ournet.engines.native.ir import Code, Value, Variable
from ournet.engines.native.tuning import STRIP_BYTES

STREAMS = 8
MAX_DEPTH = STRIP_BYTES // 8  # the numbers of the rows to read must fit in a strip's room


def row_product(code: Code, skips: bool) -> None:
    """c += aB. With `skips`, the rows of B that meet a zero are not read: after a ReLU, that is half of them.

    a, B, c, room for a strip; a's stride, B's row stride; depth, width.
    """
    a, b, c, numbers = code.read(4, "ptr")
    a_stride, b_stride, count, width = code.read(4)
    if skips:
        found = Variable(code.integer(0))
        with code.loop(count) as k:
            numbers.at(found.get(), "i64").store(k)
            found.set(found.get() + a.at(k * a_stride).load(code.real).differs(0).cast("zext", "i64"))
        count = found.get()

    def add_rows(places: list[Value]) -> None:
        rows = [numbers.at(place, "i64").load("i64") for place in places] if skips else places
        factors = [(a.at(k * a_stride).load(code.real).splat(), b.at(k * b_stride)) for k in rows]
        with code.loop(width, code.target.lanes) as column:
            first, *others = (scale * line.at(column).load() for scale, line in factors)
            c.at(column).store(sum(others, first) + c.at(column).load())

    length = count / STREAMS
    with code.when(length > 0), code.loop(length) as place:
        add_rows([place + length * stream for stream in range(STREAMS)])
    done = length * STREAMS
    with code.when(count > done), code.loop(count - done) as place:
        add_rows([done + place])
