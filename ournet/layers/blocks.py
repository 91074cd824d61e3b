"""Layers made of layers. A block's parameters, state and gradients hold one entry for each of its parts."""

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from typing import Any, NamedTuple, Self

import numpy as np

from ournet.checks.settings import instance, one_of
from ournet.layers.base import Layer, Mask, Mode, Named
from ournet.support.arrays import Array, Shape
from ournet.support.trees import Tree

Stack = tuple[Layer, ...]
MERGES = ("concatenate", "add", "multiply", "average")


class Kept(NamedTuple):
    """What a block saves."""

    saved: list[Any]  # by each part
    mask: Mask  # of the output
    outputs: list[Array] | None = None  # of each branch


class Block(Named):
    @property
    def parts(self) -> Stack:
        raise NotImplementedError

    @property
    def stacks(self) -> tuple[Stack, ...]:
        """The lists of layers that the user wrote. Each takes the block's input."""
        raise NotImplementedError

    def with_stacks(self, stacks: tuple[Stack, ...]) -> Self:
        raise NotImplementedError

    def part_shapes(self, input_shape: Shape) -> Iterator[tuple[Layer, Shape]]:
        """Each part, with the shape of its input."""
        return ((part, input_shape) for part in self.parts)

    def parameters(self, input_shape: Shape) -> Tree:
        return tuple(part.parameters(shape) for part, shape in self.part_shapes(input_shape))

    def state(self, input_shape: Shape) -> Tree:
        return tuple(part.state(shape) for part, shape in self.part_shapes(input_shape))

    def next_state(self, state: Tree, saved: Kept) -> Tree:
        each = zip(self.parts, state, saved.saved, strict=True)
        return tuple([part.next_state(own, kept) if own else own for part, own, kept in each])

    def next_mask(self, mask: Mask, saved: Kept) -> Mask:
        return saved.mask


@dataclass(frozen=True)
class Sequential(Block):
    """Each layer feeds the next. A network is one of these, so this is the chain rule of Eq. 1 to 10."""

    layers: Any

    def forward(self, x: Array, params: Tree, mode: Mode) -> tuple[Array, Kept]:
        saved, mask = [], mode.mask
        for index, layer in enumerate(self.layers):
            x, kept = layer.forward(x, params[index], mode.inside(index, mask))
            mask = fitting(layer.next_mask(mask, kept), x)
            saved.append(kept)
        return x, Kept(saved, mask)

    def backpropagate(self, delta: Array, params: Tree, saved: Kept) -> tuple[Array, Tree]:
        gradients: list[Tree] = [()] * len(self.layers)
        for index, layer in reversed(list(enumerate(self.layers))):
            delta, gradients[index] = layer.backpropagate(delta, params[index], saved.saved[index])
        return delta, tuple(gradients)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("layers", stack)

    def output_shape(self, input_shape: Shape) -> Shape:
        return reduce(lambda shape, layer: tuple(layer.output_shape(shape)), self.layers, input_shape)

    def part_shapes(self, input_shape: Shape) -> Iterator[tuple[Layer, Shape]]:
        shapes = accumulate(self.layers, lambda shape, layer: layer.output_shape(shape), initial=input_shape)
        return zip(self.layers, shapes, strict=False)

    @property
    def parts(self) -> Stack:
        return self.layers

    @property
    def stacks(self) -> tuple[Stack, ...]:
        return (self.layers,)

    def with_stacks(self, stacks: tuple[Stack, ...]) -> Self:
        return self.changed(layers=stacks[0])


class Parallel(Block):
    """Several stacks take one input, and their outputs are merged. The input collects all their deltas."""

    merge: str

    def forward(self, x: Array, params: Tree, mode: Mode) -> tuple[Array, Kept]:
        outputs, saved = [], []
        for index, branch in enumerate(self.parts):
            y, kept = branch.forward(x, params[index], mode.inside(index, mode.mask))
            outputs.append(y)
            saved.append(kept)
        # As in Keras, a step is padding only if it is so in every branch.
        masks = [kept.mask for kept in saved]
        mask = None if any(mask is None for mask in masks) else reduce(operator.or_, masks)
        if self.merge != "multiply":
            return merged(self.merge, outputs), Kept(saved, mask, outputs)
        # As in Keras, a padded step is no factor of a product, and a product of no factors is 0.
        factors = [with_padding(1, y, own) for y, own in zip(outputs, masks, strict=True)]
        return with_padding(0, merged(self.merge, factors), mask), Kept(saved, mask, factors)

    def backpropagate(self, delta: Array, params: Tree, saved: Any) -> tuple[Array, Tree]:
        parts = shares(self.merge, delta, saved.outputs)
        if self.merge == "multiply":
            parts = [with_padding(0, part, kept.mask) for part, kept in zip(parts, saved.saved, strict=True)]
        each = zip(self.parts, parts, params, saved.saved, strict=True)
        deltas, gradients = zip(
            *(branch.backpropagate(share, own, kept) for branch, share, own, kept in each), strict=True
        )
        return reduce(operator.add, deltas), gradients

    def output_shape(self, input_shape: Shape) -> Shape:
        return merged_shape(self.merge, [branch.output_shape(input_shape) for branch in self.parts])

    @property
    def parts(self) -> Stack:
        return tuple([EMPTY.changed(layers=layers) for layers in self.stacks])


