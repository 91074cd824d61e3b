"""Rough costs of a model, from its shapes alone. They only have to tell short jobs from long ones."""

from __future__ import annotations

import math

from ournet.checks.settings import is_built_in
from ournet.data.reading import Rows
from ournet.layers import Bidirectional, Embedding, MultiHeadAttention, PositionEmbedding
from ournet.layers.recurrent import Recurrent
from ournet.model.architecture import Model, row_values
from ournet.model.places import Place
from ournet.support.trees import leaves

# In the NumPy engine, in seconds.
CALL_COST = 8e-6  # for each layer, parameter and optimizer slot
VALUE_COST = 1e-9  # for each output value, weight and slot value
MULTIPLY_COST = 2e-11
# Compiling has a part for LLVM, and one that grows with the calls that are traced.
COMPILE_COST, COMPILE_COST_PER_CALL = 0.2, 1.5e-4
DENSE_ROW_COST = 2e-9  # for each value of a sparse row that is made dense and then read
CALLS_PER_TIME_STEP, VALUES_PER_UNIT = 5, 12  # of a recurrent layer
PART_VALUES = 2**21  # of all the layers' outputs together


class Estimates:
    def __init__(self, model: Model) -> None:
        calls, values, multiplies = map(sum, zip((0, 0, 0), *map(_work, model.single_layers), strict=True))
        self.calls, self.row_values, self.size = calls, values, model.size
        self.input_values = math.prod(model.input_shape)
        self.row_seconds = values * VALUE_COST + multiplies * MULTIPLY_COST  # of a forward pass
        copies = 1 + len(model.initial_slots([model.dtype.type(0)[None, None]])[0]) if model.trained else 1
        sizes = [math.prod(array.shape) for array in leaves(model.parameters)]
        self.updated_arrays = copies * len(model.trained)
        self.updated_values = copies * sum(sizes[at] for at in model.trained)

    def forward_seconds(self, rows: int) -> float:
        return self.calls * CALL_COST / 3 + rows * self.row_seconds

    def arithmetic_seconds(self, rows: int) -> float:
        """One training step, without Python's share."""
        return 3 * rows * self.row_seconds + self.updated_values * VALUE_COST

    def step_seconds(self, rows: int) -> float:
        return (self.calls + self.updated_arrays / 2) * CALL_COST + self.arithmetic_seconds(rows)

    def compile_seconds(self, is_first: bool = True) -> float:
        """Most of the first compiling is starting LLVM, and making routines that later ones use too."""
        return (
            COMPILE_COST / (1 if is_first else 5) + (self.calls + self.updated_arrays) * COMPILE_COST_PER_CALL
        )

    def dense_rows_pay(self, rows: int) -> bool:
        """Whether the native engine, which makes sparse rows dense, wins that back by its faster update."""
        return rows * self.input_values * DENSE_ROW_COST < self.updated_values * VALUE_COST

    def parts(self, x: Rows, rows: int) -> list[slice]:
        """Cuts a forward pass into parts of bounded size."""
        values = max(self.row_values + (0 if x.stays_sparse else self.input_values), 1)
        # A pass over large weights must serve many rows, but in memory of about the weights' own size.
        size = max(PART_VALUES // values, min(4 * self.size // values, 512), min(self.calls // 16, 32), 1)
        return [slice(start, start + size) for start in range(0, rows, size)]


def _work(place: Place) -> tuple[int, int, int]:
    """A layer's calls, and for each row its values and multiplications."""
    layer, steps = place.layer, place.input_shape[0]
    weights = sum(math.prod(array.shape) for array in place.declared_params if len(array.shape) > 1)
    may_loop = not is_built_in(type(layer)) and len(place.input_shape) == 2 and weights
    if isinstance(layer, Recurrent | Bidirectional) or may_loop:
        ways = 2 if isinstance(layer, Bidirectional) else 1
        return ways * steps * CALLS_PER_TIME_STEP, steps * place.shape[-1] * VALUES_PER_UNIT, steps * weights
    if isinstance(layer, MultiHeadAttention):
        scores = layer.num_heads * steps**2
        return 12, 6 * (math.prod(place.shape) + scores), steps * weights + 2 * scores * layer.key_dim
    uses = 0 if isinstance(layer, Embedding | PositionEmbedding) else math.prod(place.shape[:-1])
    return 1, row_values(place), weights * uses
