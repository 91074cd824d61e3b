"""The Keras twin of each layer, loss, optimizer, schedule and penalty."""

import dataclasses
from typing import Any

import numpy as np

import ournet
from keras_ref.additions import WITH_UNIT_COLUMNS, gelu64
from keras_ref.backend import keras
from ournet.layers.activations import ACTIVATIONS

_SAME_NAMES = {
    keras.layers: (
        "Dense", "Conv2D", "ReLU", "Softmax", "LeakyReLU", "ELU", "Dropout", "BatchNormalization",
        "UnitNormalization", "Rescaling", "Flatten", "MaxPooling2D", "AveragePooling2D",
    ),
    keras.losses: ("MeanSquaredError", "MeanAbsoluteError", "Huber"),
    keras.optimizers: ("SGD", "Adagrad", "RMSprop", "Adam", "AdamW"),
    keras.optimizers.schedules: ("ExponentialDecay", "CosineDecay"),
    keras.regularizers: ("L1", "L2", "L1L2"),
}  # fmt: skip

# These pairs take the same arguments too.
TWINS: dict[type, Any] = {
    getattr(ournet, name): getattr(module, name) for module, names in _SAME_NAMES.items() for name in names
}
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
    if layer == ournet.GELU() and keras.config.floatx() == "float64":
        return gelu64
    return next((name for known, name in ACTIVATION_NAMES.items() if known == layer), None)


def twin(part: Any, **extra: Any) -> Any:
    """The Keras object, in Keras's current precision. `extra` adds or replaces arguments."""
    kind = TWINS.get(type(part))  # a subclass may compute anything, so it has no twin
    if kind is None:
        if function := activation(part):
            return keras.layers.Activation(function)
        raise Unsupported(f"{type(part).__name__} has no Keras twin")
    arguments = {
        name: twin(value) if isinstance(value, ournet.Regularizer | ournet.Schedule) else value
        for name, value in settings(part).items()
    }
    if isinstance(part, ournet.Optimizer):
        if arguments.pop("normalize_columns"):
            kind = WITH_UNIT_COLUMNS[kind.__name__]
        if isinstance(part, ournet.AdamW) and part.weight_decay is None:
            arguments["weight_decay"] = 0.0  # Keras's AdamW refuses None
    if keras.config.floatx() == "float64":
        arguments |= {name: np.float64(arguments[name]) for name in _ROUNDED if arguments.get(name)}
    return kind(**arguments | extra)


def slot_variables(optimizer: Any, rule: ournet.Optimizer) -> list[tuple[Any, ...]]:
    """A built Keras optimizer's variables for each parameter, in the order of `rule`'s slots."""
    if isinstance(rule, ournet.RMSprop):
        names = ["velocity"] + ["momentum"] * bool(rule.momentum) + ["average_gradient"] * rule.centered
    elif isinstance(rule, ournet.SGD):
        names = ["momentum"] * bool(rule.momentum)
    else:
        names = ["accumulator"] if isinstance(rule, ournet.Adagrad) else ["momentum", "velocity"]
    by_name = [[slot for slot in optimizer.variables if slot.name.endswith(f"_{name}")] for name in names]
    return list(zip(*by_name, strict=True))
