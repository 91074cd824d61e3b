"""Orders operations: phases with a barrier between them, groups that run block by block, and fused passes."""

from __future__ import annotations

from bisect import bisect
from collections import defaultdict
from dataclasses import dataclass, field

from ournet.engines.native import tuning
from ournet.engines.native.operations import Operation
from ournet.engines.native.stages import PHASE, choose_private, set_stages
from ournet.engines.native.views import Buffer, Domain
from ournet.support.arrays import Shape

FUSED = ("map", "reduce")


@dataclass(eq=False, slots=True)
class Pass:
    """One operation, or several that are fused into one loop, so that their values stay in registers."""

    operations: list[Operation]
    position: int  # in its group, from the end
    loops: Shape | None = None  # if it can be fused with
    across_lanes: bool | None = None  # how it reduces, if it does


@dataclass(eq=False)
class Group:
    """Passes that each need only the same rows of those before, so that a block of rows can stay in cache."""

    domain: Domain
    is_private: bool  # every thread does all of it, for itself
    passes: list[Pass] = field(default_factory=list)


class Schedule:
    def __init__(self, operations: list[Operation], ends: list[Operation], replicated: bool) -> None:
        needed = set(ends)
        for operation in reversed(operations):
            if operation.readers or operation in needed:
                for position, view in enumerate(operation.inputs):
                    if view.source is not None:
                        view.source.readers.append((operation, position))
        self.operations = _sums_first(
            _pieces_first([each for each in operations if each.readers or each in needed])
        )
        choose_private(self.operations, replicated)
        self._assigns = {
            end.output.buffer: end
            for end in ends
            if end.output.buffer.kind == "variable" and end.kind == "map"
        }
        early: set[Operation] = set()
        self._arrange(early)
        while late := self._late_readers():
            early |= late
            self._arrange(early)
        self._find_scratch()

    def _arrange(self, early: set[Operation]) -> None:
        set_stages(self.operations, early)
        stages = self._groups()
        last_assigning: dict[tuple[Group, Shape], Pass] = {}
        for operation in reversed(self.operations):
            self._fuse(operation, last_assigning)
        phases: dict[int, list[Group]] = defaultdict(list)
        for group in sorted(stages, key=stages.__getitem__, reverse=True):
            phases[stages[group] // PHASE].append(group)
            group.passes.reverse()
            for each in group.passes:
                each.operations.reverse()
        self.phases = list(phases.values())

    def _groups(self) -> dict[Group, int]:
        """Operations of one stage that feed each other. Gives each group's stage."""
        leaders = {operation: operation for operation in self.operations}

        def leader(operation: Operation) -> Operation:
            while leaders[operation] is not operation:
                leaders[operation] = leaders[leaders[operation]]
                operation = leaders[operation]
            return operation

        for operation in self.operations:
            own = leader(operation)
            for reader, _ in operation.readers:
                if reader.stage == operation.stage:
                    leaders[leader(reader)] = own
        groups = {op: Group(op.nest.domain, op.is_private) for op in self.operations if leaders[op] is op}
        for operation in self.operations:
            operation.group = groups[leader(operation)]
        return {group: operation.stage for operation, group in groups.items()}

    def _fuse(self, operation: Operation, last_assigning: dict[tuple[Group, Shape], Pass]) -> None:
        """Join the first pass that reads it, or else the first so far. Operations arrive last first."""
        group, loops = operation.group, operation.nest.sizes
        first: Pass | None = None
        for reader, _ in operation.readers:
            if reader.group is group and (first is None or reader.run.position > first.position):
                first = reader.run
        is_assign = self._assigns.get(operation.output.buffer) is operation
        candidates = [last_assigning.get((group, loops))] if is_assign else [first, *group.passes[-1:]]
        run = next((run for run in candidates if run is not None and _can_join(operation, run)), None)
        if run is None:
            group.passes.append(
                run := Pass([], len(group.passes), loops if operation.kind in FUSED else None)
            )
        run.operations.append(operation)
        operation.run = run
        if operation.kind == "reduce":
            run.across_lanes = operation.detail[1]
        if is_assign:
            last_assigning[group, loops] = run

    def _late_readers(self) -> set[Operation]:
        """Those that might read a variable after it is overwritten, and so need a barrier before that."""
        late = set()
        for reader in self.operations:
            for position, view in enumerate(reader.inputs):
                if reader.stage >= PHASE or (assign := self._assigns.get(view.buffer)) is None:
                    continue
                if reader.stage > assign.stage and assign.is_private:
                    continue
                same_rows = reader.group is assign.group and (
                    reader.nest.own[position] or reader.nest.domain.extent == 1
                )
                if not same_rows or reader.run.position < assign.run.position:
                    late.add(reader)
                if reader.run is assign.run and not reads_as_written(reader, position, assign):
                    late.add(reader)
        return late

    def _find_scratch(self) -> None:
        """A buffer that only one group uses needs room for just one block."""
        elsewhere: set[Buffer] = set()
        for operation in self.operations:
            buffer = operation.output.buffer
            is_work = buffer.kind == "work" and operation.output.layout.domain == operation.nest.domain
            if not is_work or buffer.group not in (None, operation.group):
                elsewhere.add(buffer)
            buffer.group = operation.group
            for reader, _ in operation.readers:
                if reader.group is not operation.group:
                    elsewhere.add(buffer)
        for buffer in elsewhere:
            buffer.group = None


def _pieces_first(operations: list[Operation]) -> list[Operation]:
    """Each piece of a stack is put in its place as soon as it is made, while it is still in registers."""
    moved: dict[Operation, list[Operation]] = defaultdict(list)
    for join in operations:
        for piece in (view.source for view in join.inputs) if join.kind == "join" else ():
            if len(piece.inputs) == 1 and piece.inputs[0].source is not None:
                moved[piece.inputs[0].source].append(piece)
    pieces = {piece for group in moved.values() for piece in group}
    return [each for first in operations if first not in pieces for each in (first, *moved.get(first, ()))]


def _sums_first(operations: list[Operation]) -> list[Operation]:
    """A thread's part of a sum is the first product to run once it can, so that it is ready early."""
    places = {operation: float(place) for place, operation in enumerate(operations)}
    products = [operation for operation in operations if operation.kind == "product"]
    slots = [places[product] for product in products]
    for product in products:
        if product.output.buffer.kind == "partial":
            ready = max(places.get(view.source, -1) for view in product.inputs)
            places[product] = slots[bisect(slots, ready)] - 0.5
    return sorted(operations, key=places.__getitem__)


def _can_join(operation: Operation, run: Pass) -> bool:
    if operation.kind not in FUSED or run.loops != operation.nest.sizes:
        return False
    if len(run.operations) >= tuning.MAX_PASS_OPERATIONS:
        return False
    # A reduction shares its loop only with its like, and with operations that write buffers of their own.
    if operation.kind == "reduce":
        if run.across_lanes not in (None, operation.detail[1]) or not all(map(_is_plain, run.operations)):
            return False
    elif run.across_lanes is not None and not _is_plain(operation):
        return False
    for reader, position in operation.readers:
        if reader.group is operation.group and reader.run is run:
            is_waiting = position > 0 and reader.detail[0] == "copy"
            if operation.kind == "reduce" or is_waiting or not reads_as_written(reader, position, operation):
                return False
    return True


def _is_plain(operation: Operation) -> bool:
    return operation.kind == "reduce" or operation.detail[1]


def reads_as_written(reader: Operation, position: int, writer: Operation) -> bool:
    """Whether each turn of their loop reads just what it wrote."""
    same_start = reader.inputs[position].offset == writer.output.offset
    return same_start and reader.nest.strides[position] == writer.nest.strides[-1]


def is_stored(operation: Operation) -> bool:
    """Whether its value leaves the registers."""
    run = operation.run
    for reader, _ in operation.readers:
        if reader.run is not run:
            return True
    return not operation.readers
