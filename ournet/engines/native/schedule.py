"""Orders a graph: phases with a barrier between them, groups that run block by block, and fused passes."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from ournet.engines.native.graph import ELEMENTWISE, SOURCES, Domain, Graph, Node
from ournet.engines.native.kernels.fused import REDUCTIONS

MAX_PASS_NODES = 256  # LLVM's time grows much faster than the length of a loop's body


@dataclass(eq=False)
class Group:
    """Passes that each need only the same rows of the one before, so that a block can stay in cache.

    A pass is one node, or several element-wise ones that are fused.
    """

    domain: Domain
    passes: list[list[Node]] = field(default_factory=list)


class Schedule:
    def __init__(self, graph: Graph, ends: list[Node]) -> None:
        self.readers: dict[Node, list[tuple[Node, int]]] = defaultdict(list)
        needed = set(ends)
        for node in reversed(graph.nodes):
            if node in needed:
                needed.update(node.inputs)
                for position, source in enumerate(node.inputs):
                    self.readers[source].append((node, position))
        self.nodes = [node for node in graph.nodes if node in needed and node.op not in SOURCES]
        self._arrange(assign_last=False)
        if not all(self._overwrites_safely(node) for node in ends if node.op == "assign"):
            self._arrange(assign_last=True)

    def _arrange(self, assign_last: bool) -> None:
        # Each node runs as late as it can, next to its readers. Phases are counted from the end.
        self._phase: dict[Node, int] = {}
        for node in reversed(self.nodes):
            self._phase[node] = max(
                (
                    self._phase[reader] + self._needs_barrier(reader, position, assign_last)
                    for reader, position in self.readers[node]
                ),
                default=int(assign_last and node.op != "assign"),
            )
        self.group_of = self._groups()
        self.pass_of: dict[Node, list[Node]] = {}
        for node in reversed(self.nodes):
            if node.op != "part":
                self._fuse(node)
        phases: dict[int, dict[Group, None]] = defaultdict(dict)
        for node in self.pass_of:
            phases[self._phase[node]][self.group_of[node]] = None
        self.phases = [list(phases[number]) for number in sorted(phases, reverse=True)]

    @staticmethod
    def _needs_barrier(reader: Node, position: int, assign_last: bool) -> bool:
        if reader.inputs[position].op == "part":
            return False  # it is only a view, and the barrier lies before it
        return not reader.reads_own_rows(position) or (assign_last and reader.op == "assign")

    def _groups(self) -> dict[Node, Group]:
        """Nodes of one phase that feed each other."""
        leaders = {node: node for node in self.nodes}

        def leader(node: Node) -> Node:
            while leaders[node] is not node:
                leaders[node] = leaders[leaders[node]]
                node = leaders[node]
            return node

        for node in self.nodes:
            for reader, _ in self.readers[node]:
                if self._phase[reader] == self._phase[node] and node.op != "part":
                    leaders[leader(reader)] = leader(node)
        groups = {node: Group(node.split) for node in self.nodes if leaders[node] is node}
        return {node: groups[leader(node)] for node in self.nodes}

    def _fuse(self, node: Node) -> None:
        """Join the first pass that reads `node`, if it runs over the same shape. Nodes arrive last first."""
        passes = self.group_of[node].passes
        candidate: list[Node] = []
        if node.op == "assign":
            candidate = next((others for others in passes if loop_shape(others[-1]) == loop_shape(node)), [])
        elif node.op in ELEMENTWISE:
            reading = {id(self.pass_of.get(reader)) for reader, _ in self.readers[node]}
            candidate = next((others for others in passes if id(others) in reading), [])
        if not 0 < len(candidate) < MAX_PASS_NODES or loop_shape(candidate[-1]) != loop_shape(node):
            passes.insert(0, candidate := [])
        candidate.insert(0, node)
        self.pass_of[node] = candidate

    def _overwrites_safely(self, assign: Node) -> bool:
        """Whether everything that reads the old value has done so by the time it is overwritten."""
        return all(
            self._phase[reader] > 0
            or (
                self.group_of[reader] is self.group_of[assign]
                and reader.reads_own_rows(position)
                and (self.pass_of[reader] is self.pass_of[assign] or self.pass_of[reader][-1].op != "assign")
            )
            for reader, position in self.readers[assign.detail]
        )

    def is_stored(self, node: Node) -> bool:
        """Whether the node's value leaves the registers."""
        own = self.pass_of[node]
        return node.op == "assign" or any(
            self.pass_of.get(reader) is not own for reader, _ in self.readers[node]
        )

    def is_scratch(self, node: Node) -> bool:
        """Whether a block of it is dead once the group has finished that block."""
        group = self.group_of[node]
        return node.op != "assign" and all(self.group_of[reader] is group for reader, _ in self.readers[node])


def loop_shape(node: Node) -> tuple[int, int] | None:
    """The rows and width that a fused pass ending in `node` runs over."""
    if node.op in REDUCTIONS:
        return node.inputs[0].rows, node.inputs[0].width
    return (node.rows, node.width) if node.op in ELEMENTWISE else None
