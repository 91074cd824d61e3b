"""Products with a sparse left factor S, which skip its zeros.

Each row of S holds all its values, and after them one bit for each value that is not zero.
The columns of S are taken in groups, so that the matching rows of the dense matrix stay in the first-level cache.
"""

from ournet.native.ir import Code, Variable
from ournet.native.target import Target

MASK_LANES = 16  # bits are written this many at a time
GROUP_BYTES = 32 * 1024


def values_width(width: int) -> int:
    return -(-width // MASK_LANES) * MASK_LANES


def stored_width(target: Target, width: int) -> int:
    """The values, their bits, and room to read 64 bits from the last byte."""
    return values_width(width) + -(-(values_width(width) // 8 + 8) // target.itemsize)


def widest_panel(target: Target) -> int:
    return 14 if target.registers == 32 else 12


def group_size(target: Target, vectors: int) -> int:
    return min(max(GROUP_BYTES // (vectors * target.lanes * target.itemsize) // 8 * 8, 8), 64)


def sparse_product(code: Code, vectors: int, transposed: bool) -> None:
    """R += SD, or if `transposed`, D += SᵀR, on one panel of R and D.

    S, its bits, D, R; the row strides of S, D and R; S's rows and columns; the size of a group.
    """
    offsets = range(0, vectors * code.target.lanes, code.target.lanes)
    s, bits, d, r = code.read(4, "ptr")
    s_row, d_row, r_row, rows, columns, group = code.read(6)
    with code.loop(columns, group) as first:
        wanted = code.integer(-1) >> (64 - (columns - first).at_most(group))
        group_bits, group_values, group_lines = bits.at(first >> 3, "i8"), s.at(first), d.at(first * d_row)
        with code.loop(rows) as row:
            left = Variable(group_bits.at(row * s_row).load("i64") & wanted)
            with code.when(left.get().differs(0)):
                values, line = group_values.at(row * s_row), r.at(row * r_row)
                held = [Variable(line.at(offset).load()) for offset in offsets]
                with code.repeat(lambda: left.get().differs(0)):
                    k = code.intrinsic("cttz", "i64", left.get(), code.constant("i1", 1))
                    left.set(left.get() & (left.get() - 1))
                    value, other = values.at(k).load(code.real).splat(), group_lines.at(k * d_row)
                    for offset, vector in zip(offsets, held, strict=True):
                        place = other.at(offset)
                        if transposed:
                            place.store(
                                code.intrinsic("fmuladd", code.vector, value, vector.get(), place.load())
                            )
                        else:
                            vector.set(
                                code.intrinsic("fmuladd", code.vector, value, place.load(), vector.get())
                            )
                if not transposed:
                    for offset, vector in zip(offsets, held, strict=True):
                        line.at(offset).store(vector.get())
