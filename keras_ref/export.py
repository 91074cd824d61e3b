"""From an ournet network to a compiled Keras model."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import ournet
from keras_ref.additions import LateSchedule, UnclippedCrossentropy
from keras_ref.backend import OWN_PRECISION, Functional, keras, precision
from keras_ref.parts import (
    BRANCH_SUFFIX,
    COPY_SUFFIX,
    MERGES,
    TWIN_NAME,
    Unsupported,
    activation,
    paired_parameters,
    slot_variables,
    twin,
)
from ournet.layers.affine import Affine, activation_name
from ournet.model.places import Place

Step = Callable[[Any], Any]  # a Keras layer, or a function that calls some


def to_keras(
    net: ournet.Network, *, one_hot: bool = False, logits: bool = False, **compile_options: Any
) -> Any:
    """A compiled Keras model with the network's weights and optimizer state, on the current backend.

    `one_hot`: `CrossEntropy`'s targets will be rows, not class numbers.
    `logits`: leave out a last activation that the loss has taken over. The model then predicts logits.
    Other keywords go to `compile`, as in `metrics=["accuracy"]` or `jit_compile=True`.
    """
    model, is_plain = net.model, net.dtype == keras.config.floatx() == "float32"
    with precision(net.dtype):
        builder = Builder(net, model.fused if logits else None)
        steps = list(builder.steps(model.stack.layers))
        takes_tokens = type(model.layers[0]) is ournet.Embedding
        inputs = keras.Input(net.input_shape, dtype="int32" if takes_tokens else None)
        kind = keras.Sequential if _are_layers(steps) else Functional
        contents = [[inputs, *steps]] if _are_layers(steps) else [inputs, _through(steps, inputs)]
        result = (kind if is_plain else OWN_PRECISION[kind])(*contents, name=TWIN_NAME)
        for label, layer in builder.twins.items():
            layer.set_weights(net.get_weights(label))
            for inner in layer._flatten_layers():  # those made after their owner do not have its flag
                inner.trainable = layer.trainable
            if isinstance(layer, keras.layers.Normalization):
                layer.finalize_state()  # it computes with copies of its weights
        if "loss" not in compile_options:
            loss = model.trained_loss if logits else model.loss
            compile_options["loss"] = _loss(loss, model.fused is not None and not logits, one_hot)
        if "optimizer" not in compile_options:
            compile_options["optimizer"] = _optimizer(net, result, builder.twins)
        result.compile(**compile_options)
    return result


class Builder:
    """Makes the Keras layers, and notes in `twins` those with weights, by their names in the network."""

    def __init__(self, net: ournet.Network, left_out: Place | None) -> None:
        self.twins: dict[str, Any] = {}
        self._net, self._left_out = net, left_out
        # On TensorFlow an embedding's gradient has a part for each use of a token, and an optimizer squares
        # or clips the parts before it adds them. A penalty, even one of 0, has them added first.
        is_linear = net.optimizer == ournet.SGD(net.optimizer.learning_rate)
        self._is_sparse = keras.config.backend() == "tensorflow" and not is_linear
        self._masked = any(
            isinstance(place.layer, ournet.Masking) or getattr(place.layer, "mask_zero", False)
            for place in net.model.places
        )

    def steps(self, places: Sequence[Place]) -> Iterator[Step]:
        waiting = [place for place in reversed(places) if place is not self._left_out]
        while waiting:
            place = waiting.pop()
            block: Any = place.running
            if type(block) is ournet.Sequential:
                yield self._nested(block.layers, _name(place), block.trainable)
            elif type(block) in (ournet.Residual, ournet.Branches):
                yield self._parallel(block, _name(place))
            elif waiting and _folds(place.layer, waiting[-1].layer):
                yield self._single(place, activation=activation(waiting.pop().layer))
            else:
                yield self._single(place)

    def _single(self, place: Place, **extra: Any) -> Step:
        layer = place.running
        if isinstance(layer, ournet.Dropout) or getattr(layer, "dropout", None):
            places = self._net.model.places
            extra["seed"] = (self._net.seed * len(places) + places.index(place)) % 2**31
        if isinstance(layer, ournet.Embedding) and layer.embeddings_regularizer is None and self._is_sparse:
            extra["embeddings_regularizer"] = keras.regularizers.L2(0.0)
        try:
            made = twin(layer, self._masked, name=_name(place), **extra)
        except ValueError as error:
            raise Unsupported(f"layer {place.label!r}: {error}") from None
        if place.declared:
            self.twins[place.label] = made
        if isinstance(layer, ournet.MultiHeadAttention):
            return partial(self._attend, made, layer.use_causal_mask)
        return made

    def _attend(self, attention: Any, causal: bool, x: Any) -> Any:
        if self._masked:  # Keras's layer takes the mask off its input, which a shortcut may still need
            x = keras.layers.Rescaling(1.0, name=attention.name + COPY_SUFFIX)(x)
        return attention(x, x, use_causal_mask=causal)

    def _nested(self, places: Sequence[Place], name: str, trainable: bool = True) -> Step:
        steps = list(self.steps(places))
        if not steps:
            return keras.layers.Identity(name=name, trainable=trainable)
        if _are_layers(steps):
            return keras.Sequential(steps, trainable=trainable, name=name)

        def call(x: Any) -> Any:
            inputs = keras.Input(x.shape[1:])
            model = keras.Model(inputs, _through(steps, inputs), name=name)
            if not trainable:  # setting True would thaw every layer inside
                model.trainable = False
            return model(x)

        return call

    def _parallel(self, block: Any, name: str) -> Step:
        # Keras lists weights by their distance from the output. As models, the branches keep their order.
        nests = sum(any(place.declared for place in places) for places in block.stacks) > 1
        branches = [
            [self._nested(places, f"{name}.{index}{BRANCH_SUFFIX}")]
            if nests and places
            else list(self.steps(places))
            for index, places in enumerate(block.stacks)
        ]
        merge = MERGES[block.merge](name=name, trainable=block.trainable)
        return lambda x: merge([_through(steps, x) for steps in branches])


def _folds(layer: ournet.Layer, following: ournet.Layer) -> bool:
    """Whether Keras users would write the second layer as the first one's `activation=`."""
    name = layer.name and activation_name(layer.name)
    return isinstance(layer, Affine) and following.name == name and bool(activation(following))


