"""One step of training. Both engines run exactly this code.

Equation numbers are those of Stepanovsky (2021). The loops over the layers are in `layers/blocks.py`.
"""

from typing import Any, NamedTuple

from ournet.layers import Mode, Sequential
from ournet.layers.base import Mask
from ournet.model.architecture import Model
from ournet.model.variables import Variables
from ournet.scoring import Batch, Score, output_delta, score
from ournet.support.arrays import Array
from ournet.support.trees import Tree, leaves, with_leaves


class Coefficients(NamedTuple):
    """The numbers that differ from step to step."""

    rate: float
    corrected_rate: float
    key: float  # seeds this step's dropout


class Step(NamedTuple):
    variables: Variables  # after the update; the rest is from before it
    loss: Any
    accuracy: Any
    output: Array


def train_step(model: Model, variables: Variables, batch: Batch, now: Coefficients) -> Step:
    layers, loss, params = model.trained_stack, model.trained_loss, variables.params

    # Forward (Eq. 2): each layer feeds the next, and saves what its derivatives will need.
    output, saved = layers.forward(batch.x, params, training_mode(variables, now.key))

    # The loss (Eq. 3), and δ = ∂L/∂output.
    scored = score(loss, output, batch, saved.mask)
    delta = output_delta(loss, output, scored)

    # Backward (Eq. 9 and 10): δ goes from the last layer to the first, and gives each its gradients.
    _, gradients = layers.backpropagate(delta, params, saved)
    total_loss, gradients = with_penalties(model, variables, scored, gradients)

    # The update (Eq. 6): each parameter moves against its gradient.
    updated = update(model, variables, gradients, layers.next_state(variables.state, saved), now)
    return Step(updated, total_loss, scored.accuracy, output)


def infer(layers: Sequential, variables: Variables, x: Array) -> tuple[Array, Mask]:
    """Eq. 2, outside training: the output, and its mask."""
    output, saved = layers.forward(x, variables.params, Mode(False, tuple(variables.state)))
    return output, saved.mask


def training_mode(variables: Variables, key: float) -> Mode:
    return Mode(True, tuple(variables.state), key)


def with_penalties(
    model: Model, variables: Variables, scored: Score, gradients: Tree
) -> tuple[Any, list[Array]]:
    """The loss, and the gradients in one flat list, each with the penalties on the parameters added."""
    loss, flat, params = scored.loss, leaves(gradients), leaves(variables.params) if model.penalties else []
    for at, regularizer in model.penalties:
        penalty = regularizer.for_batch(scored.count)
        loss, flat[at] = loss + penalty.value(params[at]), flat[at] + penalty.gradient(params[at])
    return loss, flat


def update(
    model: Model, variables: Variables, gradients: list[Array], state: Tree, now: Coefficients
) -> Variables:
    """The optimizer sees only the parameters that are not frozen."""
    params, slots = leaves(variables.params), list(variables.slots)

    def chosen(items: list[Any]) -> list[Any]:
        return [items[at] for at in model.trained]

    results = model.optimizer.apply(
        chosen(params), chosen(gradients), chosen(slots), now.rate, now.corrected_rate
    )
    for at, (param, its_slots) in zip(model.trained, results, strict=True):
        params[at], slots[at] = param, its_slots
    return Variables(with_leaves(variables.params, params), list(state), slots)
