"""Products with a sparse left factor S, which skip its zeros.

S is stored like any matrix. Its values are taken in groups: comparing a group with zero gives a word of bits
to walk, and the matching rows of the dense factor D are few enough to stay in the first-level cache.
"""

from ournet.engines.native.ir import Code, Value, Variable
from ournet.engines.native.target import Target

GROUP_BYTES = 40 * 1024
GROUP_UNIT, LARGEST_GROUP = 16, 64
ROWS_AHEAD = 4


def widest_panel(target: Target) -> int:
    return 14 if target.registers == 32 else 12


def group_size(target: Target, vectors: int) -> int:
    fitting = GROUP_BYTES // (vectors * target.lanes * target.itemsize)
    return min(max(fitting // GROUP_UNIT, 1) * GROUP_UNIT, LARGEST_GROUP)


def rows_at_once(target: Target) -> int:
    """Two rows of C can share each load of D, if the registers hold the sums of both."""
    return 2 if target.registers == 32 else 1


def sparse_product(code: Code, vectors: int, transposed: bool) -> None:
    """C += SD, or C += SᵀD, on one panel of C and D.

    S, D, C; their row strides; the rows of C, and those of D.
    """
    group, lanes, height = group_size(code.target, vectors), code.target.lanes, rows_at_once(code.target)
    s, d, c = code.read(3, "ptr")
    s_row, d_row, stride, rows, depth = code.read(5)

    def tile(first: Value, count: Value) -> list[Value]:
        """The numbers of the rows to do together. An odd last row is paired with itself."""
        return [first, *((first + row).at_most(count - 1) for row in range(1, height))]

    with code.loop(depth, group) as first:
        count, factors = (depth - first).at_most(group), (d.at(first * d_row), d_row)
        if not transposed:
            wanted = code.integer(-1) >> (64 - count)
            with code.loop(rows, height) as top:
                bits, sums = code.integer(0), []
                for row in tile(top, rows):
                    values = s.at(row * s_row + first)
                    for offset in range(0, group, GROUP_UNIT):
                        values.at(s_row * ROWS_AHEAD + offset).prefetch()
                    own = values.load(f"<{group} x {code.real}>").differs(0).cast("bitcast", f"i{group}")
                    bits = bits | own.cast("zext", "i64")
                    sums.append((c.at(row * stride), values))
                _add_rows(code, bits & wanted, sums, 1, factors, vectors)
            return
        words = code.allocate(f"<{lanes} x i64>")
        with code.loop(rows, lanes) as column:
            corner, columns = s.at(first * s_row + column), (rows - column).at_most(lanes)
            found = Variable(code.constant(f"<{lanes} x i64>", 0))
            with code.loop(count) as row:
                corner.at(row * s_row + lanes).prefetch()
                bit = (code.integer(1) << row).splat()
                found.set(corner.at(row * s_row).load().differs(0).select(found.get() | bit, found.get()))
            words.store(found.get())
            with code.loop(columns, height) as top:
                bits, sums = code.integer(0), []
                for lane in tile(top, columns):
                    bits = bits | words.at(lane, "i64").load("i64")
                    sums.append((c.at((column + lane) * stride), corner.at(lane)))
                _add_rows(code, bits, sums, s_row, factors, vectors)


def _add_rows(
    code: Code,
    bits: Value,
    sums: list[tuple[Value, Value]],
    spacing: Value | int,
    factors: tuple[Value, Value],
    vectors: int,
) -> None:
    """For each (line, values) of `sums`, and each set bit k: line += values[k · spacing] · factors[k]."""
    offsets, zero = range(0, vectors * code.target.lanes, code.target.lanes), code.constant(code.vector, 0)
    with code.when(bits.differs(0)):
        left, totals = Variable(bits), {offset: [Variable(zero) for _ in sums] for offset in offsets}
        with code.repeat(lambda: left.get().differs(0)):
            k = code.intrinsic("cttz", "i64", left.get(), code.constant("i1", 1))
            left.set(left.get() & (left.get() - 1))
            scales = [values.at(k * spacing).load(code.real).splat() for _, values in sums]
            factor_row = factors[0].at(k * factors[1])
            for offset in offsets:
                factor = factor_row.at(offset).load()
                for scale, total in zip(scales, totals[offset], strict=True):
                    total.set(code.intrinsic("fmuladd", code.vector, scale, factor, total.get()))
        for offset in offsets:
            places = [line.at(offset) for line, _ in sums]
            before = [place.load() for place in places]  # all before any store, as two may be the same
            for place, old, total in zip(places, before, totals[offset], strict=True):
                place.store(old + total.get())
