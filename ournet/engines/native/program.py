"""Gives scheduled operations their memory, and writes out each thread's calls, block by block."""

from __future__ import annotations

from itertools import chain
from typing import Any

import numpy as np

from ournet.engines.native import tuning
from ournet.engines.native.blocks import block_size, scratch_offsets
from ournet.engines.native.calls import Block, CallWriter
from ournet.engines.native.effort import Effort
from ournet.engines.native.exchange import Exchange
from ournet.engines.native.jit import Call, Routine, addresses
from ournet.engines.native.lowering import Lowering
from ournet.engines.native.memory import OVERRUN_BYTES, Memory
from ournet.engines.native.routines.teamwork import RUNTIME
from ournet.engines.native.schedule import Group, Schedule
from ournet.engines.native.target import CACHE_LINE
from ournet.engines.native.views import Buffer, View


class Program:
    """One step, ready for `runtime.Team`. It owns all memory that its calls use, apart from the variables."""

    def __init__(self, lowered: Lowering, is_exact: bool, fault: int) -> None:
        self.memory = Memory()
        schedule = Schedule(lowered.operations, lowered.ends, lowered.replicated)
        writer = Writer(lowered, schedule, self.memory, CallWriter(lowered.target, is_exact, fault))
        phases = [writer.phase(groups) for groups in schedule.phases]
        if lowered.tasks == 1:
            phases = [[[call for (calls,) in phases for call in calls]]]
        called = dict.fromkeys(routine for calls in chain(*phases) for routine, _ in calls)
        versions = {routine: writer.effort.version(routine) for routine in called}
        self.routines: list[Routine] = [*versions.values(), *RUNTIME]
        compiled = addresses(lowered.target, self.routines)
        entries = {routine: compiled[version] for routine, version in versions.items()}
        tasks = [[((entries[what], args) for what, args in calls) for calls in phase] for phase in phases]
        self.address = packed(self.memory, tasks)
        # Operations refer to each other, which would leave them to the collector.
        for operation in lowered.operations:
            operation.output.source = operation.run = operation.group = operation.output.buffer.group = None
            operation.readers.clear()
            operation.inputs = ()


def packed(memory: Memory, phases: list[Any]) -> int:
    """The address of a program as `teamwork` reads it, from each thread's calls in each phase."""
    lists = []
    for calls in chain(*phases):
        words: list[int] = []
        for routine, args in calls:
            words += routine, len(args), *args
        lists.append(memory.keep(np.array([*words, 0], np.int64)))
    return memory.keep(np.array([len(phases), *lists], np.int64))


class Writer:
    def __init__(self, lowered: Lowering, schedule: Schedule, memory: Memory, calls: CallWriter) -> None:
        self.lowered, self.memory, self.calls = lowered, memory, calls
        self._addresses: dict[tuple[Buffer, int], int] = {}
        self.effort = Effort(lowered.target)
        self._scratch = {group: scratch_offsets(group) for group in chain(*schedule.phases)}
        self._block_sizes = {
            group: block_size(lowered, group, size) for group, (_, size) in self._scratch.items()
        }
        needed = max(self._scratch[group][1] * size for group, size in self._block_sizes.items())
        size = tuning.ROOM_BYTES + needed + OVERRUN_BYTES
        self._rooms = [memory.reserve(CACHE_LINE + size) + CACHE_LINE for _ in range(lowered.tasks)]

    def phase(self, groups: list[Group]) -> list[list[Call]]:
        tasks: list[list[Call]] = [[] for _ in range(self.lowered.tasks)]
        exchange = Exchange(groups if self.lowered.replicated else [], self.memory)
        self._addresses.update(exchange.addresses)
        for group in groups:
            shards, size = self.lowered.shards(group.domain), self._block_sizes[group]
            if group.is_private:
                work = [(task, 0, (0, group.domain.extent)) for task in range(len(tasks))]
            elif len(shards) == 1 and not group.domain.batched:
                work = [(min(range(len(tasks)), key=lambda task: len(tasks[task])), 0, shards[0])]
            else:
                work = [(shard, shard, rows) for shard, rows in enumerate(shards)]
            for task, shard, (start, stop) in work:
                for first in range(start, stop, size):
                    block = self._block(group, task, shard, first, min(first + size, stop), first == start)
                    for run in group.passes:
                        calls = list(self.calls.calls(run, block))
                        tasks[task] += exchange.with_errands(task, run, calls, block.stop == stop)
                        if block.is_first:  # of each shard, since one with a row more may call other routines
                            self.effort.count(run, calls)
        return tasks

    def _block(self, group: Group, task: int, shard: int, start: int, stop: int, is_first: bool) -> Block:
        offsets, room, size = self._scratch[group][0], self._rooms[task], self._block_sizes[group]

        def address(view: View, step: int) -> int:
            if view.buffer.group is group:
                return room + tuning.ROOM_BYTES + offsets[view.buffer] * size + view.offset
            return self._address(view.buffer, task, shard) + view.offset + start * step

        return Block(start, stop, is_first, address, room)

    def _address(self, buffer: Buffer, task: int, shard: int) -> int:
        if buffer.kind in ("coefficient", "position"):
            return buffer.detail or 0
        if buffer.kind == "variable":
            return buffer.detail[task % len(buffer.detail)]
        if buffer.kind == "part":
            return self._address(buffer.detail[0], task, buffer.detail[1])
        key = buffer, task if buffer.is_private else shard if buffer.kind == "partial" else 0
        if key not in self._addresses and buffer.kind == "array":
            value, strides = buffer.detail
            dtype = self.lowered.target.dtype if value.dtype == bool else value.dtype
            self._addresses[key], place = self.memory.array(buffer.size, value.shape, strides, dtype)
            place[...] = value
        elif key not in self._addresses:
            self._addresses[key] = self.memory.reserve(buffer.size)
        return self._addresses[key]
