"""Scaling by the statistics of the training data, as a layer that is saved with the network."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np

from ournet.data.frames import names_of
from ournet.layers.base import Layer, Mode, Named, Parameter
from ournet.support.arrays import Array, Arrays, Shape

_in_networks: WeakValueDictionary[int, Layer] = WeakValueDictionary()


class Means(tuple[float, ...]):
    """Knows which columns they are of, if `adapt` got a frame, so that a network can match them."""

    columns: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Normalization(Named):
    """(x − mean) / √variance, for each feature of the last axis or, with `axis=None`, for all alike.

    Give both, or let `adapt` find them: this layer's before the network is made, or the network's afterwards.
    """

    axis: int | None = -1
    mean: Any = field(default=None, repr=False)
    variance: Any = field(default=None, repr=False)

    def forward(self, x: Array, params: Arrays, mode: Mode) -> tuple[Array, Array]:
        mean, variance, _ = mode.state
        deviation = np.maximum(np.sqrt(variance), 1e-7)  # Keras's floor, for a constant feature
        return (x - mean) / deviation, deviation

    def backward(self, delta: Array, params: Arrays, saved: Array) -> Array:
        return delta / saved

    def adapt(self, data: Any) -> Self:
        if id(self) in _in_networks:
            raise ValueError("this layer is in a network, which has its own statistics: call net.adapt(x)")
        values = np.asarray(data, float)
        if not values.ndim or not values.size:
            raise ValueError("adapt needs rows of numbers, but got none")
        mean, variance = self.statistics([values[:, None] if values.ndim == 1 else values])
        means = Means(_numbers("the data's mean", mean))
        means.columns = names_of(data) if self.axis else None
        vars(self).update(mean=means, variance=_numbers("its variance", variance))
        return self

    @property
    def adapted_columns(self) -> tuple[str, ...] | None:
        return getattr(self.mean, "columns", None)

    def statistics(self, parts: Iterable[Array]) -> tuple[Array, Array]:
        """The mean and variance of all `parts` together, in float64."""
        count, mean, squares = 0, np.zeros(()), np.zeros(())
        for part in parts:
            values = part.reshape(-1) if self.axis is None else part.reshape(-1, part.shape[-1])
            shift, share = values.mean(axis=0, dtype=float) - mean, len(values) / (count + len(values))
            squares = squares + values.var(axis=0, dtype=float) * len(values) + shift**2 * count * share
            count, mean = count + len(values), mean + shift * share
        return mean, squares / count

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.axis not in (-1, None):
            raise ValueError(f"Normalization's axis must be -1 or None, not {self.axis!r}")
        if (self.mean is None) != (self.variance is None):
            raise ValueError("give Normalization both mean and variance, or neither")
        if self.mean is not None:
            self.check("mean", _numbers)
            self.check("variance", _numbers)
            if min(self.variance) < 0:
                raise ValueError(f"Normalization's variance cannot be {min(self.variance)}")

    def state(self, input_shape: Shape) -> tuple[Parameter, ...]:
        """The third is unused. Keras has it, and `get_weights` gives what Keras does."""
        shape = () if self.axis is None else input_shape[-1:]
        for given in (self.mean, self.variance):
            if given is not None and (len(given),) not in ((1,), shape):
                raise ValueError(
                    f"it has statistics of {len(given)} features, for rows of shape {input_shape}"
                )
        _in_networks[id(self)] = self
        starts = partial(_filled, self.mean or (0.0,)), partial(_filled, self.variance or (1.0,))
        return Parameter(shape, starts[0]), Parameter(shape, starts[1]), Parameter(())


def _filled(values: tuple[float, ...], shape: Shape, rng: Any) -> Array:
    return np.resize(values, shape or 1)


def _numbers(name: str, value: Any) -> tuple[float, ...]:
    values = np.ravel(np.asarray(value, float))
    if not len(values) or not np.isfinite(values).all():
        raise ValueError(f"{name} must be finite numbers, not {value!r}")
    return tuple(values.tolist())
