"""A Keras model's graph as a chain of calls and forks, which is the only shape that blocks can take."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from keras_ref.backend import MODELS, get_keras_mask, keras
from keras_ref.parts import Unsupported

Node = Any  # one call of a Keras layer or operation
PROBE_LENGTH = 256  # stands for an unknown size, and survives any usual pooling


class Fork(NamedTuple):
    """Branches that take one tensor, and the call that merges them."""

    branches: list["Chain"]
    merge: Node
    inputs: list[int]  # which of the merge's inputs each branch ends in
    is_part: bool = False  # it merges only some of them, and a later fork the rest


Chain = list[Node | Fork]


def graph_of(model: Any) -> Any:
    graph = model._functional if isinstance(model, keras.Sequential) else model
    if graph is None:
        raise ValueError("the model has no weights yet: start it with keras.Input(shape)")
    for side, tensors in (("inputs", graph.inputs), ("outputs", graph.outputs)):
        if len(tensors) != 1:
            raise Unsupported(f"a model with {len(tensors)} {side} is not supported: a network has one")
    return graph


def calls(graph: Any) -> list[Node]:
    """In the order in which Keras runs them."""
    by_depth = graph._nodes_by_depth
    return [node for depth in sorted(by_depth, reverse=True) for node in by_depth[depth] if not node.is_input]


class Structure:
    """Each tensor's `source` is the nearest one through which all paths from the input reach it."""

    def __init__(self, graph: Any) -> None:
        self._source: dict[int, Any] = {id(graph.inputs[0]): None}
        self._made_by: dict[int, Node] = {}
        self._used: set[int] = set()
        for node in calls(graph):
            if len(node.outputs) != 1:
                raise Unsupported(f"layer {node.operation.name!r}: several outputs are not supported")
            self._source[id(node.outputs[0])] = self._common_source(node.input_tensors)
            self._made_by[id(node.outputs[0])] = node
        self.chain = self._chain(graph.inputs[0], graph.outputs[0])

    def _lineage(self, tensor: Any) -> list[Any]:
        """From the input to the tensor."""
        found = []
        while tensor is not None:
            found.append(tensor)
            tensor = self._source[id(tensor)]
        return found[::-1]

    def _common_source(self, tensors: Sequence[Any]) -> Any:
        levels = zip(*map(self._lineage, tensors), strict=False)
        return [level[0] for level in levels if len(set(map(id, level))) == 1][-1]

    def _chain(self, start: Any, end: Any) -> Chain:
        chain: Chain = []
        for tensor in self._lineage(end)[len(self._lineage(start)) :]:
            node = self._made_by[id(tensor)]
            if id(tensor) in self._used:
                raise Unsupported(
                    f"layer {node.operation.name!r}: its output feeds skips that cross, which is not "
                    "supported: branches must merge before the branch that holds them does"
                )
            self._used.add(id(tensor))
            chain.append(self._fork(node, list(range(len(node.input_tensors)))) if _merges(node) else node)
        return chain

    def _fork(self, node: Node, inputs: list[int], is_part: bool = False) -> Fork:
        """Inputs that share more than the others, as a and b(a) in x + a + b(a), merge first."""
        tensors = node.input_tensors
        start = self._common_source([tensors[at] for at in inputs])
        groups: dict[Any, list[int]] = {}
        for at in inputs:
            after = self._lineage(tensors[at])[len(self._lineage(start)) :]
            groups.setdefault(id(after[0]) if after else ("itself", at), []).append(at)
        branches = []
        for group in groups.values():
            shared = self._chain(start, self._common_source([tensors[at] for at in group]))
            branches.append([*shared, self._fork(node, group, True)] if len(group) > 1 else shared)
        return Fork(branches, node, [group[-1] for group in groups.values()], is_part)


def _merges(node: Node) -> bool:
    if not isinstance(node.operation, keras.Layer):
        return len(node.input_tensors) > 1
    first = [*node.arguments.args, *node.arguments.kwargs.values()][0]
    return isinstance(first, list | tuple) and type(node.operation) not in MODELS


def masked_inputs(model: Any) -> dict[int, list[bool]]:
    """By `id`, whether each input of each call has a mask, and whether the model's output has.

    Only running a row tells: operations and some layers drop a mask, and attention takes it off its input.
    """
    if not any(
        isinstance(layer, keras.layers.Masking) or getattr(layer, "mask_zero", False)
        for layer in model._flatten_layers()
    ):
        return {}
    (inputs,) = graph_of(model).inputs
    row = np.ones([1, *(size or PROBE_LENGTH for size in inputs.shape[1:])], inputs.dtype)
    found: list[dict[int, list[bool]]] = [{}, {}]
    with warnings.catch_warnings(action="ignore"), keras.StatelessScope():
        for training, notes in enumerate(found):
            output = _run(model, keras.ops.convert_to_tensor(row), bool(training), notes)
            notes[id(model)] = [_has_mask(output)]
    if found[0] != found[1]:
        raise Unsupported(
            "a mask that lasts only in training is not supported: outside it Dropout passes on its very "
            "input, from which MultiHeadAttention then takes the mask"
        )
    return found[0]


def _run(model: Any, x: Any, training: bool, notes: dict[int, list[bool]]) -> Any:
    graph = graph_of(model)
    values = {id(graph.inputs[0]): x}
    for node in calls(graph):
        given = [values[id(tensor)] for tensor in node.input_tensors]
        notes[id(node)] = list(map(_has_mask, given))
        args, kwargs = node.arguments.fill_in(values)
        mode = training if kwargs.get("training") is None else kwargs["training"]
        if type(node.operation) in MODELS:
            outputs = _run(node.operation, given[0], mode, notes)
        else:
            is_dropout = isinstance(node.operation, keras.layers.Dropout)
            outputs = node.operation(*args, **kwargs | ({"training": mode} if is_dropout else {}))
        values.update(zip(map(id, node.outputs), keras.tree.flatten(outputs), strict=True))
    return values[id(graph.outputs[0])]


def _has_mask(tensor: Any) -> bool:
    return get_keras_mask(tensor) is not None
