"""Decides from the data whether the first layer should skip zeros.

Standardised images are not sparse, but they are a sparse matrix plus one constant row, the blank image.
"""

import math

import numpy as np

from ournet.data.reading import Rows
from ournet.engines.native.tuning import MAX_DENSITY, MIN_SPARSE_BATCH, MIN_SPARSE_OUTPUTS, MIN_SPARSE_WIDTH
from ournet.model.architecture import Model
from ournet.support.arrays import Array
from ournet.support.trees import leaves

SAMPLE_ROWS, SAMPLE_VALUES = 256, 2**21
# Taking a large constant out of each value and adding it back to the sum would cost precision.
MAX_CONSTANT = 8


def constant_row(model: Model, x: Rows, batch_size: int) -> Array | None:
    """The row that most values equal, if skipping them will pay."""
    width = math.prod(x.shape)
    first = next((declared.shape for declared in leaves(model.parameters)), (0,))
    is_wide = width >= MIN_SPARSE_WIDTH and first[:1] == (width,) and first[-1] >= MIN_SPARSE_OUTPUTS
    if not is_wide or batch_size < MIN_SPARSE_BATCH or len(x) <= min(batch_size, SAMPLE_ROWS):
        return None
    count = max(min(SAMPLE_ROWS, SAMPLE_VALUES // width, len(x)), 1)
    sample = x[np.linspace(0, len(x) - 1, count).astype(np.intp)].reshape(count, width)
    middle = np.sort(sample, axis=0)[count // 2]  # a majority value, if there is one, lies here
    usable = ((sample == middle).mean(axis=0) > 0.5) & (np.abs(middle) <= MAX_CONSTANT)
    row = np.where(usable, middle, 0)
    return row if (sample != row).mean() <= MAX_DENSITY else None
