"""Penalties on the size of a parameter, added to the loss."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ournet.checks.settings import Settings, number
from ournet.support.arrays import Array


class Regularizer(Settings):
    def value(self, param: Array) -> Array:
        """The penalty, a scalar."""
        raise NotImplementedError

    def gradient(self, param: Array) -> Array:
        raise NotImplementedError

    def for_batch(self, rows: Any) -> "Regularizer":
        """The penalty on a batch of this size. Keras's do not depend on it; scikit-learn's does."""
        return self


@dataclass(frozen=True)
class L1(Regularizer):
    """λ Σ|w|"""

    l1: float = 0.01

    def __post_init__(self) -> None:
        self.check("l1", number)

    def value(self, param: Array) -> Array:
        return self.l1 * np.abs(param).sum()

    def gradient(self, param: Array) -> Array:
        return self.l1 * np.sign(param)


@dataclass(frozen=True)
class L2(Regularizer):
    """λ Σw²"""

    l2: float = 0.01

    def __post_init__(self) -> None:
        self.check("l2", number)

    def value(self, param: Array) -> Array:
        return self.l2 * np.square(param).sum()

    def gradient(self, param: Array) -> Array:
        return 2 * self.l2 * param


@dataclass(frozen=True)
class L1L2(Regularizer):
    """The sum of both penalties."""

    l1: float = 0.0
    l2: float = 0.0

    def __post_init__(self) -> None:
        self.check("l1", number)
        self.check("l2", number)

    def value(self, param: Array) -> Array:
        return L1(self.l1).value(param) + L2(self.l2).value(param)

    def gradient(self, param: Array) -> Array:
        return L1(self.l1).gradient(param) + L2(self.l2).gradient(param)


def optional_regularizer(name: str, value: Any) -> Regularizer | None:
    if value is not None and not isinstance(value, Regularizer):
        raise ValueError(f"{name} must be a penalty such as L2(0.01), not {value!r}")
    return value
