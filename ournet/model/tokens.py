"""Which input values reach an `Embedding`, and so must be tokens of its vocabulary.

Each input value's number goes through the layers that only move values, in place of the value.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ournet import layers
from ournet.checks.settings import is_built_in
from ournet.layers.blocks import Block, Stack
from ournet.model.places import Place, walk
from ournet.support.arrays import Array, Shape

MOVERS = (
    layers.Columns, layers.Flatten, layers.RepeatVector, layers.Reshape, layers.UpSampling2D,
    layers.ZeroPadding1D,
)  # fmt: skip
# Input values are numbered from 1. Padding, and what a user's layer makes, are trusted.
TRUSTED, COMPUTED = 0, -1
FEW_VALUES, MAX_SEEN = 128, 2**16


class Vocabulary(NamedTuple):
    columns: Array | slice  # of a flat row
    sizes: Array  # for each of those
    seen: set[float]  # values that have passed, and would in any column

    def accepts(self, rows: Array) -> Array:
        """Whether each value of `rows[:, columns]` is a token. `rows` are flat, in the user's own dtype."""
        tokens = rows[:, self.columns]
        within = (tokens >= 0) & (tokens < self.sizes)
        return within & (tokens == np.floor(tokens)) if tokens.dtype.kind == "f" else within

    def accepts_all(self, x: Array) -> bool:
        """For a few values, a look among those seen before is quicker than NumPy's calls."""
        if x.size > FEW_VALUES:
            return bool(self.accepts(x.reshape(len(x), -1)).all())
        values = x.ravel().tolist()
        if self.seen.issuperset(values):
            return True
        passes = bool(self.accepts(x.reshape(len(x), -1)).all())
        if (
            passes
            and len(self.seen) < MAX_SEEN
            and x.size == len(x) * len(self.sizes)
            and np.ptp(self.sizes) == 0
        ):
            self.seen.update(values)
        return passes


def vocabulary(places: Any, input_shape: Shape, dtype: np.dtype[Any]) -> Vocabulary | None:
    if not any(isinstance(layer, layers.Embedding) for layer in walk(tuple(p.layer for p in places))):
        return None
    count, exact = math.prod(input_shape), 2 ** (np.finfo(dtype).nmant + 1)
    sizes = np.full(count + 1, np.inf)

    def through_all(stack: Stack, numbers: Array) -> Array:
        for place in stack:
            numbers = through(place, numbers)  # type: ignore[arg-type]
        return numbers

    def through(place: Place, numbers: Array) -> Array:
        layer: Any = place.running
        if isinstance(layer, layers.Embedding):
            if (numbers == COMPUTED).any():
                raise ValueError(
                    f"{place.label!r} needs tokens, but gets values that an earlier layer computes: "
                    "put it first, or after Columns in a branch of its own"
                )
            if layer.input_dim > exact:
                raise ValueError(
                    f"{place.label!r} has {layer.input_dim:,} tokens, but {dtype} holds whole numbers "
                    f'exactly only up to {exact:,}: give the network dtype="float64"'
                )
            sizes[numbers] = np.minimum(sizes[numbers], layer.input_dim)
        elif type(layer) in MOVERS:
            return layer.function(numbers)
        elif isinstance(layer, Block):
            outputs = [through_all(stack, numbers) for stack in layer.stacks]
            if len(outputs) == 1 or getattr(layer, "merge", "") == "concatenate":
                return np.concatenate(outputs, axis=-1)
        return np.broadcast_to(COMPUTED if is_built_in(type(layer)) else TRUSTED, (1, *place.shape))

    through_all(places, np.arange(1, count + 1).reshape(1, *input_shape))
    columns = np.flatnonzero(np.isfinite(sizes[1:]))
    return Vocabulary(
        slice(None) if len(columns) == count else columns, sizes[1:][columns].astype(np.int64), set()
    )
