"""The forward pass that JAX and PyTorch share: blocks, masks, and layers that are plain arithmetic."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, ClassVar

from experiments.contenders.parts import Node, kind
from ournet.layers.base import DropsMask
from ournet.layers.recurrent import MERGE_MODES

Layers = dict[str, Callable[..., Any]]
"""By kind. Each takes the `Pass`, the layer, its input and its weights."""

BLOCKS = ("Sequential", "Residual", "Branches")


class Pass:
    """One batch on its way through the layers. A framework supplies its module `xp`, and its `layers`."""

    xp: ClassVar[Any]
    layers: ClassVar[Layers]

    def __init__(self, weights: list[Any], training: bool = False) -> None:
        self.weights, self.training = weights, training
        self.mask: Any = None

    def dropped(self, x: Any, rate: float) -> Any:
        """Dropout, in training."""
        raise NotImplementedError

    def remember(self, *state: Any) -> None:
        """Replace the last arrays of the layer that is running."""
        raise NotImplementedError

    def through(self, nodes: list[Node], x: Any) -> Any:
        for node in nodes:
            self.at = node.at
            if node.stacks:
                x = self._block(node, x)
            else:
                x = self.layers[node.kind](self, node.layer, x, *self.weights[node.at])
            if self.mask is not None and (
                isinstance(node.layer, DropsMask) or x.shape[:-1] != self.mask.shape
            ):
                self.mask = None
        return x

    def _block(self, node: Node, x: Any) -> Any:
        given, outputs, masks = self.mask, [], []
        for stack in node.stacks:
            self.mask = given
            outputs.append(self.through(stack, x))
            masks.append(self.mask)
        self.mask = None if any(mask is None for mask in masks) else reduce(operator.or_, masks)
        if (merge := getattr(node.layer, "merge", "add")) != "multiply":
            return self.merged(merge, outputs)
        factors = [self.filled(y, mask, 1) for y, mask in zip(outputs, masks, strict=True)]
        return self.filled(self.merged(merge, factors), self.mask, 0)

    def filled(self, x: Any, mask: Any, padding: float) -> Any:
        return x if mask is None else self.xp.where(mask[..., None], x, padding)

    def merged(self, merge: str, outputs: list[Any]) -> Any:
        if merge == "concatenate":
            return self.xp.concatenate(outputs, axis=-1)
        total = reduce(operator.mul if merge == "multiply" else operator.add, outputs)
        return total / len(outputs) if merge == "average" else total

    def mean(self, x: Any, axes: tuple[int, ...], slack: float = 0.0) -> Any:
        """Over the steps that are not padding. Keras's batch normalisation adds `slack` to their count."""
        if self.mask is None:
            return x.mean(axes)
        real = self.mask[..., None] * self.xp.ones_like(x[..., :1])
        return (x * real).sum(axes) / (real.sum(axes).clip(min=1) + slack)


def batch_normalize(run: Pass, layer: Any, x: Any, gamma: Any, beta: Any, mean: Any, variance: Any) -> Any:
    if run.training and layer.trainable:
        before, axes = (mean, variance), tuple(range(x.ndim - 1))
        mean = run.mean(x, axes, 1e-7)
        variance = run.mean((x - mean) ** 2, axes, 1e-7)
        pairs = zip(before, (mean, variance), strict=True)
        run.remember(*(layer.momentum * old + (1 - layer.momentum) * new for old, new in pairs))
    return (x - mean) * (gamma * (variance + layer.epsilon) ** -0.5) + beta


def uncropped(layer: Any, x: Any) -> list[tuple[int, int]]:
    """The padding, mostly negative, that turns a full transposed convolution into Keras's."""
    windows = layer.windows(tuple(x.shape[1:]))
    return [
        (-before, before + length - (stops - 1) * stride - (size - 1) * dilation - 1)
        for length, size, stride, dilation, stops, (before, _) in zip(*windows, strict=True)
    ]


def _mask(run: Pass, layer: Any, x: Any) -> Any:
    run.mask = (x != layer.mask_value).any(-1)
    return x * run.mask[..., None]


def _both_ways(run: Pass, layer: Any, x: Any, *weights: Any) -> Any:
    inner, half = layer.layer, len(weights) // 2
    ahead = run.layers[kind(inner)](run, inner, x, *weights[:half])
    back = run.layers[kind(inner)](run, inner.changed(go_backwards=True), x, *weights[half:])
    if not inner.return_sequences:
        return run.merged(MERGE_MODES[layer.merge_mode], [ahead, back])
    y = run.merged(MERGE_MODES[layer.merge_mode], [ahead, run.xp.flip(back, (1,))])
    return run.filled(y, run.mask, 0)


def _upsample(run: Pass, layer: Any, x: Any) -> Any:
    rows, height, width, channels = x.shape
    blocks = rows, height, layer.size[0], width, layer.size[1], channels
    return run.xp.broadcast_to(x[:, :, None, :, None], blocks).reshape(rows, *layer.output_shape(x.shape[1:]))


def each(function: Callable[..., Any], *kinds: str) -> Layers:
    return dict.fromkeys(kinds, function)


def activations(**functions: Callable[[Any], Any]) -> Layers:
    return {
        name: lambda run, layer, x, function=function: function(x) for name, function in functions.items()
    }


SHARED: Layers = {
    "Dropout": lambda run, layer, x: run.dropped(x, layer.rate),
    "Flatten": lambda run, layer, x: x.reshape(len(x), -1),
    "Reshape": lambda run, layer, x: x.reshape(len(x), *layer.target_shape),
    "Columns": lambda run, layer, x: x[..., list(layer.columns)],
    "RepeatVector": lambda run, layer, x: run.xp.broadcast_to(x[:, None], (len(x), layer.n, x.shape[1])),
    "UpSampling2D": _upsample,
    "Rescaling": lambda run, layer, x: x * layer.scale + layer.offset,
    "Normalization": lambda run, layer, x, mean, variance, _: (x - mean) / (variance**0.5).clip(min=1e-7),
    "UnitNormalization": lambda run, layer, x: x * (x * x).sum(-1, keepdims=True).clip(min=1e-24) ** -0.5,
    "PositionEmbedding": lambda run, layer, x, vectors: x + vectors,
    "Masking": _mask,
    "Bidirectional": _both_ways,
    "GlobalAveragePooling1D": lambda run, layer, x: run.mean(x, (1,)),
    "GlobalAveragePooling2D": lambda run, layer, x: run.mean(x, (1, 2)),
    "GlobalMaxPooling1D": lambda run, layer, x: run.xp.amax(x, (1,)),
    "GlobalMaxPooling2D": lambda run, layer, x: run.xp.amax(x, (1, 2)),
}
