"""From a Keras model to an ournet network.

Each part is converted, and then converted back. Whatever differs from the original is unsupported, so an
option that a later Keras adds is named too.
"""

import dataclasses
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

import ournet
from keras_ref.additions import WITH_UNIT_COLUMNS, UnclippedCrossentropy, gelu64
from keras_ref.backend import OwnPrecisionSequential, keras, loading_quietly, precision
from keras_ref.parts import TWINS, Unsupported, slot_variables, twin
from ournet.initializers import INITIALIZERS
from ournet.layers.activations import ACTIVATIONS

_SEQUENTIAL = (keras.Sequential, OwnPrecisionSequential)
_OURS = {theirs: ours for ours, theirs in TWINS.items()} | {
    theirs: getattr(ournet, name) for name, theirs in WITH_UNIT_COLUMNS.items()
}
_CROSS_ENTROPIES: dict[type, Any] = {
    keras.losses.CategoricalCrossentropy: ournet.CrossEntropy,
    keras.losses.SparseCategoricalCrossentropy: ournet.CrossEntropy,
    keras.losses.BinaryCrossentropy: ournet.BinaryCrossEntropy,
}
_LOSS_FUNCTIONS = {
    keras.losses.mean_squared_error: keras.losses.MeanSquaredError,
    keras.losses.mean_absolute_error: keras.losses.MeanAbsoluteError,
    keras.losses.huber: keras.losses.Huber,
    keras.losses.categorical_crossentropy: keras.losses.CategoricalCrossentropy,
    keras.losses.sparse_categorical_crossentropy: keras.losses.SparseCategoricalCrossentropy,
    keras.losses.binary_crossentropy: keras.losses.BinaryCrossentropy,
}
_WITH_PLAIN_CONFIG = (keras.losses.Loss, keras.Regularizer)  # their attributes are hidden, or tensors
_WITHOUT_EFFECT = ("name", "dtype", "seed", "trainable")  # the weights answer for dtype and trainable


def from_keras(
    model: Any, *, loss: ournet.Loss | None = None, optimizer: ournet.Optimizer | None = None, seed: int = 0
) -> ournet.Network:
    """The network of a `keras.Sequential`, with its weights and its optimizer's state.

    `loss` and `optimizer` replace the model's own. A model that was never compiled gets `SGD`, and the loss
    that suits its last layer.
    """
    if type(model) not in _SEQUENTIAL:
        raise Unsupported(f"from_keras takes a keras.Sequential, not a {type(model).__name__}")
    if not model.built or not model.layers:
        raise ValueError("the model has no weights yet: start it with keras.Input(shape)")
    dtype = model.layers[0].dtype_policy.name
    if dtype not in ("float32", "float64"):
        raise Unsupported(f"the dtype policy {dtype} is not supported")
    with loading_quietly():
        keras.layers.Identity().get_config()  # the first such call loads TensorFlow, on any backend
    with precision(dtype):
        layers = list(_layers(model, dtype))
        their_optimizer = None if optimizer else getattr(model, "optimizer", None)
        loss = loss or _loss(model, layers[-1] if layers else None)
        optimizer = optimizer or _optimizer(their_optimizer)
        try:
            net = ournet.Network(layers, tuple(model.input_shape[1:]), loss, optimizer, seed, dtype)
        except ValueError as error:
            raise Unsupported(str(error)) from None
        if len(model.weights) != len(net.get_weights()):
            raise Unsupported("a layer that is used more than once is not supported")
        net.set_weights(model.get_weights())
        if their_optimizer is not None and their_optimizer.built:
            _copy_state(their_optimizer, net)
    return net


def _layers(model: Any, dtype: str) -> Iterator[ournet.Layer]:
    for layer in model.layers:
        try:
            if layer.dtype_policy.name != dtype and type(layer) not in _SEQUENTIAL:
                raise Unsupported(
                    f"the dtype policy {layer.dtype_policy.name}, after {dtype}, is not supported"
                )
            if layer.activity_regularizer is not None:
                raise Unsupported("activity_regularizer is not supported")
            if type(layer) in _SEQUENTIAL:
                yield from _layers(layer, dtype)
            elif type(layer) is keras.layers.Activation:
                yield from ACTIVATIONS[_activation(layer)]
            else:
                part = _part(layer)
                if len(layer.trainable_weights) != len(part.parameters((1, 1, 1))):
                    raise Unsupported("frozen weights (trainable=False) are not supported")
                yield from part.expand()
        except ValueError as error:
            raise Unsupported(f"layer {layer.name!r}: {error}") from None


