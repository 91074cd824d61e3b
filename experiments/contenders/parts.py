"""Takes a network apart for the peers that rebuild it, and refuses what they would only approximate."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import fields
from typing import Any, NamedTuple

from experiments.contenders.base import Unsupported
from ournet import Network

RECURRENT = ("SimpleRNN", "GRU", "LSTM", "Bidirectional")
_OPTIMIZER_OPTIONS = {
    "SGD": ("learning_rate", "momentum", "nesterov"),
    "Adam": ("learning_rate", "beta_1", "beta_2", "epsilon"),
    "AdamW": ("learning_rate", "beta_1", "beta_2", "epsilon", "weight_decay"),
}


class Node(NamedTuple):
    kind: str
    layer: Any
    at: slice  # of a single layer's arrays, among those of `get_weights`
    stacks: list[list[Node]]  # of a block


class Parts(NamedTuple):
    """`layers` end at the logits if the loss is a cross-entropy; `output` then holds the layer left off."""

    layers: list[Node]
    output: list[Node]
    owners: list[Any]  # for each array of `get_weights`, its layer
    trained: list[int]  # which of those arrays the optimizer moves


def kind(part: object) -> str:
    return type(part).__name__


def classifies(net: Network) -> bool:
    return kind(net.loss) in ("CrossEntropy", "BinaryCrossEntropy")


def uses(net: Network, *kinds: str) -> bool:
    return any(kind(place.layer) in kinds for place in net.model.places)


def scores_masked_steps(net: Network) -> bool:
    masks = uses(net, "Masking") or any(
        getattr(place.layer, "mask_zero", False) for place in net.model.places
    )
    return masks and len(net.model.shapes[-1]) > 1


def convolves(net: Network) -> bool:
    return uses(net, "Conv2D", "Conv2DTranspose")


def multiplications(net: Network, rows: int) -> int:
    """About the size of a forward pass, by which peers choose their settings. Each step counts as a row."""
    return rows * net.model.size * max(shape[0] if len(shape) == 2 else 1 for shape in net.model.shapes)


def has_schedule(net: Network) -> bool:
    return callable(net.optimizer.learning_rate)


def take_apart(net: Network, known_layers: Collection[str], known_losses: Collection[str]) -> Parts:
    """Raises `Unsupported`, naming the first part that is not known."""
    model, parts = net.model, Parts([], [], [], [])
    _check_optimizer(net.optimizer)
    if kind(net.loss) not in known_losses:
        raise Unsupported(f"the loss {kind(net.loss)}")
    if classifies(net) and not getattr(model.trained_loss, "from_logits", False):
        raise Unsupported(f"{kind(net.loss)} of probabilities, apart from the output layer")
    if model.penalties:
        raise Unsupported("a penalty on weights")

    def nodes(places: Iterable[Any]) -> list[Node]:
        found: list[Node] = []
        for place in places:
            layer, start = place.running, len(parts.owners)
            if kind(layer) not in known_layers and place is not model.fused:
                raise Unsupported(f"the layer {kind(layer)}")
            if not place.is_block:
                parts.owners.extend([layer] * len(place.declared))
                parts.trained.extend(range(start, start + len(place.declared_params) * place.learns))
            stacks = list(map(nodes, layer.stacks)) if place.is_block else []
            node = Node(kind(layer), layer, slice(start, len(parts.owners)), stacks)
            (parts.output if place is model.fused else found).append(node)
        return found

    parts.layers.extend(nodes(model.stack.layers))
    return parts


def _check_optimizer(optimizer: Any) -> None:
    if kind(optimizer) not in _OPTIMIZER_OPTIONS:
        raise Unsupported(f"the optimizer {kind(optimizer)}")
    for option in fields(optimizer):
        if option.name not in _OPTIMIZER_OPTIONS[kind(optimizer)] and getattr(optimizer, option.name):
            raise Unsupported(f"the optimizer's option {option.name}")
