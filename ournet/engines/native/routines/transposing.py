"""Routines that turn rows into columns, a square of vectors at a time."""

from ournet.engines.native.ir import Code, Value, Variable

DOTS_AT_ONCE = 8


def transpose(code: Code) -> None:
    """The matrix, and room for its transpose in whole vectors both ways; their strides; its rows and columns.

    It works in squares of one vector's width. Past the last row, that row stands in, for values never used.
    """
    lanes = code.target.lanes
    source, room = code.read(2, "ptr")
    stride, room_stride, rows, columns = code.read(4)
    with code.loop(rows, lanes) as row, code.loop(columns, lanes) as k:
        corner, written = source.at(row * stride + k), room.at(k * room_stride + row)
        square = [corner.at((rows - row - 1).at_most(line) * stride).load() for line in range(lanes)]
        size = lanes
        while size := size // 2:
            for line in (line for line in range(lanes) if not line & size):
                square[line], square[line + size] = _swap_blocks(square[line], square[line + size], size)
            # Without a fence, LLVM searches long for a better way to shuffle, and finds none.
            square = [code.intrinsic("arithmetic.fence", code.vector, line) for line in square]
        for line, vector in enumerate(square):
            written.at(room_stride * line).store(vector)


def _swap_blocks(one: Value, other: Value, size: int) -> tuple[Value, Value]:
    """Exchange the odd blocks of `size` lanes in one vector with the even blocks in the other."""
    lanes = one.code.target.lanes
    lower = [lane + lanes - size if lane & size else lane for lane in range(lanes)]
    return one.shuffle(other, lower), one.shuffle(other, (lane + size for lane in lower))


def dot_products(code: Code) -> None:
    """C = ABᵀ, for so few rows of A that transposing B would not pay.

    A, B, C; their row strides; rows, depth, width.
    """
    lanes = code.target.lanes
    a, b, c = code.read(3, "ptr")
    a_row, b_row, c_row, rows, depth, width = code.read(6)
    with code.loop(width, lanes) as column, code.loop(rows) as row:
        sums: list[Value] = []
        for first in range(0, lanes, DOTS_AT_ONCE):
            lines = [
                b.at((column + line).at_most(width - 1) * b_row)
                for line in range(first, min(first + DOTS_AT_ONCE, lanes))
            ]
            totals = [Variable(code.constant(code.vector, 0)) for _ in lines]
            with code.loop(depth, lanes) as k:
                values, real = a.at(row * a_row + k).load(), code.lanes_below(depth - k)
                for line, total in zip(lines, totals, strict=True):
                    total.set(real.select(total.get() + values * line.at(k).load(), total.get()))
            sums += [total.get() for total in totals]
        while size := len(sums) // 2:  # a transposition that adds as it goes
            swapped = (_swap_blocks(sums[line], sums[line + size], size) for line in range(size))
            sums = [one + other for one, other in swapped]
        c.at(row * c_row + column).store(sums[0])
