"""A network's architecture, apart from the arrays that training changes."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from ournet.checks.models import require_probabilities
from ournet.checks.settings import column_names, instance, is_built_in, one_of, whole_number
from ournet.initializers import INITIALIZERS, initialize
from ournet.layers import Bidirectional, Dropout, Layer, MultiHeadAttention, Parameter, Sequential
from ournet.layers.affine import Affine, activation_name
from ournet.layers.blocks import EMPTY, stack
from ournet.losses import ClassLoss, Loss
from ournet.model.freezing import inherited
from ournet.model.lengths import stand_in_shape
from ournet.model.places import MAX_LAYERS, Place, Placer, map_places, walk
from ournet.model.tokens import Vocabulary, vocabulary
from ournet.model.variables import Variables
from ournet.optimizers import Optimizer
from ournet.support.arrays import Array, Arrays, Shape
from ournet.support.trees import Tree, leaves, with_leaves

MAX_VALUES = 2**29  # weights in a network, and values in one row of any layer's output


class Model:
    """Layers, loss and optimizer, checked to fit together. It allocates nothing, and never changes."""

    def __init__(
        self,
        layers: Iterable[Layer],
        input_shape: Any,
        loss: Loss,
        optimizer: Optimizer,
        dtype: Any,
        columns: Iterable[str] | None = None,
        target_columns: Iterable[str] | None = None,
    ) -> None:
        written = stack("layers", layers)
        if not walk(written):
            raise ValueError(f"a network has 1 to {MAX_LAYERS:,} layers, not 0")
        self.layers = tuple(map(inherited, written))
        self.loss: Loss = instance(loss, Loss, "MeanSquaredError()")
        self.optimizer: Optimizer = instance(optimizer, Optimizer, "SGD()")
        name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
        self.dtype = np.dtype(one_of("dtype", name, ("float32", "float64")))
        sizes = input_shape if isinstance(input_shape, tuple | list) and input_shape else (input_shape,)
        any_length = sizes[0] is None and input_shape is not None
        shape = tuple(whole_number("each size in input_shape", size) for size in sizes[any_length:])
        self.written_shape: tuple[Any, ...] = (None, *shape) if any_length else shape
        self.input_shape = stand_in_shape(self.layers, shape) if any_length else shape
        self.columns = column_names("columns", columns, self.written_shape)  # of the input's last axis

        placer = Placer(self.layers, self.columns, self.input_shape[-1])
        self.stack = EMPTY.changed(layers=placer.stack(self.layers, self.input_shape, 0, True, False))
        self.places = placer.places  # of every layer, with each block before its contents
        self.needs_names = placer.needs_names  # a `Columns` picks by name, and the names are not known yet
        self.single_layers = [place for place in self.places if not place.is_block]
        self.shapes: list[Shape] = [self.input_shape, *(place.shape for place in self.stack.layers)]
        self.parameters: list[Tree] = [place.declared_params for place in self.stack.layers]
        self.state: list[Tree] = [place.declared_state for place in self.stack.layers]
        self.size = sum(math.prod(array.shape) for place in self.single_layers for array in place.declared)
        self._check_places()
        self.target_columns = column_names("target_columns", target_columns)

        # Positions among the leaves of the parameters. As in Keras, a frozen one has no penalty.
        declared: list[Parameter] = leaves(self.parameters)
        everywhere = range(len(declared))
        self.trained = [
            at for place in self.single_layers if place.learns for at in everywhere[place.params_at]
        ]
        self.penalties = [(at, rule) for at in self.trained if (rule := declared[at].regularizer) is not None]
        parts = [
            *(place.layer for place in self.places),
            *(place.layer.layer for place in self.places if isinstance(place.layer, Bidirectional)),
            loss,
            optimizer,
            *(rule for _, rule in self.penalties),
        ]
        self.custom_parts = [part for part in parts if not is_built_in(type(part))]

        # Training runs `trained_stack` into `trained_loss`, which may have taken over the last activation.
        self.ending = _ending(self.stack)
        require_probabilities(self.stack.layers, self.ending[-1], loss)
        last = self.ending[-1]
        fuses = isinstance(loss, ClassLoss) and loss.fuse and type(last.layer) is loss.activation
        self.fused = last if fuses else None
        self.trained_stack, self.trained_loss = self.stack, self.loss
        if isinstance(loss, ClassLoss) and fuses:
            self.trained_stack = map_places(
                lambda p: p.changed(running=EMPTY) if p is last else p, self.stack
            )
            self.trained_loss = loss.fused()

    @cached_property
    def may_draw(self) -> bool:
        """Whether a layer may use random numbers in training."""
        layers = (getattr(place.layer, "layer", place.layer) for place in self.single_layers)
        return any(
            isinstance(x, Dropout) or getattr(x, "dropout", 0) or not is_built_in(type(x)) for x in layers
        )

    def changed(self, **settings: Any) -> Model:
        names = ("layers", "loss", "optimizer", "dtype", "columns", "target_columns")
        kept: dict[str, Any] = {name: getattr(self, name) for name in names} | {
            "input_shape": self.written_shape
        }
        return Model(**kept | settings)

    @cached_property
    def vocabulary(self) -> Vocabulary | None:
        """Which input values are tokens, if any are."""
        return vocabulary(self.stack.layers, self.input_shape, self.dtype)

    def place(self, name: str) -> Place:
        for place in self.places:
            if place.label == name:
                return place
        raise ValueError(f"there is no layer {name!r}; there are {', '.join(p.label for p in self.places)}")

    def output_place(self, name: str) -> Place:
        """Where the output of a layer with this name comes from: after its `activation=`, as in Keras."""
        place = self.place(name)
        following = self.places[self.places.index(place) + 1 :][:1]
        for after in following if isinstance(place.layer, Affine) else ():
            if getattr(after.layer, "inline", False) or after.label == activation_name(name):
                return after
        return place

    def initial_variables(self, seed: int) -> Variables:
        rng = np.random.default_rng(seed)

        def create(declared: Tree) -> Tree:
            arrays = (initialize(array.initializer, array.shape, rng) for array in leaves(declared))
            return with_leaves(declared, (np.asarray(array, self.dtype, order="C") for array in arrays))

        params = create(self.parameters)
        return Variables(params, create(self.state), self.initial_slots(params))

    def initial_slots(self, params: Tree) -> list[Arrays]:
        return [tuple(self.optimizer.init(param)) for param in leaves(params)]

    def weights(self, variables: Variables, places: Iterable[Place] | None = None) -> list[Array]:
        """In Keras's order: layer by layer, each one's parameters and then its state."""
        params, state = leaves(variables.params), leaves(variables.state)
        chosen = self.single_layers if places is None else places
        return [array for place in chosen for array in (*params[place.params_at], *state[place.state_at])]

    def inside(self, place: Place) -> list[Place]:
        """The single layers of a block, or the place itself."""
        start = self.places.index(place)
        count = len(walk((place.layer,)))
        return [inner for inner in self.places[start : start + count] if not inner.is_block]

    def _check_places(self) -> None:
        _within_limit("the network's weights", self.size)
        for name, count in Counter(place.label for place in self.places).items():
            if count > 1:
                raise ValueError(f"{count} layers are called {name!r}: a name must be used only once")
        for place in self.single_layers:
            _within_limit("the values in one row", max(math.prod(place.input_shape), row_values(place)))
            for array in place.declared:
                if not callable(array.initializer):
                    one_of("an initializer", array.initializer, INITIALIZERS)


def row_values(place: Place) -> int:
    """The size of the largest array that a layer makes from one row, as far as is known."""
    scores = place.layer.num_heads * place.shape[0] ** 2 if isinstance(place.layer, MultiHeadAttention) else 0
    return max(math.prod(place.shape), scores)


def _ending(stack: Any) -> list[Place]:
    """The last layer, after the `Sequential` blocks that it ends."""
    last = stack.layers[-1]
    return [last, *_ending(last.running)] if type(last.layer) is Sequential and last.layer.layers else [last]


def _within_limit(what: str, count: int) -> None:
    if count > MAX_VALUES:
        raise ValueError(f"{what} number {count:,}; the limit is {MAX_VALUES:,}")
