"""From an ournet network to a compiled Keras model."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import ournet
from keras_ref.additions import UnclippedCrossentropy
from keras_ref.backend import OwnPrecisionSequential, keras, precision
from keras_ref.parts import Unsupported, activation, slot_variables, twin


def to_keras(
    net: ournet.Network, *, one_hot: bool = False, logits: bool = False, **compile_options: Any
) -> Any:
    """A compiled `keras.Sequential` with the network's weights and optimizer state, on the current backend.

    `one_hot`: `CrossEntropy`'s targets will be rows, not class numbers.
    `logits`: leave out a last activation that the loss has taken over. The model then predicts logits.
    Other keywords go to `compile`, as in `metrics=["accuracy"]` or `jit_compile=True`.
    """
    model = net.model
    layers, loss = (
        (model.layers[: -1 if model.fused else None], model.trained_loss)
        if logits
        else (model.layers, model.loss)
    )
    kind = keras.Sequential if net.dtype == keras.config.floatx() == "float32" else OwnPrecisionSequential
    with precision(net.dtype):
        result = kind([keras.Input(net.input_shape), *_layers(layers, net.seed)])
        result.set_weights(net.get_weights())
        if "loss" not in compile_options:
            compile_options["loss"] = _loss(loss, model.fused is not None and not logits, one_hot)
        if "optimizer" not in compile_options:
            compile_options["optimizer"] = _optimizer(net, result.trainable_variables)
        result.compile(**compile_options)
    return result


def _layers(layers: Sequence[ournet.Layer], seed: int) -> list[Any]:
    """As Keras users write them, with an activation inside the Dense or Conv2D before it."""
    twins, folded = [], None
    for index, (layer, following) in enumerate(zip(layers, [*layers[1:], None], strict=False)):
        if index == folded:
            continue
        extra: dict[str, Any] = {}
        if isinstance(layer, ournet.Dense | ournet.Conv2D) and (function := activation(following)):
            extra, folded = {"activation": function}, index + 1
        elif isinstance(layer, ournet.Dropout):
            extra = {"seed": (seed * len(layers) + index) % 2**31}
        try:
            twins.append(twin(layer, **extra))
        except Unsupported as error:
            raise Unsupported(f"layer {index}: {error}") from None
    return twins


def _loss(loss: Any, fused: bool, one_hot: bool) -> Any:
    if type(loss) not in (ournet.CrossEntropy, ournet.BinaryCrossEntropy):
        return twin(loss)
    binary = isinstance(loss, ournet.BinaryCrossEntropy)
    # Only on TensorFlow does Keras find the logits behind a last softmax or sigmoid.
    if not loss.from_logits and not (fused and keras.config.backend() == "tensorflow"):
        return UnclippedCrossentropy(binary, loss.fuse)
    categorical = (
        keras.losses.CategoricalCrossentropy if one_hot else keras.losses.SparseCategoricalCrossentropy
    )
    return (keras.losses.BinaryCrossentropy if binary else categorical)(from_logits=loss.from_logits)


def _optimizer(net: ournet.Network, trainable_variables: Sequence[Any]) -> Any:
    optimizer = twin(net.optimizer)
    if net.position.step:
        optimizer.build(trainable_variables)
        optimizer.iterations.assign(net.position.step)
        variables = slot_variables(optimizer, net.optimizer)
        for variable, slot in zip(chain(*variables), chain(*net.variables.slots), strict=True):
            variable.assign(slot)
    return optimizer
