"""Takes a network apart for the peers that rebuild it, and refuses what they would only approximate."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, fields
from itertools import islice
from typing import Any

import numpy as np

from experiments.contenders.base import Unsupported
from ournet import Network

_OUTPUT_LAYERS = {"CrossEntropy": "Softmax", "BinaryCrossEntropy": "Sigmoid"}
_OPTIMIZER_OPTIONS = {
    "SGD": ("learning_rate", "momentum", "nesterov"),
    "Adam": ("learning_rate", "beta_1", "beta_2", "epsilon"),
}


@dataclass(frozen=True)
class Parts:
    """`layers` end at the logits if the loss is a cross-entropy; `output` is then the layer left off."""

    layers: list[Any]
    weights: list[list[np.ndarray]]  # by layer
    output: Any | None


def kind(part: object) -> str:
    return type(part).__name__


def classifies(net: Network) -> bool:
    return kind(net.loss) in _OUTPUT_LAYERS


def convolves(net: Network) -> bool:
    return any(kind(layer) == "Conv2D" for layer in net.layers)


def multiplications(net: Network, rows: int) -> int:
    """The size of a dense network's forward pass, by which peers choose their settings."""
    return rows * sum(weight.size for weight in net.get_weights())


def has_schedule(net: Network) -> bool:
    return callable(net.optimizer.learning_rate)


def window(layer: Any) -> tuple[tuple[int, int], tuple[int, int]]:
    """The size and strides of a convolution or a pooling."""
    size = layer.kernel_size if kind(layer) == "Conv2D" else layer.pool_size
    return size, layer.strides or size


def take_apart(net: Network, known_layers: Collection[str], known_losses: Collection[str]) -> Parts:
    """Raises `Unsupported`, naming the first part that is not known."""
    _check_optimizer(net.optimizer)
    if kind(net.loss) not in known_losses:
        raise Unsupported(f"the loss {kind(net.loss)}")
    layers, output = list(net.layers), None
    if classifies(net) and not getattr(net.loss, "from_logits", False):
        output = layers.pop()
        if kind(output) != _OUTPUT_LAYERS[kind(net.loss)] or not getattr(net.loss, "fuse", True):
            raise Unsupported(f"{kind(net.loss)} of probabilities, apart from the output layer")
    for layer in layers:
        if kind(layer) not in known_layers:
            raise Unsupported(f"the layer {kind(layer)}")
        if getattr(layer, "kernel_regularizer", None) or getattr(layer, "bias_regularizer", None):
            raise Unsupported("a penalty on weights")
    weights = iter(net.get_weights())
    return Parts(layers, [list(islice(weights, _weight_count(layer))) for layer in layers], output)


def _check_optimizer(optimizer: Any) -> None:
    if kind(optimizer) not in _OPTIMIZER_OPTIONS:
        raise Unsupported(f"the optimizer {kind(optimizer)}")
    for option in fields(optimizer):
        if option.name not in _OPTIMIZER_OPTIONS[kind(optimizer)] and getattr(optimizer, option.name):
            raise Unsupported(f"the optimizer's option {option.name}")


def _weight_count(layer: Any) -> int:
    if kind(layer) in ("Dense", "Conv2D"):
        return 2 if layer.use_bias else 1
    return 4 if kind(layer) == "BatchNormalization" else 0
