"""The Keras twin of each layer, loss, optimizer, schedule and penalty."""

import dataclasses
import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np

import ournet
from keras_ref import additions
from keras_ref.backend import keras
from ournet.layers.activations import ACTIVATIONS

_SAME_NAMES = {
    keras.layers: (
        "Dense", "Conv1D", "Conv2D", "Conv2DTranspose", "ReLU", "Softmax", "LeakyReLU", "ELU", "Dropout",
        "BatchNormalization", "LayerNormalization", "UnitNormalization", "Normalization", "Rescaling",
        "Flatten", "Reshape", "RepeatVector", "UpSampling2D", "ZeroPadding1D",
        "MaxPooling1D", "MaxPooling2D", "AveragePooling1D", "AveragePooling2D",
        "GlobalMaxPooling1D", "GlobalMaxPooling2D", "GlobalAveragePooling1D", "GlobalAveragePooling2D",
        "Embedding", "Masking", "SimpleRNN", "GRU", "LSTM", "Bidirectional", "MultiHeadAttention",
    ),
    additions: ("Columns", "PositionEmbedding"),
    keras.losses: ("MeanSquaredError", "MeanAbsoluteError", "Huber"),
    keras.optimizers: ("SGD", "Adagrad", "RMSprop", "Adam", "AdamW"),
    keras.optimizers.schedules: ("ExponentialDecay", "CosineDecay"),
    keras.regularizers: ("L1", "L2", "L1L2"),
}  # fmt: skip

# These pairs take the same arguments too.
TWINS: dict[type, Any] = {
    getattr(ournet, name): getattr(module, name) for module, names in _SAME_NAMES.items() for name in names
}
MERGES = {
    "concatenate": keras.layers.Concatenate,
    "add": keras.layers.Add,
    "multiply": keras.layers.Multiply,
    "average": keras.layers.Average,
}
# Names by which `from_keras` knows a twin, and what it holds only for Keras's sake.
TWIN_NAME, BRANCH_SUFFIX, COPY_SUFFIX = "ournet_twin", ".branch", ".copy"
# Where two names mean one function, the first wins.
ACTIVATION_NAMES: dict[Any, str] = {
    layers[0]: name for name, layers in reversed(ACTIVATIONS.items()) if layers
}

# Keras takes these to float64 through float32, unless they are NumPy scalars.
_ROUNDED = (
    "momentum", "beta_1", "beta_2", "weight_decay", "initial_learning_rate", "decay_rate", "scale", "offset",
)  # fmt: skip


class Unsupported(ValueError):
    """A layer or option exists on one side only."""


def settings(part: Any) -> dict[str, Any]:
    return {field.name: getattr(part, field.name) for field in dataclasses.fields(part)}


def activation(layer: Any) -> Any:
    """What Keras's `activation=` takes for this layer, or None."""
    plain = layer.changed(name=None, trainable=True) if isinstance(layer, ournet.Layer) else None
    return _exact(next((name for known, name in ACTIVATION_NAMES.items() if known == plain), None))


def _exact(name: str | None) -> Any:
    return additions.gelu64 if name == "gelu" and keras.config.floatx() == "float64" else name


def twin(part: Any, masked: bool = False, **extra: Any) -> Any:
    """The Keras object, in Keras's current precision. `extra` adds or replaces arguments.

    `masked`: a layer's input may have a mask.
    """
    kind = TWINS.get(type(part))  # a subclass may compute anything, so it has no twin
    # Keras's Softmax layer would take a mask of steps for one of classes.
    if kind is None or (masked and kind is keras.layers.Softmax):
        if function := activation(part):
            return keras.layers.Activation(function, **{"trainable": part.trainable} | extra)
        raise Unsupported(f"{type(part).__name__} has no Keras twin")
    inner = ournet.Regularizer | ournet.Schedule | ournet.Layer
    arguments = {
        name: twin(value) if isinstance(value, inner) else value for name, value in settings(part).items()
    }
    if keras.config.floatx() == "float64":
        arguments |= {name: np.float64(arguments[name]) for name in _ROUNDED if arguments.get(name)}
    if isinstance(part, ournet.Layer):
        return _layer(kind, arguments | extra, masked)
    if isinstance(part, ournet.Optimizer):
        if arguments.pop("normalize_columns"):
            kind = additions.WITH_UNIT_COLUMNS[kind.__name__]
        if isinstance(part, ournet.AdamW) and part.weight_decay is None:
            arguments["weight_decay"] = 0.0  # Keras's AdamW refuses None
    return kind(**arguments | extra)


def _layer(kind: Any, arguments: dict[str, Any], masked: bool) -> Any:
    for name in ("use_causal_mask", "mean", "variance"):  # an argument of the call, and two weights
        arguments.pop(name, None)
    if "activation" in arguments:
        arguments["activation"] = _exact(arguments["activation"])
    if "data_format" in inspect.signature(kind.__init__).parameters:
        arguments["data_format"] = "channels_last"  # whatever Keras's global setting is
    if kind is keras.layers.Normalization and keras.config.epsilon() != 1e-7:
        raise Unsupported(f"Keras's global epsilon is {keras.config.epsilon()}, and Normalization's is 1e-07")
    layer = kind(**arguments)
    if masked and getattr(layer, "return_sequences", False) and not layer.supports_masking:
        layer = additions.KEEPING_MASK[kind](**arguments)
    if kind is keras.layers.MultiHeadAttention and keras.config.floatx() == "float64":
        layer._inverse_sqrt_key_dim = np.float64(layer._inverse_sqrt_key_dim)  # as for _ROUNDED
    return layer


def slot_variables(optimizer: Any, rule: ournet.Optimizer) -> dict[int, tuple[Any, ...]]:
    """A built Keras optimizer's variables, in the order of `rule`'s slots, by the `id` of their parameter."""
    if isinstance(rule, ournet.RMSprop):
        names = ["velocity"] + ["momentum"] * bool(rule.momentum) + ["average_gradient"] * rule.centered
    elif isinstance(rule, ournet.SGD):
        names = ["momentum"] * bool(rule.momentum)
    else:
        names = ["accumulator"] if isinstance(rule, ournet.Adagrad) else ["momentum", "velocity"]
    by_name = [[slot for slot in optimizer.variables if slot.name.endswith(f"_{name}")] for name in names]
    parameters = optimizer._trainable_variables
    return {id(param): tuple(slots) for param, *slots in zip(parameters, *by_name, strict=True)}


def paired_parameters(net: ournet.Network, twins: dict[str, Any]) -> Iterator[tuple[int, Any]]:
    """Each parameter that trains, as its position in the network, with its Keras variable."""
    for place in net.model.single_layers:
        if place.learns:
            positions = range(place.params_at.start, place.params_at.stop)
            yield from zip(positions, twins[place.label].weights, strict=False)  # state comes last
