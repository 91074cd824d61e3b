"""The product of two dense matrices, in tiles whose sums stay in registers."""

from ournet.engines.native.ir import Code, Value, Variable
from ournet.engines.native.routines.strips import NEXT_ROWS, Results, Strip
from ournet.engines.native.target import CACHE_LINE, Target

SUMS_IN_FLIGHT = 8  # each addition waits for the one before, so a tile with fewer sums is no quicker


def widest_panel(target: Target) -> int:
    """In vectors. The tile's sums, a row of the strip and a value of A must all fit in registers."""
    return 4 if target.registers == 32 else 3 if target.cpu.has("fma") else 2


def tile_heights(target: Target, vectors: int) -> tuple[int, int]:
    """The tallest tile, and one for the rows left over. Beyond 8, row addresses outgrow the registers."""
    spare = 1 if target.cpu.has("fma") or not target.cpu.is_x86 else 2
    tallest = min((target.registers - vectors - spare) // vectors, 8)
    return tallest, min(SUMS_IN_FLIGHT // vectors, tallest // 2)


def product(code: Code, vectors: int, fetches: str | None, only_height: int) -> None:
    """With `only_height`, A has just so many rows."""
    results, (tallest, shortest) = Results(code), tile_heights(code.target, vectors)
    strip, done, tiles = results.strip, Variable(code.integer(0)), Variable(code.integer(0))
    for height, least in [(only_height,) * 2] if only_height else [(tallest, tallest), (shortest, 1)]:
        with code.repeat(lambda least=least: done.get() + least <= strip.rows):  # type: ignore[misc]
            top, ahead = done.get(), None
            if fetches == NEXT_ROWS:  # each tile fetches as many values as it reads
                fetched = strip.following_columns * strip.rows + top * strip.length
                ahead = strip.following.load("ptr").at(fetched), code.integer(height)
            elif fetches:  # the first tiles each fetch one column of cache lines
                column = tiles.get() * (CACHE_LINE // code.target.itemsize)
                is_due = column < strip.following_columns
                ahead = (
                    is_due.select(strip.following.at(column), strip.b),
                    is_due.select(strip.following_row, 0),
                )
            # Past the last row, that row stands in.
            rows = [top + at if at < least else (top + at).at_most(strip.rows - 1) for at in range(height)]
            results.store(_tile(code, strip, rows, vectors, ahead), rows)
            done.set(top + height)
            tiles.set(tiles.get() + 1)


def _tile(
    code: Code, strip: Strip, rows: list[Value], vectors: int, ahead: tuple[Value, Value] | None
) -> list[list[Variable]]:
    sums = [[Variable(code.constant(code.vector, 0)) for _ in range(vectors)] for _ in rows]
    row_starts = [strip.a.at(row * strip.a_row) for row in rows]
    with code.loop(strip.length) as k:
        b_line, a_offset = strip.b.at(k * strip.b_row), k * strip.a_depth
        if ahead:
            ahead[0].at(k * ahead[1]).prefetch(2)
        factors = [b_line.at(vector * code.target.lanes).load() for vector in range(vectors)]
        for row_start, row_sums in zip(row_starts, sums, strict=True):
            value = row_start.at(a_offset).load(code.real).splat()
            for factor, total in zip(factors, row_sums, strict=True):
                total.set(value.times_plus(factor, total.get()))
    return sums
