"""Weights that come from outside, as a flat list in Keras's order."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ournet.model.architecture import Model
from ournet.model.places import Place
from ournet.model.variables import Variables
from ournet.support.trees import leaves, with_leaves


def places_named(model: Model, layer: str | None) -> list[Place]:
    """The single layers of a named layer or block, or of the whole network."""
    return model.single_layers if layer is None else model.inside(model.place(layer))


def with_weights(model: Model, variables: Variables, weights: Sequence[Any], layer: str | None) -> Variables:
    arrays = leaves([variables.params, variables.state])
    numbered = variables._replace(slots=[]).with_arrays(range(len(arrays)))
    positions: list[Any] = model.weights(numbered, places_named(model, layer))
    if len(weights) != len(positions):
        raise ValueError(f"{layer or 'the network'} has {len(positions)} weight arrays, not {len(weights)}")
    for index, (at, values) in enumerate(zip(positions, weights, strict=True)):
        with np.errstate(over="ignore"):
            array = np.array(values, model.dtype, order="C")
        if array.shape != arrays[at].shape:
            raise ValueError(
                f"weight {index} has shape {array.shape}, but the network needs {arrays[at].shape}"
            )
        if not np.isfinite(array).all():
            raise ValueError(f"weight {index} holds NaN or infinity")
        arrays[at] = array
    params, state = with_leaves([variables.params, variables.state], arrays)
    return variables._replace(params=params, state=state)