def _name(place: Place) -> str:
    return re.sub(r"[^\w.-]", "_", place.label, flags=re.ASCII)  # TensorFlow takes no others


def _are_layers(steps: Sequence[Step]) -> bool:
    return all(isinstance(step, keras.Layer) for step in steps)


def _through(steps: Sequence[Step], x: Any) -> Any:
    return reduce(lambda x, step: step(x), steps, x)


def _loss(loss: Any, fused: bool, one_hot: bool) -> Any:
    if type(loss) not in (ournet.CrossEntropy, ournet.BinaryCrossEntropy):
        return twin(loss)
    binary, ignored = isinstance(loss, ournet.BinaryCrossEntropy), getattr(loss, "ignore_class", None)
    if one_hot and ignored is not None:
        raise Unsupported("ignore_class needs class numbers as targets: drop one_hot=True")
    # Keras finds the logits behind a last softmax or sigmoid only on TensorFlow, and with no class ignored.
    if not loss.from_logits and not (fused and keras.config.backend() == "tensorflow" and ignored is None):
        return UnclippedCrossentropy(binary, loss.fuse, ignored)
    if binary or one_hot:
        kind = keras.losses.BinaryCrossentropy if binary else keras.losses.CategoricalCrossentropy
        return kind(from_logits=loss.from_logits)
    return keras.losses.SparseCategoricalCrossentropy(from_logits=loss.from_logits, ignore_class=ignored)


def _optimizer(net: ournet.Network, model: Any, twins: dict[str, Any]) -> Any:
    start, rate = net.position.schedule_start, net.optimizer.learning_rate
    is_late = start and isinstance(rate, ournet.Schedule)
    optimizer = twin(net.optimizer, **{"learning_rate": LateSchedule(twin(rate), start)} if is_late else {})
    if net.position.step:
        optimizer.build(model.trainable_weights)
        optimizer.iterations.assign(net.position.step)
        variables = slot_variables(optimizer, net.optimizer)
        for at, param in paired_parameters(net, twins):
            for variable, slot in zip(variables[id(param)], net.variables.slots[at], strict=True):
                variable.assign(slot)
    return optimizer
