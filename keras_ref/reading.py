"""From one Keras layer, loss, optimizer, schedule or penalty to ournet's.

Each part is converted, and then converted back. Whatever differs from the original is unsupported, so an
option that a later Keras adds is named too.
"""

import dataclasses
import warnings
from collections.abc import Collection
from typing import Any

import ournet
from keras_ref.additions import KEEPING_MASK, WITH_UNIT_COLUMNS, LateSchedule, gelu64
from keras_ref.backend import keras
from keras_ref.parts import TWINS, Unsupported, twin
from ournet.initializers import INITIALIZERS
from ournet.layers.activations import ACTIVATIONS
from ournet.layers.affine import Affine

_OURS = {theirs: ours for ours, theirs in TWINS.items()}
_OURS |= {theirs: getattr(ournet, name) for name, theirs in WITH_UNIT_COLUMNS.items()}
_OURS |= {theirs: _OURS[base] for base, theirs in KEEPING_MASK.items()}
_WITH_PLAIN_CONFIG = (keras.losses.Loss, keras.Regularizer)  # their attributes are hidden, or tensors
_WITHOUT_EFFECT = ("name", "seed", "unroll", "use_cudnn")
# Once there are weights, Keras asks them and not the layer. An initializer has done its work.
_ASKED_OF_WEIGHTS = ("dtype", "trainable", "initializer", "_regularizer", "_constraint")
ALIKE_EVERYWHERE = ("relu", "sigmoid", "tanh", "softmax", "silu", "softplus")  # such as `tf.nn.relu`
_NOT_READ = ("name", "trainable", "use_causal_mask", "mean", "variance")  # these keep their defaults here


def part(theirs: Any, rank: int = 0, settled: Collection[str] = ()) -> Any:
    """`rank` is that of a layer's input, with the rows' axis. `settled` names options not to compare."""
    kind = _OURS.get(type(theirs))
    if kind is None:
        raise Unsupported(f"{getattr(theirs, '__name__', type(theirs).__name__)} is not supported")
    if kind is ournet.ReLU and theirs.negative_slope and (theirs.max_value, theirs.threshold) == (None, 0):
        return ournet.LeakyReLU(theirs.negative_slope)
    if kind is ournet.Bidirectional:
        return _bidirectional(theirs, rank)
    fields = [field.name for field in dataclasses.fields(kind)]
    arguments = {name: _argument(theirs, name, rank) for name in fields if name not in _NOT_READ}
    ours = kind(**{name: value for name, value in arguments.items() if value or "initializer" not in name})
    config = theirs.get_config()
    if isinstance(theirs, keras.Layer):
        _require_plain_weights(theirs, fields)
        if "axis" in config:
            config["axis"] = last_axis(config["axis"], rank)
        if list(config.get("attention_axes") or [1]) in ([1], [-2]):  # the steps
            config.pop("attention_axes", None)
    require_same(config, twin(ours), [*fields, *settled])
    return ours


def last_axis(axis: Any, rank: int) -> Any:
    """−1, for every way of writing it."""
    axes = list(axis) if isinstance(axis, list | tuple) else [axis]
    return -1 if axes in ([-1], [rank - 1]) else axis if axes else None


def activation_layers(function: Any, rank: int) -> tuple[ournet.Layer, ...]:
    """For what `activation=` took: a function, or a layer without weights."""
    if not isinstance(function, keras.Layer):
        return ACTIVATIONS[_activation(function)]
    if type(function) is keras.layers.Activation:
        return activation_layers(function.activation, rank)
    layer = part(function, rank)
    if not isinstance(layer, ournet.Activation):
        raise Unsupported(f"{type(function).__name__} as an activation is not supported")
    return (layer,)


