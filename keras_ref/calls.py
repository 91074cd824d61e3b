"""What one call in a Keras graph asks for: a kind of merge, or options such as `training=False`."""

import inspect
from typing import Any

import ournet
from keras_ref.backend import keras
from keras_ref.graph import Fork, Node
from keras_ref.parts import MERGES, Unsupported
from keras_ref.reading import last_axis

_MERGES = {kind: name for name, kind in MERGES.items()}
_MERGING_OPERATIONS = {"Add": "add", "Multiply": "multiply", "Concatenate": "concatenate"}


def merge_of(fork: Fork) -> str:
    operation = fork.merge.operation
    kind = type(operation)
    is_operation = not isinstance(operation, keras.Layer) and kind.__module__.startswith("keras.")
    merge = _MERGING_OPERATIONS.get(kind.__name__) if is_operation else _MERGES.get(kind)
    if merge is None:
        raise Unsupported(f"{kind.__name__} on several tensors is not supported")
    arguments = keras.tree.flatten([fork.merge.arguments.args, fork.merge.arguments.kwargs])
    if len(arguments) != len(fork.merge.input_tensors):
        raise Unsupported("merging with a constant is not supported")
    if merge == "concatenate" and last_axis(operation.axis, len(fork.merge.outputs[0].shape)) != -1:
        raise Unsupported(f"axis={operation.axis} is not supported: branches join along the last axis")
    if (merge == "average" and fork.is_part) or (
        merge == "concatenate" and _ends(fork) != sorted(_ends(fork))
    ):
        raise Unsupported("it merges skips that cross, which is not supported")
    return merge


def _ends(fork: Fork) -> list[int]:
    """The merge's inputs, in the order in which the nested forks would join them."""
    ends = []
    for chain, at in zip(fork.branches, fork.inputs, strict=True):
        ends += _ends(chain[-1]) if chain and isinstance(chain[-1], Fork) and chain[-1].is_part else [at]
    return ends


def call_options(node: Node) -> dict[str, Any]:
    """The arguments of a layer's call, other than its input, that are not at their defaults."""
    parameters = inspect.signature(node.operation.call).parameters
    given = dict(zip(parameters, node.arguments.args, strict=False)) | dict(node.arguments.kwargs)
    x = given.pop(next(iter(parameters)), None)
    if type(node.operation) is keras.layers.MultiHeadAttention:
        others = [given.pop(name, None) for name in ("value", "key")]
        if any(other is not None and other is not x for other in others):
            raise Unsupported("attention to another tensor is not supported: call it as layer(x, x)")
    return {
        name: value
        for name, value in given.items()
        if value is not None and (value is not False or name == "training")
    }


def in_forced_mode(layer: Any, training: bool | None) -> Any:
    if training is None:
        return layer
    if isinstance(layer, ournet.Bidirectional):
        return layer.changed(layer=in_forced_mode(layer.layer, training))
    rate = "rate" if isinstance(layer, ournet.Dropout) else "dropout"
    drops = getattr(layer, rate, 0)
    if (drops and training) or (isinstance(layer, ournet.BatchNormalization) and layer.trainable):
        raise Unsupported(f"calling it with training={training} is not supported")
    return layer.changed(**{rate: 0.0}) if drops else layer
