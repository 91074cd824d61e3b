"""Looking inside a network: any layer's output, delta and gradients."""

from __future__ import annotations

from typing import Any, NamedTuple

from ournet.layers.base import Mode
from ournet.layers.blocks import Sequential
from ournet.model.architecture import Model
from ournet.model.places import Place, map_places
from ournet.model.variables import Variables
from ournet.scoring import Batch, as_target, output_delta, score
from ournet.step import infer, training_mode, with_penalties
from ournet.support.arrays import Array
from ournet.support.trees import Tree, leaves, with_leaves


class Seen(NamedTuple):
    output: Array
    delta: Array  # ∂L/∂output
    gradients: Tree  # ∂L/∂parameter; None for a frozen one


class Backpropagation(NamedTuple):
    """All that is computed for one batch. Each list has one entry for each of `net.layers`."""

    loss: Any
    accuracy: Any  # None unless the loss is for classes
    outputs: list[Array]
    deltas: list[Array]
    gradients: list[Tree]
    state: list[Tree]  # as this batch leaves it
    layers: dict[str, Seen]  # by name, with the layers inside blocks


class Watched(Place):
    """Notes what goes through it, and passes a delta to any layer before it."""

    outputs: dict[str, Array]
    deltas: dict[str, Array]

    def forward(self, x: Array, params: Tree, mode: Mode) -> tuple[Array, Any]:
        self.outputs[self.label], saved = super().forward(x, params, mode)
        return self.outputs[self.label], saved

    def backpropagate(self, delta: Array, params: Tree, saved: Any) -> tuple[Array, Tree]:
        self.deltas[self.label] = delta
        return super().backpropagate(delta, params, saved)


def watched(stack: Sequential, outputs: dict[str, Array], deltas: dict[str, Array]) -> Sequential:
    def watch(place: Place) -> Watched:
        needs_delta = place.is_block or not place.is_first
        return Watched(**vars(place)).changed(outputs=outputs, deltas=deltas, passes_delta=needs_delta)

    return map_places(watch, stack)


def hidden_output(model: Model, variables: Variables, x: Array, place: Place) -> Array:
    """As in inference. The layers after the one that holds `place` do not run."""
    outputs: dict[str, Array] = {}
    count = sum(earlier.depth == 0 for earlier in model.places[: model.places.index(place) + 1])
    infer(watched(model.stack.changed(layers=model.stack.layers[:count]), outputs, {}), variables, x)
    return outputs[place.label]


def backpropagate(model: Model, variables: Variables, batch: Batch, key: float) -> Backpropagation:
    """`step.train_step` without the update, and with every layer watched."""
    outputs: dict[str, Array] = {}
    deltas: dict[str, Array] = {}
    stack = watched(model.trained_stack, outputs, deltas)
    output, saved = stack.forward(batch.x, variables.params, training_mode(variables, key))
    scored = score(model.trained_loss, output, batch, saved.mask)
    _, gradients = stack.backpropagate(
        output_delta(model.trained_loss, output, scored), variables.params, saved
    )
    loss, flat = with_penalties(model, variables, scored, gradients)
    if model.fused is not None:
        # Training skips the activation that the loss took over; a reader wants to see it.
        last, _ = model.fused.layer.forward(output, (), Mode(True))
        delta = output_delta(model.loss, last, scored._replace(target=as_target(model.loss, batch.y, last)))
        for place in model.ending:
            outputs[place.label], deltas[place.label] = last, delta
    layers = {
        place.label: Seen(
            outputs[place.label],
            deltas[place.label],
            with_leaves(place.declared_params, flat[place.params_at]),
        )
        for place in model.places
    }
    each_output, each_delta, each_gradient = map(
        list, zip(*(layers[place.label] for place in model.stack.layers), strict=True)
    )
    state = with_leaves(variables.state, leaves(stack.next_state(variables.state, saved)))
    return Backpropagation(loss, scored.accuracy, each_output, each_delta, each_gradient, state, layers)
