"""Gives a scheduled graph its memory, and writes out each task's calls, block by block."""

from __future__ import annotations

from collections import defaultdict
from itertools import chain

import numpy as np

from ournet.engines.native.calls import Block, CallWriter
from ournet.engines.native.graph import Graph, Node
from ournet.engines.native.jit import Call, addresses
from ournet.engines.native.kernels.product import STRIP_BYTES
from ournet.engines.native.kernels.teamwork import RUNTIME
from ournet.engines.native.memory import Memory
from ournet.engines.native.products import even_size
from ournet.engines.native.schedule import Group, Schedule, loop_shape
from ournet.engines.native.target import CACHE_LINE

BLOCK_BYTES = 2**17  # of scratch values, well inside a second-level cache
MIN_PRODUCT_ROWS = 8  # for the dense layers of a convolutional network, which get one row from each image
# Each block goes once through its products' other factors. The farther off those lie, by their total bytes,
# the more rows a block needs.
ROWS_FOR_FACTORS = ((2**15, 16), (2**19, 96), (2**21, 192), (np.inf, 384))


class Program:
    """One step, ready for `runtime.Team`. It owns all memory that its calls use, apart from the variables."""

    def __init__(self, graph: Graph, ends: list[Node]) -> None:
        self.graph, self.target = graph, graph.target
        self.memory, self.schedule = Memory(self.target), Schedule(graph, ends)
        self._writer = CallWriter(self.target, self.memory, self.schedule)
        self._addresses: dict[tuple[Node, int], int] = {}
        self._scratch = {group: self._scratch_offsets(group) for group in chain(*self.schedule.phases)}
        self._block_sizes = {group: self._block_size(group) for group in self._scratch}
        needed = max(self._scratch[group][1] * size + CACHE_LINE for group, size in self._block_sizes.items())
        self._rooms = [self._allocate(STRIP_BYTES + needed) for _ in range(graph.tasks)]

        phases = [self._phase(groups) for groups in self.schedule.phases]
        if graph.tasks == 1:
            phases = [[[call for (calls,) in phases for call in calls]]]
        lists = list(chain(*phases))
        self.kernels = [*dict.fromkeys(kernel for calls in lists for kernel, _ in calls), *RUNTIME]
        compiled = addresses(self.target, self.kernels)
        call_lists = []
        for calls in lists:
            words = [word for kernel, args in calls for word in (compiled[kernel], len(args), *args)]
            call_lists.append(self.memory.keep(np.array([*words, 0], np.int64)))
        self.address = self.memory.keep(np.array([len(phases), *call_lists], np.int64))
        del self.graph, self.schedule, self._writer, self._addresses, self._scratch, self._block_sizes

    def _allocate(self, size: int) -> int:
        return self.memory.matrix(size // CACHE_LINE + 1, CACHE_LINE // self.target.itemsize).address

    def _bytes(self, node: Node) -> int:
        return node.rows * self.target.stride(node.width) * self.target.itemsize

    def _scratch_offsets(self, group: Group) -> tuple[dict[Node, int], int]:
        """Places for the group's scratch values, and their total, in bytes for each step along the domain."""
        schedule, total = self.schedule, 0
        offsets: dict[Node, int] = {}
        free: dict[int, list[int]] = defaultdict(list)
        last_reader = {source: nodes for nodes in group.passes for node in nodes for source in node.inputs}
        for nodes in group.passes:
            sources = dict.fromkeys(source for node in nodes for source in node.inputs)
            dead = [source for source in sources if source in offsets and last_reader[source] is nodes]
            # A fused pass may write over what it reads at the same position.
            shape, written = loop_shape(nodes[-1]), (nodes[-1].rows, nodes[-1].width)
            overwritable = [source for source in dead if shape == written == (source.rows, source.width)]
            for source in overwritable:
                free[self._bytes(source)].append(offsets[source])
            for node in nodes:
                if schedule.is_stored(node) and schedule.is_scratch(node):
                    places = free[self._bytes(node)]
                    offsets[node] = places.pop() if places else total
                    total = max(total, offsets[node] + self._bytes(node) // group.domain.extent)
            for source in dead:
                if source not in overwritable:
                    free[self._bytes(source)].append(offsets[source])
        return offsets, total

    def _block_size(self, group: Group) -> int:
        longest = max(stop - start for start, stop in self.graph.shards(group.domain))
        size = BLOCK_BYTES // max(self._scratch[group][1], 1)
        products = [node for (node, *_) in group.passes if node.op in ("product", "outer_product")]
        if products:
            factors = sum(self._bytes(factor) for factor in {node.inputs[-1] for node in products})
            rows = next(rows for limit, rows in ROWS_FOR_FACTORS if factors <= limit)
            size = max(size, rows // max(node.inner for node in products), MIN_PRODUCT_ROWS)
        return even_size(longest, size, self.graph.unit(group.domain))

    def _phase(self, groups: list[Group]) -> list[list[Call]]:
        tasks: list[list[Call]] = [[] for _ in range(self.graph.tasks)]
        for group in groups:
            shards, size = self.graph.shards(group.domain), self._block_sizes[group]
            if self.graph.is_replicated(group.domain):
                work = [(task, 0) for task in range(len(tasks))]
            elif len(shards) == 1 and not group.domain.batched:
                work = [(min(range(len(tasks)), key=lambda task: len(tasks[task])), 0)]
            else:
                work = [(shard, shard) for shard in range(len(shards))]
            for task, shard in work:
                start, stop = shards[shard]
                for first in range(start, stop, size):
                    block = self._block(group, task, shard, first, min(first + size, stop), first == start)
                    tasks[task] += [
                        call for nodes in group.passes for call in self._writer.calls(nodes, block)
                    ]
        return tasks

    def _block(self, group: Group, task: int, shard: int, start: int, stop: int, is_first: bool) -> Block:
        offsets, room = self._scratch[group][0], self._rooms[task]

        def whole(node: Node) -> int:
            if node in offsets:
                return room + STRIP_BYTES + offsets[node] * self._block_sizes[group]
            return self._address(node, task, shard)

        def own(node: Node) -> int:
            return whole(node) + (0 if node in offsets else start * (self._bytes(node) // node.domain.extent))

        return Block(start, stop, is_first, whole, own, room)

    def _address(self, node: Node, task: int, shard: int) -> int:
        if node.op == "coefficient":
            return node.detail
        if node.op == "part":
            return self._address(node.inputs[0], task, node.detail)
        copy = task if self.graph.is_replicated(node.split) else shard if node.op.startswith("partial") else 0
        if node.op in ("variable", "assign"):
            return (node.detail if node.op == "assign" else node).detail[copy]
        if (node, copy) not in self._addresses:
            memory = self.memory
            buffer = (
                memory.holding(node.detail) if node.op == "array" else memory.matrix(node.rows, node.width)
            )
            self._addresses[node, copy] = buffer.address
        return self._addresses[node, copy]
