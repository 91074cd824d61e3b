"""How many rows a group takes at a time, and where a block's scratch values lie."""

from __future__ import annotations

import math
from collections import Counter, defaultdict

from ournet.engines.native import tuning
from ournet.engines.native.builder import Builder
from ournet.engines.native.operations import Operation
from ournet.engines.native.products import even_size
from ournet.engines.native.schedule import Group, Pass, is_stored, reads_as_written
from ournet.engines.native.target import CACHE_LINE
from ournet.engines.native.views import Buffer


def block_size(builder: Builder, group: Group, scratch_bytes: int) -> int:
    shards = [(0, group.domain.extent)] if group.is_private else builder.shards(group.domain)
    firsts = (run.operations[0] for run in group.passes)
    products = [
        each for each in firsts if each.kind == "product" and each.nest.axis == len(each.nest.sizes) - 3
    ]
    is_gradient = products and not group.domain.batched
    size = (tuning.GRADIENT_BLOCK_BYTES if is_gradient else tuning.BLOCK_BYTES) // max(scratch_bytes, 1)
    if products:
        factors = sum(buffer.size for buffer in {each.inputs[1].buffer for each in products})
        rows = next(rows for limit, rows in tuning.ROWS_FOR_FACTORS if factors <= limit)
        work: Counter[int] = Counter()  # by the rows that a product has for each step along the domain
        for each in products:
            work[each.nest.sizes[-3] // group.domain.extent] += math.prod(each.nest.sizes)
        # The dense layers after a convolution do too little to make its blocks outgrow the cache.
        inner = min(count for count in work if work[count] >= tuning.MAIN_SHARE * max(work.values()))
        size = max(size, rows // inner, -(-tuning.MIN_PRODUCT_ROWS // min(work)))
    return even_size(max(stop - start for start, stop in shards), size, builder.unit(group.domain))


def scratch_offsets(group: Group) -> tuple[dict[Buffer, int], int]:
    """Places for the group's scratch buffers, and their total, in bytes for each step along the domain."""
    offsets: dict[Buffer, int] = {}
    free: dict[int, list[int]] = defaultdict(list)
    last_use = {
        view.buffer: run for run in group.passes for operation in run.operations for view in operation.inputs
    }
    ending: dict[Pass, list[Buffer]] = defaultdict(list)
    total = 0
    for run in group.passes:
        for operation in run.operations:
            buffer = operation.output.buffer
            if buffer.group is group and buffer not in offsets and is_stored(operation):
                size = -(-buffer.pitch // CACHE_LINE) * CACHE_LINE
                dead = _overwritable(run, operation, ending[run]) if ending[run] else None
                if dead is not None:
                    ending[run].remove(dead)
                offsets[buffer] = (
                    offsets[dead] if dead else free[buffer.pitch].pop() if free[buffer.pitch] else total
                )
                total = max(total, offsets[buffer] + size)
                ending[last_use.get(buffer, run)].append(buffer)
        for buffer in ending.pop(run, ()):
            free[buffer.pitch].append(offsets[buffer])
    return offsets, total


def _overwritable(run: Pass, writer: Operation, dead: list[Buffer]) -> Buffer | None:
    """A fused pass may write over what it reads, for the last time, at the same position."""
    if writer.kind != "map" or not writer.detail[1]:
        return None
    found = {buffer for buffer in dead if buffer.pitch == writer.output.buffer.pitch}
    for operation in run.operations if found else ():
        found.discard(operation.output.buffer)
        for position, view in enumerate(operation.inputs):
            if view.buffer in found and not reads_as_written(operation, position, writer):
                found.discard(view.buffer)
    return next((buffer for buffer in dead if buffer in found), None)
