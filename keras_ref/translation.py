"""From a Keras model's chain of calls and forks to layers and blocks."""

from itertools import count
from typing import Any

import ournet
from keras_ref.backend import MODELS, keras
from keras_ref.calls import call_options, in_forced_mode, merge_of
from keras_ref.graph import Chain, Fork, Node, Structure, graph_of, masked_inputs
from keras_ref.operations import operation_layers
from keras_ref.parts import BRANCH_SUFFIX, COPY_SUFFIX, Unsupported
from keras_ref.reading import activation_layers, part
from ournet.layers.affine import Affine, activation_name
from ournet.layers.base import DropsMask

Layers = list[ournet.Layer]


class LayerError(Unsupported):
    """One that already names its layer."""


class Translation:
    """Gives `layers`, and in `twins` the Keras layer behind each of them that has weights, by name."""

    def __init__(self, model: Any, dtype: str) -> None:
        self.twins: dict[str, Any] = {}
        self._dtype, self._trained = dtype, set(map(id, model.trainable_weights))
        self._names: set[str] = set()
        self._seen: set[int] = set()  # weights and nested models
        self._masked = False  # whether the layers so far leave a mask, in ournet
        self._training: bool | None = None  # as forced by a call such as base(x, training=False)
        graph = graph_of(model)
        chain, self._their_masks = Structure(graph).chain, masked_inputs(model)
        self._require_plain(model)
        self.layers = self._chain(chain) + self._unmasking(model, 0, graph.outputs[0])

    def _chain(self, chain: Chain) -> Layers:
        layers: Layers = []
        for step in chain:
            node = step.merge if isinstance(step, Fork) else step
            try:
                layers += [self._block(step)] if isinstance(step, Fork) else self._call(node)
            except LayerError:
                raise
            except ValueError as error:
                raise LayerError(f"layer {node.operation.name!r}: {error}") from None
        return layers

    def _unmasking(self, user: Any, at: int, tensor: Any) -> Layers:
        """Where Keras has lost a mask that ournet would keep, a `Reshape` that changes nothing drops it."""
        loses = self._masked and not self._their_masks[id(user)][at]
        self._masked = self._masked and not loses
        return [ournet.Reshape((-1, *tensor.shape[2:]))] if loses else []

    def _block(self, fork: Fork) -> ournet.Layer:
        operation, tensors = fork.merge.operation, fork.merge.input_tensors
        merge = merge_of(fork)
        is_layer = isinstance(operation, keras.Layer) and not fork.is_part
        name = self._name(operation) if is_layer else None
        masked, before, branches, masks = self._masked, len(self.twins), [], []
        for chain, at in zip(fork.branches, fork.inputs, strict=True):
            self._masked = masked
            layers = self._chain(chain)
            if not (chain and isinstance(chain[-1], Fork) and chain[-1].is_part):
                layers += self._unmasking(fork.merge, at, tensors[at])
            if self._masked and not isinstance(operation, keras.Layer):  # an operation sees no mask
                layers, self._masked = [*layers, ournet.Reshape((-1, *tensors[at].shape[2:]))], False
            branches.append(layers)
            masks.append(self._masked)
        self._masked = all(masks)
        trainable = not is_layer or self._stays_trainable(operation, before)
        if merge == "add" and len(branches) == 2:
            main, shortcut = branches if branches[0] else branches[::-1]
            return ournet.Residual(main, shortcut or None, name=name, trainable=trainable)
        return ournet.Branches(branches, merge, name=name, trainable=trainable)

    def _stays_trainable(self, block: Any, before: int) -> bool:
        """A frozen block would freeze all that it holds. In Keras, a layer inside can be thawed again."""
        return block.trainable or any(any(self._flags(layer)) for layer in list(self.twins.values())[before:])

    def _flags(self, layer: Any) -> set[bool]:
        """Whether each parameter trains. Keras asks the variables, and not their layer."""
        owners = layer._flatten_layers()
        return {id(weight) in self._trained for owner in owners for weight in owner._trainable_variables}

    def _call(self, node: Node) -> Layers:
        operation, x = node.operation, node.input_tensors[0]
        before = self._unmasking(node, 0, x)
        if not isinstance(operation, keras.Layer):
            layers = operation_layers(node)
        else:
            options, outer = call_options(node), self._training
            self._training = options.pop("training", outer)
            is_model = type(operation) in MODELS
            layers = self._nested(operation) if is_model else self._layer(operation, len(x.shape), options)
            self._training = outer
            if options:
                raise Unsupported(f"calling it with {next(iter(options))}= is not supported")
        for layer in layers:
            if isinstance(layer, ournet.Masking | ournet.Embedding | DropsMask):
                self._masked = isinstance(layer, ournet.Masking) or getattr(layer, "mask_zero", False)
        self._masked = self._masked and len(node.outputs[0].shape) > 2
        return before + layers

    def _nested(self, model: Any) -> Layers:
        self._use_once([model])
        name, before = self._name(model), len(self.twins)
        layers = self._chain(Structure(graph_of(model)).chain)
        if model.name.endswith(BRANCH_SUFFIX):
            return layers
        return [ournet.Sequential(layers, name=name, trainable=self._stays_trainable(model, before))]

    def _layer(self, layer: Any, rank: int, options: dict[str, Any]) -> Layers:
        self._use_once(layer.weights)
        name, flags = self._name(layer), self._flags(layer) or {layer.trainable}
        if type(layer) is keras.layers.TimeDistributed:
            if type(layer.layer) not in (keras.layers.Dense, keras.layers.Activation):
                raise Unsupported(f"TimeDistributed({type(layer.layer).__name__}) is not supported")
            layer = layer.layer  # it acts on the last axis anyway
        ours: Any = ournet.Sequential([])
        if type(layer) is keras.layers.Activation:
            (ours,) = activation_layers(layer.activation, rank) or (ours,)
        elif type(layer) is not keras.layers.Identity:
            ours = part(layer, rank)
        if len(flags) > 1 or (type(layer) is keras.layers.BatchNormalization and flags != {layer.trainable}):
            raise Unsupported("frozen weights are supported only for a whole layer, by its `trainable`")
        if name.endswith(COPY_SUFFIX) and ours == ournet.Rescaling(1):
            return []
        if isinstance(ours, ournet.MultiHeadAttention):
            ours = ours.changed(use_causal_mask=bool(options.pop("use_causal_mask", False)))
        if type(layer) is keras.layers.Softmax and self._masked:
            raise Unsupported('Softmax takes a mask of steps for one of classes: use Activation("softmax")')
        if rank == 1 and getattr(ours, "mask_zero", False):
            raise Unsupported("mask_zero on one token for each row is not supported")
        if layer.weights or isinstance(ours, ournet.Normalization):
            self.twins[name] = layer
        ours = in_forced_mode(ours.changed(name=name, trainable=flags.pop()), self._training)
        if isinstance(ours, Affine):
            following = activation_layers(layer.activation, rank)
            return [
                ours.changed(activation=None),
                *(one.changed(name=activation_name(name)) for one in following),
            ]
        return [ours, ournet.Flatten()] if rank == 1 and isinstance(ours, ournet.Embedding) else [ours]

    def _require_plain(self, model: Any) -> None:
        for layer in model._flatten_layers():
            policy = layer.dtype_policy.name
            if policy != self._dtype and type(layer) not in (*MODELS, keras.layers.InputLayer):
                raise Unsupported(
                    f"layer {layer.name!r}: the dtype policy {policy}, after {self._dtype}, is not supported"
                )
            if layer.activity_regularizer is not None:
                raise Unsupported(f"layer {layer.name!r}: activity_regularizer is not supported")

    def _use_once(self, things: list[Any]) -> None:
        if self._seen & set(map(id, things)):
            raise Unsupported("a layer that is used more than once, or shares weights, is not supported")
        self._seen |= set(map(id, things))

    def _name(self, layer: Any) -> str:
        """Keras lets a name recur in another nested model."""
        numbered = (f"{layer.name}.{number}" if number else layer.name for number in count())
        name = next(name for name in numbered if name not in self._names)
        self._names.add(name)
        return name
