"""From a Keras model to an ournet network."""

import re
from typing import Any

import numpy as np

import ournet
from keras_ref.additions import LateSchedule, UnclippedCrossentropy
from keras_ref.backend import MODELS, keras, loading_quietly, precision
from keras_ref.parts import TWIN_NAME, Unsupported, paired_parameters, slot_variables
from keras_ref.reading import part, require_same
from keras_ref.translation import Translation
from ournet.layers.affine import activation_name
from ournet.layers.blocks import Block, map_layers
from ournet.model.places import default_name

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


def from_keras(
    model: Any, *, loss: ournet.Loss | None = None, optimizer: ournet.Optimizer | None = None, seed: int = 0
) -> ournet.Network:
    """The network of a Sequential or Functional model, with its weights and its optimizer's state.

    `loss` and `optimizer` replace the model's own. A model that was never compiled gets `SGD`, and the loss
    that suits its last layer.
    """
    if type(model) not in MODELS:
        raise Unsupported(f"from_keras takes a Sequential or Functional model, not a {type(model).__name__}")
    dtype = _dtype(model)
    with loading_quietly():
        keras.layers.Identity().get_config()  # the first such call loads TensorFlow, on any backend
    with precision(dtype):
        found = Translation(model, dtype)
        their_optimizer = None if optimizer else getattr(model, "optimizer", None)
        loss = loss or _loss(model, _last(found.layers))
        optimizer = optimizer or _optimizer(their_optimizer)
        try:
            net = ournet.Network(found.layers, model.inputs[0].shape[1:], loss, optimizer, seed, dtype)
        except ValueError as error:
            raise Unsupported(str(error)) from None
        for name, layer in found.twins.items():
            net.set_weights(_weights(layer, net.get_weights(name)), name)
        if their_optimizer is not None and their_optimizer.built:
            _copy_state(their_optimizer, net, found.twins)
    if model.name == TWIN_NAME:
        _forget_default_names(net)
    return net


def _dtype(model: Any) -> str:
    layers = (
        layer for layer in model._flatten_layers() if type(layer) not in (*MODELS, keras.layers.InputLayer)
    )
    dtype = next(layers, model).dtype_policy.name
    if dtype not in ("float32", "float64"):
        raise Unsupported(f"the dtype policy {dtype} is not supported")
    return dtype


def _last(layers: Any) -> ournet.Layer | None:
    last = next(
        (layer for layer in reversed(layers) if type(layer) not in (ournet.Reshape, ournet.Flatten)), None
    )
    return _last(last.layers) if isinstance(last, ournet.Sequential) else last


def _weights(layer: Any, ours: list[Any]) -> list[Any]:
    if not isinstance(layer, keras.layers.Normalization):
        return layer.get_weights()
    # It computes with these two tensors, whether they were given or adapted, and whatever its weights hold.
    statistics = (
        keras.ops.convert_to_numpy(each).reshape(ours[0].shape) for each in (layer.mean, layer.variance)
    )
    return [*statistics, (layer.get_weights() or ours)[-1]]


def _forget_default_names(net: ournet.Network) -> None:
    """A Keras layer must have a name, so a twin has those that the network made up."""

    def unnamed(layer: Any) -> Any:
        layer = map_layers(unnamed, layer) if isinstance(layer, Block) else layer
        if re.fullmatch(rf"{default_name(layer)}(_\d+)?", layer.name or ""):
            made_up.add(activation_name(layer.name))
        elif layer.name not in made_up:
            return layer
        return layer.changed(name=None)

    made_up: set[str] = set()
    model = net.model.changed(layers=[unnamed(layer) for layer in net.layers])
    pairs = zip(net.model.places, model.places, strict=True)
    if all(old.label == new.label for old, new in pairs if old.layer.name not in (None, *made_up)):
        net.model = model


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
            if theirs.binary:
                return ournet.BinaryCrossEntropy(theirs.fuse)
            return ournet.CrossEntropy(theirs.fuse, ignore_class=theirs.ignore_class)
        kind = _CROSS_ENTROPIES.get(type(theirs))
        if kind is None:
            return part(theirs)
        config = theirs.get_config()
        options = {name: config[name] for name in ("from_logits", "ignore_class") if name in config}
        require_same(config, type(theirs)(), options)
        if not config["from_logits"] and type(last) is not kind.activation:
            raise Unsupported(
                f"{type(theirs).__name__} needs from_logits=True, or a last {kind.activation.__name__}"
            )
        return kind(**options)
    except ValueError as error:
        raise Unsupported(f"the loss: {error}; pass loss= to use another") from None


def _optimizer(theirs: Any) -> ournet.Optimizer:
    if theirs is None:
        return ournet.SGD()
    try:
        if any(getattr(theirs, f"_exclude_from_weight_decay{kind}", None) for kind in ("", "_pattern")):
            raise Unsupported("exclude_from_weight_decay is not supported")
        return part(theirs)
    except ValueError as error:
        raise Unsupported(f"the optimizer: {error}; pass optimizer= to use another") from None


def _copy_state(theirs: Any, net: ournet.Network, twins: dict[str, Any]) -> None:
    start = theirs._learning_rate.start if type(theirs._learning_rate) is LateSchedule else 0
    net.position = net.position._replace(step=int(theirs.iterations.numpy()), schedule_start=start)
    variables, slots = slot_variables(theirs, net.optimizer), list(net.variables.slots)
    for at, param in paired_parameters(net, twins):
        if id(param) in variables:  # unless it was thawed after the optimizer was built
            slots[at] = tuple(np.array(slot.numpy(), net.dtype) for slot in variables[id(param)])
    net.variables = net.variables._replace(slots=slots)
