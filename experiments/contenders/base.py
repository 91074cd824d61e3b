"""What every contender implements. A new one is a `Trainer` and a line in `CONTENDERS`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ournet.data.batches import epoch_order

if TYPE_CHECKING:
    from ournet import Network

Progress = Callable[[int], None]
"""Takes the number of steps finished so far. Cheap enough to call on every step."""

Predict = Callable[[np.ndarray], np.ndarray]


class Unsupported(Exception):
    """The contender cannot express the model. The message names the part."""


@dataclass(frozen=True)
class Task:
    """The work that every contender does alike.

    net: the layers, loss, optimizer, dtype and initial weights. The trainer may change it.
    x: the training rows, in the network's dtype.
    y: their targets, in the shape and dtype of the network's output (classes are one-hot). A class for each
       step, or one that may be ignored, is a number instead, and `y` then lacks the output's last axis.
    seed: the seed of `net`, which also orders the rows when `shuffle` is set.
    """

    net: Network
    x: np.ndarray
    y: np.ndarray
    batch_size: int
    steps: int
    shuffle: bool = False
    seed: int = 0

    @property
    def is_one_hot(self) -> bool:
        return self.y.shape[1:] == self.net.model.shapes[-1]

    @property
    def steps_per_epoch(self) -> int:
        return -(-len(self.x) // self.batch_size)

    @property
    def epoch_count(self) -> int:
        return -(-self.steps // self.steps_per_epoch)

    def epochs(self) -> Iterator[slice | np.ndarray]:
        """The rows of each pass over the data, in order. The last pass stops where the steps end."""
        for epoch, done in enumerate(range(0, self.steps, self.steps_per_epoch)):
            used = slice(0, min(len(self.x), (self.steps - done) * self.batch_size))
            yield epoch_order(self.seed, epoch, len(self.x))[used] if self.shuffle else used

    def batches(self) -> Iterator[slice | np.ndarray]:
        """The rows of each step: `x[rows]` is its batch."""
        for rows in self.epochs():
            count = rows.stop if isinstance(rows, slice) else len(rows)
            for start in range(0, count, self.batch_size):
                batch = slice(start, min(start + self.batch_size, count))
                yield batch if isinstance(rows, slice) else rows[batch]


@dataclass(frozen=True)
class Trace:
    """One value per step, taken before its update, and the time that this call spent compiling."""

    loss: np.ndarray
    accuracy: np.ndarray | None = None
    compile_seconds: float = 0.0


def no_progress(steps: int) -> None:
    """The `Progress` of a caller who does not watch."""


class Trainer(ABC):
    """One implementation, set up for one task.

    The harness times `__init__` (which builds the model, converts the data, or raises `Unsupported`)
    and one `train` together. Imports belong at the top of the module, where they count as start-up.
    """

    tuning = ""  # the settings chosen for this task, for the record

    def __init__(self, task: Task) -> None:
        self.task = task

    @abstractmethod
    def train(self, progress: Progress = no_progress) -> Trace:
        """Take `task.steps` steps and return when they are finished.

        Another call takes as many again from the current weights and compiles nothing, so timing it
        gives the steady state.
        """

    @abstractmethod
    def get_weights(self) -> list[np.ndarray]:
        """The current weights, in Keras's order and shapes."""

    @abstractmethod
    def predict(self, x: np.ndarray) -> np.ndarray:
        """The fastest direct call from array to array. The first call with each shape may compile."""

    def ways_to_predict(self) -> dict[str, Predict]:
        """By name. The scaling suite times the fastest."""
        return {"one call": self.predict}

    def train_on_batch(self, x: np.ndarray, y: np.ndarray) -> float:
        """One step on rows that come from the caller, as in online learning. Returns their loss."""
        raise Unsupported("one batch at a time")

    def fit_batch(self, x: np.ndarray, y: np.ndarray) -> object:
        """The same step through ournet's `fit`. A peer keeps to its fastest way."""
        return self.train_on_batch(x, y)


def even_share(steps: int, most: int) -> int:
    """Steps to run per compiled call. A divisor is preferred, since a shorter last call compiles again."""
    most = max(1, min(most, steps))
    return next((share for share in range(most, most // 4, -1) if steps % share == 0), most)
