"""From an estimator's parameters to layers and initial weights."""

import math
from collections.abc import Iterable
from itertools import pairwise
from types import NoneType
from typing import Any

import numpy as np

from ournet.checks.settings import one_of, whole_number
from ournet.layers import Dense, Dropout, Flatten, Layer, Sequential
from ournet.layers.affine import WithKernel
from ournet.layers.blocks import Block, map_layers
from ournet.layers.recurrent import Bidirectional
from ournet.model.architecture import Model
from ournet.model.variables import Variables
from ournet.optimizers import SGD
from ournet.regularizers import Regularizer
from ournet.sklearn.objectives import ACTIVATIONS, Ridge, SquaredError
from ournet.sklearn.parameters import HIDDEN_ACTIVATIONS, Parameters
from ournet.support.arrays import Array
from ournet.support.trees import with_leaves


def hidden_widths(parameters: Parameters) -> list[int]:
    sizes = parameters.hidden_layer_sizes
    sizes = list(sizes) if np.iterable(sizes) else [sizes]
    if any(isinstance(size, int | np.integer) and size <= 0 for size in sizes):
        raise ValueError(f"hidden_layer_sizes must be > 0, got {sizes}.")
    return [whole_number("each of hidden_layer_sizes", size) for size in sizes]


def activations(parameters: Parameters, count: int) -> list[str]:
    """One for each hidden layer."""
    names = parameters.activation
    if not isinstance(names, str) and len(names) != count:
        raise ValueError(f"activation lists {len(names)} names, but there are {count} hidden layers")
    each = [names] * count if isinstance(names, str) else names
    return [one_of("each activation", name, HIDDEN_ACTIVATIONS) for name in each]


def perceptron_layers(parameters: Parameters, widths: list[int], outputs: int) -> list[Layer]:
    penalty, layers = _penalty(parameters), list[Layer]()
    for width, name in zip(widths, activations(parameters, len(widths)), strict=True):
        layers += [Dense(width, kernel_regularizer=penalty), *ACTIVATIONS[name]]
        if parameters.dropout:
            layers.append(Dropout(parameters.dropout))
    return [*layers, Dense(outputs, kernel_regularizer=penalty)]


def given_layers(parameters: Parameters, inputs: int, outputs: int, columns: Any) -> list[Layer]:
    """The user's `layers`, and then the output layer. `alpha` reaches each kernel that has no penalty."""
    if parameters.dropout:
        raise ValueError("with layers=, dropout has no place: put Dropout among the layers")
    hidden = Sequential(parameters.layers)
    shape = Model([hidden], inputs, SquaredError(), SGD(), "float64", columns).shapes[-1]
    layers = [*hidden.layers, *[Flatten()] * (len(shape) > 1), Dense(outputs)]
    return [_repenalised(layer, NoneType, _penalty(parameters)) for layer in layers]


def _penalty(parameters: Parameters) -> Regularizer | None:
    return Ridge(float(parameters.alpha)) if parameters.alpha else None


def _repenalised(layer: Layer, old: type, new: Regularizer | None) -> Layer:
    """The layer with `new` in place of each kernel penalty of the type `old`, at any depth."""
    if isinstance(layer, Block):
        return map_layers(lambda inner: _repenalised(inner, old, new), layer)
    if isinstance(layer, Bidirectional):
        return layer.changed(layer=_repenalised(layer.layer, old, new))
    matches = isinstance(layer, WithKernel) and type(layer.kernel_regularizer) is old
    return layer.changed(kernel_regularizer=new) if matches else layer


def without_alpha(layers: Iterable[Layer]) -> list[Layer]:
    return [_repenalised(layer, Ridge, None) for layer in layers]


def initial_variables(parameters: Parameters, model: Model, random: np.random.RandomState) -> Variables:
    """Without `layers`, the very numbers that scikit-learn draws from this generator."""
    if parameters.layers is not None:
        return model.initial_variables(int(random.randint(2**31 - 1)))
    widths = hidden_widths(parameters)
    names = activations(parameters, len(widths))
    names.append(names[-1] if names else parameters.activation)  # the output layer is drawn like the last
    weights = []
    for (fan_in, fan_out), name in zip(
        pairwise([*model.shapes[0], *widths, *model.shapes[-1]]), names, strict=True
    ):
        limit = math.sqrt((2 if name == "logistic" else 6) / (fan_in + fan_out))
        weights += [random.uniform(-limit, limit, shape) for shape in ((fan_in, fan_out), (fan_out,))]
    return with_params(model, weights)


def with_params(model: Model, arrays: list[Array]) -> Variables:
    """For a model that has no state."""
    params = with_leaves(model.parameters, (np.array(array, model.dtype, order="C") for array in arrays))
    return Variables(params, list(model.state), model.initial_slots(params))
