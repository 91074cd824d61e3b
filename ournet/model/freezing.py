"""Which layers train. The flag that counts is a single layer's; a block's only passes itself on."""

from collections.abc import Collection, Iterator

from ournet.checks.settings import is_built_in
from ournet.layers.base import Layer
from ournet.layers.blocks import Block, Stack, map_layers
from ournet.model.places import Place


def inherited(layer: Layer, trainable: bool = True) -> Layer:
    """The layer, with everything inside a frozen block frozen too."""
    trainable = trainable and layer.trainable
    if isinstance(layer, Block):
        layer = map_layers(lambda inner: inherited(inner, trainable), layer)
    return _flagged(layer, trainable)


def with_trainable(layers: Stack, places: list[Place], chosen: Collection[Place], trainable: bool) -> Stack:
    """The layers, with the flag set on the chosen ones and on all that they contain."""

    def visit(layer: Layer, remaining: Iterator[Place], is_chosen: bool) -> Layer:
        is_chosen = next(remaining) in chosen or is_chosen
        if not isinstance(layer, Block):
            return _flagged(layer, trainable) if is_chosen else layer
        block = map_layers(lambda inner: visit(inner, remaining, is_chosen), layer)
        thaws = any(inner.trainable for stack in block.stacks for inner in stack)
        return _flagged(block, trainable if is_chosen else block.trainable or thaws)

    remaining = iter(places)
    return tuple(visit(layer, remaining, False) for layer in layers)


def _flagged(layer: Layer, trainable: bool) -> Layer:
    """A user's layer with nothing to freeze is not copied, so that their changes to it still count."""
    kind = type(layer)
    has_nothing = not is_built_in(kind) and (kind.parameters, kind.state) == (Layer.parameters, Layer.state)
    return layer if layer.trainable == trainable or has_nothing else layer.changed(trainable=trainable)
