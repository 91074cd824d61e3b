"""Which rows each step sees."""

from __future__ import annotations

from collections import deque
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ournet.support.arrays import Array


class Position(NamedTuple):
    """How far training has come. With the seed, this is all of its random state."""

    step: int = 0
    epoch: int = 0
    row: int = 0  # rows of this epoch that are used up
    rows: int = 0  # rows in this epoch
    schedule_start: int = 0  # the step at which the optimizer got its schedule

    def after_a_step(self) -> Position:
        """One outside any epoch."""
        return Position(self.step + 1, *self[1:])

    def at_epoch_start(self) -> Position:
        return self._replace(epoch=self.epoch + 1, row=0) if self.row else self


class Chunk(NamedTuple):
    """A run of steps. Step i trains on the rows order[bounds[i] : bounds[i + 1]]."""

    order: Array
    bounds: Array
    consecutive: bool  # whether each batch is a plain slice of the data
    epoch_ends: list[int]  # the step counts, within the chunk, at which an epoch ends
    end: Position


def epoch_order(seed: int, epoch: int, rows: int) -> Array:
    """The shuffled order of the rows in an epoch."""
    return np.random.default_rng([seed, 1, epoch]).permutation(rows)


class Batches:
    """Cuts epochs of `rows` rows into batches, keeping a short last one. `subset` gives the rows' numbers."""

    def __init__(self, rows: int, batch_size: int, shuffle: bool, seed: int, subset: Array | None) -> None:
        self.rows, self.batch_size = rows, min(batch_size, rows)
        self.shuffle, self.seed, self.subset = shuffle, seed, subset
        self._epoch, self._order = -1, np.empty(0, np.intp)
        self._rooms = [self._order] * 2
        self._unshuffled: deque[tuple[int, Array]] = deque()  # whole epochs, and their places in a chunk

    def steps_left_in_epoch(self, position: Position) -> int:
        return -(-(self.rows - position.row) // self.batch_size)

    def chunk(self, position: Position, steps: int) -> Chunk:
        """Its order stays valid until the call after the next."""
        # New memory costs a tiny network more than training does, so two arrays take turns.
        self._rooms.reverse()
        if len(self._rooms[0]) < steps * self.batch_size:
            self._rooms[0] = np.empty(steps * self.batch_size, np.intp)
        order, bounds, epoch_ends = self._rooms[0], [np.zeros(1, np.intp)], []
        taken = used = 0
        while taken < steps:
            count = min(steps - taken, self.steps_left_in_epoch(position))
            stop = min(position.row + count * self.batch_size, self.rows)
            place = order[used : used + stop - position.row]
            if self.shuffle and len(place) == self.rows:
                self._unshuffled.append((position.epoch, place))
            else:
                place[:] = self._numbers(self._rows(position.epoch, position.row, stop))
            ends = np.arange(used + self.batch_size, used + count * self.batch_size + 1, self.batch_size)
            ends[-1] = used = used + stop - position.row
            bounds.append(ends)
            taken += count
            position = Position(
                position.step + count, position.epoch, stop, self.rows, position.schedule_start
            )
            if stop == self.rows:
                position = position.at_epoch_start()
                epoch_ends.append(taken)
        self.shuffle_epochs()
        consecutive = not self.shuffle and self.subset is None
        return Chunk(order[:used], np.concatenate(bounds), consecutive, epoch_ends, position)

    def shuffle_epochs(self) -> None:
        """The last part of `chunk`. A thread that waits for that chunk may call this to share the work."""
        with suppress(IndexError):
            while True:
                epoch, place = self._unshuffled.popleft()
                place[:] = self._numbers(epoch_order(self.seed, epoch, self.rows))

    def _numbers(self, rows: Array) -> Array:
        return rows if self.subset is None else self.subset[rows]

    def _rows(self, epoch: int, start: int, stop: int) -> Array:
        if not self.shuffle:
            return np.arange(start, stop)
        if epoch != self._epoch:
            self._epoch, self._order = epoch, epoch_order(self.seed, epoch, self.rows)
        return self._order[start:stop]
