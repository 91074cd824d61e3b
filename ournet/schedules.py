"""Learning rates as functions of the number of finished steps."""

from dataclasses import dataclass

import numpy as np

from ournet.checks.settings import Settings, flag, number, positive, whole_number
from ournet.support.arrays import Array


class Schedule(Settings):
    def __call__(self, steps: Array) -> Array:
        """The rate for each of `steps`; the first step is 0."""
        raise NotImplementedError


@dataclass(frozen=True)
class ExponentialDecay(Schedule):
    """The rate is multiplied by `decay_rate` every `decay_steps` steps: smoothly, or in stairs."""

    initial_learning_rate: float
    decay_steps: int
    decay_rate: float
    staircase: bool = False

    def __post_init__(self) -> None:
        self.check("initial_learning_rate", number)
        self.check("decay_steps", whole_number)
        self.check("decay_rate", positive)
        self.check("staircase", flag)

    def __call__(self, steps: Array) -> Array:
        periods = steps // self.decay_steps if self.staircase else steps / self.decay_steps
        return self.initial_learning_rate * self.decay_rate**periods


@dataclass(frozen=True)
class CosineDecay(Schedule):
    """The rate follows half a cosine down to `alpha` times its start, and stays there."""

    initial_learning_rate: float
    decay_steps: int
    alpha: float = 0.0

    def __post_init__(self) -> None:
        self.check("initial_learning_rate", number)
        self.check("decay_steps", whole_number)
        self.check("alpha", number)

    def __call__(self, steps: Array) -> Array:
        remaining = (1 + np.cos(np.pi * np.minimum(steps / self.decay_steps, 1))) / 2
        return self.initial_learning_rate * ((1 - self.alpha) * remaining + self.alpha)
