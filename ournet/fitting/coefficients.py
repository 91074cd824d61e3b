"""The numbers that differ from step to step: the rows of `step.Coefficients`, in float64."""

from typing import Any

import numpy as np

from ournet.checks.settings import is_built_in
from ournet.data.batches import Position
from ournet.optimizers import Optimizer
from ournet.schedules import Schedule
from ournet.support.arrays import Array
from ournet.support.randomness import step_keys

AHEAD = 256
SPENT = "the schedule is spent, so the learning rate is 0: assign net.optimizer one with a new schedule"


class CoefficientTable:
    """Computes many steps at a time, unless a user's schedule or optimizer could change before they come."""

    def __init__(self, optimizer: Optimizer, seed: int) -> None:
        self.optimizer, self.seed, rate = optimizer, seed, optimizer.learning_rate
        self.is_scheduled = isinstance(rate, Schedule)
        self.is_fixed = is_built_in(type(optimizer)) and (not self.is_scheduled or is_built_in(type(rate)))
        self.start, self.table = Position(), np.empty((0, 3))

    def rows(self, position: Position, count: int) -> Array:
        first = position.step - self.start.step
        known = self.is_fixed and position.schedule_start == self.start.schedule_start
        if not known or not 0 <= first <= len(self.table) - count:
            steps = position.step + np.arange(max(count, AHEAD * self.is_fixed))
            rates = np.broadcast_to(self.optimizer.rates(steps - position.schedule_start), steps.shape)
            columns = rates, rates * self.optimizer.corrections(steps), step_keys(self.seed, steps)
            self.start, self.table, first = position, np.stack(columns, axis=1), 0
        return self.table[first : first + count]

    def require_unspent(self, position: Position, dtype: np.dtype[Any]) -> None:
        """A built-in schedule that has come down to 0 stays there."""
        if self.is_scheduled and self.is_fixed and position.step > position.schedule_start:
            rate = self.rows(position, 1)[0, 0]
            if rate < np.finfo(dtype).tiny <= self.optimizer.rates(np.zeros(1, int))[0]:
                raise ValueError(f"after {position.step - position.schedule_start:,} steps {SPENT}")
