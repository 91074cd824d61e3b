"""Runs a graph in NumPy, as the table in `graph.py` says."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ournet.engines.trace.graph import ELEMENTWISE
from ournet.support.randomness import uniform


def _index(place):
    return tuple(
        slice(part.start, None if part.stop < 0 else part.stop, part.step) if type(part) is range else part
        for part in place
    )


def _pad(node, x):
    result = np.full(node.shape, node.detail[1], x.dtype)
    result[_index(node.detail[0])] = x
    return result


def _add_slices(node, *pieces):
    result = np.zeros(node.shape, pieces[0].dtype)
    for piece, place in zip(pieces, node.detail, strict=True):
        result[_index(place)] += piece
    return result


def _add_at(node, table, indices, values):
    np.add.at(result := table.copy(), indices, values)
    return result


OPERATIONS = {
    "constant": lambda node: node.detail,
    "cast": lambda node, x: x.astype(node.dtype),
    "uniform": lambda node, like, key: uniform(like, key, node.detail),
    "broadcast": lambda node, x: np.broadcast_to(x, node.shape),
    "reshape": lambda node, x: x.reshape(node.shape),
    "transpose": lambda node, x: x.transpose(node.detail),
    "slice": lambda node, x: x[_index(node.detail)],
    "windows": lambda node, x: sliding_window_view(x, node.detail[1], node.detail[0]),
    "concatenate": lambda node, *pieces: np.concatenate(pieces, node.detail, casting="no"),
    "stack": lambda node, *pieces: np.stack(pieces, node.detail, casting="no"),
    "pad": _pad,
    "add_slices": _add_slices,
    "take": lambda node, table, indices: table[indices],
    "add_at": _add_at,
    "sum": lambda node, x: x.sum(node.detail, keepdims=True),
    "max": lambda node, x: x.max(node.detail, keepdims=True),
    "matmul": lambda node, a, b: np.matmul(a, b, casting="no"),
}


def run(graph, results, inputs):
    """Each node must have the shape and type that it claims, and leave NumPy nothing to promote."""
    values = {}
    for node in graph.needed_for(results):
        operands = [values[source] for source in node.inputs]
        if node.op in ELEMENTWISE:
            assert len({each.dtype for each in operands[node.op == "where" :]}) == 1
            value = getattr(np, node.op)(*operands)
        else:
            value = inputs[node.detail] if node.op == "input" else OPERATIONS[node.op](node, *operands)
        values[node] = value = np.asarray(value)
        assert (value.shape, value.dtype) == (node.shape, node.dtype), node.op
    return [values[node] for node in results]
