"""Products with a sparse left factor S, which skip its zeros.

S is stored like any matrix. Its values are taken in groups: comparing a group with zero gives a word of bits
to walk, and the matching rows of the dense factor D are few enough to stay in the first-level cache.
"""

from ournet.native.ir import Code, Value, Variable
from ournet.native.target import Target

GROUP_BYTES = 40 * 1024
GROUP_UNIT, LARGEST_GROUP = 16, 64
ROWS_AHEAD = 4


def widest_panel(target: Target) -> int:
    return 14 if target.registers == 32 else 12


def group_size(target: Target, vectors: int) -> int:
    fitting = GROUP_BYTES // (vectors * target.lanes * target.itemsize)
    return min(max(fitting // GROUP_UNIT, 1) * GROUP_UNIT, LARGEST_GROUP)


def sparse_product(code: Code, vectors: int, transposed: bool) -> None:
    """C += SD, or C += SᵀD, on one panel of C and D.

    S, D, C; the row stride of S, and that of D and C; the rows of C, and those of D.
    """
    group, lanes = group_size(code.target, vectors), code.target.lanes
    s, d, c = code.read(3, "ptr")
    s_row, stride, rows, depth = code.read(4)
    with code.loop(depth, group) as first:
        count, factors = (depth - first).at_most(group), d.at(first * stride)
        if not transposed:
            wanted = code.integer(-1) >> (64 - count)
            with code.loop(rows) as row:
                values = s.at(row * s_row + first)
                for offset in range(0, group, GROUP_UNIT):
                    values.at(s_row * ROWS_AHEAD + offset).prefetch()
                bits = values.load(f"<{group} x {code.real}>").differs(0).cast("bitcast", f"i{group}")
                _add_rows(
                    code,
                    bits.cast("zext", "i64") & wanted,
                    values,
                    1,
                    factors,
                    stride,
                    c.at(row * stride),
                    vectors,
                )
            return
        words = code.allocate(f"<{lanes} x i64>")
        with code.loop(rows, lanes) as column:
            corner = s.at(first * s_row + column)
            found = Variable(code.constant(f"<{lanes} x i64>", 0))
            with code.loop(count) as row:
                corner.at(row * s_row + lanes).prefetch()
                bit = (code.integer(1) << row).splat()
                found.set(corner.at(row * s_row).load().differs(0).select(found.get() | bit, found.get()))
            words.store(found.get())
            with code.loop((rows - column).at_most(lanes)) as lane:
                bits, line = words.at(lane, "i64").load("i64"), c.at((column + lane) * stride)
                _add_rows(code, bits, corner.at(lane), s_row, factors, stride, line, vectors)


def _add_rows(
    code: Code,
    bits: Value,
    values: Value,
    spacing: Value | int,
    factors: Value,
    stride: Value,
    line: Value,
    vectors: int,
) -> None:
    """For each bit k that is set, line += values[k · spacing] · factors[k]."""
    offsets = range(0, vectors * code.target.lanes, code.target.lanes)
    with code.when(bits.differs(0)):
        left, sums = Variable(bits), [Variable(code.constant(code.vector, 0)) for _ in offsets]
        with code.repeat(lambda: left.get().differs(0)):
            k = code.intrinsic("cttz", "i64", left.get(), code.constant("i1", 1))
            left.set(left.get() & (left.get() - 1))
            value, factor = values.at(k * spacing).load(code.real).splat(), factors.at(k * stride)
            for offset, total in zip(offsets, sums, strict=True):
                total.set(
                    code.intrinsic("fmuladd", code.vector, value, factor.at(offset).load(), total.get())
                )
        for offset, total in zip(offsets, sums, strict=True):
            line.at(offset).store(total.get() + line.at(offset).load())
