"""Refuses models whose parts fit together, but whose training cannot work."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from ournet import layers
from ournet.checks.settings import is_built_in
from ournet.layers.pooling import GlobalAveragePooling
from ournet.losses import ClassLoss, CrossEntropy, Loss
from ournet.model.places import Place

# What these give for one value, whatever it is.
OVER_ONE_VALUE = {
    layers.Softmax: "is always 1. For one output, use Sigmoid() or no activation",
    layers.LayerNormalization: "is always its offset β",
    layers.UnitNormalization: "is only that value's sign, which has no gradient",
}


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
    merges = ("average",) if isinstance(loss, CrossEntropy) else ("average", "concatenate", "multiply")
    for ending in _endings(stack, merges):
        kind = layers.Flatten if ending is None else type(ending.layer)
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
    for place, following in pairwise([*single, single[-1]]):
        if reason := _why_constant(place, following, batch_size):
            raise ValueError(f"{place.label!r} cannot train: {reason}")
    for ending in _endings(stack, ("concatenate",)):
        if ending is not None and (reason := _why_misleading(ending, stack[-1].shape[-1], loss)):
            raise ValueError(f"the network would train towards one thing and predict another: {reason}")


def _updates_state(place: Place) -> bool:
    updates = type(place.layer).next_state is not layers.Layer.next_state
    return updates and bool(place.declared_state) and place.layer.trainable


def _why_constant(place: Place, following: Place, batch_size: int) -> str | None:
    layer = place.layer
    if type(layer) in OVER_ONE_VALUE and place.shape[-1] == 1:
        return f"a {type(layer).__name__} of one value {OVER_ONE_VALUE[type(layer)]}"
    if type(layer) is layers.Rescaling and layer.scale == 0:
        return "with a scale of 0 its output is constant"
    if type(layer) is layers.BatchNormalization and layer.trainable and batch_size == 1:
        averaged = isinstance(following.layer, GlobalAveragePooling) and following.input_shape == place.shape
        if averaged or math.prod(place.shape[:-1]) == 1:
            return (
                "in batches of one row, BatchNormalization subtracts that row's own mean, so the result is "
                "constant in training but not in predict. Use a larger batch_size, or LayerNormalization"
            )
    return None


def _why_misleading(ending: Place, width: int, loss: Loss) -> str | None:
    layer, kind = ending.layer, type(ending.layer)
    if type(layer) is layers.Dropout and layer.rate:
        return (
            f"it ends in Dropout, so predictions would be about {1 - layer.rate:g} times the targets. "
            "Put the Dropout before the last layer with weights"
        )
    if isinstance(loss, ClassLoss) and loss.from_logits and kind in (layers.Softmax, layers.Sigmoid):
        return f"from_logits=True takes the output of {kind.__name__} for logits. Drop that layer"
    if isinstance(loss, CrossEntropy) and kind is layers.Softmax and ending.shape[-1] != width:
        return f"its Softmax is over {ending.shape[-1]} values, but there are {width} classes. Reshape first"
    return None


def _endings(stack: Sequence[Place], merges: Sequence[str]) -> Iterator[Place | None]:
    """The layers that compute the output's values, looking into blocks. None is the network's own input."""
    computing = [place for place in stack if type(place.layer) not in (layers.Flatten, layers.Reshape)]
    if not computing:
        yield None
        return
    block: Any = computing[-1].running
    if computing[-1].is_block and (len(block.stacks) == 1 or getattr(block, "merge", "") in merges):
        inside = {ending: None for inner in block.stacks for ending in _endings(inner, merges)}
        yield from (ending for ending in inside if ending is not None)
        if None in inside:
            yield from _endings(computing[:-1], merges)
    else:
        yield computing[-1]
