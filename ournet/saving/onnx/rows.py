"""A trace has fixed shapes. Two traces, for different numbers of rows, show which sizes follow the rows."""

from __future__ import annotations

from typing import Any, NamedTuple

from ournet.engines.errors import Untraceable
from ournet.engines.outputs import LAST
from ournet.engines.trace import Graph, Node
from ournet.engines.trace.graph import ELEMENTWISE
from ournet.engines.traces import trace_forward
from ournet.model.architecture import Model
from ournet.model.variables import Variables

ROWS, OTHER_ROWS = 37, 257  # primes, so that only multiples of the rows keep their ratio
MAX_OPERATIONS = 200_000


class AnyRows(NamedTuple):
    """The trace for `ROWS` rows."""

    graph: Graph
    output: Node
    row_axes: dict[
        Node, tuple[int, ...]
    ]  # for each node, in order: the axes whose size is a multiple of the rows


def trace_for_any_rows(model: Model, variables: Variables) -> AnyRows:
    def traced(rows: int) -> tuple[Graph, list[Node]]:
        graph, results = trace_forward(model, variables, rows, LAST, purpose="cannot export")
        nodes = graph.needed_for(results)
        if len(nodes) > MAX_OPERATIONS:
            raise ValueError(
                f"the network makes {len(nodes):,} operations, since each step of a sequence has its own; "
                f"the limit for export is {MAX_OPERATIONS:,}"
            )
        return graph, nodes

    (graph, nodes), (_, others) = traced(ROWS), traced(OTHER_ROWS)
    twins = dict(zip(nodes, others, strict=False))
    row_axes = {node: _row_axes(node, twin) for node, twin in twins.items()}
    agree = len(nodes) == len(others) and all(_alike(node, twins, row_axes) for node in nodes)
    if not agree or (model.custom_parts and _arithmetic(traced(1)[1]) != _arithmetic(nodes)):
        parts = dict.fromkeys(type(p.layer).__name__ for p in model.places if p.layer in model.custom_parts)
        raise Untraceable(
            f"cannot export {' or '.join(parts) or 'this model'}: what it computes depends on the number of "
            "rows or on their order, as a mean over the rows or a loop over them does"
        )
    return AnyRows(graph, nodes[-1], row_axes)


def _arithmetic(nodes: list[Node]) -> set[Any]:
    """What stays the same even for one row, where some changes of shape drop out."""
    constants = {node.detail.tobytes() for node in nodes if node.op == "constant"}
    return constants | {node.op for node in nodes if node.op in ELEMENTWISE}


def _row_axes(node: Node, twin: Node) -> tuple[int, ...]:
    return tuple(axis for axis, (a, b) in enumerate(zip(node.shape, twin.shape, strict=False)) if a != b)


def _alike(node: Node, twins: dict[Node, Node], row_axes: dict[Node, tuple[int, ...]]) -> bool:
    twin, axes = twins[node], row_axes[node]
    shape = tuple(size * OTHER_ROWS / ROWS if axis in axes else size for axis, size in enumerate(node.shape))
    inputs = tuple(twins[source] for source in node.inputs)
    if (node.op, inputs, shape, node.dtype) != (twin.op, twin.inputs, twin.shape, twin.dtype):
        return False
    whole, whole_twin = (node.inputs[0], twin.inputs[0]) if node.op == "slice" else (node, twin)
    if node.op == "constant":
        return not axes and node.detail.tobytes() == twin.detail.tobytes()
    if node.op == "windows" and node.detail[0] in row_axes[node.inputs[0]]:
        return False
    if node.op not in ("slice", "pad", "add_slices"):
        return node.detail == twin.detail
    return all(
        (part, other) == (range(whole.shape[axis]), range(whole_twin.shape[axis]))
        if axis in row_axes[whole]
        else part == other
        for places in zip(_places(node), _places(twin), strict=True)
        for axis, (part, other) in enumerate(zip(*places, strict=True))
    ) and (node.op != "pad" or repr(node.detail[1]) == repr(twin.detail[1]))


def _places(node: Node) -> Any:
    return {"slice": [node.detail], "pad": node.detail[:1], "add_slices": node.detail}[node.op]
