"""Decides from the data whether the first layer should skip zeros.

Standardised images are not sparse, but they are a sparse matrix plus one constant row, the blank image.
"""

import math

import numpy as np

from ournet.data.reading import Rows
from ournet.model.architecture import Model
from ournet.support.arrays import Array

SAMPLE_ROWS, SAMPLE_VALUES = 256, 2**21
MAX_DENSITY = 0.3
MIN_WIDTH, MIN_OUTPUTS, MIN_BATCH = 64, 32, 64
# Taking a large constant out of each value and adding it back to the sum would cost precision.
MAX_CONSTANT = 8


def constant_row(model: Model, x: Rows, batch_size: int) -> Array | None:
    """The row that most values equal, if skipping them will pay."""
    width = math.prod(x.shape)
    outputs = next((declared[0].shape[-1:] for declared in model.parameters if declared), ())
    if width < MIN_WIDTH or batch_size < MIN_BATCH or outputs < (MIN_OUTPUTS,):
        return None
    count = max(min(SAMPLE_ROWS, SAMPLE_VALUES // width, len(x)), 1)
    sample = x[np.linspace(0, len(x) - 1, count).astype(np.intp)].reshape(count, width)
    middle = np.sort(sample, axis=0)[count // 2]  # a majority value, if there is one, lies here
    usable = ((sample == middle).mean(axis=0) > 0.5) & (np.abs(middle) <= MAX_CONSTANT)
    row = np.where(usable, middle, 0)
    return row if (sample != row).mean() <= MAX_DENSITY else None
