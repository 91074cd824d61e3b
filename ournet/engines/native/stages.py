"""When each operation runs: which need a barrier between them, and which every thread repeats to save one."""

from __future__ import annotations

import math

from ournet.engines.native import tuning
from ournet.engines.native.operations import Operation
from ournet.engines.native.views import WHOLE

PHASE = 2**20  # stages are counted from the end: this many for a barrier, and 1 where order is enough


def choose_private(operations: list[Operation], replicated: bool) -> None:
    """Each thread repeats what is small or depends only on the weights, if that saves a barrier."""
    from_weights: set[Operation] = set()
    for operation in operations:
        if not operation.nest.domain.batched:
            operation.is_private = replicated
            sources = (view.source is None or view.source in from_weights for view in operation.inputs)
            if operation.kind != "transfer" and operation.output.buffer.kind == "work" and all(sources):
                from_weights.add(operation)
    for operation in () if replicated else reversed(operations):
        readers = (reader.is_private or not reader.nest.own[at] for reader, at in operation.readers)
        if _is_small(operation):
            operation.is_private = any(readers)
        elif operation in from_weights:
            operation.is_private = operation.output.layout.domain.extent > 0 and all(readers)
    # Operations that fill one buffer together must all write the same copy of it.
    writers = [operation for operation in operations if operation.kind != "transfer"]
    shared = {operation.output.buffer for operation in writers if not operation.is_private}
    for operation in writers:
        operation.is_private = operation.output.buffer.is_private = operation.output.buffer not in shared


def _is_small(operation: Operation) -> bool:
    is_own_buffer = operation.kind == "reduce" or (operation.kind == "map" and operation.detail[1])
    return (
        is_own_buffer
        and operation.nest.domain == WHOLE
        and math.prod(operation.nest.sizes) <= tuning.REPEATED_VALUES
    )


def set_stages(operations: list[Operation], early: set[Operation]) -> None:
    """The `early` ones run before the last phase."""
    limits = dict.fromkeys(early, PHASE)
    _as_late_as_possible(operations, limits)
    if advanced := _sums_to_advance(operations):
        _as_late_as_possible(operations, limits | advanced)


def _as_late_as_possible(operations: list[Operation], limits: dict[Operation, int]) -> None:
    """That puts each next to its readers."""
    for operation in reversed(operations):
        has_rows = operation.output.layout.domain.extent > 0
        stage = limits.get(operation, 0)
        for reader, position in operation.readers:
            if has_rows and reader.nest.own[position] and reader.is_private == operation.is_private:
                needed = reader.stage
            else:
                needed = reader.stage + 1 if operation.is_private else (reader.stage // PHASE + 1) * PHASE
            stage = needed if needed > stage else stage
        operation.stage = stage


def _sums_to_advance(operations: list[Operation]) -> dict[Operation, int]:
    """A sum over the batch should run beside the products that feed it, while their results are in cache."""
    earliest: dict[Operation, float] = {}  # infinite if it needs only data and weights
    for operation in operations:
        stage = math.inf
        for view, is_own in zip(operation.inputs, operation.nest.own, strict=False):
            source = view.source
            if source is not None and is_own and source.output.layout.domain.batched:
                stage = min(stage, earliest[source])
            elif source is not None and not (source.is_private and earliest[source] == math.inf):
                stage = min(stage, (source.stage // PHASE - (not source.is_private)) * PHASE)
        stays = operation.kind == "product" and operation.output.layout.domain.batched
        earliest[operation] = operation.stage if stays else stage
    sums = (each for each in operations if each.output.buffer.kind == "partial" and each.nest.domain.batched)
    return {each: int(earliest[each]) for each in sums if each.stage < earliest[each] < math.inf}
