"""A layer in its place in a network, where it has a name and shapes, and may have less to do.

A network runs a `Sequential` of places. That keeps freezing, and unneeded deltas, out of the layers.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ournet.layers import BatchNormalization, Dropout, Masking, Normalization, Rescaling
from ournet.layers.base import Layer, Mask, Mode, Parameter
from ournet.layers.blocks import Block, Sequential, Stack, map_layers
from ournet.layers.reshaping import Columns
from ournet.support.arrays import Array, Shape
from ournet.support.trees import Tree, leaves, with_leaves

MAX_LAYERS = 10_000
MAX_DEPTH = 32  # of blocks within blocks
UNUSED: Any = 0  # in place of a delta that nothing needs
KEEP_COLUMNS = (Normalization, Rescaling, BatchNormalization, Dropout, Masking)


@dataclass(eq=False, repr=False)
class Place(Layer):
    layer: Layer  # as the user wrote it
    running: Layer  # the same, but a block holds places, and `Columns` holds positions
    label: str  # its name, or one made from its class
    depth: int
    input_shape: Shape
    shape: Shape  # of its output
    declared_params: Tree
    declared_state: Tree
    params_at: slice  # among the leaves of the network's parameters
    state_at: slice
    is_first: bool  # nothing runs before it
    learns: bool  # it has parameters that are not frozen
    passes_delta: bool  # something before it learns
    is_block: bool
    # A frozen batch normalisation works as in inference. As in Keras, a frozen dropout still drops.
    holds_its_state: bool
    columns: tuple[str, ...] | None  # the names of its input's, if they are still the network's

    def output_shape(self, input_shape: Shape) -> Shape:
        return self.shape

    def parameters(self, input_shape: Shape) -> Tree:
        return self.declared_params

    def state(self, input_shape: Shape) -> Tree:
        return self.declared_state

    def forward(self, x: Array, params: Tree, mode: Mode) -> tuple[Array, Any]:
        if self.holds_its_state:
            mode = mode._replace(training=False)
        return self.running.forward(x, params, mode)

    def backpropagate(self, delta: Array, params: Tree, saved: Any) -> tuple[Array, Tree]:
        if self.learns and (self.passes_delta or self.is_block):
            return self.running.backpropagate(delta, params, saved)
        if self.learns:
            return UNUSED, self.running.gradients(delta, params, saved)
        no_gradients = with_leaves(params, [None] * len(leaves(params))) if params else ()
        return self.running.backward(delta, params, saved) if self.passes_delta else UNUSED, no_gradients

    def next_state(self, state: Tree, saved: Any) -> Tree:
        return state if self.holds_its_state else self.running.next_state(state, saved)

    def next_mask(self, mask: Mask, saved: Any) -> Mask:
        return self.running.next_mask(mask, saved)

    @property
    def declared(self) -> list[Parameter]:
        return leaves([self.declared_params, self.declared_state])


class Placer:
    """Walks the layers once, in the order in which they are written, and lists their `places`."""

    def __init__(self, layers: Stack, columns: tuple[str, ...] | None = None, width: int = 0) -> None:
        self.places: list[Place] = []
        # The names of the values at this point: empty until they are known, None once they are other values.
        self._columns = None if columns and len(columns) != width else columns or ()
        self.needs_names = False
        self._taken = {layer.name for layer in walk(layers)}
        self._kinds: Counter[str] = Counter()
        self._params = self._state = 0

    def stack(self, layers: Stack, shape: Shape, depth: int, is_first: bool, passes_delta: bool) -> Stack:
        places = []
        for index, layer in enumerate(layers):
            try:
                place = self._place(layer, shape, depth, is_first and index == 0, passes_delta)
            except ValueError as error:
                raise ValueError(f"layer {index} ({type(layer).__name__}): {error}") from None
            places.append(place)
            shape, passes_delta = place.shape, passes_delta or place.learns
        return tuple(places)

    def _place(self, layer: Layer, shape: Shape, depth: int, is_first: bool, passes_delta: bool) -> Place:
        label, position, starts = self._label(layer), len(self.places), (self._params, self._state)
        columns = self._columns
        running = self._by_position(layer) if isinstance(layer, Columns) else layer
        if isinstance(layer, Block):
            stacks = []
            for layers in layer.stacks:
                self._columns = columns
                stacks.append(self.stack(layers, shape, depth + 1, is_first, passes_delta))
            running = layer.with_stacks(tuple(stacks))
        output_shape, params, state = (
            running.output_shape(shape),
            running.parameters(shape),
            running.state(shape),
        )
        adapted = layer.adapted_columns if isinstance(layer, Normalization) else None
        if adapted and self._columns and adapted != self._columns and set(adapted) == set(self._columns):
            raise ValueError(f"it was adapted to the columns {adapted}, but gets them as {self._columns}")
        if isinstance(running, Columns):
            self._columns = self._columns and tuple(self._columns[at] for at in running.columns)
        elif type(layer) not in (*KEEP_COLUMNS, Sequential):
            self._columns = None
        learns = any(inner.learns for inner in self.places[position:])
        if not isinstance(layer, Block):
            self._params, self._state = self._params + len(params), self._state + len(state)
            learns = bool(params) and layer.trainable
        place = Place(
            layer, running, label, depth, shape, tuple(output_shape), tuple(params), tuple(state),
            slice(starts[0], self._params), slice(starts[1], self._state),
            is_first, learns, passes_delta, isinstance(layer, Block),
            bool(state) and not layer.trainable and not isinstance(layer, Block), columns or None,
        )  # fmt: skip
        self.places.insert(position, place)
        return place

    def _label(self, layer: Layer) -> str:
        """As in Keras: dense, dense_1, ..."""
        if isinstance(layer.name, str):
            return layer.name
        kind = default_name(layer)
        while True:
            label = f"{kind}_{self._kinds[kind]}" if self._kinds[kind] else kind
            self._kinds[kind] += 1
            if label not in self._taken:
                return label

    def _by_position(self, layer: Columns) -> Columns:
        names = [column for column in layer.columns if isinstance(column, str)]
        if names and self._columns is None:
            raise ValueError(
                f"it picks {names[0]!r} by name, but it does not get the network's input columns: "
                "move it to the start of the network or of a first branch, or pick by position"
            )
        if not names or not self._columns:
            self.needs_names |= bool(names)
            return layer
        positions = {name: position for position, name in enumerate(self._columns)}
        for name in names:
            if name not in positions:
                raise ValueError(f"there is no column {name!r} among {', '.join(self._columns)}")
        return layer.changed(columns=tuple(positions.get(column, column) for column in layer.columns))


def default_name(layer: Layer) -> str:
    words = re.sub(r"(?<=.)([A-Z][a-z]+)|(?<=[a-z])([A-Z])", r"_\1\2", type(layer).__name__)
    return words.lower().replace("e_lu", "elu").replace("si_lu", "silu")


def walk(layers: Stack) -> list[Layer]:
    """Every layer, with each block before its contents. It refuses too many, or too deep a nesting."""
    found: list[Layer] = []
    waiting = [(layer, 0) for layer in reversed(layers)]
    while waiting:
        layer, depth = waiting.pop()
        found.append(layer)
        if len(found) > MAX_LAYERS:
            count = f"{len(found) + len(waiting):,}"
            raise ValueError(f"a network has 1 to {MAX_LAYERS:,} layers, not {count} or more")
        if isinstance(layer, Block):
            if depth >= MAX_DEPTH:
                raise ValueError(f"blocks are nested more than {MAX_DEPTH} deep")
            waiting += [(inner, depth + 1) for inner in reversed(leaves(layer.stacks))]
    return found


def map_places(change: Callable[[Place], Layer], block: Any) -> Any:
    """A block of places with each of them changed, at every depth."""

    def changed(place: Any) -> Layer:
        return change(place.changed(running=map_places(change, place.running)) if place.is_block else place)

    return map_layers(changed, block)
