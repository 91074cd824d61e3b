"""Hides the cost of passing gradients between two threads that each update their own copy of the weights.

A thread's sums lie side by side, in the order in which it makes them. Its products run errands while they
compute: they fetch the other thread's finished sums, and take back the cache lines of those still to be
written. That is only a hint to the CPU, so no result depends on it.
"""

from __future__ import annotations

from dataclasses import dataclass

from ournet.engines.native import tuning
from ournet.engines.native.jit import Call
from ournet.engines.native.memory import Memory
from ournet.engines.native.routines.strips import Strip
from ournet.engines.native.schedule import Group, Pass
from ournet.engines.native.target import CACHE_LINE
from ournet.engines.native.views import Buffer


@dataclass
class Progress:
    """One thread's, in bytes from the start of the sums."""

    own: int
    other: int
    claimed: int = 0  # for writing
    finished: int = 0  # the threads keep in step, so the other has come about as far
    fetched: int = 0


class Exchange:
    """Gives the sums of one phase their memory, and follows each thread's calls through it."""

    def __init__(self, groups: list[Group], memory: Memory) -> None:
        self._size, starts = 0, {}
        self._ends: dict[Pass, int] = {}
        for run in (run for group in groups if group.domain.batched for run in group.passes):
            if (buffer := run.operations[0].output.buffer).kind == "partial":
                starts[buffer] = self._size
                self._size = self._ends[run] = self._size + -(-buffer.size // CACHE_LINE) * CACHE_LINE
        bases = [memory.reserve(self._size), memory.reserve(self._size)] if starts else []
        self._threads = list(map(Progress, bases, bases[::-1]))
        self.addresses: dict[tuple[Buffer, int], int] = {
            (buffer, shard): base + start
            for buffer, start in starts.items()
            for shard, base in enumerate(bases)
        }

    def with_errands(self, thread: int, run: Pass, calls: list[Call], is_last_block: bool) -> list[Call]:
        if thread >= len(self._threads) or run.operations[0].kind != "product":
            return calls
        progress, end = self._threads[thread], self._ends.get(run, 0)
        progress.claimed = max(progress.claimed, end)
        calls = [self._with_errand(progress, call) for call in calls]
        if is_last_block:
            progress.finished = max(progress.finished, end)
        return calls

    def _with_errand(self, progress: Progress, call: Call) -> Call:
        routine, strip = call
        if not isinstance(strip, Strip):
            return call
        _, vectors, *_ = routine
        size = strip.rows * strip.length * vectors // tuning.FETCH_SPACING * CACHE_LINE
        if writes := progress.fetched >= progress.finished:
            base, start = progress.own, progress.claimed
            progress.claimed = end = min(start + size, self._size)
        else:
            base, start = progress.other, progress.fetched
            progress.fetched = end = min(start + size, progress.finished)
        return routine, strip._replace(errand_start=base + start, errand_end=base + end, errand_writes=writes)
