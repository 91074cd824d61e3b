"""A network's architecture, apart from the arrays that training changes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ournet.arrays import Array, Arrays, Shape
from ournet.checks import one_of, whole_number
from ournet.initializers import INITIALIZERS, initialize
from ournet.layers import Flatten, Layer, Parameter, Softmax
from ournet.losses import ClassLoss, Loss
from ournet.optimizers import Optimizer

MAX_LAYERS = 10_000
MAX_VALUES = 2**29  # weights in a network, and values in one row of any layer's output


class Variables(NamedTuple):
    """All the arrays that a step changes. They are replaced, never written to."""

    params: list[Arrays]  # for each layer
    state: list[Arrays]  # for each layer
    slots: list[Arrays]  # the optimizer's, for each parameter

    def arrays(self) -> list[Array]:
        return [array for group in chain(*self) for array in group]

    def with_arrays(self, arrays: Iterable[Any]) -> Variables:
        """The inverse of `arrays`."""
        remaining = iter(arrays)
        return Variables(*(regroup(remaining, part) for part in self))


def regroup(items: Iterator[Any], like: list[Arrays]) -> list[Arrays]:
    """Deal `items` into groups of the same lengths as those of `like`."""
    return [tuple([next(items) for _ in group]) if group else () for group in like]


class Model:
    """Layers, loss and optimizer, checked to fit together. Allocates nothing."""

    def __init__(
        self, layers: Iterable[Layer], input_shape: Any, loss: Loss, optimizer: Optimizer, dtype: Any
    ) -> None:
        self.layers = tuple(
            part for layer in layers for part in _instance(layer, Layer, "Dense(10)").expand()
        )
        self.loss: Loss = _instance(loss, Loss, "MeanSquaredError()")
        self.optimizer: Optimizer = _instance(optimizer, Optimizer, "SGD()")
        name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
        self.dtype = np.dtype(one_of("dtype", name, ("float32", "float64")))
        if not 1 <= len(self.layers) <= MAX_LAYERS:
            raise ValueError(f"a network has 1 to {MAX_LAYERS:,} layers, not {len(self.layers):,}")

        sizes = input_shape if isinstance(input_shape, tuple | list) and input_shape else (input_shape,)
        self.shapes: list[Shape] = [tuple(whole_number("each size in input_shape", size) for size in sizes)]
        self.parameters: list[tuple[Parameter, ...]] = []
        self.state: list[tuple[Parameter, ...]] = []
        for index, layer in enumerate(self.layers):
            try:
                self._add(layer, self.shapes[-1])
            except ValueError as error:
                raise ValueError(f"layer {index} ({type(layer).__name__}): {error}") from None
        self.size = sum(math.prod(array.shape) for array in chain(*self.parameters, *self.state))
        _within_limit("the network's weights", self.size)
        self.penalties = [
            (index, position, parameter.regularizer)
            for index, declared in enumerate(self.parameters)
            for position, parameter in enumerate(declared)
            if parameter.regularizer is not None
        ]
        if len(self.shapes[-1]) != 1:
            raise ValueError(
                f"a loss takes flat rows, not rows of shape {self.shapes[-1]}: end with Flatten()"
            )

        parts = [*self.layers, loss, optimizer, *(penalty for _, _, penalty in self.penalties)]
        kinds = dict.fromkeys(map(type, parts))
        self.custom_parts = tuple(kind.__name__ for kind in kinds if not is_built_in(kind))

        # Training runs `trained_layers` into `trained_loss`, which may have taken over the last activation.
        self.trained_layers, self.trained_loss = self.layers, self.loss
        if isinstance(loss, ClassLoss) and not loss.from_logits:
            _require_probabilities(self.layers, loss)
            if (
                type(self.layers[-1]) is Softmax
                and loss.activation is not Softmax
                and self.shapes[-1] == (1,)
            ):
                raise ValueError("a Softmax of one output is always 1: end the network with Sigmoid()")
        if isinstance(loss, ClassLoss) and type(self.layers[-1]) is loss.activation:
            if loss.from_logits:
                last = loss.activation.__name__
                raise ValueError(f"from_logits=True would apply {last} twice: drop it, or the last layer")
            if loss.fuse:
                self.trained_layers, self.trained_loss = self.layers[:-1], loss.fused()

    def _add(self, layer: Layer, input_shape: Shape) -> None:
        self.shapes.append(tuple(layer.output_shape(input_shape)))
        _within_limit("the values in one row", max(math.prod(input_shape), math.prod(self.shapes[-1])))
        self.parameters.append(layer.parameters(input_shape))
        self.state.append(layer.state(input_shape))
        for array in (*self.parameters[-1], *self.state[-1]):
            one_of("an initializer", array.initializer, INITIALIZERS)

    def initial_variables(self, seed: int) -> Variables:
        rng = np.random.default_rng(seed)

        def create(declared: tuple[Parameter, ...]) -> Arrays:
            return tuple(
                initialize(array.initializer, array.shape, rng).astype(self.dtype) for array in declared
            )

        params = [create(declared) for declared in self.parameters]
        return Variables(params, [create(declared) for declared in self.state], self.initial_slots(params))

    def initial_slots(self, params: list[Arrays]) -> list[Arrays]:
        return [self.optimizer.init(param) for param in chain(*params)]


def _instance(value: Any, kind: type, example: str) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"each {kind.__name__.lower()} must be an object such as {example}, not {value!r}")
    return value


def _require_probabilities(layers: tuple[Layer, ...], loss: ClassLoss) -> None:
    """On other values the loss would train towards nonsense in silence. A user's own layer is trusted."""
    last = next((type(layer) for layer in reversed(layers) if not isinstance(layer, Flatten)), Flatten)
    if last not in (loss.activation, Softmax) and is_built_in(last):
        raise ValueError(
            f"{type(loss).__name__} takes probabilities, but the network ends in {last.__name__}: "
            f"end it with {loss.activation.__name__}(), or pass from_logits=True"
        )


def is_built_in(kind: type) -> bool:
    return kind.__module__.startswith("ournet.")


def _within_limit(what: str, count: int) -> None:
    if count > MAX_VALUES:
        raise ValueError(f"{what} number {count:,}; the limit is {MAX_VALUES:,}")
