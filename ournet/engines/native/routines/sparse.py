"""The product whose left factor A has many zeros, which it skips.

A is stored like any matrix. Comparing a row's values for one strip with zero gives a word of bits to walk.
"""

from ournet.engines.native.ir import Code, Value, Variable
from ournet.engines.native.routines.strips import NEXT_STRIP, Results, Strip
from ournet.engines.native.target import CACHE_LINE

LONGEST_STRIP = 64  # the bits of a word
ROWS_AT_ONCE = 64


def sparse_product(code: Code, vectors: int, fetches: str | None, a_is_turned: bool) -> None:
    """A's values lie side by side along its rows or, if it is turned, down its columns."""
    results, words = Results(code), code.allocate(f"[{ROWS_AT_ONCE} x i64]")
    strip, line = results.strip, CACHE_LINE // code.target.itemsize
    spacing = strip.a_depth if a_is_turned else 1
    with code.loop(strip.rows, ROWS_AT_ONCE) as top:
        count = (strip.rows - top).at_most(ROWS_AT_ONCE)
        # With the words found first, the CPU sees a walk's end early, and a wrong guess costs it little.
        (_words_down_columns if a_is_turned else _words_along_rows)(code, strip, top, count, words)
        with code.loop(count) as number:
            row, bits = top + number, words.at(number, "i64").load("i64")
            if fetches == NEXT_STRIP:
                with (
                    code.when(row < strip.following_rows),
                    code.loop(strip.following_columns, line) as column,
                ):
                    strip.following.at(row * strip.following_row + column).prefetch(2)
            with code.when(bits.differs(0) | strip.d.differs(strip.c)):
                results.store(
                    [_walk(code, strip, strip.a.at(row * strip.a_row), spacing, bits, vectors)], [row]
                )


def _words_along_rows(code: Code, strip: Strip, top: Value, count: Value, words: Value) -> None:
    wanted = code.integer(-1) >> (LONGEST_STRIP - strip.length)
    with code.loop(count) as number:
        values = strip.a.at((top + number) * strip.a_row).load(f"<{LONGEST_STRIP} x {code.real}>")
        words.at(number, "i64").store(values.differs(0).cast("bitcast", "i64") & wanted)


def _words_down_columns(code: Code, strip: Strip, top: Value, count: Value, words: Value) -> None:
    with code.loop(count, code.target.lanes) as number:
        corner = strip.a.at(top + number)
        found = Variable(code.constant(f"<{code.target.lanes} x i64>", 0))
        bit = Variable(found.get().like(1))
        with code.loop(strip.length) as k:
            is_set = corner.at(k * strip.a_depth).load().differs(0)
            found.set(is_set.select(found.get() | bit.get(), found.get()))
            bit.set(bit.get() + bit.get())
        words.at(number, "i64").store(found.get())


def _walk(
    code: Code, strip: Strip, values: Value, spacing: Value | int, bits: Value, vectors: int
) -> list[Variable]:
    """The sum, over each set bit k, of the kth value times the strip's kth row."""
    left, sums = Variable(bits), [Variable(code.constant(code.vector, 0)) for _ in range(vectors)]
    with code.repeat(lambda: left.get().differs(0)):
        k = code.intrinsic("cttz", "i64", left.get(), code.constant("i1", 1))
        left.set(left.get() & (left.get() - 1))
        value, line = values.at(k * spacing).load(code.real).splat(), strip.b.at(k * strip.b_row)
        for vector, total in enumerate(sums):
            total.set(value.times_plus(line.at(vector * code.target.lanes).load(), total.get()))
    return sums