@dataclass(frozen=True)
class Residual(Parallel):
    """x + f(x), or shortcut(x) + f(x). The delta reaches x whole, however little of it gets through f."""

    layers: Any
    shortcut: Any = None
    merge = "add"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("layers", stack)
        if self.shortcut is not None:
            self.check("shortcut", branch)

    @property
    def stacks(self) -> tuple[Stack, ...]:
        return self.layers, self.shortcut or ()

    def with_stacks(self, stacks: tuple[Stack, ...]) -> Self:
        return self.changed(layers=stacks[0], shortcut=stacks[1] or None)


@dataclass(frozen=True)
class Branches(Parallel):
    """Each branch is a list of layers; an empty one passes the input on. They merge along the last axis."""

    branches: Any
    merge: str = "concatenate"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("merge", one_of, MERGES)
        self.check("branches", lambda name, given: tuple(branch(name, one) for one in listed(name, given)))
        if not self.branches:
            raise ValueError("Branches needs at least one branch")

    @property
    def stacks(self) -> tuple[Stack, ...]:
        return self.branches

    def with_stacks(self, stacks: tuple[Stack, ...]) -> Self:
        return self.changed(branches=stacks)


def merged(merge: str, outputs: list[Array]) -> Array:
    if merge == "concatenate":
        return np.concatenate(outputs, axis=-1)
    total = reduce(operator.mul if merge == "multiply" else operator.add, outputs)
    return total / len(outputs) if merge == "average" else total


def shares(merge: str, delta: Array, outputs: list[Array]) -> list[Array]:
    """The delta of each output that was merged."""
    if merge == "concatenate":
        return np.split(delta, list(accumulate(y.shape[-1] for y in outputs[:-1])), axis=-1)
    if merge == "multiply":  # by all the others
        return [
            reduce(operator.mul, outputs[:own] + outputs[own + 1 :], delta) for own in range(len(outputs))
        ]
    return [delta / len(outputs) if merge == "average" else delta] * len(outputs)


def merged_shape(merge: str, shapes: list[Shape]) -> Shape:
    joins = merge == "concatenate"
    if len({shape[:-1] if joins else shape for shape in shapes}) > 1:
        raise ValueError(f"it cannot {merge} outputs of shapes {' and '.join(map(str, shapes))}")
    return (*shapes[0][:-1], sum(shape[-1] for shape in shapes)) if joins else shapes[0]


def fitting(mask: Mask, x: Array) -> Mask:
    """The mask, if `x` still has a vector for each of its steps."""
    return mask if mask is not None and x.shape[:-1] == mask.shape else None


def with_padding(value: float, x: Array, mask: Mask) -> Array:
    return x if mask is None else np.where(mask[..., None], x, value)


def listed(name: str, items: Any) -> tuple[Any, ...]:
    if not isinstance(items, Iterable) or isinstance(items, str):
        raise TypeError(f"{name} must be a list, as in [{items!r}]")
    return tuple(items)


def stack(name: str, layers: Any) -> Stack:
    """Each `activation=` becomes a layer of its own."""
    checked = (instance(layer, Layer, "Dense(10)") for layer in listed(name, layers))
    return tuple(part for layer in checked for part in layer.expand())


def branch(name: str, layers: Any) -> Stack:
    return stack(name, [layers] if isinstance(layers, Layer) else layers)


def map_layers(change: Callable[[Layer], Layer], block: Block) -> Block:
    """The block with each of the layers directly inside it changed."""
    return block.with_stacks(tuple(tuple(map(change, layers)) for layers in block.stacks))


EMPTY = Sequential(())