def _activation(layer: Any) -> str:
    if layer.activation is gelu64:
        return "gelu"
    known = (name for name in ACTIVATIONS if keras.activations.get(name) is layer.activation)
    name = next(known, None)
    if name is None:
        raise Unsupported(
            f"the activation {getattr(layer.activation, '__name__', layer.activation)} is not supported"
        )
    return name


def _part(theirs: Any) -> Any:
    """A layer, loss, optimizer, schedule or penalty."""
    kind = _OURS.get(type(theirs))
    if kind is None:
        raise Unsupported(f"{getattr(theirs, '__name__', type(theirs).__name__)} is not supported")
    config = theirs.get_config()
    names = [field.name for field in dataclasses.fields(kind)]
    arguments = {name: _argument(theirs, name) for name in names}
    ours = kind(**{name: value for name, value in arguments.items() if value is not None})
    _require_same(config, twin(ours), names)
    return ours


def _argument(theirs: Any, name: str) -> Any:
    if name == "normalize_columns":
        return type(theirs) in WITH_UNIT_COLUMNS.values()
    if name == "activation":
        return _activation(theirs)
    if name == "learning_rate":
        rate = theirs._learning_rate  # the public property hides a schedule
        if not isinstance(rate, keras.Variable):
            return _part(rate)
        return float(str(rate.numpy()))  # the shortest decimal, so float32's 0.1 is 0.1 again
    if name.endswith("_initializer"):
        return _initializer(theirs, name)
    value = theirs.get_config()[name] if isinstance(theirs, _WITH_PLAIN_CONFIG) else getattr(theirs, name)
    return _part(value) if name.endswith("_regularizer") and value is not None else value


def _initializer(layer: Any, option: str) -> str | None:
    given = type(getattr(layer, option))
    name = next((name for name in INITIALIZERS if type(keras.initializers.get(name)) is given), None)
    if name is None:
        warnings.warn(
            f"layer {layer.name!r}: ournet has no {option} {given.__name__}; the weights are kept",
            stacklevel=1,
        )
    return name


def _require_same(config: dict[str, Any], plain: Any, converted: list[str]) -> None:
    expected = plain.get_config()
    for name, value in config.items():
        # Once there are weights, an initializer has done its work.
        if name in (*_WITHOUT_EFFECT, *converted) or name.endswith("_initializer"):
            continue
        if value != expected.get(name):
            shown = value.get("class_name", value) if isinstance(value, dict) else value
            raise Unsupported(f"{name}={shown!r} is not supported")


def _loss(model: Any, last: ournet.Layer | None) -> ournet.Loss:
    theirs = getattr(model, "loss", None)
    if theirs is None:
        suited = (kind() for kind in _CROSS_ENTROPIES.values() if type(last) is kind.activation)
        return next(suited, ournet.MeanSquaredError())
    try:
        if model.get_compile_config()["loss_weights"] is not None:
            raise Unsupported("loss_weights is not supported")
        if isinstance(theirs, list | tuple) and len(theirs) == 1:
            (theirs,) = theirs
        theirs = keras.losses.get(theirs) if isinstance(theirs, str) else theirs
        theirs = next((kind() for function, kind in _LOSS_FUNCTIONS.items() if function is theirs), theirs)
        if type(theirs) is UnclippedCrossentropy:
            return (ournet.BinaryCrossEntropy if theirs.binary else ournet.CrossEntropy)(fuse=theirs.fuse)
        kind = _CROSS_ENTROPIES.get(type(theirs))
        if kind is None:
            return _part(theirs)
        config = theirs.get_config()
        _require_same(config, type(theirs)(), ["from_logits"])
        if not config["from_logits"] and type(last) is not kind.activation:
            raise Unsupported(
                f"{type(theirs).__name__} needs from_logits=True, or a last {kind.activation.__name__}"
            )
        return kind(from_logits=config["from_logits"])
    except ValueError as error:
        raise Unsupported(f"the loss: {error}; pass loss= to use another") from None


def _optimizer(theirs: Any) -> ournet.Optimizer:
    if theirs is None:
        return ournet.SGD()
    try:
        if any(getattr(theirs, f"_exclude_from_weight_decay{kind}", None) for kind in ("", "_pattern")):
            raise Unsupported("exclude_from_weight_decay is not supported")
        return _part(theirs)
    except ValueError as error:
        raise Unsupported(f"the optimizer: {error}; pass optimizer= to use another") from None


def _copy_state(theirs: Any, net: ournet.Network) -> None:
    net.position = net.position._replace(step=int(theirs.iterations.numpy()))
    if variables := slot_variables(theirs, net.optimizer):
        slots = [tuple(np.array(slot.numpy(), net.dtype) for slot in group) for group in variables]
        net.variables = net.variables._replace(slots=slots)
