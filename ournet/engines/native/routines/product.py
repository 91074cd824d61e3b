"""The matrix product C = AB, or C = AB + D, where D may be C.

C is made in panels a few vectors wide, and each panel in tiles whose sums stay in registers. The tiles of a
panel share a strip of B that is short enough to stay in the first-level cache.
"""

from ournet.engines.native.ir import Code, Value, Variable
from ournet.engines.native.target import CACHE_LINE, Target
from ournet.engines.native.tuning import STRIP_BYTES

DOTS_AT_ONCE = 8
IN_PLACE, COPIED, TRANSPOSED = range(3)  # how a strip of B is read
NEXT_STRIP, NEXT_ROWS = "of B", "of A"  # what the tiles may fetch from memory while they compute


def strip_rows(target: Target, vectors: int) -> int:
    """CPUs with narrower vectors tend to have smaller caches, and their strips straddle cache lines."""
    vector_bytes = target.lanes * target.itemsize
    return (STRIP_BYTES if vector_bytes == CACHE_LINE else STRIP_BYTES // 2) // (vectors * vector_bytes)


def widest_panel(target: Target) -> int:
    """In vectors. The tile's sums, a row of the strip and a value of A must all fit in registers."""
    return 4 if target.registers == 32 else 3 if target.cpu.has("fma") else 2


def tile_heights(target: Target, vectors: int) -> list[int]:
    """The tallest tile, then those for the rows left over. Beyond 8, row addresses outgrow the registers."""
    spare = 1 if target.cpu.has("fma") or not target.cpu.is_x86 else 2
    tallest = min((target.registers - vectors - spare) // vectors, 8)
    return [tallest, *(height for height in (4, 2, 1) if height < tallest)]


def product(code: Code, vectors: int, fetches_ahead: str | None) -> None:
    """A, B, C, D or 0, room for a strip, `transpose` or 0; A's strides by row and by depth; B's, C's and D's
    row strides; rows, depth, panels, the columns that B has, depth of a strip, how B is read.
    """
    panel_width = vectors * code.target.lanes
    a, b, c, d, room, transposer = code.read(6, "ptr")
    a_row, a_depth, b_row, c_row, d_row, rows, depth, panels, width, strip_depth, reading = code.read(11)
    transposed, in_place = reading.equals(TRANSPOSED), reading.equals(IN_PLACE)

    def strip_at(column: Value, start: Value) -> Value:
        return b.at(transposed.select(column * b_row + start, start * b_row + column))

    with code.loop(panels * panel_width, panel_width) as column, code.loop(depth, strip_depth) as start:
        length, source = (depth - start).at_most(strip_depth), strip_at(column, start)
        with code.when(transposed):
            real_rows = (width - column).at_most(panel_width)
            code.call_routine(transposer, source, room, b_row, code.integer(panel_width), real_rows, length)
        with code.when(reading.equals(COPIED)), code.loop(length) as k:
            for offset in range(0, panel_width, code.target.lanes):
                room.at(k * panel_width + offset).store(source.at(k * b_row + offset).load())
        strip = in_place.select(source, room), in_place.select(b_row, panel_width)
        goes_on = start.differs(0)
        addend, addend_row = goes_on.select(c, d), goes_on.select(c_row, d_row)
        adds = addend.cast("ptrtoint", "i64").differs(0)

        # The first tiles each fetch one column of cache lines of the next strip.
        is_last = start + length >= depth
        following = strip_at(is_last.select(column + panel_width, column), is_last.select(0, start + length))
        done, fetched = Variable(code.integer(0)), Variable(code.integer(0))
        for height in tile_heights(code.target, vectors):
            with code.repeat(lambda height=height: done.get() + height <= rows):  # type: ignore[misc]
                row, fetches = done.get(), fetched.get() < transposed.select(length, panel_width)
                ahead = fetches.select(following.at(fetched.get()), room), fetches.select(b_row, 0)
                if fetches_ahead == NEXT_ROWS:  # each tile fetches as many values as it reads
                    following_rows = room.at(-CACHE_LINE, "i8").load("ptr")
                    ahead = following_rows.at(row * depth + start * height), code.integer(height)
                left = a.at(row * a_row + start * a_depth), a_row, a_depth
                sums = _tile(code, left, strip, ahead if fetches_ahead else None, length, height, vectors)
                with code.when(adds):
                    for place, total in _places(sums, addend.at(row * addend_row + column), addend_row):
                        total.set(total.get() + place.load())
                for place, total in _places(sums, c.at(row * c_row + column), c_row):
                    place.store(total.get())
                done.set(row + height)
                fetched.set(fetched.get() + CACHE_LINE // code.target.itemsize)


def _tile(
    code: Code,
    left: tuple[Value, Value, Value],
    strip: tuple[Value, Value],
    ahead: tuple[Value, Value] | None,
    length: Value,
    height: int,
    vectors: int,
) -> list[list[Variable]]:
    (a, a_row, a_depth), (b, b_row) = left, strip
    zero = code.constant(code.vector, 0)
    sums = [[Variable(zero) for _ in range(vectors)] for _ in range(height)]
    row_starts = [a.at(a_row * row) for row in range(height)]
    with code.loop(length) as k:
        b_line, a_offset = b.at(k * b_row), k * a_depth
        if ahead:
            ahead[0].at(k * ahead[1]).prefetch(2)
        factors = [b_line.at(vector * code.target.lanes).load() for vector in range(vectors)]
        for row_start, row_sums in zip(row_starts, sums, strict=True):
            value = row_start.at(a_offset).load(code.real).splat()
            for factor, total in zip(factors, row_sums, strict=True):
                total.set(code.intrinsic("fmuladd", code.vector, value, factor, total.get()))
    return sums


def _places(sums: list[list[Variable]], corner: Value, stride: Value) -> list[tuple[Value, Variable]]:
    lines, lanes = [corner.at(stride * row) for row in range(len(sums))], corner.code.target.lanes
    return [
        (line.at(vector * lanes), total)
        for line, row_sums in zip(lines, sums, strict=True)
        for vector, total in enumerate(row_sums)
    ]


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
