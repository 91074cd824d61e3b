"""Backpropagation, and one step of training. Both engines run exactly this code.

Equation numbers are those of Stepanovsky (2021).
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ournet.arrays import Array, Arrays
from ournet.layers import Layer, Mode
from ournet.losses import ClassLoss
from ournet.model import Model, Variables, regroup


class Batch(NamedTuple):
    x: Array
    y: Array  # (rows, outputs), or one column of class numbers
    weights: Array | None = None  # (rows, 1)


class Coefficients(NamedTuple):
    """The numbers that differ from step to step."""

    rate: float
    corrected_rate: float
    key: float  # seeds this step's dropout


class Backpropagation(NamedTuple):
    """All that is computed for one batch. Each list has one entry for each layer."""

    loss: Any
    accuracy: Any  # None unless the loss is for classes
    outputs: list[Array]
    deltas: list[Array]  # ∂L/∂output
    gradients: list[Arrays]  # ∂L/∂parameter
    state: list[Arrays]  # as this batch leaves it


def infer(layers: Sequence[Layer], variables: Variables, x: Array) -> Array:
    """Eq. 2, outside training: only the last output is kept."""
    for index, layer in enumerate(layers):
        x = layer.forward(x, variables.params[index], Mode(False, variables.state[index], 0, index))[0]
    return x


def forward(
    layers: Sequence[Layer], variables: Variables, x: Array, key: float
) -> tuple[list[Array], list[Any]]:
    """Eq. 2, in training: the input and every layer's output, and what each layer saved."""
    values, saved = [x], []
    for index, layer in enumerate(layers):
        mode = Mode(True, variables.state[index], key, index)
        y, its_saved = layer.forward(values[-1], variables.params[index], mode)
        values.append(y)
        saved.append(its_saved)
    return values, saved


def backpropagate(model: Model, variables: Variables, batch: Batch, key: float) -> Backpropagation:
    layers, params = model.trained_layers, variables.params
    values, saved = forward(layers, variables, batch.x, key)
    output = values[-1]
    target = as_target(batch.y, output)
    loss, accuracy = score(model, output, target, batch.weights)

    # The loss is a mean over rows, so each row's derivative counts 1 / rows.
    rows = model.trained_loss.count_rows(output, batch.weights)
    delta = model.trained_loss.gradient(output, target) / rows
    if batch.weights is not None:
        delta = delta * batch.weights

    deltas: list[Any] = [None] * len(layers)
    gradients: list[Arrays] = [()] * len(model.layers)
    state = list(variables.state)
    for index in reversed(range(len(layers))):
        layer, deltas[index] = layers[index], delta
        if params[index]:
            gradients[index] = layer.gradients(delta, params[index], saved[index])  # Eq. 10
        if state[index]:
            state[index] = layer.next_state(state[index], saved[index])
        if index > 0:  # nothing uses the delta of the data
            delta = layer.backward(delta, params[index], saved[index])  # Eq. 9

    for index, position, regularizer in model.penalties:
        param, updated = params[index][position], list(gradients[index])
        penalty = regularizer.for_batch(rows)
        loss = loss + penalty.value(param)
        updated[position] = updated[position] + penalty.gradient(param)
        gradients[index] = tuple(updated)
    return Backpropagation(loss, accuracy, values[1:], deltas, gradients, state)


def train_step(
    model: Model, variables: Variables, batch: Batch, coefficients: Coefficients
) -> tuple[Variables, Any, Any]:
    """The variables after one update (Eq. 6), and the batch's loss and accuracy before it."""
    found = backpropagate(model, variables, batch, coefficients.key)
    updated = model.optimizer.apply(
        list(chain(*variables.params)),
        list(chain(*found.gradients)),
        variables.slots,
        coefficients.rate,
        coefficients.corrected_rate,
    )
    params = regroup((param for param, _ in updated), variables.params)
    return Variables(params, found.state, [slots for _, slots in updated]), found.loss, found.accuracy


def as_target(y: Array, output: Array) -> Array:
    """Turn a column of class numbers into one-hot rows."""
    if y.shape == output.shape:
        return y
    return (y == np.arange(output.shape[1], dtype=output.dtype)).astype(output.dtype)


def score(model: Model, output: Array, target: Array, weights: Array | None) -> tuple[Any, Any]:
    """The mean loss, without penalties, and the accuracy. As in Keras, weights scale only the loss."""
    loss = model.trained_loss
    losses = loss.value(output, target)
    if weights is not None:
        losses = losses * weights.reshape(-1)
    accuracy = loss.correct(output, target).sum() / len(output) if isinstance(loss, ClassLoss) else None
    return losses.sum() / loss.count_rows(output, weights), accuracy
