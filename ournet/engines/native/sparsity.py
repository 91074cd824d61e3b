"""Finds the arrays with many zeros, which products can skip: from the data, and from the graph.

Standardised images are not sparse, but they are a sparse matrix plus one constant row, the blank image.
"""

import math

import numpy as np

from ournet.data.reading import Rows
from ournet.engines.native.tuning import MAX_DENSITY, MIN_SPARSE_BATCH, MIN_SPARSE_OUTPUTS, MIN_SPARSE_WIDTH
from ournet.engines.trace.graph import VIEWS, Node
from ournet.model.architecture import Model
from ournet.support.arrays import Array
from ournet.support.trees import leaves

SAMPLE_ROWS, SAMPLE_VALUES, PARTS = 256, 2**21, 8
# Taking a large constant out of each value and adding it back to the sum would cost precision.
MAX_CONSTANT = 8


def constant_row(model: Model, x: Rows, batch_size: int) -> Array | None:
    """The row of each column's commonest value, if skipping them will pay."""
    width = math.prod(x.shape)
    first = next((declared.shape for declared in leaves(model.parameters)), (0,))
    is_wide = width >= MIN_SPARSE_WIDTH and first[:1] == (width,) and first[-1] >= MIN_SPARSE_OUTPUTS
    if not is_wide or batch_size < MIN_SPARSE_BATCH or len(x) <= min(batch_size, SAMPLE_ROWS):
        return None
    count = max(min(SAMPLE_ROWS, SAMPLE_VALUES // width, len(x)), 1)
    sample = x[np.linspace(0, len(x) - 1, count).astype(np.intp)].reshape(count, width)
    # A value that fills more than one part of a sorted column lies at one of its cuts.
    cuts = np.sort(sample, axis=0)[:: -(-count // PARTS)]
    shares = np.array([(sample == cut).mean(axis=0) for cut in cuts])
    commonest = cuts[shares.argmax(axis=0), np.arange(width)]
    row = np.where((shares.max(axis=0) > 1 / PARTS) & (np.abs(commonest) <= MAX_CONSTANT), commonest, 0)
    return row if (sample != row).mean() <= MAX_DENSITY else None


def rectified(nodes: list[Node]) -> set[Node]:
    """Those that are zero wherever some array is negative, as after a ReLU and in its derivative."""
    found: set[Node] = set()
    for node in nodes:
        if node.op in ("maximum", "greater"):
            is_found = node.inputs[1].op == "constant" and not node.inputs[1].detail.any()
        elif node.op in (*VIEWS, "cast", "divide", "pad"):
            is_found = node.inputs[0] in found
        else:
            is_found = node.op == "multiply" and not found.isdisjoint(node.inputs)
        if is_found:
            found.add(node)
    return found