def _activation(function: Any) -> str:
    if function is gelu64:
        return "gelu"
    shown = getattr(function, "__name__", type(function).__name__)
    library = getattr(function, "__module__", "").partition(".")[0]
    if library in ("keras", "tensorflow", "jax") and shown.removesuffix("_v2") in ALIKE_EVERYWHERE:
        return shown.removesuffix("_v2")
    name = next((name for name in ACTIVATIONS if keras.activations.get(name) is function), None)
    if name is None:
        raise Unsupported(f"the activation {shown} is not supported")
    return name


def require_same(config: dict[str, Any], plain: Any, converted: Collection[str]) -> None:
    expected = plain.get_config()
    for name, value in config.items():
        if name in (*_WITHOUT_EFFECT, *converted) or name.endswith(_ASKED_OF_WEIGHTS):
            continue
        if value != expected.get(name):
            shown = value.get("class_name", value) if isinstance(value, dict) else value
            raise Unsupported(f"{name}={shown!r} is not supported")


def _bidirectional(theirs: Any, rank: int) -> ournet.Bidirectional:
    both = theirs.forward_layer, theirs.backward_layer
    ahead, back = (part(layer, rank, ["zero_output_for_mask"]) for layer in both)
    if back != ahead.changed(go_backwards=True):
        raise Unsupported("a backward_layer with settings of its own is not supported")
    return ournet.Bidirectional(ahead, theirs.merge_mode)


def _argument(theirs: Any, name: str, rank: int) -> Any:
    if name == "normalize_columns":
        return type(theirs) in WITH_UNIT_COLUMNS.values()
    if name == "activation":
        is_apart = isinstance(theirs.activation, keras.Layer) and issubclass(_OURS[type(theirs)], Affine)
        return (
            None if is_apart or _activation(theirs.activation) == "linear" else _activation(theirs.activation)
        )
    if name == "axis":
        return last_axis(theirs.axis, rank)
    if name == "learning_rate":
        rate = theirs._learning_rate  # the public property hides a schedule
        if not isinstance(rate, keras.Variable):
            return part(rate.schedule if type(rate) is LateSchedule else rate)
        return float(str(rate.numpy()))  # the shortest decimal, so float32's 0.1 is 0.1 again
    if name.endswith("initializer"):
        return _initializer(theirs, name)
    if name.endswith("_regularizer"):
        return _regularizer(theirs, name)
    return theirs.get_config()[name] if isinstance(theirs, _WITH_PLAIN_CONFIG) else getattr(theirs, name)


def _option(variable: Any, kind: str) -> str:
    return f"{variable.name.removesuffix('_kernel')}_{kind}"


def _regularizer(layer: Any, option: str) -> ournet.Regularizer | None:
    given = (weight.regularizer for weight in layer.weights if _option(weight, "regularizer") == option)
    found = {None if penalty is None else part(penalty) for penalty in given}
    if len(found) > 1:
        raise Unsupported(f"a {option} that differs between the layer's weights is not supported")
    return next(iter(found - {ournet.L2(0.0)}), None)


def _require_plain_weights(layer: Any, fields: Collection[str]) -> None:
    for weight in layer.weights:
        if weight.constraint is not None:
            raise Unsupported(f"{_option(weight, 'constraint')} is not supported")
        if weight.regularizer is not None and _option(weight, "regularizer") not in fields:
            raise Unsupported(f"{_option(weight, 'regularizer')} is not supported")
        if weight.overwrite_with_gradient:
            raise Unsupported("overwrite_with_gradient is not supported")


def _initializer(layer: Any, option: str) -> str | None:
    given = keras.initializers.get(getattr(layer, option, None) or getattr(layer, f"_{option}"))
    name = next((name for name in INITIALIZERS if _alike(keras.initializers.get(name), given)), None)
    if name is None:
        shown = getattr(given, "__name__", type(given).__name__)
        warnings.warn(
            f"layer {layer.name!r}: ournet has no such {option} as this {shown}; the weights are kept",
            stacklevel=1,
        )
    return name


def _alike(one: Any, other: Any) -> bool:
    unseeded = {"seed": None}
    return type(one) is type(other) and one.get_config() | unseeded == other.get_config() | unseeded
