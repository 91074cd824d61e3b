"""Reshapes and sliding windows, as tables of runs to copy within one of the batch's rows.

The tables come from running `ournet.layers.windows` on an image whose pixels hold their own numbers.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ournet.engines.native.target import Target
from ournet.layers.windows import Windows, patches
from ournet.support.arrays import Array

Layout = tuple[int, int]  # the rows and width that hold one of the batch's rows


class Rearrangement(NamedTuple):
    """Patches, or with `cell` that cell. Its adjoint has one input for each cell, or one for the patches."""

    windows: Windows | None = None
    channels: int = 0
    cell: int | None = None
    fill: float = 0.0
    adjoint: bool = False

    def origins(self, position: int, size: int) -> Array:
        """The image value behind each windowed value, or −1 for padding."""
        if self.windows is None:
            return np.arange(size)
        shape = (1, *self.windows.image, self.channels)
        numbered = np.arange(1, math.prod(shape) + 1).reshape(shape)
        if self.cell is None:
            return patches(numbered, self.windows).ravel() - 1
        return self.windows.pad(numbered, 0)[self.windows.visited(self.cell + position)].ravel() - 1


RESHAPE = Rearrangement()


class Moves(NamedTuple):
    fills: bool  # whether the destination must be filled first
    adds: bool
    # Which input, the length of a run, and (destination, source) offsets.
    tables: list[tuple[int, int, Array]]


@lru_cache(maxsize=64)
def plan_moves(target: Target, how: Rearrangement, result: Layout, inputs: tuple[Layout, ...]) -> Moves:
    writes, tables = np.zeros(math.prod(result), np.intp), []
    for position, source in enumerate(inputs):
        origins = how.origins(position, len(writes))
        real = np.flatnonzero(origins >= 0)
        to, origin = (origins[real], real) if how.adjoint else (real, origins[real])
        writes += np.bincount(to, minlength=len(writes))
        pairs = np.stack([_offsets(target, to, result[1]), _offsets(target, origin, source[1])], axis=1)
        starts = np.flatnonzero((np.diff(pairs, axis=0, prepend=-2) != 1).any(axis=1))
        lengths = np.diff(starts, append=len(pairs))
        for length in np.unique(lengths).tolist():
            # A run that is a whole row on both sides may take the padding along, and so be whole vectors.
            padded = target.vectors(length) * target.lanes if length == result[1] == source[1] else length
            tables.append((position, padded, pairs[starts[lengths == length]]))
    adds = bool(writes.max() > 1)
    return Moves(adds or writes.min() == 0, adds, tables)


def _offsets(target: Target, numbers: Array, width: int) -> Array:
    return numbers // width * target.stride(width) + numbers % width
