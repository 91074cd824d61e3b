"""Refuses models whose parts fit together, but whose training cannot work."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from ournet import layers
from ournet.checks.settings import is_built_in
from ournet.layers.pooling import GlobalAveragePooling
from ournet.layers.recurrent import Recurrent
from ournet.losses import ClassLoss, CrossEntropy, Loss
from ournet.model.places import Place

# What these give for one value, whatever it is.
OVER_ONE_VALUE = {
    layers.Softmax: "is always 1. For one output, use Sigmoid() or no activation",
    layers.LayerNormalization: "is always its offset β",
    layers.UnitNormalization: "is only that value's sign, which has no gradient",
}
RESHAPE = (layers.Flatten, layers.Reshape)
# Layers that turn probabilities into probabilities: those that sum to 1 over the classes, and any others.
KEEP_SUMS = (
    *RESHAPE, layers.AveragePooling1D, layers.AveragePooling2D, layers.GlobalAveragePooling1D,
    layers.GlobalAveragePooling2D, layers.RepeatVector, layers.UpSampling2D,
)  # fmt: skip
KEEP_RANGE = (
    *KEEP_SUMS, layers.MaxPooling1D, layers.MaxPooling2D, layers.GlobalMaxPooling1D,
    layers.GlobalMaxPooling2D, layers.Columns,
)  # fmt: skip
KEEP_SCALE = (*RESHAPE, layers.ReLU, layers.LeakyReLU, layers.Rescaling)


def require_probabilities(stack: Sequence[Place], last: Place, loss: Loss) -> None:
    """Checked when a network is made. `last` is its last layer, inside any `Sequential`."""
    if not isinstance(loss, ClassLoss):
        return
    kind = type(last.layer)
    if loss.from_logits:
        if kind is loss.activation:
            raise ValueError(
                f"from_logits=True would apply {kind.__name__} twice: drop it, or the last layer"
            )
        return
    if kind is layers.Softmax and loss.activation is not layers.Softmax and last.shape[-1] == 1:
        raise ValueError("a Softmax of one output is always 1: end the network with Sigmoid()")
    # On other values the loss would train towards nonsense in silence. A user's own layer is trusted.
    if isinstance(loss, CrossEntropy):
        endings = _endings(stack, ("average",), KEEP_SUMS)
    else:
        endings = _endings(stack, ("average", "concatenate", "multiply"), KEEP_RANGE)
    for ending in endings:
        layer = stack[-1].layer if ending is None else ending.layer
        kind = (
            layers.Sigmoid if isinstance(layer, Recurrent) and layer.activation == "sigmoid" else type(layer)
        )
        if kind not in (loss.activation, layers.Softmax) and is_built_in(kind):
            raise ValueError(
                f"{type(loss).__name__} takes probabilities, but the network ends in {kind.__name__}: "
                f"end it with {loss.activation.__name__}(), or pass from_logits=True"
            )


def require_trainable(stack: Sequence[Place], places: Sequence[Place], loss: Loss, batch_size: int) -> None:
    """Checked before training, since such a model may still be loaded, inspected or cut."""
    single = [place for place in places if not place.is_block]
    for place in single:
        if place.declared_params and place.learns != place.layer.trainable:
            raise ValueError(
                f"the trainable flag of {place.label!r} was changed after the network was made: "
                f"put it back, and call net.freeze({place.label!r}) or net.unfreeze({place.label!r})"
            )
    if not any(place.learns or _updates_state(place) for place in single):
        frozen = any(place.declared_params for place in single)
        cause = "every layer is frozen; call net.unfreeze()" if frozen else "no layer has weights"
        raise ValueError(f"nothing would train: {cause}")
    for place in single:
        if reason := _why_constant(place):
            raise ValueError(f"{place.label!r} cannot train: {reason}")
    if batch_size == 1 and (name := needs_several_rows(single)):
        raise ValueError(
            f"{name!r} cannot train: in batches of one row, BatchNormalization subtracts that row's own "
            "mean, so the result is constant in training but not in predict. Use a larger batch_size, or "
            "LayerNormalization"
        )
    for reason in _why_misleading(stack, loss):
        raise ValueError(f"the network would train towards one thing and predict another: {reason}")


def needs_several_rows(single: Sequence[Place]) -> str | None:
    """The name of a `BatchNormalization` that leaves nothing of a batch of one row."""
    for place, following in pairwise([*single, single[-1]]):
        if type(place.layer) is layers.BatchNormalization and place.layer.trainable:
            pools = isinstance(following.layer, GlobalAveragePooling) and following.input_shape == place.shape
            if pools or math.prod(place.shape[:-1]) == 1:
                return place.label
    return None


def _updates_state(place: Place) -> bool:
    updates = type(place.layer).next_state is not layers.Layer.next_state
    return updates and bool(place.declared_state) and place.layer.trainable


def _why_constant(place: Place) -> str | None:
    layer = place.layer
    if type(layer) in OVER_ONE_VALUE and place.shape[-1] == 1:
        return f"a {type(layer).__name__} of one value {OVER_ONE_VALUE[type(layer)]}"
    if type(layer) is layers.Rescaling and layer.scale == 0:
        return "with a scale of 0 its output is constant"
    return None


def _why_misleading(stack: Sequence[Place], loss: Loss) -> Iterator[str]:
    for ending in filter(None, _endings(stack, ("concatenate",), KEEP_SCALE)):
        if type(ending.layer) is layers.Dropout:
            yield (
                f"it ends in Dropout, so predictions would be about {1 - ending.layer.rate:g} times the "
                "targets. Put the Dropout before the last layer with weights"
            )
    width = stack[-1].shape[-1]
    for ending in filter(None, _endings(stack, ("concatenate",), KEEP_SUMS)):
        kind = type(ending.layer)
        if isinstance(loss, ClassLoss) and loss.from_logits and kind in (layers.Softmax, layers.Sigmoid):
            yield f"from_logits=True takes the output of {kind.__name__} for logits. Drop that layer"
        if isinstance(loss, CrossEntropy) and kind is layers.Softmax and ending.shape[-1] != width:
            yield f"its Softmax is over {ending.shape[-1]} values, not the {width} classes. Reshape first"


def _endings(
    stack: Sequence[Place], merges: Sequence[str], skipped: Sequence[type]
) -> Iterator[Place | None]:
    """The last layers that are not `skipped`, looking into blocks. None is the network's own input."""
    computing = [
        place for place in stack if type(place.layer) not in skipped and not _drops_none(place.layer)
    ]
    if not computing:
        yield None
        return
    block: Any = computing[-1].running
    if computing[-1].is_block and (len(block.stacks) == 1 or getattr(block, "merge", "") in merges):
        inside = {ending: None for inner in block.stacks for ending in _endings(inner, merges, skipped)}
        yield from filter(None, inside)
        if None in inside:
            yield from _endings(computing[:-1], merges, skipped)
    else:
        yield computing[-1]


def _drops_none(layer: layers.Layer) -> bool:
    return type(layer) is layers.Dropout and not layer.rate
